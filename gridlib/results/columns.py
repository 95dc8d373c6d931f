"""A table's columns and the text of their cells."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..experiment.text import one_line
from ..experiment.values import unwrap
from ..explore.explorer import Explorer
from .row import Row
from .statistics import Estimate

MAX_CELL = 40
_MAPPINGS = (dict, Mapping)
"""The first is much faster to test for."""
_META: dict[str, Callable[[Row], str]] = {
    "index": lambda row: one_line(row.index),
    "main": lambda row: one_line(row.stage or row.main),
    "name": lambda row: one_line(row.short_name),
    "state": lambda row: _share_completed(row) if row.members else row.state_text,
    "sig": lambda row: one_line(row.sig),
    "sid": lambda row: one_line(row.job_id) if row.job_id else "",
}


@dataclass(frozen=True)
class Column:
    path: tuple[Any, ...]
    group: str
    title: str
    format: str = ""
    align: str = ">"
    missing: str | None = None
    wrap: int | None = None
    meta: str | None = None
    """Which of the leading columns it is, if it is one."""

    best: Collection[int] = ()
    """The rows that have the best value, if there is a best."""

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    def value(self, row: Row) -> Any:
        value: Any = row.metrics
        for key in self.path:
            value = value.get(key) if isinstance(value, _MAPPINGS) else None
        return value

    def is_best(self, row: Row) -> bool:
        return row.index in self.best

    def cell(self, row: Row) -> str:
        if self.meta:
            read = _META.get(self.meta)
            return read(row) if read else one_line(row.metrics.get(self.meta, ""))
        value = self.value(row)
        if isinstance(value, Estimate):
            fewer = f" (n={value.n})" if value.n < row.completed else ""
            return _with_margin(value, self.format) + fewer
        if value is None:
            return "-" if self.missing is None else self.missing
        text = one_line(_formatted(unwrap(value), self.format))
        is_whole = len(text) <= MAX_CELL or self.wrap or "://" in text[:9]
        return text if is_whole else text[: MAX_CELL - 1] + "…"


def schema_of(explorer: Explorer) -> tuple[list[Column], list[Column]]:
    """The leading columns, and those of the metrics."""
    meta = _from_schema(explorer.get_grid_meta(), None, (), (), "<")
    leading = [dataclasses.replace(column, meta=column.path[-1], group="") for column in meta]
    return leading, list(_from_schema(explorer.get_grid_metrics() or (), None, (), (), ">"))


def _from_schema(
    nodes: Sequence[Any], parent: Any, path: tuple[Any, ...], titles: tuple[str, ...], align: str
) -> Iterator[Column]:
    for child in nodes:
        if not hasattr(child, "inherit"):
            raise UsageError(
                f"An Explorer's columns are treetable groups and leaves, not {child!r}."
            )
        node = child.inherit(parent) if parent else child
        title = one_line(node.display)
        if node.groups is not None:
            yield from _from_schema(node.groups, node, (*path, node.key), (*titles, title), align)
        else:
            spec = node.format or (parent.format if parent else "") or ""
            look = spec, node.align or align, node.missing, node.wrap
            yield Column((*path, node.key), " ".join(titles), title, *look)


def found_in(rows: Sequence[Row]) -> list[Column]:
    """Every metric that some row has: the ungrouped ones, then group by group."""
    groups: dict[tuple[Any, ...], dict[Any, None]] = {(): {}}

    def collect(metrics: Mapping[Any, Any], path: tuple[Any, ...]) -> None:
        for key, value in metrics.items():
            if type(value) not in (float, int) and isinstance(value, Mapping):
                collect(value, (*path, key))
            else:
                groups.setdefault(path, {})[key] = None

    for row in rows:
        collect(row.metrics, ())
    return [
        Column((*path, key), one_line(".".join(map(str, path))), one_line(key))
        for path, keys in groups.items()
        for key in keys
    ]


def _share_completed(row: Row) -> str:
    missing = row.completed < len(row.members)
    share = f"{row.completed} of {len(row.members)}" if missing else str(row.completed)
    return share + " (stale)" * row.stale


def _with_margin(estimate: Estimate, spec: str) -> str:
    """Without a format, to the second digit of the margin."""
    mean, margin, _ = estimate
    if not margin or not math.isfinite(margin):
        return _formatted(int(mean) if not spec and mean % 1 == 0 else mean, spec)
    if not spec or spec.endswith("d"):
        decimals = 1 - math.floor(math.log10(margin))
        spec = f".{max(0, decimals)}f" if decimals < 7 else ".2e"
    return f"{_formatted(mean, spec)} ± {_formatted(margin, spec)}"


def _formatted(value: Any, spec: str) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if not spec and isinstance(value, float):
        spec = ".0f" if 999.9 < abs(value) < 1e9 else "#.4g"
    try:
        return format(value, spec)
    except (ValueError, TypeError):
        return str(value)
