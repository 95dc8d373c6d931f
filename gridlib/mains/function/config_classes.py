"""Dataclasses and pydantic models: their fields, and how an instance was made and is made again.

A class may change its values as it is built, as in `__post_init__`. So an instance is never
rebuilt from its attributes, but from its recipe: the arguments that its constructor got.
"""

import contextlib
import copy
import dataclasses
import functools
import inspect
import sys
import typing
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ...errors import UsageError
from ..delivery import arrives

ABSENT: Any = inspect.Parameter.empty
"""No default, no annotation, or no value."""

Calls = dict[int, tuple[object, dict[str, Any]]]
"""Instances by their id, each with the arguments of its constructor."""


class Computed:
    """The default of a field whose factory reads other fields."""


class Field(NamedTuple):
    hint: Any
    default: Any
    factory: Callable[[], Any] | None = None
    keyword: str | None = None
    """Its name in the constructor, if that is another."""
    is_known_to_class: bool = True
    """False for a default in pydantic's `Field` where no pydantic class will unwrap it."""


class Recipe:
    def __init__(self, kind: Any, arguments: dict[str, Any], original: Any = None) -> None:
        self.kind = kind
        self.arguments = arguments
        self.original = original
        """The instance, if no arguments are known that make it again."""
        self.is_only_kind = False
        """Whether its place allows no other class."""


def is_config_class(kind: Any) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or is_pydantic(kind))


def changes_values(kind: type) -> bool:
    return hasattr(kind, "__post_init__") or is_pydantic(kind)


def _is_missing(value: Any) -> bool:
    """A class that was pickled has its own copy of this marker."""
    return type(value) is type(dataclasses.MISSING)


def _fields_of(kind: Any) -> dict[str, Field]:
    """What the constructor takes."""
    if is_pydantic(kind):
        if hasattr(kind, "model_rebuild"):
            kind.model_rebuild(raise_errors=False)  # It may name a class that is defined later.
        infos = getattr(kind, "__pydantic_fields__", None) or kind.model_fields
        given = (name for name in infos if getattr(infos[name], "init", None) is not False)
        return {name: _of_pydantic(infos[name]) for name in given}
    fields = {}
    for name, field in _declared(kind).items():
        if field.init and field._field_type.name != "_FIELD_CLASSVAR":
            home = next(base for base in kind.__mro__[::-1] if _declared(base).get(name) is field)
            default = ABSENT if _is_missing(field.default) else field.default
            factory = None if _is_missing(field.default_factory) else field.default_factory
            fields[name] = field_of(field.type, default, home, factory)
    return fields


fields_of: Callable[[Any], dict[str, Field]] = functools.lru_cache(maxsize=1024)(_fields_of)


def hints_by_class(hints: Iterable[Any], seen: set[type]) -> Iterator[tuple[type, dict[str, Any]]]:
    """Inner config classes come first. In another order, pickled pydantic models may not load."""
    for hint in hints:
        yield from hints_by_class(typing.get_args(hint), seen)
        if is_config_class(hint) and hint not in seen:
            seen.add(hint)
            by_field = {name: field.hint for name, field in fields_of(hint).items()}
            yield from hints_by_class(by_field.values(), seen)
            yield hint, by_field
            yield from hints_by_class(hint.__subclasses__(), seen)


def field_of(annotation: Any, default: Any, home: Any, factory: Any = None) -> Field:
    """`home` is the function or the class that has the annotation."""
    hint = _hint_of(annotation, home)
    if type(default).__name__ == "FieldInfo":
        return _of_pydantic(default)._replace(hint=hint, keyword=None, is_known_to_class=False)
    return Field(hint, default, factory)


def _hint_of(annotation: Any, home: Any) -> Any:
    """An annotation as a type. One that cannot be evaluated counts as absent."""
    namespace = getattr(inspect.unwrap(home), "__globals__", None)
    namespace = namespace or getattr(sys.modules.get(home.__module__), "__dict__", {})
    inner = {name: value for name, value in vars(home).items() if isinstance(value, type)}
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    try:
        hint = typing.get_type_hints(holder, inner, namespace)["value"]
    except (NameError, TypeError, AttributeError, SyntaxError):
        return ABSENT
    return hint.type if isinstance(hint, dataclasses.InitVar) else hint


def default_of(field: Field) -> Any:
    """With a recipe in the place of each instance."""
    if field.factory is None:
        return with_recipes(field.default)
    if is_config_class(field.factory):
        return Recipe(field.factory, {})
    value = field.factory()
    kinds = set(filter(changes_values, _classes_in(value)))
    if not kinds:
        return with_recipes(value)
    with _recording(kinds) as calls:
        value = field.factory()
    return with_recipes(value, calls)


def with_recipes(value: Any, calls: Calls | None = None) -> Any:
    if type(value) in (list, tuple):
        return type(value)(with_recipes(item, calls) for item in value)
    if type(value) is dict:
        return {key: with_recipes(item, calls) for key, item in value.items()}
    return _recipe(value, calls or {}) if is_config_class(type(value)) else value


def make(value: Any, for_pydantic: bool = False) -> Any:
    """`value` with an instance in the place of each recipe. It shares no list or dict with it."""
    if type(value) in (list, tuple):
        return type(value)(make(item, for_pydantic) for item in value)
    if type(value) is dict:
        return {key: make(item, for_pydantic) for key, item in value.items()}
    if not isinstance(value, Recipe):
        return copy.deepcopy(value) if isinstance(value, list | dict) else value
    if value.original is not None:
        return copy.deepcopy(value.original)
    kind = value.kind
    arguments = {
        fields_of(kind)[name].keyword or name: make(item, is_pydantic(kind))
        for name, item in value.arguments.items()
    }
    if for_pydantic and value.is_only_kind:
        return arguments  # Given an instance, pydantic would run its validators a second time.
    try:
        return kind(**arguments)
    except ValueError as error:
        if not (is_pydantic(kind) and hasattr(error, "errors")):
            raise
        first = error.errors()[0]
        where = ".".join(map(str, [kind.__name__, *first["loc"]]))
        raise UsageError(f"{where} refuses {first['input']!r}: {first['msg']}.") from None


