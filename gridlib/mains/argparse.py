"""A main whose parameters are those of an argparse parser."""

from __future__ import annotations

import argparse
import copy
import inspect
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from ..errors import UsageError, unknown
from ..experiment.resources import SlurmConfig
from ..experiment.values import plain, plain_or_described, same
from ..experiment.xp import XP
from .base import Argument, Main, Resolved, uncarriable


class ArgparseMain(Main):
    def __init__(
        self, parser: argparse.ArgumentParser, function: Callable[..., Any], *options: Any
    ) -> None:
        super().__init__(function, *options)
        self.parser = parser
        self._named: tuple[int, dict[str, list[argparse.Action]]] = (0, {})

    def _actions(self, key: str) -> list[argparse.Action]:
        """The actions that set a parameter, which is named by its flag or its destination."""
        if self._named[0] != len(self.parser._actions):  # A script may add some at any time.
            self._named = len(self.parser._actions), _by_name(self.parser)
        if actions := self._named[1].get(_name(key)):
            return actions
        raise unknown("parameter", key, {own[0].dest for own in self._named[1].values()})

    def _to_argv(self, arguments: Sequence[Argument]) -> list[str]:
        # Only the last value is spelt out: no later word could undo an earlier `--flag`.
        last = self._last_values(arguments)
        positionals: dict[int, list[str]] = {}
        options = []
        for position, argument in enumerate(arguments):
            if isinstance(argument, str):
                several = re.match(r"-[\w-]+\s", argument)
                options.append(shlex.split(argument) if several else [argument])
            elif position in last:
                action = self._actions(argument[0])[0]
                if action.option_strings:
                    options.append(self._words(*argument))
                else:
                    positionals[self.parser._actions.index(action)] = self._words(*argument)
        parts = [words for _, words in sorted(positionals.items())]
        if parts and any(action.nargs == argparse.REMAINDER for action in self.parser._actions):
            # It would swallow options that came after, and a list option would swallow it.
            spelt_out = any(isinstance(argument, str) for argument in arguments)
            parts = (options if spelt_out else sorted(options, key=len, reverse=True)) + parts
        else:
            parts += options
        return [word for words in parts for word in words]

    def _last_values(self, arguments: Sequence[Argument]) -> dict[int, tuple[str, Any]]:
        named = [(i, a) for i, a in enumerate(arguments) if not isinstance(a, str)]
        return dict({self._actions(item[1][0])[0].dest: item for item in named}.values())

    def _words(self, key: str, value: Any) -> list[str]:
        try:
            value = plain(value)
        except TypeError as error:
            raise uncarriable(key, error) from None
        actions = self._actions(key)
        action = actions[0]
        if action.nargs == 0:
            return self._switch(key, value, actions)
        if value is None and action.default is None:
            return []
        flag = max(action.option_strings, key=len, default=None)
        if isinstance(action, argparse._AppendAction) and isinstance(value, list):
            return [word for item in value for word in _spell(flag, action, item)]
        return _spell(flag, action, value)

    def _switch(self, key: str, value: Any, actions: list[argparse.Action]) -> list[str]:
        first = actions[0]
        if _name(key) != first.dest and isinstance(value, bool):  # `no_cuda=True` names the flag.
            flags = [f for a in actions for f in a.option_strings if _name(f) == _name(key)]
            return flags[:1] if value else []
        if same(value, plain_or_described(self.parser.get_default(first.dest))):
            return []
        for action in actions:
            flags = sorted(action.option_strings, key=lambda flag: not flag.startswith("--"))
            if isinstance(action, argparse.BooleanOptionalAction) and isinstance(value, bool):
                return [next(flag for flag in flags if flag.startswith("--no-") != value)]
            if isinstance(action, argparse._CountAction) and isinstance(value, int):
                return flags[:1] * (value - (action.default or 0))
            if value is not None and same(value, plain_or_described(action.const)):
                return flags[:1]
        raise UsageError(f"Parameter {key!r} is a switch, and no flag sets it to {value!r}.")

    def _check_declared(self, xp: XP, arguments: Sequence[Argument]) -> None:
        words = [position for position, a in enumerate(arguments) if isinstance(a, str)]
        for position, (key, value) in self._last_values(arguments).items():
            action = self._actions(key)[0]
            overridable = any(later > position for later in words)
            if action.nargs != 0 and action.dest in xp.config and not overridable:
                _check_arrival(key, plain(value), xp.config[action.dest], action)

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        parser = copy.copy(self.parser)
        parser.error = _refuse  # type: ignore[method-assign]
        try:
            cfg, extra = parser.parse_known_args(argv)
        except argparse.ArgumentError as error:  # From a parser with exit_on_error=False.
            _refuse(str(error))
        if extra:
            flags = [flag for action in parser._actions for flag in action.option_strings]
            raise unknown("argument", extra[0].partition("=")[0], flags)
        config, delta = {}, []
        for key, value in list(vars(cfg).items()):
            if isinstance(value, str) and value == argparse.SUPPRESS:
                delattr(cfg, key)  # A pickled parser no longer knows its own marker.
                continue
            config[key] = plain_or_described(value)
            default = parser.get_default(key)
            if value is not default and value != default:
                delta.append([key, _hashable(key, value)])
        return Resolved(cfg, config, delta)

    def _invoke(self, xp: XP) -> Any:
        parameters = inspect.signature(self._function).parameters
        return self._function(xp.cfg) if parameters else self._function()

    def _help(self) -> str:
        return self.parser.format_help()


