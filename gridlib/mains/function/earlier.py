"""How gridlib 0.1 resolved a function's parameters, to recognise the XPs that it made.

It took a nested dataclass's defaults from a finished instance, and built no other class.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...experiment.core import Config, Former
from ..literals import from_literal
from .config_classes import ABSENT, Field, are_equal, fields_of, hint_of, is_missing, make, read
from .parameters import Parameter, differs, stored
from .pickling import Hints
from .resolution import Given, Resolution


class EarlierParameter(NamedTuple):
    default: Any
    hint: Any
    is_annotated: bool


def earlier_hints(pickled: Mapping[str, Any]) -> Hints:
    """The types that a main of gridlib 0.1 knew when it was pickled."""
    groups, found = pickled["_groups"], Hints()
    hints = {key: own.hint for key, own in pickled["_parameters"].items() if own.is_annotated}
    for key, hint in (hints | groups).items():
        parent, _, name = key.rpartition(".")
        owner = groups.get(parent) if key else None
        found.setdefault(owner, {})[name or pickled["_keywords"][0]] = hint
    return found


class EarlierRules:
    def __init__(self, function: Any, keywords: Mapping[str, tuple[Any, Any]]) -> None:
        """`keywords` has each one's annotation and default."""
        self._keywords = {
            name: Field(hint_of(annotation, function), default)
            for name, (annotation, default) in keywords.items()
        }
        self._is_lone = len(keywords) == 1 and any(map(_dataclass_of, self._keywords.values()))
        self._groups: dict[str, Any] = {}

    @functools.cached_property
    def _leaves(self) -> dict[str, tuple[Any, Parameter]]:
        """Each one's default, and how its text is read."""
        tops = {"" if self._is_lone else name: own for name, own in self._keywords.items()}
        return dict(leaf for key, field in tops.items() for leaf in self._below(key, field))

    def _below(self, key: str, field: Field) -> Iterator[tuple[str, tuple[Any, Parameter]]]:
        if not (kind := _dataclass_of(field)):
            parameter = Parameter(field)
            yield key, (field.default if parameter.holds_classes else parameter.default, parameter)
            return
        self._groups[key] = kind
        for own in _init_fields(kind):
            if field.default is not ABSENT:
                default = getattr(field.default, own.name)
            elif not is_missing(own.default_factory):
                default = own.default_factory()
            else:
                default = ABSENT if is_missing(own.default) else own.default
            inner = Field(fields_of(kind)[own.name].hint, default)
            yield from self._below(f"{key}.{own.name}".lstrip("."), inner)

    def former(
        self, given: Given, now: Resolution, counted: Sequence[str], make_now: Callable[[], Any]
    ) -> Former | None:
        """None if it made the same of these words, or refused them."""
        values, changed = {key: default for key, (default, _) in self._leaves.items()}, {}
        for word, text in given:
            if (key := word.replace("-", "_")) not in values:
                return None
            default, parameter = self._leaves[key]
            value = from_literal(text) if parameter.holds_classes else parameter.parse(key, text)
            if default is ABSENT or differs(stored(value), stored(default)):
                values[key], changed[key] = value, stored(value)
        config = {key: stored(value) for key, value in values.items()}
        if changed.keys() == now.changed.keys() and not any(
            differs(value, now.inputs.get(key)) for key, value in config.items()
        ):
            return None

        def was_misrun() -> bool:
            with contextlib.suppress(Exception):  # Then it never ran.
                # A value that differs from one build to the next, such as the time, tells nothing.
                before, then, after = make_now(), self._made(values), make_now()
                return any(
                    are_equal(read(before, key), read(after, key))
                    and not are_equal(read(before, key), read(then, key))
                    for key in counted
                )
            return False

        return Former([[key, changed[key]] for key in sorted(changed)], config, was_misrun)

    def _made(self, values: dict[str, Any]) -> Any:
        def made(key: str) -> Any:
            if (kind := self._groups.get(key)) is None:
                return make(values[key])
            names = [own.name for own in _init_fields(kind)]
            return kind(**{name: made(f"{key}.{name}".lstrip(".")) for name in names})

        return made("") if self._is_lone else Config(**{key: made(key) for key in self._keywords})


def _dataclass_of(field: Field) -> Any:
    kind = field.hint if field.default is ABSENT else type(field.default)
    return kind if dataclasses.is_dataclass(kind) else None


def _init_fields(kind: Any) -> list[Any]:
    return [own for own in dataclasses.fields(kind) if own.init]
