"""Finding things in a parser: its arguments by name, its defaults and its sub-commands."""

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import Any

Parser = argparse.ArgumentParser


def name_of(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def is_flag(word: str) -> bool:
    """As argparse sees it: a negative number is none, nor is text with a space."""
    return bool(re.match(r"-[^ ]+($|=)", word)) and not re.fullmatch(r"-[0-9]*\.?[0-9]+", word)


def actions_named(parser: Parser, key: str) -> list[argparse.Action]:
    """The actions that set a parameter. If `key` is a flag's name, that flag's action is first."""
    name = name_of(key)
    actions = [action for action in parser._actions if not isinstance(action, argparse._HelpAction)]
    flagged = [action for action in actions if name in map(name_of, action.option_strings)]
    is_a_dest = any(action.dest == name for action in actions)
    dest = name if is_a_dest else flagged[0].dest if flagged else key
    setters = [action for action in actions if action.dest == dest]
    return sorted(setters, key=lambda action: action not in flagged)


def action_of_word(parser: Parser, word: str) -> argparse.Action | None:
    """The action that a flag calls, also when it is abbreviated or written as `-b8` or `-vvv`."""
    known, flag = parser._option_string_actions, word.partition("=")[0]
    longer = {known[option] for option in known if option.startswith(flag)}
    if flag in known or len(longer) == 1:
        return known.get(flag) or longer.pop()
    short = known.get(word[:2])
    return short if short and (short.nargs != 0 or len(set(word)) == 2) else None


def positionals_of(parser: Parser) -> list[argparse.Action]:
    return [a for a in parser._actions if not a.option_strings and a.nargs != argparse.PARSER]


def commands_of(parser: Parser) -> Any:
    """The action that chooses the parser's sub-command, or None."""
    actions = parser._subparsers._group_actions if parser._subparsers else ()
    return next((a for a in actions if isinstance(a, argparse._SubParsersAction)), None)


def all_parsers(parser: Parser) -> Iterator[Parser]:
    yield parser
    if commands := commands_of(parser):
        for inner in dict.fromkeys(commands.choices.values()):
            yield from all_parsers(inner)


def default_of(parsers: Sequence[Parser], dest: str) -> Any:
    """A sub-command's default beats that of its parent."""
    for parser in reversed(parsers[1:]):
        owns = (a.dest == dest and a.default != argparse.SUPPRESS for a in parser._actions)
        if dest in parser._defaults or any(owns):
            return parser.get_default(dest)
    return parsers[0].get_default(dest)
