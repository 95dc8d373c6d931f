"""Telling the processes that a program starts which XP they belong to."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .distrib_spec import XP_VARIABLE

RUNNING_VARIABLE = "GRIDLIB_RUNNING"
MAX_LENGTH = 100_000
"""Linux starts no program while a variable is longer than 128 kB."""


class Running(NamedTuple):
    folder: str
    launch_dir: str
    main: str | None
    """`module:name`, or the absolute path of its pickle."""
    words: list[str] | None
    """The arguments as the program got them. Without them, those of the record will do."""
    began: float | None
    """When a run in the foreground began. Its process may go on to other XPs, unlike a job's."""
    paths: Sequence[str] = ()
    """Where a run in the foreground imports from."""


@contextlib.contextmanager
def announced(running: Running) -> Iterator[None]:
    outer, text = os.environ.get(RUNNING_VARIABLE), json.dumps(running)
    short = json.dumps(running._replace(words=None))
    os.environ[RUNNING_VARIABLE] = text if len(text) < MAX_LENGTH else short
    try:
        yield
    finally:
        if running.began:  # In a job, threads and exit handlers may still push.
            os.environ.pop(RUNNING_VARIABLE, None)
            os.environ.update({RUNNING_VARIABLE: outer} if outer else {})


def announcement() -> Running | None:
    text = os.environ.get(RUNNING_VARIABLE)
    return Running(*json.loads(text)) if text else None


def runs_in(folder: Path) -> bool:
    """Whether this process is part of an attempt of the XP that has this folder."""
    running = announcement()
    return str(folder) in (running and running.folder, os.environ.get(XP_VARIABLE))
