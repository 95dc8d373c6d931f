"""A plan in words or as plain data, for a dry run or a question."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...experiment.state import STALE
from ...status.status import Status
from ...text import count
from .changes import Plan

MOST_LISTED = 50


def describe_plan(plan: Plan, backend: str | None) -> str:
    afresh = f", and submit afresh (backend: {backend})" if plan.launch else ""
    headings = {
        "cancel": ("Cancel", ""),
        "drop": ("Cancel", " that the grid no longer declares"),
        "withdraw": ("Cancel", " that had no job when the grid was cancelled"),
        "unlink": ("Remove", " from the grid, keeping each folder"),
        "trash": ("Move", f" to the trash{afresh}"),
        "drifted": ("Move", f" to drifted/{afresh}"),
        "submit": ("Submit", f" (backend: {backend})"),
        "hold": ("Submit", " later, each once it has what it needs"),
    }
    # The heading of a move tells the rest.
    moved = {status.xp for status in (*plan.trash, *plan.drifted)}
    steps = _steps(plan)
    for step in ("cancel", "unlink", "submit", "hold"):
        steps[step] = [status for status in steps[step] if status.xp not in moved]
    lines = []
    for step, statuses in steps.items():
        verb, rest = headings[step]
        if statuses:
            lines += [f"{verb} {count(len(statuses))}{rest}:", *_listing(statuses, plan)]
    return "\n".join(lines) or "Nothing to do."


def plan_as_data(plan: Plan) -> dict[str, list[dict[str, Any]]]:
    return {step: list(map(Status.as_json, xps)) for step, xps in _steps(plan).items()}


def _steps(plan: Plan) -> dict[str, Sequence[Status]]:
    return {
        "cancel": plan.cancel,
        "drop": plan.drop,
        "withdraw": plan.withdraw,
        "unlink": plan.unlink,
        "trash": plan.trash,
        "drifted": plan.drifted,
        "submit": [launch.status for launch in plan.launch if not launch.is_held],
        "hold": [launch.status for launch in plan.launch if launch.is_held],
    }


def describe_losses(plan: Plan) -> Iterator[str]:
    for (user, harm), statuses in plan.losses.items():
        if statuses:
            what = f"{harm.value} {count(len(statuses))}"
            yield f"This would {what} that another user, {user}, launched:"
            yield from _listing(statuses, plan)
        else:
            yield f"This would {harm.value} that another user, {user}, launched."


def _listing(statuses: Sequence[Status], plan: Plan) -> Iterator[str]:
    # What another grid holds comes first, so that a long list cannot hide it.
    ordered = sorted(statuses, key=lambda status: status.xp.sig not in plan.holders)
    for status in ordered[:MOST_LISTED]:
        xp = status.xp
        state = STALE if status.stale else status.state.value
        line = f"  {xp.sig}  {state:9}  {xp.label or xp.name or '(defaults)'}"
        if plan.holders.get(xp.sig):
            line += f"  (also in grid {', '.join(plan.holders[xp.sig])})"
        yield line
    rest = ordered[MOST_LISTED:]
    if rest:
        grids = sorted({grid for status in rest for grid in plan.holders.get(status.xp.sig, ())})
        shared = f", some also in grid {', '.join(grids)}" if grids else ""
        yield f"  … and {len(rest):,} more{shared}"
