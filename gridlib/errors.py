"""The errors that gridlib raises. Each message names the thing, its cause and the next step."""

from collections.abc import Iterable


class GridlibError(Exception):
    """Base of every error that gridlib raises on purpose."""


class UsageError(GridlibError, ValueError):
    """A wrong call: an unknown parameter, option, pattern, grid or setting."""


class StoreError(GridlibError):
    """The store cannot be read or changed as asked."""


class SchedulerError(GridlibError):
    """The scheduler refused a request, or did not answer."""


class DriftError(GridlibError):
    """A default changed under XPs that already ran, and the user has to choose what to do."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt name, with the closest known one or else all of them."""
    import difflib

    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        hint = f"Did you mean {close[0]!r}?"
    elif names:
        hint = f"Choose from: {', '.join(names[:40])}{', …' if names[40:] else '.'}"
    else:
        hint = "There are none."
    return UsageError(f"Unknown {kind} {name!r}. {hint}")
