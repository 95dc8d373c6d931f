"""What a table says of its races: the share of the steps that was spent, and what went wrong."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..experiment.state import HALTED, State
from ..experiment.text import count, some
from ..experiment.values import flatten
from .status import Status


def savings(statuses: Sequence[Status]) -> Iterator[str]:
    """An XP counts once it has completed or was halted, unless it had finished before its race."""
    races = defaultdict(list)
    for status in statuses:
        race = status.facts.attempt and status.facts.attempt.race
        if race and status.state in (State.COMPLETED, *HALTED):
            races[race["metric"], race["steps"]].append((status.state, race))
    for (metric, steps), runs in races.items():
        stopped = sum(state is State.STOPPED for state, _ in runs)
        spent = sum(race["reached"] + race["repeated"] for _, race in runs)
        whole = sum(steps if steps and state in HALTED else race["reached"] for state, race in runs)
        share = f" of {whole:,.0f} steps ({spent / whole:.0%})" if steps and whole else " steps"
        what = f"stopped {stopped:,} of {count(len(runs))}, and spent {spent:,.0f}{share}"
        yield f"The race on {metric} {what}."
        if repeated := [race["repeated"] for _, race in runs if race["repeated"]]:
            yield (
                f"{count(len(repeated))} did not resume where they had ended, and repeated "
                f"{sum(repeated):,.0f} steps. Go on from a checkpoint, and push with step=."
            )


def missing_metric(status: Status, entries: Sequence[Mapping[str, Any]]) -> str:
    """A remark, if its race waits for a metric that the XP does not push."""
    for race in status.facts.record.races if status.facts.record and entries else ():
        for name in filter(None, [race["rule"]["metric"], race["rule"]["x"]]):
            if not any(type(flatten(entry).get(name)) in (int, float) for entry in entries):
                names = sorted({key for entry in entries for key in flatten(entry)})
                when = "" if status.is_done else " yet"
                return f"its race cannot stop it: no {name}{when}. It has: {some(names, 30, ', ')}"
    return ""
