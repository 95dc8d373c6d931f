"""Annotations that are text, for a main that is pickled: a notebook's globals stay behind."""

import inspect
import typing
from collections.abc import Mapping
from typing import Any

from .config_classes import fields_of, is_config_class
from .parameters import Parameter

Hints = dict[Any, dict[str, Any]]
"""The types of each class's fields, and under None those of the function's keywords."""


def evaluated_hints(parameters: Mapping[str, Parameter]) -> Hints:
    """Of every config class that the function can be given, and of the function.

    Inner classes come first. In another order, pickled pydantic models may fail to load.
    """
    found = Hints()
    seen = set()

    def visit(hint: Any) -> None:
        for argument in typing.get_args(hint):
            visit(argument)
        if not is_config_class(hint) or hint in seen:
            return
        seen.add(hint)
        by_field = {name: field.hint for name, field in fields_of(hint).items()}
        for inner in by_field.values():
            visit(inner)
        if hint.__module__ == "__main__":
            found[hint] = by_field
        for subclass in hint.__subclasses__():
            visit(subclass)

    keywords = {name: one.hint for name, one in parameters.items() if one.is_annotated}
    for hint in keywords.values():
        visit(hint)
    return found | {None: keywords}


def restore_hints(function: Any, hints: Hints) -> None:
    """Put the types in the place of the text."""
    inspect.unwrap(function).__annotations__.update(hints.get(None, {}))
    for kind, by_field in hints.items():
        for name in by_field.keys() & getattr(kind, "__dataclass_fields__", {}).keys():
            kind.__dataclass_fields__[name].type = by_field[name]
