"""How the user wants a table arranged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError, refuse_unknown


@dataclass(kw_only=True)
class TableOptions:
    """Attributes:
    sort, reverse, top: Order by a metric, best first, or by a parameter; keep the first rows.
    columns: Show only these metrics.
    best: Show each XP as it was when this metric was at its best.
    over: Fold the XPs that differ only in these parameters.
    maximize, minimize: Which way these metrics are better.
    """

    sort: str | None = None
    reverse: bool = False
    top: int | None = None
    columns: Sequence[str] = ()
    best: str | None = None
    over: Sequence[str] = ()
    maximize: Sequence[str] = ()
    minimize: Sequence[str] = ()


def checked_options(options: Mapping[str, Any]) -> TableOptions:
    defaults = vars(TableOptions())
    refuse_unknown("option", options, defaults)
    if (top := options.get("top")) is not None and top < 1:
        raise UsageError(f"`top` must be a number of rows, not {top}.")
    lists = {name: as_list(options.get(name)) for name in defaults if defaults[name] == ()}
    return TableOptions(**{**options, **lists, "reverse": bool(options.get("reverse"))})


def as_list(words: str | Sequence[str] | None) -> list[str]:
    texts = [words] if isinstance(words, str) else words or []
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]
