"""How the user wants a table arranged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError, refuse_unknown
from ..ranking.statistics import SPREADS
from ..text import as_list


@dataclass(kw_only=True)
class TableOptions:
    """See `RunGridArgs`, which has these fields too."""

    sort: str | None = None
    reverse: bool = False
    top: int | None = None
    columns: Sequence[str] = ()
    best: str | None = None
    over: Sequence[str] = ()
    maximize: Sequence[str] = ()
    minimize: Sequence[str] = ()
    cost: bool = False
    digits: int | None = None
    spread: str | None = None
    pivot: Sequence[str] = ()


def options_in(source: object) -> TableOptions:
    """The table's among the attributes of `source`."""
    return checked_options({name: getattr(source, name, None) for name in vars(TableOptions())})


def checked_options(options: Mapping[str, Any]) -> TableOptions:
    defaults = vars(TableOptions())
    refuse_unknown("option", options, defaults)
    if (top := options.get("top")) is not None and top < 1:
        raise UsageError(f"`top` must be a number of rows, not {top}.")
    if (digits := options.get("digits")) is not None and digits not in range(18):
        raise UsageError(f"`digits` must be a number of decimals up to 17, not {digits!r}.")
    refuse_unknown("spread", filter(None, [options.get("spread")]), SPREADS)
    lists = {name: as_list(options.get(name)) for name in defaults if defaults[name] == ()}
    if lists["pivot"] and not len(lists["pivot"]) == len(set(lists["pivot"])) == 2:
        raise UsageError(
            "A pivot takes two parameters: the rows' and the columns', as in lr,model."
        )
    switches = {name: bool(options.get(name)) for name in ("reverse", "cost")}
    return TableOptions(**{**options, **lists, **switches})
