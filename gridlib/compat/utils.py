"""The file helpers that projects take from Dora."""

import contextlib
import logging
import os
import pickle
from collections.abc import Callable, Iterator
from typing import IO, Any


@contextlib.contextmanager
def write_and_rename(
    path: str | os.PathLike[str], mode: str = "wb", suffix: str = ".tmp"
) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once it is whole."""
    partial = os.fspath(path) + suffix
    with open(partial, mode) as file:
        yield file
    os.replace(partial, path)


def try_load(
    path: str | os.PathLike[str], load: Callable[[Any], Any] = pickle.load, mode: str = "rb"
) -> Any:
    """What `load` makes of the file, or None if it is missing or damaged."""
    try:
        with open(path, mode) as file:
            return load(file)
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
        logging.getLogger("dora").warning("Ignoring %s, which cannot be loaded: %r", path, error)
        return None
