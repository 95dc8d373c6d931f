"""What all sweep files share: their limits, and errors that say where."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import UsageError

MAX_BYTES = 1 << 20
MAX_EXPANDED_BYTES = 10 << 20
"""Of a file with its aliases expanded, and of one run with its placeholders filled."""
MAX_SWEEP_BYTES = 256 << 20
"""Of all the runs together."""
MAX_DEPTH = 50
TOO_DEEP = f"It is nested more than {MAX_DEPTH} deep."


@contextlib.contextmanager
def located(where: object) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
    except RecursionError:
        raise UsageError(f"{where}: {TOO_DEEP}") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) <= MAX_BYTES:
            return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"It cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"It is not UTF-8 text ({error}). Save it as that.") from None
    raise UsageError(f"It is larger than {MAX_BYTES >> 20} MB, the most that a sweep file may be.")


class Allowance:
    """One run's share of the text that a sweep may expand to."""

    def __init__(self, runs: int) -> None:
        self._left = min(MAX_EXPANDED_BYTES, MAX_SWEEP_BYTES // max(1, runs))

    def spend(self, value: object) -> None:
        self._left -= len(str(value))
        if self._left < 0:
            raise UsageError(
                f"It expands to more than {MAX_EXPANDED_BYTES >> 20} MB of text for a run, or "
                f"{MAX_SWEEP_BYTES >> 20} MB for all. Keep long texts in files of their own."
            )


def as_mapping(block: Any) -> dict[Any, Any]:
    if not isinstance(block or {}, dict):
        raise UsageError("It must be a mapping.")
    return block or {}


def check_depth(value: object, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise UsageError(TOO_DEEP)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            check_depth(item, depth + 1)
