"""What an XP's needs mean for its state: it waits, is blocked, or is stale."""

import functools
import graphlib
from collections.abc import Callable, Collection, Mapping

from ..experiment.input_paths import first_missing
from ..experiment.state import State
from ..store.layout import Store
from ..text import some
from .status import Status


def needs_of(status: Status) -> Collection[str]:
    """The XPs that this one's status depends on."""
    if status.state is State.COMPLETED:
        return status.facts.attempt.inputs if status.facts.attempt else ()
    record = status.facts.record
    return record.needs if record and record.needs and status.is_unsubmitted else ()


def judge_needs(store: Store, known: Mapping[str, Status]) -> dict[str, Status]:
    """The new statuses of those XPs that have needs. `known` has all that its XPs need."""
    goes_on = functools.cache(lambda grid: store.agenda(grid).is_open())
    judged = {}
    graph = {sig: sigs for sig, status in known.items() if (sigs := needs_of(status))}
    while True:
        try:
            order = list(graphlib.TopologicalSorter(graph).static_order())
            break
        except graphlib.CycleError as error:  # Two grids can disagree on what comes first.
            sig, *between, _ = error.args[1]
            del graph[sig]
            if known[sig].is_unsubmitted:
                note = f"needs itself, through {some(between)}"
                judged[sig] = known[sig]._replace(state=State.BLOCKED, note=note, blocker=sig)
    for sig in filter(graph.__contains__, order):
        status = known[sig]
        needs = [judged.get(need, known[need]) for need in graph[sig]]
        if status.state is State.COMPLETED:
            judged[sig] = status._replace(stale=[n.xp.sig for n in needs if _is_other(status, n)])
        else:
            judged[sig] = _waiting(status, needs, goes_on)
    return judged


def _is_other(user: Status, need: Status) -> bool:
    """Whether the need's results are no longer those that were used. A removed one cannot tell."""
    assert user.facts.attempt
    if need.state is State.UNREADABLE or not need.facts.record:
        return False
    return bool(need.stale) or need.started != user.facts.attempt.inputs[need.xp.sig]


def _waiting(status: Status, needs: list[Status], goes_on: Callable[[str], bool]) -> Status:
    """`goes_on` says whether a grid has unattended passes."""
    awaited = [need for need in needs if need.state is not State.COMPLETED]
    status = status._replace(awaited=[need.xp.sig for need in awaited], blocker="")
    for need in awaited:
        if need.state is State.BLOCKED:
            return status._replace(state=State.BLOCKED, note=need.note, blocker=need.blocker)
        if need.is_done or need.state is State.NEW:
            note = f"needs {_named(need)}, which {_fate(need)}"
            return status._replace(state=State.BLOCKED, note=note, blocker=need.xp.sig)
    record = status.facts.record
    if record and not awaited and (path := first_missing(status.xp.store.xps, record.input_paths)):
        sig, _, file = path.partition("/")
        note = f"needs {file}, which is not in the folder of XP {sig}"
        return status._replace(state=State.BLOCKED, note=note, awaited=[sig], blocker=sig)
    batch = status.facts.batch
    has_passes = batch and goes_on(batch.grid)
    if awaited:
        note = f"waits for {some(list(map(_named, awaited[:4])), 3, ', ')}"
        if has_passes:
            return status._replace(state=State.PENDING, note=note)
        return status._replace(state=State.WAITING, note=f"{note}, and for a launch of its grid")
    if batch and has_passes and not batch.refusal:
        return status._replace(state=State.PENDING, note="about to be submitted")
    return status._replace(state=State.WAITING, note=batch.refusal if batch else "")


def _named(need: Status) -> str:
    return f"{need.xp.stage} {need.xp.sig}".lstrip()


def _fate(need: Status) -> str:
    if need.state is State.NEW or not need.facts.record:
        return "has not been launched. Launch it too"
    if need.state is State.STOPPED:
        return "its race has stopped"
    words = {State.FAILED: "failed", State.CANCELLED: "was cancelled"}
    fate = words.get(need.state, f"is {need.state.value}")
    return f"{fate}: {need.note}" if need.note else fate
