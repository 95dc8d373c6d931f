"""From what should be and what is, to what has to change. No input, no output, no clock."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..experiment.resources import (
    MEMORY_OPTIONS,
    SlurmConfig,
    megabytes,
    memory_text,
    with_options,
)
from ..experiment.state import ENDED, State
from .sheep import Sheep


@dataclass
class SubmitRules:
    """Which XPs that were launched before are launched again.

    Attributes:
        retry: Those that failed, were lost or were cancelled.
        update: Pending ones whose resources have changed in the grid.
        replace: Pending and running ones, after cancelling them.
        replace_done: Completed ones. Their folders stay, so programs resume from them.
    """

    retry: bool = False
    update: bool = False
    replace: bool = False
    replace_done: bool = False


@dataclass
class Wanted:
    """A declared XP, with what a job for it would ask."""

    sheep: Sheep
    slurm: SlurmConfig
    array: int
    asked: str
    """The fingerprint of `slurm`."""


@dataclass
class Launch:
    wanted: Wanted
    why: str = ""
    redo: bool = False
    grown: dict[str, Any] = field(default_factory=dict)

    @property
    def slurm(self) -> SlurmConfig:
        return with_options(self.wanted.slurm, self.grown) if self.grown else self.wanted.slurm


@dataclass
class Plan:
    cancel: list[Sheep] = field(default_factory=list)
    drop: list[Sheep] = field(default_factory=list)
    """Cancelled because the grid no longer declares them."""
    trash: list[Sheep] = field(default_factory=list)
    drifted: list[Sheep] = field(default_factory=list)
    unlink: list[Sheep] = field(default_factory=list)
    launch: list[Launch] = field(default_factory=list)
    holders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The other grids that hold an XP, by signature."""

    def actions(self) -> set[tuple[str, str]]:
        lists = {"cancel": self.cancel + self.drop, "remove": self.trash + self.drifted}
        lists["launch"] = [launch.wanted.sheep for launch in self.launch]
        return {(action, sheep.xp.sig) for action, sheeps in lists.items() for sheep in sheeps}


def plan_cancel(sheeps: Sequence[Sheep], holders: Mapping[str, Sequence[str]]) -> Plan:
    return Plan(cancel=[sheep for sheep in sheeps if is_cancellable(sheep)], holders=holders)


def plan_launch(
    wanted: Sequence[Wanted],
    undeclared: Sequence[Sheep],
    holders: Mapping[str, Sequence[str]],
    rules: SubmitRules,
    clear: bool = False,
    outdated: frozenset[str] = frozenset(),
) -> Plan:
    """The grid holds `undeclared` and no longer declares them; `outdated` are set aside."""
    plan = Plan(unlink=list(undeclared), holders=holders)
    plan.drop = [s for s in undeclared if is_cancellable(s) and s.xp.sig not in holders]
    for item in wanted:
        sheep = item.sheep
        if sheep.xp.sig in outdated:
            plan.drifted.append(sheep)
            launch: Launch | None = Launch(item, "a default changed")
        elif clear:
            plan.trash += [sheep] if sheep._record or sheep._state is not State.NEW else []
            launch = Launch(item)
        else:
            launch = _relaunch(item, rules)
        if launch:
            plan.launch.append(launch)
            if sheep._alive or sheep._state is State.UNKNOWN:
                plan.cancel.append(sheep)
    return plan


def is_cancellable(sheep: Sheep) -> bool:
    return sheep._alive or (sheep._state in (State.WAITING, State.UNKNOWN) and not sheep._pulled)


def has_other_resources(item: Wanted) -> bool:
    record = item.sheep._record
    if item.sheep._state is not State.PENDING or record is None or item.sheep._pulled:
        return False
    return record.asked not in ("", item.asked)


def _relaunch(item: Wanted, rules: SubmitRules) -> Launch | None:
    sheep, record, state = item.sheep, item.sheep._record, item.sheep._state
    if state is State.UNREADABLE or (sheep._pulled and state not in (*ENDED, State.NEW)):
        return None
    if state is State.COMPLETED:
        return Launch(item, "--replace_done", redo=True) if rules.replace_done else None
    if not ((record and record.asked) or sheep._foreign):
        return None if sheep._alive else Launch(item)
    record = record or sheep.xp._new_record(may_have_run=False)
    unchanged = record.asked == item.asked
    grown = record.grown if unchanged else {}
    if state is State.WAITING or (state is State.CANCELLED and record.dropped):
        return Launch(item, record.why, record.redo, grown)
    if state in (State.FAILED, State.LOST, State.CANCELLED):
        if not rules.retry:
            return None
        more = more_resources(with_options(item.slurm, grown), sheep._limit) if unchanged else {}
        why = f"retry after: {sheep.note or state.value}"
        why += "".join(f"; {option} raised to {value}" for option, value in more.items())
        return Launch(item, why, record.redo, grown | more)
    if rules.replace:
        return Launch(item, "--replace", record.redo, grown)
    if rules.update and has_other_resources(item):
        return Launch(item, "--update", record.redo)
    return None


def more_resources(slurm: SlurmConfig, limit: str | None) -> dict[str, Any]:
    if limit == "time" and slurm.grow_time and slurm.time:
        minutes = int(min(math.ceil(slurm.time * slurm.grow_time), slurm.max_time or math.inf))
        return {"time": minutes} if minutes > slurm.time else {}
    for option in MEMORY_OPTIONS:
        if limit == "memory" and slurm.grow_mem and (amount := getattr(slurm, option)):
            cap = megabytes(slurm.max_mem) if slurm.max_mem else math.inf
            size = int(min(math.ceil(megabytes(amount) * slurm.grow_mem), cap))
            return {option: memory_text(size)} if size > megabytes(amount) else {}
    return {}
