"""Keywords and dicts in the grammar of Hydra's command line."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from ...errors import UsageError
from ...experiment.placeholders import names_the_folder
from ...experiment.values import flatten
from ..delivery import Argument, Spelling, arrives, carried, uncarriable
from ..literals import from_literal

CONFIG_NAME = "--config-name"


def spell(arguments: Sequence[Argument], groups: Collection[str]) -> Spelling:
    argv = []
    declared: dict[str, Any] = {}
    for argument in arguments:
        word = argument if isinstance(argument, str) else _override(*argument, groups)
        argv.append(word)
        path = word.partition("=")[0].lstrip("+~")
        declared = {key: value for key, value in declared.items() if not _overlap(key, path)}
        # Hydra itself refuses a choice or a removal that does nothing.
        is_a_value = word[:1] not in "~-" and not re.match(r"hydra\b", path)
        is_a_choice = path in groups or "/" in path or "@" in path
        if is_a_value and not (is_a_choice or isinstance(argument, str)):
            declared |= flatten({path: carried(*argument)})
    return Spelling(argv, {key: value for key, value in declared.items() if value != {}})


def simplified(argv: Sequence[str]) -> list[str]:
    """The last word for each literal key."""
    words = list(_understood(iter(argv)))
    last = {word.partition("=")[0]: position for position, word in enumerate(words)}
    return [words[position] for position in sorted(last.values())]


def is_converted(cfg: Any, key: str, declared: Any) -> bool:
    """Whether the value is there after all, or a structured config has given it its type."""
    names = key.split(".")
    parents = [OmegaConf.select(cfg, ".".join(names[:end])) for end in range(len(names))]
    if any(OmegaConf.is_dict(node) and OmegaConf.get_type(node) is not dict for node in parents):
        return True
    written: Any = OmegaConf.to_container(parents[-1]) if OmegaConf.is_config(parents[-1]) else {}
    items = written.items() if isinstance(written, dict) else enumerate(written)
    return any(str(name) == names[-1] and arrives(declared, item) for name, item in items)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.double).with_quotes()


def _overlap(one: str, other: str) -> bool:
    """Whether two dotted names are the same, or one lies inside the other."""
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")


def _understood(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        key, equals, text = word.partition("=")
        if key in (CONFIG_NAME, "-cn"):
            yield f"{CONFIG_NAME}={text if equals else next(words, '')}"
        elif word.startswith("-"):
            raise UsageError(f"{word!r} is not an override. Write key=value; sweep with a grid.")
        elif names_the_folder(text) and not re.search(r"""["'\[:]""", text):
            yield f"{key}={quoted(text)}"  # Hydra would read the braces as a dict.
        else:
            yield word


def _override(key: str, given: Any, groups: Collection[str]) -> str:
    value = carried(key, given)
    if key.startswith("~") and value is None:
        return key
    if key.startswith("-"):
        return f"{key}={value}"
    is_a_choice = key.lstrip("+~").partition("@")[0] in groups
    if is_a_choice and isinstance(value, str | int | float | list):
        # A choice is a name, even if it looks like a number. Signatures have it as it is spelt.
        value = list(map(str, value)) if isinstance(value, list) else str(value)
        is_bare = isinstance(value, list) or (_reads_as_text(value) and " " not in value)
        if key in groups and is_bare:
            return f"{key}={value}"
    _check_keys(key, given)
    return f"{key}={_text(value)}"


def _check_keys(key: str, value: Any) -> None:
    for name in value if isinstance(value, Mapping) else ():
        if isinstance(name, str) and not (_reads_as_text(name) and name == name.strip()):
            raise uncarriable(key, f"Hydra cannot read the text {name!r} as the key of a dict")
    items = value.values() if isinstance(value, Mapping) else value
    for item in items if isinstance(value, Mapping | list | tuple) else ():
        _check_keys(key, item)


def _reads_as_text(word: str) -> bool:
    return not isinstance(from_literal(word.lower().lstrip("+")), int | float | None)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, dict):
        keys = (re.sub(r"([\\()\[\]{}:=, \t])", r"\\\1", key) for key in value)
        items = zip(keys, map(_text, value.values()), strict=True)
        return "{" + ", ".join(f"{key}: {text}" for key, text in items) + "}"
    return "null" if value is None else str(value).lower()
