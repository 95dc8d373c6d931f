"""Scripts that read `-c config.yaml` with a first parser, and make its keys their defaults."""

import argparse
import contextlib
import inspect
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...errors import UsageError, import_extra
from ..delivery import Argument
from .lookup import Parser, action_of_word, actions_named
from .parsing import parse_alone, with_actions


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
    if not (action := _config_action(first)):
        raise UsageError("config_parser needs an option for the file, such as --config.")
    path, parser = action.default, with_actions(first, [*parser._actions, *first._actions])
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if not isinstance(argument, str):
            path = argument[1] if action in actions_named(parser, argument[0]) else path
            continue
        for words in ([argument], [before, argument]):
            if str(words[0])[:1] == "-" and action_of_word(parser, str(words[0])) is action:
                with contextlib.suppress(UsageError):
                    path = parse_alone(parser, [action], list(map(str, words)))
    if not path:
        return {}
    try:
        return _read(Path(path))
    except UsageError:
        if Path(path).suffix.lower() in (".yaml", ".yml", ".json"):
            raise
    return {}  # It has a format of the script's own.


def _read(path: Path) -> dict[str, Any]:
    read = json.loads if path.suffix.lower() == ".json" else import_extra("yaml", "yaml").safe_load
    try:
        values = read(path.read_bytes()) or {}
    except Exception as error:
        raise UsageError(f"{path} cannot be read: {' '.join(str(error).split())}") from None
    if not (isinstance(values, dict) and all(type(key) is str for key in values)):
        raise UsageError(f"{path} must map the names of parameters to their values.")
    return values


def _config_action(parser: Parser) -> argparse.Action | None:
    options = [a for a in parser._actions if a.option_strings and a.nargs in (None, "?")]
    for action in options:
        if re.fullmatch(r"(conf(ig)?|cfg)(_?(file|path))?", action.dest):
            return action
    return options[0] if len(parser._actions) == len(options) == 1 else None
