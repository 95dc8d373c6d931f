"""The lines of a file that has a JSON object on each, or on some."""

import contextlib
import json
import re
from typing import Any

from ...experiment.values import flatten
from .cells import NOTHING, UnreadableMetrics, number_or_text
from .rows import FileRow

_OBJECT = re.compile(r"[ \t\[]*(\{.*\})")
_MEANT_AS_JSON = re.compile(r'\s*\{\s*".*\},?\s*$')
_PART_OF_AN_OBJECT = re.compile(r'\s*\{|.*\{"|.*": .*\}')


class JsonLines:
    expected = "Write each JSON object on one line, in UTF-8"
    columns: tuple[str, ...] = ()
    """Each line has its own."""

    def __init__(self, is_a_log: bool) -> None:
        """A log may hold anything between its objects."""
        self.decoding_errors = "replace" if is_a_log else "strict"
        self._must_parse = _MEANT_AS_JSON if is_a_log else _PART_OF_AN_OBJECT

    def is_whole(self, line: str) -> bool:
        try:
            return bool(self.read(line))
        except UnreadableMetrics:
            return False

    def read(self, line: str) -> FileRow:
        match = _OBJECT.match(line)
        try:
            values = flatten(json_object(match[1] if match else line))
        except UnreadableMetrics:
            if self._must_parse.match(line):
                raise
            return {}
        return {
            name: number_or_text(value) if type(value) is str else value
            for name, value in values.items()
            if value is not None and value not in NOTHING
        }

    def end(self) -> None:
        """Each line stands alone."""


def json_object(line: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        found = _DECODER.decode(line)
        if isinstance(found, dict):
            return found
    raise UnreadableMetrics(
        f"{line.strip()[:60]!r} is no JSON object. Write one a line, as json.dumps does"
    )


def _without_doubles(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    for name, value in pairs:
        if found[name] is not value and found[name] != value:
            raise UnreadableMetrics(f"the object has the name {name!r} twice. Rename one")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_doubles)
