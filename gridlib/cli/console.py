"""Talking to the person at the terminal, or to the program that reads `--json`."""

import contextlib
import os
import sys
from collections.abc import Iterator

from ..errors import UsageError
from ..monitor.text import without_escapes


def say(message: str) -> None:
    print(without_escapes(message), flush=True)


def ask(text: str) -> bool:
    print(without_escapes(text), file=sys.stderr)
    if not sys.stdin.isatty():
        raise UsageError(
            "There is no terminal to ask on, so nothing was done. To agree, add --yes."
        )
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextlib.contextmanager
def stdout_reserved(reserved: bool = True) -> Iterator[None]:
    """Send whatever is printed meanwhile, by the user's code or its libraries, to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    if reserved:
        os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(real, 1)
        os.close(real)


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.1f} TB"
