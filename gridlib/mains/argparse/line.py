"""The parts of a command line, and an order in which argparse reads each as it is meant."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .lookup import Parser, is_flag, positionals_of
from .values import CONVERTED


@dataclass
class Use:
    """The words for one use of one argument."""

    level: int
    """How many sub-commands come before it."""
    words: list[str]
    action: argparse.Action | None = None
    value: Any = CONVERTED
    is_keyword: bool = False

    @property
    def dest(self) -> str | None:
        return self.action.dest if self.action else None

    @property
    def is_open_ended(self) -> bool:
        """Whether it would take a word that follows it."""
        takes_more = not self.action or self.action.nargs in ("?", "*", "+", argparse.REMAINDER)
        return takes_more and not (len(self.words) == 1 and "=" in self.words[0])


def in_order(parser: Parser, uses: Sequence[Use], command: Sequence[str]) -> list[str]:
    """One parser's words. `command` is its sub-command, if it has one."""
    slots = positionals_of(parser)
    bare = [word for slot in slots for use in uses if use.action is slot for word in use.words]
    others = [use for use in uses if use.words and use.action not in slots]
    options = [use for use in others if use.words[0] != "--"]
    tail = [word for use in others if use.words[0] == "--" for word in use.words]
    if bare and any(slot.nargs == argparse.REMAINDER for slot in slots):
        bare, tail = [], bare + tail  # It would swallow the options that came after it.
    elif any(map(is_flag, bare)):
        bare, tail = [], ["--", *bare, *tail[1:]]
    if command or tail[:1] not in ([], ["--"]):  # A list's flag must not swallow those.
        options.sort(key=lambda use: not use.is_open_ended)
    options.sort(key=lambda use: getattr(use.action, "nargs", None) == argparse.REMAINDER)
    return [*bare, *(word for use in options for word in use.words), *tail, *command]
