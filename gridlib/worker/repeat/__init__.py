"""The command line that a program sees as its own, and may repeat to start more processes.

It has a folder to itself, since Python searches a script's folder first for every import.
"""

import contextlib
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path


@contextlib.contextmanager
def repeatable() -> Iterator[None]:
    """Give the program a command line that runs it again, in place of gridlib's own.

    That is how Lightning starts its other ranks. Each library looks for it in another place.
    """
    module = sys.modules["__main__"]
    before = module.__spec__, sys.argv, sys.orig_argv
    script = str(Path(__file__).with_name("__main__.py"))
    module.__spec__ = ModuleSpec(f"{__package__}.__main__", None, origin=script)
    sys.argv = [script, *sys.argv[1:]]
    sys.orig_argv = [sys.executable, *sys.argv]
    try:
        yield
    finally:
        module.__spec__, sys.argv, sys.orig_argv = before
