"""Python's garbage collector, tuned for work on many XPs."""

import contextlib
import gc
from collections.abc import Iterator


def spare_objects() -> None:
    """For a process of gridlib's own, while none of the user's code is imported.

    Searching what exists now for garbage at exit would be a fifth of a command's time.
    """
    gc.freeze()


@contextlib.contextmanager
def few_collections() -> Iterator[None]:
    """Imports and large grids make many objects, and little garbage."""
    before = gc.get_threshold()
    gc.set_threshold(100_000, 100)
    try:
        yield
    finally:
        gc.set_threshold(*before)
