"""A plan, in words."""

from collections.abc import Sequence

from .planner import Plan
from .sheep import Sheep


def count(number: int, noun: str = "XP") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_plan(plan: Plan, backend: str | None) -> str:
    moved = {*plan.trash, *plan.drifted}
    launched = [launch.wanted.sheep for launch in plan.launch]
    afresh = f", and submit afresh (backend: {backend})" if launched else ""
    sections = [
        ("Cancel", [sheep for sheep in plan.cancel if sheep not in moved], ""),
        ("Cancel", plan.drop, " that the grid no longer declares"),
        ("Remove", plan.unlink, " from the grid, keeping each folder"),
        ("Move", plan.trash, f" to the trash{afresh}"),
        ("Move", plan.drifted, f" to drifted/{afresh}"),
        ("Submit", [sheep for sheep in launched if sheep not in moved], f" (backend: {backend})"),
    ]
    lines = []
    for verb, sheeps, rest in sections:
        if sheeps:
            lines += [f"{verb} {count(len(sheeps))}{rest}:", *_listing(sheeps, plan)]
    return "\n".join(lines) or "Nothing to do."


def _listing(sheeps: Sequence[Sheep], plan: Plan, most: int = 50) -> list[str]:
    # What another grid holds comes first, so that a long list cannot hide it.
    ordered = sorted(sheeps, key=lambda sheep: sheep.xp.sig not in plan.holders)
    lines = []
    for sheep in ordered[:most]:
        others = plan.holders.get(sheep.xp.sig)
        shared = f"  (also in grid {', '.join(others)})" if others else ""
        name = sheep.xp._label or sheep.xp.name or "(defaults)"
        lines.append(f"  {sheep.xp.sig}  {sheep._state.value:9}  {name}{shared}")
    if rest := ordered[most:]:
        others = sorted({grid for sheep in rest for grid in plan.holders.get(sheep.xp.sig, ())})
        shared = f", some also in grid {', '.join(others)}" if others else ""
        lines.append(f"  … and {len(rest):,} more{shared}")
    return lines
