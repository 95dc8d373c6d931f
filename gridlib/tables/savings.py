"""What a table says of races and searches: the share of the steps spent, and what went wrong."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..experiment.state import HALTED, State
from ..experiment.values import flatten
from ..metrics.names import matching
from ..status.status import Status
from ..store.files import read_tail
from ..store.races import RaceFolder
from ..text import count, some
from .row import Row


def savings(statuses: Sequence[Status]) -> Iterator[str]:
    """An XP counts once it has completed or was halted, unless it had finished before its race."""
    races = defaultdict(list)
    for status in statuses:
        race = status.facts.attempt and status.facts.attempt.race
        if race and race["reached"] and status.state in (State.COMPLETED, *HALTED):
            races[race["metric"], race["steps"]].append((status.state, race))
    for (metric, steps), runs in races.items():
        yield from _of_one_race(metric, steps, runs)
    yield from _faults_of_rules(statuses)


def _faults_of_rules(statuses: Sequence[Status]) -> Iterator[str]:
    races = {(race["grid"], race["race"]) for race in _races(statuses) if "custom" in race["rule"]}
    for grid, name in sorted(races):
        fault = read_tail(RaceFolder(statuses[0].xp.store, grid, name).fault_file)
        if fault:
            yield f"A race's rule failed {fault}. An XP goes on where it fails."


def _races(statuses: Sequence[Status]) -> list[dict[str, Any]]:
    records = (status.facts.record for status in statuses)
    return [race for record in records if record for race in record.races]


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


def race_directions(statuses: Sequence[Status]) -> dict[str, str]:
    """For a grid of gridlib 0.2, which stored no objectives."""
    rules = (race["rule"] for race in _races(statuses))
    return {rule["metric"]: "min" if rule["sign"] > 0 else "max" for rule in rules}


def unmeasured(rows: Sequence[Row], metrics: Iterable[str]) -> Iterator[str]:
    """For the metrics of searches, once nothing is left that could push them."""
    for metric in metrics if rows and all(row.is_done for row in rows) else ():
        if not any(matching(metric, flatten(row.metrics)) for row in rows):
            names = sorted({name for row in rows for name in flatten(row.metrics)})
            yield f"No XP has {metric}, which the search is for. They have: {some(names, 30, ', ')}"


def missing_metric(status: Status, entries: Sequence[Mapping[str, Any]]) -> str:
    """A remark, if its race waits for a metric that the XP does not push as a number."""
    for race in _races([status]) if entries else ():
        for name in filter(None, [race["rule"]["metric"], race["rule"]["x"]]):
            values = (entry[name] for entry in map(flatten, reversed(entries)) if name in entry)
            last = next(values, ...)
            if last is ...:
                names = sorted({key for entry in entries for key in flatten(entry)})
                when = "" if status.is_done else " yet"
                advice = f"Give the race one of these whole names: {some(names, 30, ', ')}"
                return f"its race cannot stop it: no {name}{when}. {advice}"
            if type(last) not in (int, float):
                return f"its race passes over its last {name}, since {last!r} is no number"
    return ""
