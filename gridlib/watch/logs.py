"""Printing an XP's log."""

import codecs
import os
import sys
import time

from ..errors import UsageError
from ..status.refresh import read_records, refresh_to_show
from ..status.status import Status
from ..status.workspace import Workspace
from ..store.files import read_tail
from ..text import without_escapes

TAIL_LINES = 200
STATE_CHECK_S = 10


def print_log(status: Status, path: str | None = None) -> None:
    path = path or status.facts.log
    if path is None or not os.path.exists(path):
        raise UsageError(f"XP {status.xp.sig} has no such log. It is {status.state.value}.")
    _copy(path, 0)


def follow_log(workspace: Workspace, status: Status) -> Status:
    """Print the end of the log, then what is added, across requeues, until the XP has ended."""
    path = None
    offset = 0
    checked = time.monotonic()
    if not status.alive and status.facts.log is None:
        print_log(status)
    while True:
        log = status.facts.log
        if log and os.path.exists(log):
            if log != path:
                tail = "".join(read_tail(log, 1 << 16).splitlines(keepends=True)[-TAIL_LINES:])
                path = log
                offset = max(0, os.path.getsize(log) - len(tail.encode()))
            offset = _copy(log, offset)
        if not status.alive:
            return status
        time.sleep(0.2)
        status = read_records(workspace, status)
        if status.alive and time.monotonic() - checked > STATE_CHECK_S:
            checked = time.monotonic()
            (status,), _ = refresh_to_show(workspace, [status])


def _copy(path: str, offset: int) -> int:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    with open(path, "rb") as file:
        file.seek(offset)
        while data := file.read(1 << 20):
            sys.stdout.write(without_escapes(decoder.decode(data)))
        sys.stdout.flush()
        return file.tell() - len(decoder.getstate()[0])
