"""Importing the user's code once, in a pool, for XPs that ask for it with `preload=True`."""

import os
import sys
import threading
import weakref
from collections.abc import Callable

from .task import Task
from .user_process import load_main


def preload(task: Task, still_wanted: Callable[[], bool]) -> None:
    imported = threading.Event()

    def exit_once_unwanted() -> None:  # An import that hangs must not block the queue for ever.
        while not imported.wait(1):
            if not still_wanted():
                os._exit(0)

    watchdog = threading.Thread(target=exit_once_unwanted)
    watchdog.start()
    sys.argv[1:] = ["--preload"]  # No XP's arguments may stand for those of all.
    try:
        load_main(task, is_for_many=True)
    except BaseException as error:  # An XP that meets it too has it in its own log.
        print(f"gridlib: each XP imports the main for itself, since the import raised {error!r}.")
    imported.set()
    watchdog.join()
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False  # The first XP to end must not remove what the others need.
