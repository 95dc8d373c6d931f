"""The errors that gridlib raises. Each message names the thing, its cause and the next step."""

import importlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any


class GridlibError(Exception):
    """Base of every error that gridlib raises on purpose."""

    kind = "other"
    """What `--json` calls it. Scripts rely on these words."""


class UsageError(GridlibError, ValueError):
    """A wrong call: an unknown parameter, option, pattern, grid or setting."""

    kind = "usage"


class ConsentNeeded(UsageError):
    """Nothing has changed, so a caller that can ask may try again."""

    kind = "consent"


class StoreError(GridlibError):
    """The store cannot be read or changed as asked."""

    kind = "store"


class SchedulerError(GridlibError):
    """The scheduler refused a request, or did not answer."""

    kind = "scheduler"


class DriftError(GridlibError):
    """A default changed under XPs that already ran, and the user has to choose what to do."""

    kind = "drift"


class RemoteError(GridlibError):
    """A cluster cannot be reached over SSH, or cannot do what was asked."""

    kind = "remote"


def kind_of(error: Exception) -> str:
    """For one of gridlib's own, or one of the operating system's."""
    return error.kind if isinstance(error, GridlibError) else "system"


def error_of_kind(kind: str, message: str) -> GridlibError:
    """The like of one that was raised on a cluster."""
    classes = (UsageError, ConsentNeeded, StoreError, SchedulerError, DriftError)
    error = {one.kind: one for one in classes}.get(kind, RemoteError)(message)
    error.kind = kind
    return error


def refuse_unknown(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def refuse_text(options: Mapping[str, Any], names: Iterable[str]) -> None:
    """For the options that are switches or numbers. As a switch, "false" would count as true."""
    for name in names:
        if isinstance(options.get(name), str):
            raise UsageError(f"`{name}` takes no text, such as {options[name]!r}. Drop the quotes.")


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


def import_extra(module: str, extra: str | None) -> Any:
    """An optional dependency. If it is missing, the error says what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        what = "it"
        if extra:
            what = f"gridlib with its `{extra}` extra, as in pip install '.[{extra}]'"
        raise UsageError(f"This needs the package {error.name}. Install {what}.") from None
