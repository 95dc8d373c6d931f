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


class Pattern:
    def __init__(self, written: str, is_careful: bool = False) -> None:
        """`is_careful` says that what it chooses is cancelled or cleared."""
        self.written = written
        self.is_careful = is_careful
        self.is_negated = written.strip().startswith("!")
        self.text = written.strip().removeprefix("!").strip()
        if not self.text:
            raise UsageError("A pattern is empty. To choose every XP, give no pattern.")

    def __str__(self) -> str:
        return f"Pattern {self.written!r}"


@dataclass(frozen=True)
class Comparison:
    pattern: Pattern
    key: str
    sign: str
    text: str
    values: Mapping[int, Any]
    """Those of the key, by row."""

    def answers(self) -> Answers:
        """They are those of the comparison itself. The caller applies a leading `!`."""
        if not self.text:
            example = f"{self.pattern.written}\"''\""
            raise UsageError(f"{self.pattern} has no value. For empty text, write {example}.")
        if self.sign in ORDERS:
            return self._in_order()
        matched = set()
        doubtful = set()
        for text in self._alternatives():
            rows = self._equal_rows(text)
            near = self._near_rows(text)
            if not (rows or near):
                self._refuse_a_turned_sign()
                self._refuse_if_it_was_to_spare(text)
            matched |= rows - self._of_another_type(rows, text)
            doubtful |= rows | near
        others = self.values.keys() - doubtful
        return dict.fromkeys(matched, self.sign != "!=") | dict.fromkeys(others, self.sign == "!=")

    def _in_order(self) -> Answers:
        bound = from_literal(self.text)
        if not _is_ordered(bound):
            raise UsageError(f"{self.pattern}: {self.sign} needs a number, not {self.text!r}.")
        answers = {}
        for row, value in self.values.items():
            if _is_ordered(value):
                answers[row] = ORDERS[self.sign](value, bound)
            elif not (self.pattern.is_careful or _is_ordered(_spelt_by(value))):
                answers[row] = False
        return answers

    def _alternatives(self) -> list[str]:
        """A comma separates values, unless it is part of one."""
        if from_literal(self.text) != self.text:
            return [self.text]
        parts = [part.strip() for part in _COMMA_OUTSIDE_BRACKETS.split(self.text)]
        having_it_whole = self._equal_rows(self.text) if len(parts) > 1 else set()
        if having_it_whole:
            if any(self._equal_rows(part) - having_it_whole for part in parts):
                raise UsageError(
                    f"{self.pattern} could mean one value or several. Write {self.text!r} with "
                    f"its quotes, or {','.join(map(repr, parts))}."
                )
            return [self.text]
        if "" in parts:
            raise UsageError(f"{self.pattern} lacks a value beside a comma.")
        return parts

    def _equal_rows(self, text: str) -> set[int]:
        wanted = _spelt_by(text)
        is_glob = wanted == text and ("*" in text or "?" in text)
        return {
            row
            for row, value in self.values.items()
            if _equals(value, wanted) or value == text or (is_glob and glob_fits(str(value), text))
        }

    def _near_rows(self, text: str) -> set[int]:
        """Those with text that spells the value in another way, as "0.001" does for 1e-3."""
        wanted = _spelt_by(text)
        if isinstance(wanted, str):
            return set()
        texts = {row: value for row, value in self.values.items() if isinstance(value, str)}
        near = {value for value in set(texts.values()) if _equals(_spelt_by(value), wanted)}
        return {row for row in texts if texts[row] in near}

    def _of_another_type(self, rows: set[int], text: str) -> set[int]:
        """Where some of `rows` have 1 and some 1.0, a careful pattern means only what it spells."""
        kind = type(from_literal(text))
        numbers = {row for row in rows if _kind(self.values[row]) is float}
        exact = {row for row in numbers if type(self.values[row]) is kind}
        return numbers - exact if exact and self.pattern.is_careful else set()

    def _refuse_a_turned_sign(self) -> None:
        if self.sign == "=" and self.text[0] in "<>" and _is_ordered(_spelt_by(self.text[1:])):
            right = f"{self.key}{self.text[0]}={self.text[1:]}"
            raise UsageError(f"{self.pattern} has its signs the wrong way round. Write {right}")

    def _refuse_if_it_was_to_spare(self, text: str) -> None:
        """A value that no XP has may be a slip, and a negation would then choose all."""
        if self.pattern.is_negated == (self.sign == "!="):
            return
        wanted = _spelt_by(text)
        found = list(self.values.values())
        is_spelt_right = wanted != text or PLAIN_WORD.fullmatch(text)
        may_come = is_spelt_right and (wanted is None or _kind(wanted) in map(_kind, found))
        if self.pattern.is_careful or not may_come:
            shown = hidden(found, secrets_in({self.key: found}))
            known = list(dict.fromkeys(map(repr, shown)))
            raise UsageError(
                f"{self.pattern} is to spare the XPs with {self.key}={text}, and there is none. "
                f"They have {some(known, 10, ', ')}. Correct that value, or take it out."
            )


def glob_fits(text: str, pattern: str) -> bool:
    # Brackets are how lists are written, so they stand for themselves.
    return fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))


def _equals(value: Any, wanted: Any) -> bool:
    return isinstance(value, bool) == isinstance(wanted, bool) and same(value, wanted)


def _spelt_by(value: Any) -> Any:
    """A program may keep a number as text, as argparse does for an argument without a type."""
    return plain(from_literal(value)) if isinstance(value, str) else value


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _is_ordered(value: Any) -> bool:
    return type(value) is int or (type(value) is float and not math.isnan(value))
