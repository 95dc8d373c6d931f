"""A main whose parameters are a function's keywords, or the fields of its config class."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from ...errors import UsageError, unknown
from ...experiment.core import Config, Experiment
from ...experiment.inputs import is_exploring
from ...experiment.resources import SlurmConfig
from ...experiment.values import plain, same
from ...secrets import is_secret_name
from ..base import Main
from ..delivery import Argument, Spelling
from ..kind import Resolved
from ..literals import from_literal
from .annotations import BUILDABLE, describe, is_own_class
from .config_classes import ABSENT, Recipe, are_equal, field_of, make, read
from .parameters import Parameter
from .pickling import evaluated_hints, restore_hints
from .resolution import Given, Resolution, Unparsed


class FunctionMain(Main):
    _cure = "Its config class overwrites it."

    def __init__(self, function: Callable[..., Any], *options: Any) -> None:
        super().__init__(function, *options)
        self._read_signature()

    def __getstate__(self) -> dict[str, Any]:
        """Without gridlib's own objects, so that a later release can read it."""
        state = {k: v for k, v in vars(self).items() if k != "_parameters"}
        return {"_hints": evaluated_hints(self._parameters)} | state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        restore_hints(self._function, state["_hints"])
        self._read_signature()

    def _read_signature(self) -> None:
        self._parameters = {
            keyword.name: Parameter(field_of(keyword.annotation, keyword.default, self._function))
            for keyword in inspect.signature(self._function).parameters.values()
            if keyword.kind not in (keyword.VAR_POSITIONAL, keyword.VAR_KEYWORD)
        }
        self._config_keyword = None
        """The function's one keyword, if that takes a config class, whose fields have no prefix."""
        if len(self._parameters) == 1:
            ((name, only),) = self._parameters.items()
            if isinstance(only.default, Recipe) or (only.default is ABSENT and only.only_class):
                self._config_keyword = name

    def _spell(self, arguments: Sequence[Argument]) -> Spelling:
        given = self._given(arguments)
        resolution, _ = self._walk(given)
        mentioned = dict.fromkeys(key.partition(".")[0].replace("-", "_") for key, _ in given)
        places = {name: place for place, name in enumerate(mentioned)}
        keys = sorted(resolution.words, key=lambda key: (places[key.partition(".")[0]], key))
        return Spelling([f"{key}={resolution.words[key]}" for key in keys], resolution.given)

    def _given(self, arguments: Sequence[Argument]) -> Given:
        """Words may be `key=value`, `--key=value`, `--key value` and `--flag`."""
        given: Given = []
        words = list(reversed(arguments))
        while words:
            if not isinstance(word := words.pop(), str):
                given.append(word)
                continue
            key, equals, text = word.removeprefix("--").partition("=")
            if not key or not (equals or word.startswith("--")):
                raise UsageError(f"Argument {word!r} is not of the form key=value.")
            following = words[-1] if words and isinstance(words[-1], str) else None
            if not equals and self._is_switch(key.replace("-", "_")):
                is_spelt = following and following.lower() in ("true", "false", "0", "1")
                text = str(words.pop()) if is_spelt else "True"
            elif not equals:
                if following is None:
                    self._walk([(key, None)])
                    raise UsageError(f"Argument {word!r} needs a value.")
                text = str(words.pop())
            given.append((key, Unparsed(text)))
        return given

    def _is_switch(self, key: str) -> bool:
        first, *rest = f"{self._config_keyword or ''}.{key}".lstrip(".").split(".")
        found = [self._parameters[first]] if first in self._parameters else []
        for name in rest:
            classes = (parent.fields(kind) for parent in found for kind in parent.classes)
            found = [fields[name] for fields in classes if name in fields]
        return any(field.hint is bool or type(field.default) is bool for field in found)

    def _walk(self, given: Given, **options: Any) -> tuple[Resolution, Any]:
        """Also returns the config, with recipes for its instances."""
        resolution = Resolution(**options)
        if self._config_keyword:
            recipes = resolution.value("", self._parameters[self._config_keyword], given)
            resolution.inputs.pop("", None)
        else:
            recipes = resolution.arguments("", self._parameters, given, every=True)
        if resolution.unknown:
            raise self._unknown(resolution.unknown[0], resolution)
        return resolution, recipes

    def _unknown(self, key: str, resolution: Resolution) -> UsageError:
        error = unknown("parameter", key, resolution.inputs)
        for name, hint in resolution.hints.items():
            is_meant = key.startswith(f"{name}.") or len(resolution.inputs) == 1
            if is_meant and is_own_class(hint):
                return UsageError(f"{error} {name!r} is a {describe(hint)}. {BUILDABLE}.")
        return error

    def _made(self, recipes: Any) -> Any:
        return make(recipes) if self._config_keyword else Config(**make(recipes))

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        given = self._given(argv)
        resolution, recipes = self._walk(given)
        for key in resolution.missing:
            hint = resolution.hints.get(key)
            value = f"a value of {describe(hint)}" if is_own_class(hint) else "a value"
            value = "a path, or an XP whose folder it needs" if hint is Path else value
            raise UsageError(f"Parameter {key!r} has no default. Give it {value}.")
        if resolution.has_pydantic and (restated := resolution.given.keys() - resolution.changed):
            # A model may treat a default that is given otherwise than one that is not.
            left, passed = self._made(recipes), self._made(self._walk(given, counted=restated)[1])
            counted = [key for key in restated if not are_equal(read(left, key), read(passed, key))]
            if counted:
                resolution, recipes = self._walk(given, counted=counted)
        cfg, inputs = self._made(recipes), resolution.inputs
        computed = self._computed(cfg, inputs) if resolution.may_change_values else {}
        if computed and is_exploring.get():  # A job builds its own, with another time or id.
            again = self._computed(self._made(recipes), inputs)
            computed = {k: v for k, v in computed.items() if k in again and same(v, again[k])}
        delta = [[key, resolution.changed[key]] for key in sorted(resolution.changed)]
        written = {key: inputs[key] for key in computed}
        return Resolved(cfg, inputs | computed, delta, written)

    def _computed(self, cfg: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The values that the config's classes have changed, as the program gets them."""
        computed = {}
        for key, value in inputs.items():
            with contextlib.suppress(TypeError):
                final = plain(read(cfg, key))
                if not (same(final, value) or is_secret_name(key)):
                    computed[key] = final
        return computed

    def _received(self, xp: Experiment, key: str) -> Any:
        return read(xp.cfg, key)

    def _is_converted(self, xp: Experiment, key: str, declared: Any) -> bool:
        """A class may scale or tidy a value, as long as the result depends on it."""
        given = self._given(xp.argv)
        if read(xp.cfg, key) is ABSENT or key not in self._walk(given)[0].changed:
            return True
        resolution, recipes = self._walk(given, ignored=key)
        with contextlib.suppress(Exception):  # The class may refuse to go without it.
            without = read(self._made(recipes), key)
            return bool(resolution.missing) or not are_equal(without, read(xp.cfg, key))
        return True

    def _inputs(self, xp: Experiment) -> dict[str, Any]:
        resolution, _ = self._walk(self._given(xp.argv))
        # A default of 0.5 makes 1 a float. Without an annotation, the program may take both.
        unannotated = resolution.words.keys() - resolution.hints.keys()
        written = {key: from_literal(resolution.words[key]) for key in unannotated}
        return resolution.values | {key: 1 for key, value in written.items() if repr(value) == "1"}

    def _invoke(self, xp: Experiment) -> Any:
        if self._config_keyword:
            return self._function(**{self._config_keyword: xp.cfg})
        return self._function(**vars(xp.cfg))

    def _help(self) -> str:
        lines = [inspect.getdoc(self._function) or "", "Parameters, given as key=value:"]
        resolution, _ = self._walk([])
        for key, value in (resolution.inputs | resolution.values).items():
            kind = f": {describe(resolution.hints[key])}" if key in resolution.hints else ""
            lines.append(f"  {key}{kind}" + ("" if value is ABSENT else f" = {value!r}"))
        return "\n".join(lines).strip()


@overload
def function_main(function: Callable[..., Any], /) -> Main: ...


@overload
def function_main(
    *,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
    name: str | None = None,
    metrics_from: str | Sequence[str] = (),
) -> Callable[[Callable[..., Any]], Main]: ...


def function_main(
    function: Callable[..., Any] | None = None,
    /,
    *,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
    name: str | None = None,
    metrics_from: str | Sequence[str] = (),
) -> Main | Callable[[Callable[..., Any]], Main]:
    """Make a function a main. Its keywords, or its config class's fields, are the parameters.

    A config class is a dataclass or a pydantic model.

    Args:
        dir: The store. By default the `dir` setting, or else `outputs`.
        exclude: Names or globs of parameters that do not change results, and so no signature.
        slurm: Default resources.
        name: Part of each of its signatures. All of a grid's mains but one must have a name.
        metrics_from: Globs, from the XP's folder, of the TensorBoard, CSV or JSON Lines files to
            which the program writes its metrics. They are copied to its history as they grow.
    """

    def decorate(function: Callable[..., Any]) -> Main:
        return FunctionMain(function, dir, exclude, slurm, name, metrics_from)

    return decorate(function) if function else decorate
