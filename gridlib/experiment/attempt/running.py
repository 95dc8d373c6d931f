"""Telling the processes that a program starts which XP they belong to."""

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from ..environment import with_variables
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


def announced(running: Running) -> AbstractContextManager[None]:
    text = json.dumps(running)
    if len(text) >= MAX_LENGTH:
        text = json.dumps(running._replace(words=None))
    if not running.began:  # In a job it stays, since threads and exit handlers may still push.
        os.environ[RUNNING_VARIABLE] = text
    return with_variables({RUNNING_VARIABLE: text})


def announcement() -> Running | None:
    text = os.environ.get(RUNNING_VARIABLE)
    return Running(*json.loads(text)) if text else None


def runs_in(folder: Path) -> bool:
    """Whether this process is part of an attempt of the XP that has this folder."""
    running = announcement()
    return str(folder) in (running and running.folder, os.environ.get(XP_VARIABLE))
