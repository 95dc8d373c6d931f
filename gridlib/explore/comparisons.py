"""Patterns that compare a value, such as `model=a,b` and `lr<0.01`."""

import fnmatch
import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..experiment.values import plain, same
from ..mains.literals import from_literal
from ..secrets import hidden, secrets_in
from ..text import some

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
PLAIN_WORD = re.compile(r"[\w./+*?-]+")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[({]*[\])}])")

Answers = dict[int, bool]
"""By row. A row without an answer matches neither the pattern nor its negation."""


@dataclass(frozen=True)
class Comparison:
    pattern: str
    """As the user wrote it."""
    key: str
    sign: str
    text: str
    is_negated: bool
    is_careful: bool
    """Whether what it chooses is cancelled or cleared."""

    def answers(self, values: Mapping[int, Any]) -> Answers:
        """They are those of the comparison itself. The caller applies a leading `!`."""
        if not self.text:
            raise UsageError(
                f"Pattern {self.pattern!r} has no value. For empty text, write "
                f"{self.pattern}\"''\"."
            )
        if self.sign in ORDERS:
            return self._in_order(values)
        answers = self._equal_to_any(values)
        if self.sign == "!=":
            return {row: not answer for row, answer in answers.items()}
        return answers

    def _in_order(self, values: Mapping[int, Any]) -> Answers:
        bound = from_literal(self.text)
        if not _is_ordered(bound):
            raise UsageError(
                f"Pattern {self.pattern!r}: {self.sign} needs a number, not {self.text!r}."
            )
        answers = {}
        for row, value in values.items():
            if _is_ordered(value):
                answers[row] = ORDERS[self.sign](value, bound)
            elif not (self.is_careful or _is_ordered(_spelt_by(value))):
                answers[row] = False
        return answers

    def _equal_to_any(self, values: Mapping[int, Any]) -> Answers:
        matched, doubtful = set[int](), set[int]()
        for text in self._alternatives(values):
            rows = _equal_rows(values, text)
            near = _near_rows(values, text)
            if self.is_careful and (others := _of_another_type(values, rows, text)):
                rows -= others
                near |= others
            if not (rows or near):
                self._refuse_if_it_was_to_spare(values, text)
            matched |= rows
            doubtful |= near
        return {row: row in matched for row in values if row in matched or row not in doubtful}

    def _alternatives(self, values: Mapping[int, Any]) -> list[str]:
        """A comma separates values, unless it is part of one."""
        if from_literal(self.text) != self.text:
            return [self.text]
        parts = [part.strip() for part in _COMMA_OUTSIDE_BRACKETS.split(self.text)]
        if len(parts) > 1 and _equal_rows(values, self.text):
            if any(_equal_rows(values, part) - _equal_rows(values, self.text) for part in parts):
                raise UsageError(
                    f"Pattern {self.pattern!r} could mean one value or several. Write "
                    f"{self.text!r} with its quotes, or {','.join(map(repr, parts))}."
                )
            return [self.text]
        if "" in parts:
            raise UsageError(f"Pattern {self.pattern!r} lacks a value beside a comma.")
        return parts

    def _refuse_if_it_was_to_spare(self, values: Mapping[int, Any], text: str) -> None:
        """A value that no XP has may be a slip, and a negation would then choose all."""
        if self.is_negated == (self.sign == "!="):
            return
        wanted = plain(from_literal(text))
        kinds = {_kind(value) for value in values.values()}
        is_spelt_right = wanted != text or PLAIN_WORD.fullmatch(text)
        may_come = is_spelt_right and (wanted is None or _kind(wanted) in kinds)
        if self.is_careful or not may_come:
            found = list(values.values())
            shown = hidden(found, secrets_in({self.key: found}))
            known = list(dict.fromkeys(map(repr, shown)))
            raise UsageError(
                f"Pattern {self.pattern!r} is to spare the XPs with {self.key}={text}, and there "
                f"is none. They have {some(known, 10, ', ')}. Correct that value, or take it out."
            )


def glob_fits(text: str, pattern: str) -> bool:
    # Brackets are how lists are written, so they stand for themselves.
    return fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))


def _equal_rows(values: Mapping[int, Any], text: str) -> set[int]:
    wanted = plain(from_literal(text))
    is_glob = wanted == text and ("*" in text or "?" in text)
    return {
        row
        for row, value in values.items()
        if _equals(value, wanted) or value == text or (is_glob and glob_fits(str(value), text))
    }


def _near_rows(values: Mapping[int, Any], text: str) -> set[int]:
    """Those with text that spells the value in another way, as "0.001" does for 1e-3."""
    wanted = plain(from_literal(text))
    if isinstance(wanted, str):
        return set()
    texts = {value for value in values.values() if isinstance(value, str)}
    near = {value for value in texts if _equals(_spelt_by(value), wanted)}
    return {row for row, value in values.items() if isinstance(value, str) and value in near}


def _of_another_type(values: Mapping[int, Any], rows: set[int], text: str) -> set[int]:
    """Where some of `rows` have 1 and some 1.0, those that the text does not spell."""
    kind = type(from_literal(text))
    numbers = {row for row in rows if _kind(values[row]) is float}
    exact = {row for row in numbers if type(values[row]) is kind}
    return numbers - exact if exact else set()


def _equals(value: Any, wanted: Any) -> bool:
    return isinstance(value, bool) == isinstance(wanted, bool) and same(value, wanted)


def _spelt_by(value: Any) -> Any:
    """A program may keep a number as text, as argparse does for an argument without a type."""
    return plain(from_literal(value)) if isinstance(value, str) else value


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _is_ordered(value: Any) -> bool:
    return type(value) is int or (type(value) is float and not math.isnan(value))
