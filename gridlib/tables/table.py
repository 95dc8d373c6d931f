"""A grid as plain data: all that any view needs to draw it, and the words around its rows."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..code.versions import differing_files
from ..experiment.state import HALTED, State
from ..ranking.configs import by_main
from ..ranking.objective import Objective
from ..ranking.statistics import SPREADS
from ..status.status import Status
from ..text import count, duration_text, short_floats, some
from .columns import Column
from .measure.histories import Trim
from .options import TableOptions
from .row import Row, hours_text, row_numbers, total
from .usage import Fit

_COMPARED = (State.COMPLETED, State.RUNNING, *HALTED)


class RowFilter(NamedTuple):
    """How a table's XPs were chosen by their outcomes. That can leave out a config's bad seeds."""

    metric_patterns: Sequence[str] = ()
    over: Sequence[str] = ()
    """The patterns were applied to the means over these."""
    by_state: bool = False


class Table(NamedTuple):
    name: str
    shared: str
    """The parameters that all rows have."""
    rows: list[Row]
    options: TableOptions
    meta: list[Column]
    metrics: list[Column]
    """The columns that the explorer names. With none, every metric is shown."""
    objectives: Sequence[Objective]
    """Those that the grid declares, and the directions that the options give."""
    best: str | None
    """The metric at whose best entry the XPs are shown, by the options or else by the grid."""
    row_filter: RowFilter
    colors: list[str]
    trim: Trim | None
    warning: str
    problem: str
    """Why `best` could not be applied."""
    headings: Mapping[str, str] = {}
    """If there are several mains: by name, the line above each one's block."""
    later: Sequence[Row] = ()
    """What has no signature until a `best` is chosen."""
    notes: Sequence[str] = ()
    choices: Sequence[Sequence[str]] = ()
    """For each `best` and playoff, the signatures of its candidates."""
    checks: Sequence[str] = ()
    """What casts doubt on the winners that the explorer has chosen."""
    savings: Sequence[str] = ()
    """What its races have spent."""
    faults: Sequence[str] = ()
    """What keeps the grid from going on."""
    versions: Mapping[str, Mapping[str, str]] = {}
    """For each version of the code, the digest of each of its files."""
    time_left: str = ""
    fits: Sequence[Fit] = ()
    """With the option `usage`."""

    @property
    def all_rows(self) -> list[Row]:
        return [*self.rows, *self.later] if self.later else self.rows

    def title(self) -> str:
        parts = [f"{self.name}: {count(len(self.all_rows))}"]
        if self.shared:
            parts.append(f"all with {short_floats(self.shared)}")
        if self.options.best:
            parts.append(f"each at its best {self.best}")
        elif self.best:
            parts.append(f"each completed one at its best {self.best}")
        if self.options.over:
            spread = SPREADS[self.options.spread or "ci95"]
            parts.append(f"mean ± {spread} over {', '.join(self.options.over)}")
        if self.trim:
            parts.append(f"histories trimmed to {self.trim.end}")
        return ", ".join(parts)

    def with_options(self, **changes: Any) -> "Table":
        """Only for options that arrange it. Others need the builder."""
        return self._replace(options=dataclasses.replace(self.options, **changes))

    def mixed_files(self, rows: Iterable[Row]) -> list[str]:
        """The files that were not the same in all the versions that these rows ran."""
        if len(self.versions) < 2:
            return []
        codes = {code for row in rows for code in row.all_code}
        return differing_files(self.versions.get(code, {}) for code in codes)

    def code_warnings(self) -> list[str]:
        """One for each main whose results come from several versions."""
        if len(self.versions) < 2:  # As at most refreshes, which then need not group the rows.
            return []
        warnings = []
        for rows in by_main(row for row in self.rows if row.state in _COMPARED):
            files = self.mixed_files(rows)
            if files:
                warnings.append(_code_warning(rows, files))
        return warnings

    def cost(self) -> str:
        """The total, if it is asked for or GPUs were used."""
        if not (self.options.cost or any(row.gpu_hours for row in self.rows)):
            return ""
        ran = [row for row in self.rows if row.log or row.elapsed_s is not None]
        seconds = [row.elapsed_s for row in ran]
        hours = [row.gpu_hours for row in ran]
        text = f"Cost: {duration_text(total(seconds) or 0)} of run time{_gaps(seconds)}"
        gpu_hours = total(hours)
        if gpu_hours:
            text += f", {hours_text(gpu_hours)} GPU hours{_gaps(hours)}"
        return text

    def standing(self) -> str:
        return "; ".join(filter(None, [summary(self.all_rows), self.time_left]))


def _code_warning(rows: Sequence[Row], files: Sequence[str]) -> str:
    users = defaultdict(list)
    for row in rows:
        if row.all_code:
            users[" then ".join(reversed(row.all_code))].append(row)
    who = [f"{row_numbers(group)} ran {code}" for code, group in users.items()]
    pair = [group[0].sig for group in users.values()][:2]
    return (
        f"These results mix versions of the code: {some(who, 4, '; ')}. They differ in "
        f"{some(files, 3, ', ')}. --old-code selects the outdated XPs. For the changes: "
        f"gridlib diff {' '.join(pair)}"
    )


def _gaps(parts: list[float | None]) -> str:
    return f" (not known for {count(parts.count(None))})" if None in parts else ""


def counts(xps: Sequence[Row | Status]) -> dict[str, int]:
    counted = Counter(xp.state for xp in xps)
    return {state.value: counted[state] for state in State if counted[state]}


def stale_among(xps: Sequence[Row | Status]) -> int:
    return sum(bool(xp.stale) for xp in xps)


def summary(xps: Sequence[Row | Status]) -> str:
    text = f"{sum(xp.is_done for xp in xps):,}/{len(xps):,} done"
    if xps:
        text += ": " + ", ".join(f"{number:,} {state}" for state, number in counts(xps).items())
    stale = stale_among(xps)
    return f"{text} ({stale:,} stale)" if stale else text
