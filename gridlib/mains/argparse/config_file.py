"""Scripts that read `-c config.yaml` with a first parser, and make its keys their defaults."""

import argparse
import contextlib
import inspect
import itertools
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...errors import UsageError, import_extra
from ..delivery import Argument
from .parsing import Parser, action_of_word, actions_named, parse_alone, with_actions


def find_config_parser(function: Callable[..., Any], parser: Parser) -> Parser | None:
    """The parser in the function's module that does this, if the module's text shows the habit."""
    module = sys.modules.get(function.__module__)
    parsers = [one for one in getattr(module, "__dict__", {}).values() if isinstance(one, Parser)]
    firsts = sorted(filter(_config_action, parsers), key=lambda first: first is parser)
    with contextlib.suppress(OSError, TypeError):
        text = inspect.getsource(module) if firsts and module else ""
        if "parse_known_args(" in text and re.search(r"set_defaults\(\s*\*\*", text):
            return firsts[0]
    return None


def joined(first: Parser, parser: Parser) -> Parser:
    """`parser`, with the options of `first` that it lacks."""
    known = parser._option_string_actions.keys()
    more = [action for action in first._actions if known.isdisjoint(action.option_strings)]
    return with_actions(parser, [*more, *parser._actions])


def file_defaults(first: Parser, parser: Parser, arguments: Sequence[Argument]) -> dict[str, Any]:
    """What the file says that the arguments name last."""
    action = _config_action(first)
    if not action:
        raise UsageError("config_parser needs an option for the file, such as --config.")
    both = with_actions(first, [*parser._actions, *first._actions])
    path = action.default
    for before, argument in itertools.pairwise(["", *arguments]):
        if not isinstance(argument, str):
            if action in actions_named(both, argument[0]):
                path = argument[1]
            continue
        for words in ([argument], [str(before), argument]):
            if words[0].startswith("-") and action_of_word(both, words[0]) is action:
                with contextlib.suppress(UsageError):
                    path = parse_alone(both, [action], words)
    return _read(Path(path)) if path else {}


def _read(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    try:
        read = json.loads if suffix == ".json" else import_extra("yaml", "yaml").safe_load
        values = read(path.read_bytes()) or {}
        if not (isinstance(values, dict) and all(type(key) is str for key in values)):
            raise ValueError("it must map the names of parameters to their values.")
    except Exception as error:
        if suffix not in (".yaml", ".yml", ".json"):
            return {}  # It has a format of the script's own.
        raise UsageError(f"{path} cannot be read: {' '.join(str(error).split())}") from None
    return values


def _config_action(parser: Parser) -> argparse.Action | None:
    options = [a for a in parser._actions if a.option_strings and a.nargs in (None, "?")]
    for action in options:
        if re.fullmatch(r"(conf(ig)?|cfg)(_?(file|path))?", action.dest):
            return action
    return options[0] if len(parser._actions) == len(options) == 1 else None
