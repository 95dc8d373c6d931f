"""One login through the system's ssh, with gridlib running at its other end."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from ... import __version__
from ...errors import RemoteError
from ...settings import Remote
from ...text import one_line, without_escapes
from ..wire import PROTOCOL, Channel, Dropped, Message
from . import shell

_ALWAYS = ("RemoteCommand=none", "RequestTTY=no", "ClearAllForwardings=yes")
_UNLESS_SET = {"serveraliveinterval": 15, "connecttimeout": 30}


@contextlib.contextmanager
def connect(remote: Remote, folder: str, afresh: bool) -> Iterator["Connection"]:
    """`afresh` passes over a login that the user shares, which may be the one that died."""
    # Not under TMPDIR, which on macOS is too long for a socket's name.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        ssh = _ssh_command(remote, Path(scratch, "socket"), afresh)
        with contextlib.closing(Connection(ssh, remote.host, Path(scratch))) as connection:
            connection.start_gridlib(remote, folder)
            yield connection


class Connection(Channel):
    def __init__(self, ssh: list[str], host: str, scratch: Path) -> None:
        self.ssh = ssh
        self.scratch = scratch
        self.hello: Message = {}
        self._said: deque[str] = deque(maxlen=50)
        self._step: int | None = None
        # Ctrl-C is passed on as a message, so ssh must outlive it.
        self._process = subprocess.Popen(
            ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *ssh, shell.LOGIN_SHELL],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session="ipykernel" in sys.modules,  # Its terminal is not the user's.
        )
        assert self._process.stdout and self._process.stdin
        mark = f"gridlib-{os.urandom(8).hex()}:"
        super().__init__(self._process.stdout, self._process.stdin, mark, host)
        self._listener = threading.Thread(target=self._read_errors, daemon=True)
        self._listener.start()

    def start_gridlib(self, remote: Remote, folder: str) -> None:
        self._outbox.put(shell.script(remote, folder, self.mark))
        try:
            message = self.receive()
            while message["type"] == "step":
                self._step = message["number"]
                message = self.receive()
        except Dropped:
            status = self._process.wait()
            self._listener.join(1)
            raise shell.diagnosis(remote, self._step, status, "".join(self._said)) from None
        if (message.get("protocol"), message.get("version")) != (PROTOCOL, __version__):
            raise RemoteError(
                f"{remote.host} has gridlib {one_line(message.get('version'))}, and this "
                f"machine has {__version__}. {shell.install_cure(remote)}"
            )
        self.hello = message

    def close(self) -> None:
        self._outbox.put(None)
        if self.hello:  # The other end exits once its input has ended.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
        self._process.terminate()
        self._process.wait()
        self._incoming.close()
        self._listener.join(0.2)

    def _read_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                text = without_escapes(line.decode(errors="replace")).replace("\r", "")
                self._said.append(text)
                # A login may need its banner read; what the setup prints matters only if it fails.
                if self.hello or (self._step is None and sys.stderr.isatty()):
                    print(text, end="", file=sys.stderr)


def _ssh_command(remote: Remote, socket: Path, afresh: bool) -> list[str]:
    """The user's own configuration comes first, above all a login that it shares already."""
    try:
        shown = subprocess.run(
            ["ssh", *remote.ssh_options, "-G", "--", remote.host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise RemoteError("This machine has no `ssh`. Install an OpenSSH client.") from None
    if shown.returncode:
        raise RemoteError(
            f"ssh does not take the host or options of cluster {remote.name!r}: "
            f"{shown.stderr.strip()}"
        )
    config = dict(line.partition(" ")[::2] for line in shown.stdout.splitlines())
    options = [*_ALWAYS]
    options += [f"{k}={v}" for k, v in _UNLESS_SET.items() if config.get(k) in ("0", "none")]
    shares = config.get("controlmaster", "").startswith("auto") and "controlpath" in config
    shares = shares or os.path.exists(config.get("controlpath", ""))
    if afresh or not shares:
        options += ["ControlMaster=auto", f"ControlPath={socket}", "ControlPersist=no"]
    return ["ssh", *(f"-o{option}" for option in options), *remote.ssh_options, "--", remote.host]
