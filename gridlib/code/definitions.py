"""The text of a function from a notebook or a script, with what it uses from there."""

import contextlib
import dis
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any


def text_of(function: Any) -> str:
    """Empty if Python does not know it, as for a function that was typed at its prompt."""
    with contextlib.suppress(Exception):  # Looking at the user's objects can run their code.
        texts = _texts(function, _source)
        if texts.get(function.__name__):
            return "\n".join(texts[name] for name in sorted(texts))
    return ""


def digest_of_code(function: Any) -> str:
    """It needs no source, so it also serves a function that was typed at Python's prompt."""
    texts = {}
    with contextlib.suppress(Exception):
        texts = _texts(function, _instructions)
    return hashlib.sha1(ascii(sorted(texts.items())).encode()).hexdigest()[:12]


def _texts(function: Any, describe: Callable[[Any], str]) -> dict[str, str]:
    home = function.__module__
    texts: dict[str, str] = {}
    left = [(function.__name__, function)]
    while left:
        name, item = left.pop()
        if name in texts:
            continue
        kind = item if isinstance(item, type) else type(item)
        if _is_a_constant(item):
            texts[name] = f"{name} = {item!r}\n"
        elif type(item) is FunctionType and (inner := inspect.unwrap(item)).__module__ == home:
            texts[name] = describe(inner)
            left += _used_by(inner)
        elif kind.__module__ == home:
            texts[name] = f"{name}: {kind.__name__}\n"
            left += _members(kind)
        elif callable(item) and (wrapped := inspect.getattr_static(item, "__wrapped__", None)):
            left.append((name, wrapped))
    return texts


def _is_a_constant(item: Any) -> bool:
    """A list or a dict is none, since a notebook may well collect results in it."""
    is_a_tuple = type(item) is tuple and all(map(_is_a_constant, item))
    return is_a_tuple or type(item) in (bool, int, float, str)


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    """A notebook keeps no text for a class itself."""
    yield from ((base.__name__, base) for base in kind.__bases__)
    for name, member in vars(kind).items():
        inner = member.fget if isinstance(member, property) else member
        inner = member.__func__ if isinstance(member, staticmethod | classmethod) else inner
        if name[0] != "_" or type(inner) is FunctionType:
            yield f"{kind.__name__}.{name}", inner


def _source(function: Any) -> str:
    with contextlib.suppress(OSError):
        return textwrap.dedent(inspect.getsource(function))
    return ""


def _instructions(function: Any) -> str:
    """With the class of each global, since `model` may be a forest here and a network there."""
    steps = [
        (step.opname, _is_a_constant(step.argval) and step.argval) for step in _steps(function)
    ]
    return repr((steps, [_outline(item) for _, item in _used_by(function)]))


def _outline(item: Any) -> str:
    is_a_config = type(item) is dict and all(map(_is_a_constant, item.values()))
    return repr(item) if is_a_config else type(item).__name__


def _used_by(function: Any) -> Iterator[tuple[str, Any]]:
    known = function.__globals__
    loads = (step for step in _steps(function) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    names = (load.argval for load in loads if load.argval[:2] != "__")
    return ((name, known[name]) for name in names if name in known)


def _steps(function: Any) -> Iterator[dis.Instruction]:
    """Its own, and those of the functions inside it."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        yield from dis.get_instructions(code)
