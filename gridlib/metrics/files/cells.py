"""From text to numbers. What could be read in two ways is refused."""

import contextlib
import functools
import math
import re
from collections.abc import Mapping
from typing import Any

from ...errors import GridlibError

NOTHING = ("", "-", "NA", "N/A", "n/a", "None", "null")
"""The ways to write that there is no value."""
_SEPARATOR = r"[,'\N{RIGHT SINGLE QUOTATION MARK}\s]"
_GROUPED = re.compile(
    rf"""[-+\N{{MINUS SIGN}}]?[1-9]\d{{0,2}}(
        ({_SEPARATOR}\d\d\d?)*{_SEPARATOR}\d{{3}}([.,]\d+)?  # 1,200 or 1 200.5
        | (\.\d{{3}})+,\d+  # 1.200,5
        | (\.\d{{3}}){{2,}}  # 1.200.000
    )""",
    re.VERBOSE,
)


class UnreadableMetrics(GridlibError):
    """Some of a program's metrics cannot be read, so the rest must not stand as its result."""


def number_or_text(text: str) -> int | float | str:
    digits = text.replace("\N{MINUS SIGN}", "-")
    for read in (int, float, functools.partial(int, base=0)):
        with contextlib.suppress(ValueError):
            number = read(digits)
            # Rows are compared, and a NaN equals only the very same object.
            return number if number == number else math.nan
    return text


def is_grouped(text: str) -> bool:
    """Whether it is a number with separators between its thousands."""
    return bool(_GROUPED.fullmatch(text))


class Columns:
    """Sees to it that each metric is either numbers or text. A ranking passes over text."""

    def __init__(self, may_have_a_config: bool = False) -> None:
        """A program may log its config as it starts, with `loss: mse` before the first loss."""
        self._may_have_a_config = may_have_a_config
        self._numbers: set[str] = set()
        self._texts: dict[str, tuple[str, int]] = {}
        """Each one's first text and its line, if that came before any number."""

    def check(self, row: Mapping[str, Any], line: int) -> None:
        for name, value in row.items():
            if type(value) is str:
                self._check_text(name, value, line)
            elif type(value) in (int, float):
                self._check_number(name, value)

    def _check_number(self, name: str, number: float) -> None:
        if name in self._texts and not self._may_have_a_config:
            text, line = self._texts[name]
            raise UnreadableMetrics(
                f"{name} is the number {number} here, and was the text {text[:40]!r} in line "
                f"{line}. Write a number, nan, or nothing"
            )
        self._numbers.add(name)

    def _check_text(self, name: str, text: str, line: int) -> None:
        may_be_a_list = self._may_have_a_config and text.replace(",", "").isdigit()
        if is_grouped(text) and not (may_be_a_list and name not in self._numbers):
            raise UnreadableMetrics(
                f"the {name} {text!r} is no plain number. Write it without separators"
            )
        if name not in self._numbers:
            self._texts.setdefault(name, (text, line))
        elif name not in self._texts or self._texts[name][0] != text:
            raise UnreadableMetrics(
                f"{name} is the text {text[:40]!r} here, and was a number before. Write a number, "
                "nan, or nothing"
            )
