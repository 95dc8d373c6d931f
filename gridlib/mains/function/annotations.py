"""Fitting a value to the type that its parameter declares, so that `1` and `1.0` are one XP."""

import contextlib
import enum
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from .config_classes import is_config_class

BUILDABLE = (
    "Of other classes, gridlib builds only dataclasses, named tuples and pydantic 2's models"
)


def conform(value: Any, hint: Any) -> Any:
    """`value` as the type `hint`. Raises TypeError if it is something else. None always fits."""
    origin = typing.get_origin(hint) or hint
    arguments = typing.get_args(hint)
    if value is None:
        return None
    if origin is typing.Annotated:
        return conform(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        for option in sorted(arguments, key=lambda option: option is not type(value)):
            with contextlib.suppress(TypeError):
                return conform(value, option)
    elif origin is typing.Literal:
        if value in arguments:
            return arguments[arguments.index(value)]
    elif origin in (list, tuple, Sequence):
        if isinstance(value, list | tuple):
            hints = [arguments[0] if arguments else Any] * len(value)
            if origin is tuple and arguments and ... not in arguments:
                hints = list(arguments)
            if len(hints) == len(value):
                container = type(value) if origin is Sequence else origin
                return container(map(conform, value, hints))
    elif origin in (dict, Mapping):
        if isinstance(value, dict):
            item_hint = arguments[1] if arguments else Any
            return {key: conform(item, item_hint) for key, item in value.items()}
    elif (fitted := _conform_scalar(value, hint)) is not None:
        return fitted
    cure = f". {BUILDABLE}" if isinstance(value, dict) else ""
    raise TypeError(f"it takes {describe(hint)}, not {value!r}{cure}")


def is_own_class(hint: Any) -> bool:
    """Whether it is a class of the user's or of a library, and no kind of dict."""
    if typing.get_origin(hint):  # Python 3.10 takes `list[int]` for a class.
        return False
    is_class = isinstance(hint, type) and not issubclass(hint, Mapping)
    return is_class and hint.__module__ not in ("builtins", "typing", "collections.abc")


def describe(hint: Any) -> str:
    if isinstance(hint, enum.EnumMeta):
        return " or ".join(hint.__members__)
    is_plain_class = isinstance(hint, type) and not typing.get_args(hint)
    return str(hint.__name__) if is_plain_class else str(hint).replace("typing.", "")


def _conform_scalar(value: Any, hint: Any) -> Any:
    kind = type(value)
    if hint is float:
        return float(value) if kind in (int, float) else None
    if hint is int:
        return int(value) if kind is int or (kind is float and value.is_integer()) else None
    if hint is bool:
        return bool(value) if kind in (bool, int) and value in (0, 1) else None
    if hint is str:
        return str(value) if isinstance(value, str | PurePath) else None
    if isinstance(hint, enum.EnumMeta):
        members: dict[str, Any] = dict(hint.__members__)
        by_value = {member.value: member for member in members.values()}
        return value if isinstance(value, hint) else (by_value | members).get(value)
    if hint in (Path, PurePath, type(Path())):
        return Path(value) if isinstance(value, str | PurePath) else None
    if is_own_class(hint) and issubclass(hint, tuple) and hasattr(hint, "_fields"):
        return hint(**value) if kind is dict else hint(*conform(value, tuple))
    if is_config_class(hint) or (kind is dict and is_own_class(hint)):
        return None
    return None if hint is types.NoneType else value