def argparse_main(
    parser: argparse.ArgumentParser,
    *,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
) -> Callable[[Callable[..., Any]], Main]:
    """Make a function a main whose parameters are `parser`'s.

    The function takes the parsed arguments, or nothing and reads `get_xp().cfg`. The options are
    those of `function_main`.
    """
    return lambda function: ArgparseMain(parser, function, dir, exclude, slurm)


def _by_name(parser: argparse.ArgumentParser) -> dict[str, list[argparse.Action]]:
    actions = [a for a in parser._actions if not isinstance(a, argparse._HelpAction)]
    names = {_name(flag): action.dest for action in actions for flag in action.option_strings}
    names |= {action.dest: action.dest for action in actions}
    return {name: [a for a in actions if a.dest == dest] for name, dest in names.items()}


def _name(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def _spell(flag: str | None, action: argparse.Action, value: Any) -> list[str]:
    if action.nargs not in (None, "?"):
        items = value if isinstance(value, list) else [value]
        return [*filter(None, [flag]), *(_text(action, item) for item in items)]
    return [f"{flag}={_text(action, value)}" if flag else _text(action, value)]


def _text(action: argparse.Action, value: Any) -> str:
    if action.type is bool and value is False:
        return ""  # bool("False") is True.
    if action.type is json.loads and not isinstance(value, str):
        return json.dumps(value)
    return str(value)


def _check_arrival(key: str, given: Any, arrived: Any, action: argparse.Action) -> None:
    """Text is the parser's to convert. Anything else must not change its meaning on the way."""
    if (isinstance(given, str) and action.type) or same(given, arrived) or same([given], arrived):
        return
    converts = action.type not in (None, int, float, str)
    lists = isinstance(given, list) and isinstance(arrived, list)
    if lists and (len(given) == len(arrived) or isinstance(action, argparse._AppendAction)):
        for item, result in zip(reversed(given), reversed(arrived), strict=False):
            _check_arrival(key, item, result, action)
    elif type(given) not in (int, float) or not (converts or arrived in (str(given), [str(given)])):
        raise UsageError(
            f"Parameter {key!r} would reach the program as {arrived!r}, not as {given!r}. "
            "Give its argument a `type` or `nargs` that reads such a value."
        )


def _hashable(key: str, value: Any) -> Any:
    try:
        return plain(value)
    except TypeError as error:
        raise uncarriable(key, error) from None


def _refuse(message: str) -> NoReturn:
    raise UsageError(f"{message[:1].upper()}{message[1:]}.")
