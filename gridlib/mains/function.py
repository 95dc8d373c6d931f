"""A main whose parameters are a function's keywords, or the fields of a dataclass."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import enum
import inspect
import json
import os
import sys
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple, overload

from ..errors import UsageError, unknown
from ..experiment.resources import SlurmConfig
from ..experiment.values import plain, plain_or_described
from ..experiment.xp import XP, Config
from .annotations import conform, describe
from .base import Argument, Main, Resolved, uncarriable
from .literals import from_literal, to_literal

_REQUIRED = inspect.Parameter.empty


class _Parameter(NamedTuple):
    default: Any
    hint: Any
    strict: bool
    """Whether the hint is the user's own, rather than guessed from the default."""

    def fit(self, value: Any) -> Any:
        try:
            return conform(value, self.hint)
        except TypeError:
            if self.strict:
                raise
            return value

    def parse(self, text: str) -> Any:
        try:
            return self.fit(from_literal(text))
        except TypeError as error:
            with contextlib.suppress(TypeError):
                return self.fit(text)  # `name=007` is text where the parameter takes text.
            raise error from None


class FunctionMain(Main):
    def __init__(self, function: Callable[..., Any], *options: Any) -> None:
        super().__init__(function, *options)
        self._parameters: dict[str, _Parameter] = {}
        self._groups: dict[str, Any] = {}
        """The dataclass behind each dotted prefix, and its default instance if it has one."""
        keywords = [
            keyword
            for keyword in inspect.signature(function).parameters.values()
            if keyword.kind not in (keyword.VAR_POSITIONAL, keyword.VAR_KEYWORD)
        ]
        hints = {keyword.name: _hint(keyword.annotation, function) for keyword in keywords}
        self._takes_one_dataclass = len(keywords) == 1 and _dataclass_of(
            keywords[0].default, hints[keywords[0].name]
        )
        for keyword in keywords:
            key = "" if self._takes_one_dataclass else keyword.name
            self._add(key, keyword.default, hints[keyword.name])
        self._keywords = [keyword.name for keyword in keywords]
        self._defaults = {
            key: _stored(parameter.default)
            for key, parameter in self._parameters.items()
            if parameter.default is not _REQUIRED
        }

    def _add(self, key: str, default: Any, hint: Any) -> None:
        if kind := _dataclass_of(default, hint):
            self._groups[key] = kind
            for field in dataclasses.fields(kind):
                if field.init:
                    own = _default(field) if default is _REQUIRED else getattr(default, field.name)
                    self._add(f"{key}.{field.name}".lstrip("."), own, _hint(field.type, kind))
            return
        guessable = isinstance(default, float | tuple | list | PurePath | enum.Enum)
        strict = hint is not _REQUIRED
        parameter = _Parameter(
            default, hint if strict else type(default) if guessable else Any, strict
        )
        with contextlib.suppress(TypeError):
            parameter = parameter._replace(default=parameter.fit(default))
        self._parameters[key] = parameter

    def _to_argv(self, arguments: Sequence[Argument]) -> list[str]:
        words = [a if isinstance(a, str) else self._words(*a) for a in arguments]
        given = self._parse([w for word in words for w in ([word] if type(word) is str else word)])
        return [f"{key}={text}" for key, text in given.items()]

    def _words(self, key: str, value: Any) -> list[str]:
        if key in self._groups and (isinstance(value, Mapping) or dataclasses.is_dataclass(value)):
            fields = value if isinstance(value, Mapping) else vars(value)
            return [word for name in fields for word in self._words(f"{key}.{name}", fields[name])]
        parameter = self._parameter(key)
        try:
            literal = to_literal(value)
        except TypeError as error:
            raise uncarriable(key, error) from None
        with _naming(key):
            value = parameter.fit(from_literal(literal))
        if isinstance(value, str | PurePath) and str(value).isprintable():
            with contextlib.suppress(TypeError):
                if repr(parameter.parse(str(value))) == repr(value):
                    return [f"{key}={value}"]
        return [f"{key}={to_literal(value)}"]

    def _parse(self, argv: list[str]) -> dict[str, str]:
        """Accepts `key=value`, `--key=value`, `--key value` and `--flag`."""
        given = {}
        words = list(reversed(argv))
        while words:
            word = words.pop()
            key, equals, text = word.removeprefix("--").partition("=")
            key = key.replace("-", "_")
            if not equals and not word.startswith("--"):
                raise UsageError(f"Argument {word!r} is not of the form key=value.")
            parameter = self._parameter(key)
            if not equals and (parameter.hint is bool or type(parameter.default) is bool):
                spelt = words and words[-1].lower() in ("true", "false", "0", "1")
                text = words.pop() if spelt else "True"
            elif not equals:
                if not words:
                    raise UsageError(f"Argument {word!r} needs a value.")
                text = words.pop()
            given[key] = text
        return given

    def _parameter(self, key: str) -> _Parameter:
        if key not in self._parameters:
            raise unknown("parameter", key, self._parameters)
        return self._parameters[key]

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        values = {key: parameter.default for key, parameter in self._parameters.items()}
        changed = {}
        for key, text in self._parse(argv).items():
            with _naming(key):
                value = self._parameters[key].parse(text)
            stored = _stored(value)
            if key not in self._defaults or _differs(stored, self._defaults[key]):
                values[key], changed[key] = value, stored
        if missing := [key for key, value in values.items() if value is _REQUIRED]:
            raise UsageError(f"Parameter {missing[0]!r} has no default. Give it a value.")
        config = {key: changed[key] if key in changed else self._defaults[key] for key in values}
        delta = [[key, changed[key]] for key in sorted(changed)]
        if self._takes_one_dataclass:
            return Resolved(self._assemble("", values), config, delta)
        cfg = Config(**{key: self._assemble(key, values) for key in self._keywords})
        return Resolved(cfg, config, delta)

    def _assemble(self, key: str, values: dict[str, Any]) -> Any:
        if key not in self._groups:
            value = values[key]
            return copy.deepcopy(value) if isinstance(value, list | dict) else value
        names = [field.name for field in dataclasses.fields(self._groups[key]) if field.init]
        fields = {name: self._assemble(f"{key}.{name}".lstrip("."), values) for name in names}
        return self._groups[key](**fields)

    def _invoke(self, xp: XP) -> Any:
        if self._takes_one_dataclass:
            return self._function(**{self._keywords[0]: xp.cfg})
        return self._function(**vars(xp.cfg))

    def _help(self) -> str:
        lines = [inspect.getdoc(self._function) or "", "Parameters, given as key=value:"]
        for key, (default, hint, strict) in self._parameters.items():
            kind = f": {describe(hint)}" if strict else ""
            lines.append(f"  {key}{kind}" + ("" if default is _REQUIRED else f" = {default!r}"))
        return "\n".join(lines).strip()


