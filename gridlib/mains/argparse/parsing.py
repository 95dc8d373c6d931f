"""Running a user's parser: with errors that are raised, and a note of which words set what."""

import argparse
import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from ...errors import UsageError, unknown
from .lookup import Parser, all_parsers


class Parsed(NamedTuple):
    values: argparse.Namespace
    parsers: list[Parser]
    """The parser, and those of the chosen sub-commands."""
    commands: list[tuple[str, str]]
    """Each chosen sub-command's destination and name."""
    texts: dict[str, list[str]]
    """The words that set each destination. For a switch, its flag."""


def parse(parser: Parser, argv: Sequence[str]) -> Parsed:
    parsed = Parsed(argparse.Namespace(), [parser], [], {})

    def noting(get_values: Any) -> Any:
        def note(action: argparse.Action, words: list[str]) -> Any:
            if isinstance(action, argparse._SubParsersAction) and words[0] in action.choices:
                parsed.parsers.append(action.choices[words[0]])
                parsed.commands.append((action.dest, words[0]))
            elif texts := [word for word in words if word != "--"] or action.option_strings[-1:]:
                replaces = isinstance(action, argparse._StoreAction | argparse._StoreConstAction)
                before = [] if replaces else parsed.texts.get(action.dest, [])
                parsed.texts[action.dest] = [*before, *texts]
            return get_values(action, words)

        return note

    with contextlib.ExitStack() as stack:
        for inner in all_parsers(parser):
            get_values = noting(inner._get_values)
            stack.enter_context(_patched(inner, error=_refuse, _get_values=get_values))
        try:
            values, extra = parser.parse_known_args(list(argv))
        except argparse.ArgumentError as error:  # From a parser with exit_on_error=False.
            _refuse(str(error))
        except UsageError:
            raise
        except Exception as error:  # From a `type` or an action of the user's.
            raise UsageError(f"The parser fails on {' '.join(argv)}: {error!r}") from error
    if extra:
        flags = [flag for inner in parsed.parsers for flag in inner._option_string_actions]
        raise unknown("argument", extra[0].partition("=")[0], flags)
    for key, value in vars(values).items():
        # A pickled parser no longer knows its own marker.
        if not (isinstance(value, str) and value == argparse.SUPPRESS) and key != argparse.SUPPRESS:
            setattr(parsed.values, key, value)
    return parsed


def parse_alone(parser: Parser, actions: Sequence[argparse.Action], words: Sequence[str]) -> Any:
    """What the words make of the destination of `actions`, in a parser that has only those."""
    alone: Any = with_actions(parser, [action for action in parser._actions if action in actions])
    alone.error, alone._mutually_exclusive_groups = _refuse, []
    values, extra = Parser.parse_known_args(alone, list(words))
    if extra:
        _refuse(f"{extra[0]!r} is left over")
    return getattr(values, actions[0].dest, None)


def with_actions(parser: Parser, actions: Sequence[argparse.Action]) -> Parser:
    other = copy.copy(parser)
    other._actions = list(actions)
    other._option_string_actions = {flag: a for a in actions for flag in a.option_strings}
    return other


@contextlib.contextmanager
def with_defaults(parser: Parser, defaults: Mapping[str, Any]) -> Iterator[None]:
    """`set_defaults`, for a while."""
    with contextlib.ExitStack() as stack:
        if defaults:
            stack.enter_context(_patched(parser, _defaults=parser._defaults | dict(defaults)))
            for action in (action for action in parser._actions if action.dest in defaults):
                stack.enter_context(_patched(action, default=defaults[action.dest]))
        yield


@contextlib.contextmanager
def _patched(target: object, **attributes: Any) -> Iterator[None]:
    present = vars(target)
    before = {name: present[name] for name in attributes if name in present}
    present.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del present[name]
        present.update(before)


def _refuse(message: str) -> NoReturn:
    raise UsageError(f"{message[:1].upper()}{message[1:]}.")
