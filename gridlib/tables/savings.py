"""What a table says of its races and branches: what they have saved, and what hinders a race."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..experiment.state import HALTED, State
from ..experiment.values import flatten
from ..status.status import Status
from ..store.files import read_tail
from ..store.races import RaceFolder
from ..text import count, some
from .row import Row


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


def saved_by_branches(rows: Sequence[Row]) -> Iterator[str]:
    """A branch counts once it has run, unless it has failed."""
    counted = (State.RUNNING, State.COMPLETED, *HALTED)
    steps = [row.inherited_steps for row in rows if row.inherited_steps and row.state in counted]
    if steps:
        branches = f"{len(steps):,} branches" if steps[1:] else "1 branch"
        yield f"{branches} saved {count(round(sum(steps)), 'step')}, by not starting from scratch."


def _of_one_race(
    metric: str, steps: float | None, runs: Sequence[tuple[State, Mapping[str, Any]]]
) -> Iterator[str]:
    lengths = [race["reached"] for state, race in runs if state is State.COMPLETED]
    # A halted XP would not have run for longer than any that has completed.
    full = min(filter(None, [steps, max(lengths, default=0)]), default=0)
    whole = sum(max(race["reached"], full if state in HALTED else 0) for state, race in runs)
    spent = sum(race["reached"] + race["repeated"] for _, race in runs)
    inherited = sum(race.get("inherited", 0) for _, race in runs)
    whole -= inherited
    spent -= inherited
    stopped = f"{sum(state is State.STOPPED for state, _ in runs):,} of {count(len(runs))}"
    share = f" of {whole:,.0f} steps ({spent / whole:.0%})" if full and whole else " steps"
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


def missing_metric(status: Status, entries: list[dict[str, Any]]) -> str:
    """A remark, if its race waits for a metric that the XP does not push as a number."""
    for name in raced_metrics(status) if entries else ():
        last = next((entry for entry in map(flatten, reversed(entries)) if name in entry), None)
        if not last:
            names = sorted({key for entry in entries for key in flatten(entry)})
            when = "" if status.is_done else " yet"
            advice = f"Give the race one of these whole names: {some(names, 30, ', ')}"
            return f"its race cannot stop it: no {name}{when}. {advice}"
        if type(last[name]) not in (int, float):
            return f"its race passes over its last {name}, since {last[name]!r} is no number"
    return ""


def raced_metrics(status: Status) -> list[str]:
    races = status.facts.record.races if status.facts.record else ()
    return [race["rule"][key] for race in races for key in ("metric", "x") if race["rule"][key]]
