"""Printing an XP's log."""

import codecs
import sys
import time
from pathlib import Path

from ..errors import UsageError
from ..experiment.text import without_escapes
from ..shepherd.farm import Farm
from ..shepherd.sheep import Sheep
from ..store.files import read_tail

TAIL_LINES = 200
STATE_CHECK_S = 10


def print_log(sheep: Sheep, path: Path | None = None) -> None:
    path = path or sheep.log
    if path is None or not path.exists():
        raise UsageError(f"XP {sheep.xp.sig} has no such log. It is {sheep._state.value}.")
    _copy(path, 0)


def follow_log(farm: Farm, sheep: Sheep) -> None:
    """Print the end of the log, then what is added, across requeues, until the XP has ended."""
    path, offset, checked = None, 0, time.monotonic()
    if not sheep._alive and sheep.log is None:
        print_log(sheep)
    while True:
        ended = not sheep._alive
        if (log := sheep.log) and log.exists():
            if log != path:
                tail = "".join(read_tail(log, 1 << 16).splitlines(keepends=True)[-TAIL_LINES:])
                path, offset = log, max(0, log.stat().st_size - len(tail.encode()))
            offset = _copy(log, offset)
        if ended:
            return
        time.sleep(0.2)
        if not farm.observer.read(sheep) and time.monotonic() - checked > STATE_CHECK_S:
            checked = time.monotonic()
            farm.observe_to_show([sheep])


def _copy(path: Path, offset: int) -> int:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    with path.open("rb") as file:
        file.seek(offset)
        while data := file.read(1 << 20):
            sys.stdout.write(without_escapes(decoder.decode(data)))
        sys.stdout.flush()
        return file.tell() - len(decoder.getstate()[0])
