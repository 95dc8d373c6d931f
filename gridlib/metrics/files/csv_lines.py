"""The lines of a CSV or TSV file. A value gets a name only if its place leaves no doubt."""

import csv
import re
from typing import Any, NamedTuple

from .cells import NOTHING, UnreadableMetrics, is_grouped, number_or_text
from .rows import FileRow, is_step_name

_OPENS_A_QUOTE = re.compile(r'(^|[,;\t]) *"')
_NAME = re.compile(r"[^\W\d][\w/.@()-]*")
_WITH_A_MARK = re.compile(r"[-+\N{MINUS SIGN}]?\d*([.,])\d+([eE][-+]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")
_SPREADSHEETS_ERROR = re.compile(r"#([A-Z]+[!?]|DIV/0!|N/A)")


class Header(NamedTuple):
    names: list[str]
    delimiter: str

    def fits(self, line: str) -> bool:
        """A separator at the end of a line adds no column."""
        cells = _cells(line, self.delimiter)
        width = _width(self.names)
        return len(cells) == len(self.names) or _width(cells) <= width <= len(cells)

    @property
    def has_a_step(self) -> bool:
        return any(map(is_step_name, self.names))


class CsvLines:
    decoding_errors = "strict"
    expected = "Write a header, and below it numbers between commas, semicolons or tabs"

    def __init__(self) -> None:
        self._header: Header | None = None
        self._above: list[Header] = []
        """The lines before the first row. Beside the header there may be titles, or units."""
        self._comment = ""
        self._unclosed = ""
        """The start of a row that has a line break between quotes."""
        self._with_commas: dict[str, list[str]] = {}
        """The first two cells of each column that has such as `0,1`, between other commas."""
        self._marks: set[str] = set()
        self._may_be_thousands = ""

    @property
    def columns(self) -> list[str]:
        return self._header.names if self._header else []

    def is_whole(self, line: str) -> bool:
        headers = [self._header] if self._header else self._above
        fits = any(header.fits(line) for header in headers)
        return fits or self._is_a_new_header(_as_header(line))

    def read(self, line: str) -> FileRow:
        line = self._unclosed + line
        if line.startswith("#") and not _SPREADSHEETS_ERROR.match(line):
            self._comment = line.lstrip("#")
            return {}
        if line.count('"') % 2 and _OPENS_A_QUOTE.search(line):
            if len(line) > csv.field_size_limit():
                raise UnreadableMetrics("a quote that was opened above has no end. Close it")
            self._unclosed = line.rstrip("\r\n") + " "
            return {}
        self._unclosed = ""
        header = self._header or self._find_header(line)
        if not header:
            return {}
        cells = _cells(line, header.delimiter)
        if not any(map(_is_a_number, cells)) and self._is_no_row(line, header):
            return {}
        if not header.fits(line):
            raise UnreadableMetrics(
                f"the row has {len(cells)} cells, and the header has {len(header.names)} names. "
                "Write a cell for each name, an empty one where there is no value"
            )
        pairs = zip(header.names, cells, strict=False)
        filled = {name: cell for name, cell in pairs if name and cell not in NOTHING}
        return {name: self._read_cell(name, cell) for name, cell in filled.items()}

    def end(self) -> None:
        if self._unclosed:
            raise UnreadableMetrics("the file ends within quotes. Close them")
        for cells in self._with_commas.values():
            if len(cells) == 1:
                raise _no_plain_number(cells[0])

    def _find_header(self, line: str) -> Header | None:
        """It is chosen at the first row, whose length rules most other lines out."""
        candidate = _as_header(line)
        has_numbers = any(map(_is_a_number, candidate.names))
        headers = [above for above in self._above if above.fits(line)]
        headers = headers or [above for above in self._above if _width(above.names) > 1]
        if not has_numbers or (candidate.has_a_step and not headers):
            is_a_title = len(candidate.names) > 1 and _width(candidate.names) == 1
            is_a_row = any(name in NOTHING[1:] for name in candidate.names)
            if any(candidate.names) and not (is_a_title or is_a_row or candidate in self._above):
                self._above.append(candidate)
            return None
        comment = _as_header(self._comment)
        if not headers and comment.names and all(map(_NAME.fullmatch, comment.names)):
            headers = [comment]  # As numpy.savetxt writes it.
        if not headers and _NAME.match(candidate.names[0]):
            return None  # A setting, such as `lr,0.1`.
        if not headers:
            raise UnreadableMetrics("there are numbers, and no header above them. Write one")
        headers = [header for header in headers if header.has_a_step] or headers
        if len(headers) > 1:
            raise UnreadableMetrics(
                f"{len(headers)} lines above could be the header. Put a # before the others"
            )
        self._take(headers[0])
        return headers[0]

    def _is_no_row(self, line: str, header: Header) -> bool:
        """For a line without a number. A program that appends writes its header at each start."""
        candidate = _as_header(line)
        if self._is_a_new_header(candidate):
            self._take(candidate)
            return True
        if candidate.has_a_step and len(candidate.names) > 1 and not header.has_a_step:
            raise UnreadableMetrics("this is a second header. Put a # before what is not the table")
        filled = [cell for cell in _cells(line, header.delimiter) if cell not in NOTHING]
        is_a_title = len(filled) <= 1 < len(header.names)
        return is_a_title or (len(header.names) > 1 and not header.fits(line))

    def _is_a_new_header(self, candidate: Header) -> bool:
        return not set(filter(None, self.columns)).isdisjoint(candidate.names)

    def _take(self, header: Header) -> None:
        for name in filter(None, header.names):
            if header.names.count(name) > 1:
                raise UnreadableMetrics(f"the header has the name {name!r} twice. Rename one")
        self._header = header

    def _read_cell(self, name: str, cell: str) -> Any:
        has_semicolons = bool(self._header and self._header.delimiter == ";")
        if not (has_semicolons or "," in cell):
            return number_or_text(cell)
        match = _WITH_A_MARK.fullmatch(cell)
        if not match:
            return number_or_text(cell)
        if not has_semicolons:
            return self._as_a_setting(name, cell)
        self._note_mark(match[1], cell)
        return number_or_text(cell.replace(",", "."))

    def _as_a_setting(self, name: str, cell: str) -> str:
        """A list such as the GPUs `0,1` is the same in every row. A number would change."""
        cells = self._with_commas[name] = [*self._with_commas.get(name, [])[:1], cell]
        if cells[0] != cell or _MAY_BE_THOUSANDS.fullmatch(cell):
            raise _no_plain_number(cell)
        return cell

    def _note_mark(self, mark: str, cell: str) -> None:
        """Beside 0,25 the cell 1.200 may be twelve hundred."""
        self._marks.add(mark)
        if _MAY_BE_THOUSANDS.fullmatch(cell):
            self._may_be_thousands = cell
        if len(self._marks) > 1 and self._may_be_thousands:
            raise UnreadableMetrics(
                f"the numbers have both commas and points, so {self._may_be_thousands} may be "
                "over a thousand. Write them without separators between thousands"
            )


def _no_plain_number(cell: str) -> UnreadableMetrics:
    return UnreadableMetrics(
        f"{cell!r} is no plain number. Write it with a point, and without separators"
    )


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise UnreadableMetrics(f"it is no CSV ({error})") from None
    return [cell.strip() for cell in cells]


def _as_header(line: str) -> Header:
    readings = [Header(_cells(line, delimiter), delimiter) for delimiter in "\t;,"]
    longest = max(readings, key=lambda reading: len(reading.names))
    return longest if len(longest.names) > 1 else readings[-1]


def _width(cells: list[str]) -> int:
    """Without the empty ones at the end."""
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _is_a_number(cell: str) -> bool:
    return type(number_or_text(cell.replace(",", "."))) is not str or is_grouped(cell)