@overload
def function_main(function: Callable[..., Any], /) -> Main: ...


@overload
def function_main(
    *,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
) -> Callable[[Callable[..., Any]], Main]: ...


def function_main(
    function: Callable[..., Any] | None = None,
    /,
    *,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
) -> Main | Callable[[Callable[..., Any]], Main]:
    """Make a function a main. Its keywords, or the fields of its dataclass, are the parameters.

    Args:
        dir: The store. By default the `dir` setting, or else `outputs`.
        exclude: Names or globs of parameters that do not change results, and so no signature.
        slurm: Default resources.
    """

    def decorate(function: Callable[..., Any]) -> Main:
        return FunctionMain(function, dir, exclude, slurm)

    return decorate(function) if function else decorate


@contextlib.contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise UsageError(f"Parameter {key!r} has the wrong type: {error}.") from None


def _differs(value: Any, default: Any) -> bool:
    """0.0 is a default of 0, and NaN one of NaN, but True is not 1."""
    if {type(value), type(default)} == {int, float}:
        return bool(value != default)
    return json.dumps(value) != json.dumps(default)


def _stored(value: Any) -> Any:
    try:
        return json.loads(json.dumps(plain(value), sort_keys=True))
    except TypeError:
        return plain_or_described(value)


def _hint(annotation: Any, owner: Any) -> Any:
    """An annotation as a type. One that cannot be evaluated counts as absent."""
    namespace = getattr(inspect.unwrap(owner), "__globals__", None)
    namespace = namespace or getattr(sys.modules.get(owner.__module__), "__dict__", {})
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    try:
        return typing.get_type_hints(holder, namespace)["value"]
    except (NameError, TypeError, AttributeError, SyntaxError):
        return _REQUIRED


def _dataclass_of(default: Any, hint: Any) -> Any:
    kind = hint if default is _REQUIRED else type(default)
    return kind if dataclasses.is_dataclass(kind) else None


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return _REQUIRED if field.default is dataclasses.MISSING else field.default
