"""How the user wants a table arranged.

Each field is a flag of the commands that show tables, and a keyword of `run_grid`, `load_grid` and
`Results`. To add one, add its field here and its type to `keywords.TableKeywords`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import UsageError, refuse_text, refuse_unknown
from ..ranking.objective import MAX, MIN
from ..ranking.statistics import SPREADS
from ..text import as_list


def _option(default: Any, help: str, in_reports: bool = True, **flag: Any) -> Any:
    """With False as its `default` it is a switch, and with () a list. `flag` is for argparse."""
    return field(default=default, metadata={"help": help, "in_reports": in_reports, "flag": flag})


@dataclass(kw_only=True)
class TableOptions:
    sort: str | None = _option(None, "sort by a metric, best first, or a parameter", metavar="NAME")
    reverse: bool = _option(False, "sort the other way")
    top: int | None = _option(None, "only the first rows", in_reports=False, type=int, metavar="N")
    columns: Sequence[str] = _option((), "only these metrics; globs work", metavar="A,B")
    best: str | None = _option(
        None, "show each XP as it was when this metric was best", metavar="METRIC"
    )
    last: bool = _option(False, "show each XP's last entry, even if the grid ranks by the best")
    over: Sequence[str] = _option(
        (), "fold the XPs that differ only in this, such as seed", metavar="KEY"
    )
    maximize: Sequence[str] = _option((), "for this metric, higher is better", metavar="METRIC")
    minimize: Sequence[str] = _option((), "for this metric, lower is better", metavar="METRIC")
    cost: bool = _option(False, "add elapsed time and GPU hours, and their total", in_reports=False)
    usage: bool = _option(
        False, "add the memory and CPUs used, and resources that would fit", in_reports=False
    )
    digits: int | None = _option(None, "show metrics with so many decimals", type=int, metavar="N")
    spread: str | None = _option(
        None, "a mean's margin: ci95 (default), std or sem", choices=SPREADS
    )
    pivot: Sequence[str] = _option(
        (), "one parameter down the side, and one across", in_reports=False, metavar="ROWS,COLUMNS"
    )


def explained_options() -> str:
    """As the lines of a docstring's `Attributes`."""
    return "".join(
        f"    {option.name}: {option.metadata['help']}\n    " for option in fields(TableOptions)
    )


def asked_directions(options: TableOptions) -> dict[str, str]:
    return dict.fromkeys(options.maximize, MAX) | dict.fromkeys(options.minimize, MIN)


def options_in(source: object) -> TableOptions:
    """The table's among the attributes of `source`."""
    return checked_options({name: getattr(source, name, None) for name in vars(TableOptions())})


def checked_options(given: Mapping[str, Any]) -> TableOptions:
    """None stands for an option's default."""
    defaults = vars(TableOptions())
    refuse_unknown("option", given, defaults)
    refuse_text(given, ["top", "digits", *(name for name in defaults if defaults[name] is False)])
    options = TableOptions()
    for name, value in given.items():
        if value is True and defaults[name] == ():
            raise UsageError(f'Here `{name}` takes names, as in {name}="NAME", and not True.')
        if value is not None:
            setattr(options, name, tuple(as_list(value)) if defaults[name] == () else value)
    if options.top is not None and options.top < 1:
        raise UsageError(f"`top` must be a number of rows, not {options.top}.")
    if options.digits is not None and options.digits not in range(18):
        raise UsageError(f"`digits` must be a number of decimals up to 17, not {options.digits!r}.")
    if options.spread:
        refuse_unknown("spread", [options.spread], SPREADS)
    if options.pivot and not len(options.pivot) == len(set(options.pivot)) == 2:
        raise UsageError(
            "A pivot takes two parameters: the rows' and the columns', as in lr,model."
        )
    for metric in set(options.maximize).intersection(options.minimize):
        raise UsageError(f"{metric} is given to `maximize` and to `minimize`. Keep one.")
    return options
