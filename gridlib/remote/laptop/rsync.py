"""Copying files over a connection's login. Every option is one that rsync 2.6.9 has, for macOS."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...errors import RemoteError
from ...progress import report
from ..wire import SILENCE_S, Dropped
from .connection import Connection

PARTIAL = ".partial"
_LINK_FAULTS = (10, 12, 30, 255)

# rsync takes any output of a start-up file for its peer's, so all before the mark is passed over.
_SHELL = """\
shift 2
{ssh} {enter}" $*" | {{
    while IFS= read -r line; do case $line in *{mark}) exec cat;; esac; done
}}
"""


def send(channel: Connection, here: Path, there: str, paths: Sequence[str]) -> None:
    options = ["--links", "--ignore-times", "./", "far:./"]
    _copy(channel, here, there, paths, options, "Sending kB", 0)


def fetch(channel: Connection, here: Path, there: str, paths: Sequence[str], size: int) -> None:
    """Links arrive as the files that they point to, so none can lead out of `here`."""
    options = ["--copy-links", "--times", f"--partial-dir={PARTIAL}", "far:./", "./"]
    _copy(channel, here, there, paths, options, "Pulling kB", size)


def _copy(
    channel: Connection,
    here: Path,
    there: str,
    paths: Sequence[str],
    options: Sequence[str],
    label: str,
    size: int,
) -> None:
    host = channel.peer
    program = channel.hello["rsync"]
    if not (program and shutil.which("rsync")):
        raise RemoteError(f"{'This machine' if program else host} has no `rsync`. Install it.")
    enter = f"cd {shlex.quote(there)} && echo {channel.mark} && exec {shlex.quote(program)}"
    shell = channel.scratch / "shell"
    listing = channel.scratch / "files"
    # The shell's first two arguments are rsync's idea of the host and of its own name there.
    text = _SHELL.format(ssh=shlex.join(channel.ssh), enter=shlex.quote(enter), mark=channel.mark)
    shell.write_bytes(os.fsencode(text))
    listing.write_bytes(b"".join(os.fsencode(f"./{path}\0") for path in paths))
    command = ["rsync", f"--rsh=sh {shell}", f"--files-from={listing}", "--from0", "--progress"]
    # Without blocking, `cat` gives up when the pipe is full.
    command += ["--blocking-io", f"--timeout={4 * SILENCE_S}"]
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        with subprocess.Popen(
            [*command, *options],
            cwd=here,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            errors="replace",
        ) as process:
            done = 0
            for output in process.stdout or ():
                copied = re.match(r" +([\d,.]+) +\d+% ", output)
                if copied:
                    so_far = done + int(re.sub(r"\D", "", copied[1]))
                    report(label, so_far // 1000, size // 1000)
                    if "#" in output:  # The last line on a file counts it.
                        done = so_far
        errors.seek(0)
        said = "".join(f"\n  {text}" for text in errors.read().splitlines()[-5:])
    if process.returncode in _LINK_FAULTS and "No space" not in said and "quota" not in said:
        raise Dropped(f"The connection to {host} dropped.{said}")
    if process.returncode:
        raise RemoteError(f"rsync could not copy all files to or from {host}.{said}")
