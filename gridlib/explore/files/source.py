"""What all sweep files share: their limits, and errors that say where."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ...errors import UsageError

MAX_BYTES = 1 << 20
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


def check_depth(value: object, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise UsageError(TOO_DEEP)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            check_depth(item, depth + 1)
