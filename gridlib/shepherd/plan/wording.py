"""A plan in words, for a dry run or a question."""

from collections.abc import Iterator, Sequence

from ...status.status import Status
from ...text import count
from .changes import Plan

MOST_LISTED = 50


def describe_plan(plan: Plan, backend: str | None) -> str:
    moved = {status.xp for status in (*plan.trash, *plan.drifted)}
    new = [launch for launch in plan.launch if launch.status.xp not in moved]
    cancelled = [status for status in plan.cancel if status.xp not in moved]
    unlinked = [status for status in plan.unlink if status.xp not in moved]
    at_once = [launch.status for launch in new if not launch.is_held]
    later = [launch.status for launch in new if launch.is_held]
    afresh = f", and submit afresh (backend: {backend})" if plan.launch else ""
    sections = [
        ("Cancel", cancelled, ""),
        ("Cancel", plan.drop, " that the grid no longer declares"),
        ("Cancel", plan.withdraw, " that had no job when the grid was cancelled"),
        ("Remove", unlinked, " from the grid, keeping each folder"),
        ("Move", plan.trash, f" to the trash{afresh}"),
        ("Move", plan.drifted, f" to drifted/{afresh}"),
        ("Submit", at_once, f" (backend: {backend})"),
        ("Submit", later, " later, each once it has what it needs"),
    ]
    lines = []
    for verb, statuses, rest in sections:
        if statuses:
            lines += [f"{verb} {count(len(statuses))}{rest}:", *_listing(statuses, plan)]
    return "\n".join(lines) or "Nothing to do."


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
        line = f"  {xp.sig}  {status.state.value:9}  {xp.label or xp.name or '(defaults)'}"
        if plan.holders.get(xp.sig):
            line += f"  (also in grid {', '.join(plan.holders[xp.sig])})"
        yield line
    rest = ordered[MOST_LISTED:]
    if rest:
        grids = sorted({grid for status in rest for grid in plan.holders.get(status.xp.sig, ())})
        shared = f", some also in grid {', '.join(grids)}" if grids else ""
        yield f"  … and {len(rest):,} more{shared}"
