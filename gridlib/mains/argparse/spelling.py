"""From words and keywords to one command line, in which the last value of each parameter wins."""

import argparse
import math
import re
import shlex
from collections.abc import Sequence
from typing import Any

from ...errors import UsageError, unknown
from ..delivery import Argument, Spelling, arrives
from .line import Use, in_order
from .lookup import (
    Parser,
    action_of_word,
    actions_named,
    all_parsers,
    commands_of,
    is_flag,
    name_of,
    positionals_of,
)
from .parsing import parse_alone
from .values import CONVERTED, words_for

_Item = Use | tuple[str, Any]
"""Words that were given as such, or a keyword with its value."""


def spell(parser: Parser, arguments: Sequence[Argument]) -> Spelling:
    if all(isinstance(argument, str) for argument in arguments):
        return Spelling(list(map(str, arguments)), {})
    return _Speller(parser).spell(arguments)


def split(parser: Parser, argument: Argument) -> Sequence[Argument]:
    """A string that begins with a flag or a sub-command may hold several words."""
    if isinstance(argument, str) and (match := re.match(r"([\w-]+)\s", argument)):
        commands = commands_of(parser)
        if argument.startswith("-") or (commands and match[1] in commands.choices):
            return shlex.split(argument)
    return [argument]


class _Speller:
    def __init__(self, parser: Parser) -> None:
        self._parsers = [parser]
        """The parser, and those of the sub-commands that are chosen so far."""
        self._commands: list[str] = []
        self._uses: list[Use] = []
        self._constants: dict[str, Any] = {}

    def spell(self, arguments: Sequence[Argument]) -> Spelling:
        items = self._without_commands(arguments)
        self._name_positionals(items)
        for item in items:
            if isinstance(item, Use):
                self._add_words(item)
            else:
                self._add_keyword(*item)
        argv = []
        for level, parser in enumerate(self._parsers):
            uses = [use for use in self._uses if use.level == level]
            argv += in_order(parser, uses, self._commands[level : level + 1])
        last = {use.dest: use.value for use in self._uses if use.dest}
        declared = {dest: value for dest, value in last.items() if value is not CONVERTED}
        return Spelling(argv, self._constants | declared)

    def _without_commands(self, arguments: Sequence[Argument]) -> list[_Item]:
        """Sub-commands are chosen first, since they decide what the other keywords mean."""
        items: list[_Item] = []
        rest = list(reversed(arguments))
        while rest:
            if not isinstance(argument := rest.pop(), str):
                items += [] if self._choose(*argument) else [argument]
            elif (level := self._level_of(argument)) is not None:
                self._enter(level, argument)
            else:
                items.append(self._read(argument, rest))
        # An inner sub-command may have been named before the outer one.
        return [item for item in items if isinstance(item, Use) or not self._choose(*item)]

    def _read(self, word: str, rest: list[Argument]) -> Use:
        """The use of an argument that begins with `word`. Its values are taken off `rest`."""
        use = Use(len(self._commands), [word])
        slots = positionals_of(self._parsers[-1])
        nargs: int | str | None = 0
        if word == "--" or (not is_flag(word) and slots and slots[0].nargs == argparse.REMAINDER):
            nargs = argparse.REMAINDER
        elif is_flag(word):
            for level, parser in enumerate(self._parsers):
                if action := action_of_word(parser, word):
                    use.level, use.action = level, action
            is_joined = use.action and word[1] != "-" and word not in use.action.option_strings
            if not ("=" in word or is_joined):
                nargs = use.action.nargs if use.action else "*"
        most = nargs if isinstance(nargs, int) else 1 if nargs in (None, "?") else math.inf
        while len(use.words) <= most and rest and isinstance(following := rest[-1], str):
            is_command = most == math.inf and self._level_of(following) is not None
            if nargs != argparse.REMAINDER and (is_flag(following) or is_command):
                break
            use.words.append(str(rest.pop()))
        return use

    def _level_of(self, command: str) -> int | None:
        """The deepest level that has such a sub-command."""
        having = [level for level, commands in self._levels() if command in commands.choices]
        return max(having, default=None)

    def _levels(self) -> list[tuple[int, Any]]:
        """Each level that has sub-commands, with the action that chooses among them."""
        return [(at, action) for at, action in enumerate(map(commands_of, self._parsers)) if action]

    def _enter(self, level: int, command: str | None) -> None:
        if self._commands[level : level + 1] != [command]:
            del self._commands[level:], self._parsers[level + 1 :]
            if command is not None:
                self._commands.append(command)
                self._parsers.append(commands_of(self._parsers[level]).choices[command])

    def _choose(self, key: str, value: Any) -> bool:
        """Whether the keyword names a sub-command: by its name, or by a default that it sets."""
        levels = self._levels()
        for level, commands in levels:
            if commands.dest == name_of(key):
                if value is not None and str(value) not in commands.choices:
                    raise unknown(f"sub-command for {key}", str(value), commands.choices)
                self._enter(level, None if value is None else str(value))
                return True
        if not levels or any(actions_named(inner, key) for inner in all_parsers(self._parsers[0])):
            return False
        for level, commands in levels:
            for name in [*self._commands[level : level + 1], *commands.choices]:
                defaults = commands.choices[name]._defaults
                if key in defaults and arrives(value, defaults[key]):
                    self._enter(level, name)
                    return True
        return False

    def _name_positionals(self, items: list[_Item]) -> None:
        """Bare words fill the places that keywords leave. If those are too few, they compete."""
        keys = {name_of(item[0]) for item in items if not isinstance(item, Use)}
        unnamed = [item for item in items if isinstance(item, Use) and not item.action]
        for level, parser in enumerate(self._parsers):
            bare = [use for use in unnamed if use.level == level and not is_flag(use.words[0])]
            slots = positionals_of(parser)
            free = [slot for slot in slots if name_of(slot.dest) not in keys]
            if len(free) >= len(bare) or any(slot.nargs not in (None, "?") for slot in free):
                slots = free
            for use in bare:
                use.action = slots[0] if slots else None
                slots = slots[1:] if slots and slots[0].nargs in (None, "?") else slots

    def _add_words(self, use: Use) -> None:
        if use.action and not use.action.option_strings:
            self._uses = [p for p in self._uses if not (p.is_keyword and p.dest == use.dest)]
        use.level = min(use.level, len(self._commands))
        self._uses.append(use)

    def _add_keyword(self, key: str, value: Any) -> None:
        named = [(level, actions_named(parser, key)) for level, parser in enumerate(self._parsers)]
        level, actions = next((found for found in reversed(named) if found[1]), (0, []))
        if not actions:
            return self._add_constant(key, value)
        parser, action = self._parsers[level], actions[0]
        flag = [flag for flag in action.option_strings if name_of(flag) == name_of(key)][:1]
        if action.nargs == 0 and isinstance(value, bool) and name_of(key) != action.dest:
            # `no_cuda=True` says that this flag is given, and False that it is not.
            produced = parse_alone(parser, actions, flag)
            if isinstance(produced, bool):
                value = produced == value
            elif value and not isinstance(action, argparse._AppendConstAction):
                value = produced
            else:
                return self._set_flag(key, Use(level, flag, action, is_keyword=True), value)
        words, produced = words_for(parser, actions, key, value)
        if words and action.option_strings:
            action = action_of_word(parser, words[0]) or action
        self._uses = [use for use in self._uses if use.dest != action.dest]
        return self._uses.append(Use(level, words, action, produced, is_keyword=True))

    def _set_flag(self, key: str, flag: Use, is_given: bool) -> None:
        """One of several flags that each put a constant in the same destination."""
        parser = self._parsers[flag.level]
        self._uses = [use for use in self._uses if use.words[:1] != flag.words]
        if is_given:
            self._uses.append(flag)
        elif all(use.dest != flag.dest for use in self._uses):
            actions = actions_named(parser, key)
            if arrives(parse_alone(parser, actions, flag.words), parse_alone(parser, actions, [])):
                raise UsageError(f"Parameter {key!r} is on by default, and no flag turns it off.")

    def _add_constant(self, key: str, value: Any) -> None:
        """No argument sets it, so it can only be what `set_defaults` has made it."""
        if any(key in parser._defaults for parser in self._parsers):
            self._constants[key] = value
            return
        for parser in all_parsers(self._parsers[0]):
            if actions_named(parser, key) or key in parser._defaults:
                command = parser.prog.rpartition(" ")[2]
                raise UsageError(
                    f"Parameter {key!r} belongs to the sub-command {command}. Choose it."
                )
        dests = {action.dest for parser in self._parsers for action in parser._actions}
        raise unknown("parameter", key, dests - {"help", argparse.SUPPRESS})
