"""Running a program that knows nothing of gridlib, and collecting its metrics as it goes."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...experiment.attempt.checkpoint import die_of, stopping_signals
from ...experiment.attempt.link import Link, note_unreadable, push_from_command
from ...experiment.values import flatten, nest
from ...metrics.files.cells import Columns, UnreadableMetrics, number_or_text
from ...metrics.files.json_lines import json_object
from ...text import without_escapes

POLL_S = 0.2
LONGEST_LINE = 1 << 16
_NOT_FINITE = re.compile(r"-?\b(nan|inf)\b", re.IGNORECASE)
_REST_OF_A_NUMBER = re.compile(r"[eE][-+]?\d+\b|(?<!\d{4})(,\d{3})+\b")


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
                found[name] = number_or_text(text + _rest_of_number(text, match))
            elif not_finite := _not_finite(pattern, uncoloured):
                found[name] = float(not_finite)
        return nest(found)


def _rest_of_number(text: str, match: re.Match[str]) -> str:
    """An expression that ends with its digits may stop within 1e-05, or within 1,200."""
    ends_with_a_number = _value_span(match)[1] == match.end() and text[-1].isdigit()
    rest = _REST_OF_A_NUMBER.match(match.string, match.end())
    if not (ends_with_a_number and rest) or type(number_or_text(text)) is str:
        return ""
    is_a_list = "," in rest[0] and "." in text
    return "" if is_a_list else rest[0]


def _not_finite(pattern: re.Pattern[str], line: str) -> str:
    """The nan or inf that stands after the expression's label, where it looks for digits."""
    for word in _NOT_FINITE.finditer(line):
        before = line[: word.start()]
        match = pattern.search(f"{before}0.0{line[word.end() :]}")
        digits = len(before), len(f"{before}0.0")
        if match and match.start() < len(before) and _value_span(match) == digits:
            return word[0]
    return ""


def _value_span(match: re.Match[str]) -> tuple[int, int]:
    return match.span(min(1, match.re.groups))


def _appended_metrics(line: str) -> dict[str, Any]:
    may_hold_one = re.search(r"[{}\d]", line) or _NOT_FINITE.search(line)
    return json_object(line) if may_hold_one else {}


class _Lines:
    """Pushes the metrics in each line of a file or a stream, or reports the line."""

    def __init__(self, name: str, read: Callable[[str], dict[str, Any]], link: Link) -> None:
        self._name = name
        self._read = read
        self._link = link
        self._columns = Columns(may_have_a_config=True)
        self._number = 1
        self.are_readable = True

    def take(self, line: bytes) -> None:
        try:
            text = line.decode("utf-8-sig", "replace").rstrip("\r\n")
            entry = self._read(text) if text.strip() else {}
            self._columns.check(flatten(entry), self._number)
        except UnreadableMetrics as error:
            self.are_readable = False
            note_unreadable(self._link, f"{self._name}, line {self._number}: {error}")
        else:
            if entry:
                push_from_command(self._link, entry)
        self._number += line.endswith(b"\n")


def run_subprogram(
    words: Sequence[str],
    env: Mapping[str, str],
    link: Link,
    metrics: Path,
    scraper: Scraper,
    is_launcher: bool,
) -> None:
    """Exits as the program did, unless it succeeded."""
    appended = _Lines(f"{metrics.name} (GRIDLIB_METRICS)", _appended_metrics, link)
    printed = _Lines("its output", scraper.find, link)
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
    reader = threading.Thread(target=_scrape, args=(process, printed), daemon=True)
    reader.start()
    try:
        _follow(process, metrics, appended)
    finally:
        process.terminate()
    if stops and is_launcher:  # A shell script dies at once, and its launcher is still at work.
        os.read(all_ended, 1)
    os.close(all_ended)
    reader.join(5)  # A child that the program left behind may keep the pipe open.
    if appended.are_readable:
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


def _follow(process: subprocess.Popen[bytes], metrics: Path, lines: _Lines) -> None:
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    with metrics.open("rb") as file:
        rest, running = b"", True
        while running:
            waiter.join(POLL_S)
            running = waiter.is_alive()
            rest = _take_whole_lines(rest + file.read(), lines)
    if process.returncode == 0:  # Or it may have been killed in the middle of that line.
        lines.take(rest)


def _scrape(process: subprocess.Popen[bytes], lines: _Lines) -> None:
    rest = b""
    while process.stdout and (data := os.read(process.stdout.fileno(), 1 << 16)):
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        rest = _take_whole_lines(rest[-LONGEST_LINE:] + data, lines)
    if process.wait() >= 0:
        lines.take(rest)


def _take_whole_lines(data: bytes, lines: _Lines) -> bytes:
    """Returns what follows the last of them."""
    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    for line in data[:end].splitlines(keepends=True):
        lines.take(line)
    return data[end:]
