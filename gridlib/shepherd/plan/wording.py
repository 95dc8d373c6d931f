"""A plan, in words."""

from collections.abc import Sequence

from ...status.status import Status
from ...text import count
from .consent import Harm, Loss
from .plan import Plan


def describe_plan(plan: Plan, backend: str | None) -> str:
    moved = {status.xp for status in plan.trash + plan.drifted}
    launched = [launch.status for launch in plan.launch]
    new = [status for status in launched if status.xp not in moved]
    held = {launch.status.xp for launch in plan.launch if launch.is_held}
    afresh = f", and submit afresh (backend: {backend})" if launched else ""
    sections = [
        ("Cancel", [status for status in plan.cancel if status.xp not in moved], ""),
        ("Cancel", plan.drop, " that the grid no longer declares"),
        (
            "Remove",
            [s for s in plan.unlink if s.xp not in moved],
            " from the grid, keeping each folder",
        ),
        ("Move", plan.trash, f" to the trash{afresh}"),
        ("Move", plan.drifted, f" to drifted/{afresh}"),
        ("Submit", [s for s in new if s.xp not in held], f" (backend: {backend})"),
        ("Submit", [s for s in new if s.xp in held], " later, each once its needs have completed"),
    ]
    lines = []
    for verb, statuses, rest in sections:
        if statuses:
            lines += [f"{verb} {count(len(statuses))}{rest}:", *_listing(statuses, plan)]
    return "\n".join(lines) or "Nothing to do."


def describe_losses(losses: Sequence[Loss], plan: Plan) -> str:
    groups: dict[tuple[str, Harm], list[Status]] = {}
    for user, harm, status in losses:
        statuses = groups.setdefault((user, harm), [])
        if status:
            statuses.append(status)
    lines = []
    for (user, harm), statuses in groups.items():
        if statuses:
            what = f"{harm.value} {count(len(statuses))}"
            lines.append(f"This would {what} that another user, {user}, launched:")
            lines += _listing(statuses, plan)
        else:
            lines.append(f"This would {harm.value} that another user, {user}, launched.")
    return "\n".join(lines)


def _listing(statuses: Sequence[Status], plan: Plan, most: int = 50) -> list[str]:
    # What another grid holds comes first, so that a long list cannot hide it.
    ordered = sorted(statuses, key=lambda status: status.xp.sig not in plan.holders)
    lines = []
    for status in ordered[:most]:
        xp, others = status.xp, plan.holders.get(status.xp.sig)
        shared = f"  (also in grid {', '.join(others)})" if others else ""
        name = xp.label or xp.name or "(defaults)"
        lines.append(f"  {xp.sig}  {status.state.value:9}  {name}{shared}")
    if rest := ordered[most:]:
        others = sorted({grid for status in rest for grid in plan.holders.get(status.xp.sig, ())})
        shared = f", some also in grid {', '.join(others)}" if others else ""
        lines.append(f"  … and {len(rest):,} more{shared}")
    return lines
