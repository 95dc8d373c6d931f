"""Running a program that knows nothing of gridlib, and collecting its metrics as it goes."""

import functools
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from ..errors import UsageError
from ..experiment.checkpoint import die_of, stopping_signals
from ..experiment.link import Link, push_from_command
from ..experiment.metric_files import number_or_text
from ..experiment.text import without_escapes
from ..experiment.values import nest

POLL_S = 0.2
LONGEST_LINE = 1 << 16


class Scraper:
    def __init__(self, patterns: Mapping[str, str]) -> None:
        self.patterns = {}
        for name, pattern in patterns.items():
            try:
                self.patterns[name] = re.compile(pattern)
            except re.error as error:
                raise UsageError(
                    f"Metric {name!r}: {pattern!r} is no expression: {error}."
                ) from None

    def find(self, line: str) -> dict[str, Any]:
        """Each expression's first group, or its whole match, as a number where it is one."""
        found, uncoloured = {}, without_escapes(line)
        for name, pattern in self.patterns.items():
            # An expression may spell the colours out.
            match = pattern.search(uncoloured) or pattern.search(line)
            if match and (text := without_escapes(match[min(1, pattern.groups)] or "")):
                found[name] = number_or_text(text)
        return nest(found)


def run_subprogram(
    words: Sequence[str],
    env: Mapping[str, str],
    link: Link,
    metrics: Path,
    scraper: Scraper,
    is_launcher: bool,
) -> None:
    """Exits as the program did, unless it succeeded."""
    push = functools.partial(push_from_command, link)
    metrics.parent.mkdir(exist_ok=True)
    metrics.touch()
    piped = bool(scraper.patterns)
    all_ended, alive = os.pipe()  # It closes once a launcher and all that it started have ended.
    try:
        process = subprocess.Popen(
            words,
            env=os.environ | {"GRIDLIB_METRICS": str(metrics), "PYTHONUNBUFFERED": "1", **env},
            stdout=subprocess.PIPE if piped else None,
            stderr=subprocess.STDOUT if piped else None,
            pass_fds=[alive] if is_launcher else [],
        )
    except OSError as error:
        raise UsageError(f"{words[0]!r} cannot be run: {error.strerror}.") from None
    finally:
        os.close(alive)
    stops = _pass_signals_on(process, is_launcher)
    reader = threading.Thread(target=_scrape, args=(process.stdout, scraper, push), daemon=True)
    reader.start()
    try:
        _follow(process, metrics, push)
    finally:
        process.terminate()
    if stops and is_launcher:  # A shell script dies at once, and its launcher is still at work.
        os.read(all_ended, 1)
    os.close(all_ended)
    reader.join(5)  # A child that the program left behind may keep the pipe open.
    metrics.unlink(missing_ok=True)
    if process.returncode < 0 and stopping_signals():
        die_of(-process.returncode)
    if process.returncode:
        sys.exit(process.returncode)


def _pass_signals_on(process: subprocess.Popen[bytes], is_launcher: bool) -> list[int]:
    """Returns a list that gets each signal as it comes."""

    def pass_on(number: int, _: object) -> None:
        seen.append(number)
        if number == signal.SIGTERM:
            return  # The program gets its own, and its time.
        if is_launcher:  # It would die of the warning and leave its ranks running.
            os.killpg(0, signal.SIGTERM)
        else:
            process.send_signal(number)

    seen: list[int] = []
    for number in stopping_signals():
        signal.signal(number, pass_on)
    return seen


def _follow(process: subprocess.Popen[bytes], metrics: Path, push: Callable[[Any], None]) -> None:
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    with metrics.open("rb") as file:
        rest, running = b"", True
        while running:
            waiter.join(POLL_S)
            running = waiter.is_alive()
            *lines, rest = (rest + file.read() + (b"" if running else b"\n")).split(b"\n")
            for line in filter(bytes.strip, lines):
                try:
                    push(json.loads(line))
                except ValueError:
                    print(f"gridlib: no JSON object in this metrics line: {line[:200]!r}")


def _scrape(output: IO[bytes] | None, scraper: Scraper, push: Callable[[Any], None]) -> None:
    rest, data = b"", b"\n"
    while output and data:
        data = os.read(output.fileno(), 1 << 16)
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        *lines, rest = re.split(rb"[\r\n]", rest[-LONGEST_LINE:] + (data or b"\n"))
        for line in lines:
            if entry := scraper.find(line.decode(errors="replace")):
                push(entry)