def parts_of(value: Any) -> dict[Any, Any]:
    """The items of a list or a dict, or the fields that an instance keeps."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    kind = type(value)
    names = fields_of(kind) if is_config_class(kind) else {}
    return {name: getattr(value, name, None) for name in names if not _is_init_var(kind, name)}


def read(value: Any, key: str) -> Any:
    """What a program finds under a dotted name. ABSENT if only a constructor got to see it."""
    for name in key.split("."):
        if isinstance(value, dict | list | tuple):
            value = {str(place): part for place, part in parts_of(value).items()}.get(name)
        elif _is_init_var(type(value), name):
            return ABSENT
        else:
            value = getattr(value, name, None)
    return value


def are_equal(one: Any, other: Any) -> bool:
    """By their fields, since a class may have no `==`, or one that leaves fields out."""
    if is_config_class(type(one)) and type(one) is not type(other):
        return False
    for value in (one, other):
        if not (isinstance(value, dict | list | tuple) or is_config_class(type(value))):
            return arrives(one, other)
    left = parts_of(one)
    right = parts_of(other)
    return left.keys() == right.keys() and all(are_equal(left[key], right[key]) for key in left)


def _recipe(instance: Any, calls: Calls) -> Recipe:
    kind = type(instance)
    values = parts_of(instance)
    arguments = with_recipes(values, calls)
    if _holds_more(instance):
        return Recipe(kind, arguments, original=instance)
    if not changes_values(kind):
        return Recipe(kind, arguments)

    def made(keywords: dict[str, Any]) -> Any:
        with contextlib.suppress(Exception):  # The class may refuse any combination.
            return make(Recipe(kind, keywords))
        return None

    if id(instance) in calls:
        given = with_recipes(calls[id(instance)][1], calls)
        first = parts_of(made(given))
        second = parts_of(made(given))
        steady = [name for name in values if are_equal(first.get(name), second.get(name))]
        if all(are_equal(first.get(name, ABSENT), values[name]) for name in steady):
            return Recipe(kind, given)
    # Leave out each field that the class would give this value by itself.
    fields = fields_of(kind)
    needed = {k: v for k, v in arguments.items() if not are_equal(values[k], fields[k].default)}

    def without(name: str) -> Any:
        return getattr(made({k: v for k, v in needed.items() if k != name}), name, ABSENT)

    for name in [*needed, *reversed(needed)]:
        if name in needed and are_equal(without(name), values[name]):
            del needed[name]
    # An id that the class makes up would be a new signature at every launch.
    if are_equal(made(needed), instance) and all(are_equal(without(k), without(k)) for k in needed):
        return Recipe(kind, needed)
    return Recipe(kind, arguments, original=instance)


def _holds_more(instance: Any) -> bool:
    """Whether it has been given a value for which its constructor has no field."""
    if changes_values(type(instance)):
        return bool(getattr(instance, "__pydantic_extra__", None))
    late = [f for f in dataclasses.fields(instance) if not f.init and not _is_missing(f.default)]
    return any(not are_equal(getattr(instance, field.name), field.default) for field in late)


def _classes_in(value: Any) -> Iterator[type]:
    if is_config_class(type(value)):
        yield type(value)
    for part in parts_of(value).values():
        yield from _classes_in(part)


@contextlib.contextmanager
def _recording(kinds: set[type]) -> Iterator[Calls]:
    """Note what the constructors get, as from `default_factory=lambda: Optim(lr=0.5)`."""
    calls: Calls = {}

    def noting(constructor: Any) -> Any:
        def construct(self: Any, /, *args: Any, **keywords: Any) -> None:
            names = {field.keyword or name: name for name, field in fields_of(type(self)).items()}
            given = dict(zip(names, args, strict=False)) | keywords
            calls.setdefault(id(self), (self, {names.get(k, k): v for k, v in given.items()}))
            constructor(self, *args, **keywords)

        return construct

    with contextlib.ExitStack() as stack:
        for kind in kinds:
            if "__init__" in vars(kind):
                stack.callback(setattr, kind, "__init__", vars(kind)["__init__"])
            else:
                stack.callback(delattr, kind, "__init__")
            kind.__init__ = noting(kind.__init__)  # type: ignore[misc]
        yield calls


def _declared(kind: type) -> dict[str, Any]:
    """Unlike `dataclasses.fields`, this has the InitVars too."""
    return getattr(kind, "__dataclass_fields__", {})


def _is_init_var(kind: type, name: str) -> bool:
    return name in _declared(kind) and _declared(kind)[name]._field_type.name == "_FIELD_INITVAR"


def is_pydantic(kind: Any) -> bool:
    return hasattr(kind, "__pydantic_validator__")


def _of_pydantic(info: Any) -> Field:
    alias = info.validation_alias or info.alias
    keyword = next((name for name in getattr(alias, "choices", [alias]) if type(name) is str), None)
    if getattr(info, "default_factory_takes_validated_data", False):
        return Field(info.annotation, Computed, None, keyword)
    has_default = not (info.is_required() or info.default_factory)
    default = info.default if has_default else ABSENT
    return Field(info.annotation, default, info.default_factory, keyword)
