"""What a table shows beyond its XPs: what waits for a `best`, and how races and searches went."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..experiment.state import ENDED, HALTED, State
from ..experiment.values import flatten
from ..metrics.names import matching
from ..status.status import Status
from ..store.agenda import Outlook
from ..store.files import read_tail
from ..store.races import RaceFolder
from ..text import count, some
from .row import Row


def later_rows(outlook: Outlook, first_index: int) -> list[Row]:
    """They have no signature and no folder."""
    return [
        Row(index, row.name, State(row.state), row.state in ENDED, note=row.note, main=row.main)
        for index, row in enumerate(outlook.rows, first_index)
    ]


def outdated_choices(outlook: Outlook, statuses: Sequence[Status]) -> Iterator[str]:
    """A candidate can run again by other means than its grid's launch."""
    started = {status.xp.sig: status.started for status in statuses} if outlook.choices else {}
    sigs = sorted({sig for choice in outlook.choices for sig in choice.run_since(started)})
    if sigs:
        yield (
            f"The winner was chosen before {some(sigs)} ran again. To choose anew, launch the grid."
        )


def unmeasured(rows: Sequence[Row], metrics: Iterable[str]) -> Iterator[str]:
    """For the metrics of searches, once nothing is left that could push them."""
    for metric in metrics if rows and all(row.is_done for row in rows) else ():
        if not any(matching(metric, flatten(row.metrics)) for row in rows):
            names = sorted({name for row in rows for name in flatten(row.metrics)})
            yield f"No XP has {metric}, which the search is for. They have: {some(names, 30, ', ')}"


def savings(statuses: Sequence[Status]) -> Iterator[str]:
    """An XP counts once it has completed or was halted, unless it had finished before its race."""
    races = defaultdict(list)
    with_own_rules = set()
    for status in statuses:
        race = status.facts.attempt and status.facts.attempt.race
        if race and race["reached"] and status.state in (State.COMPLETED, *HALTED):
            races[race["metric"], race["steps"]].append((status.state, race))
        for race in status.facts.record.races if status.facts.record else ():
            if "custom" in race["rule"]:
                with_own_rules.add((race["grid"], race["race"]))
    for (metric, steps), runs in races.items():
        yield from _of_one_race(metric, steps, runs)
    for grid, name in sorted(with_own_rules):
        fault = read_tail(RaceFolder(statuses[0].xp.store, grid, name).fault_file)
        if fault:
            yield f"A race's rule failed {fault}. An XP goes on where it fails."


def _of_one_race(
    metric: str, steps: float | None, runs: Sequence[tuple[State, Mapping[str, Any]]]
) -> Iterator[str]:
    lengths = [race["reached"] for state, race in runs if state is State.COMPLETED]
    # A halted XP would not have run for longer than any that has completed.
    full = min(filter(None, [steps, max(lengths, default=0)]), default=0)
    whole = sum(max(race["reached"], full if state in HALTED else 0) for state, race in runs)
    spent = sum(race["reached"] + race["repeated"] for _, race in runs)
    stopped = f"{sum(state is State.STOPPED for state, _ in runs):,} of {count(len(runs))}"
    share = f" of {whole:,.0f} steps ({spent / whole:.0%})" if full else " steps"
    yield f"The race on {metric} stopped {stopped}, and spent {spent:,.0f}{share}."
    if steps and full < steps / 2:
        yield (
            f"The race has steps={steps:,}, and no XP got past {full:,}. Unless it has an `x`, a "
            f"step is an entry with {metric}."
        )
    repeated = [race["repeated"] for _, race in runs if race["repeated"]]
    if repeated:
        yield (
            f"{count(len(repeated))} did not resume from the last step, and repeated "
            f"{count(round(sum(repeated)), 'step')}. That cost only time. To resume, "
            "load a checkpoint and push with step=."
        )
