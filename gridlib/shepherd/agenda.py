"""Keeping a grid's Agenda, and reading from it what is due. It uses no file and no clock."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ..experiment.state import State
from ..status.status import Status
from ..store.agenda import Agenda, Choice

BACKLOG = 16
"""XPs that are due are kept back only while so many with their resources have yet to start."""
SHARE = 8
"""And only while those are so many times as numerous as the XPs that are due."""


def note(agenda: Agenda, statuses: Iterable[Status], own: Callable[[str], bool]) -> None:
    """Bring the index up to date for these XPs. Only the grid's `own` are its to submit."""
    completed, failed, started = set[str](), set[str](), dict[str, float]()
    for status in statuses:
        sig, record, batch = status.xp.sig, status.facts.record, status.facts.batch
        kind, started[sig] = record.asked if record else "", status.started
        agenda.paused.pop(sig, None)
        if status.state is State.PAUSED:
            agenda.held.pop(sig, None)
            agenda.queued.pop(sig, None)
            agenda.paused[sig] = kind
        elif status.is_done or status.state is State.NEW:
            (completed if status.state is State.COMPLETED else failed).add(sig)
        elif status.is_unsubmitted and batch and own(sig):
            agenda.queued.pop(sig, None)
            agenda.held[sig] = [kind, list(status.awaited)]
            if cap := batch.resources.get("array_parallelism"):
                agenda.caps[kind] = cap * batch.per_job
        else:
            agenda.held.pop(sig, None)
            agenda.queued[sig] = [kind, batch.token if batch and status.alive else ""]
    _strike(agenda, completed, failed)
    for position, choice in enumerate(agenda.choices):
        if choice.is_made and (_is_open(agenda, choice.candidates) or choice.run_since(started)):
            agenda.choices[position] = Choice(choice.candidates, is_made=False)
            agenda.notes, agenda.problems = [], []
            waits = {"state": State.PENDING.value, "note": "waits for a best to be chosen again"}
            agenda.rows = [row | waits for row in agenda.rows]


def ready(agenda: Agenda) -> list[str]:
    return [sig for sig, (_, awaited) in agenda.held.items() if not awaited]


def due(agenda: Agenda, has_started: Callable[[str], bool]) -> list[str]:
    """The XPs to submit now. For the others, `agenda.alarms` is set to whose start they wait for.

    An XP would queue behind those with equal resources anyway. So it loses nothing by waiting
    here while they are many, and a thousand chains take few arrays.
    """
    waiting, ahead, chosen = defaultdict(list), defaultdict(list), []
    for sig in ready(agenda):
        waiting[agenda.held[sig][0]].append(sig)
    for sig, (kind, _) in agenda.queued.items():
        ahead[kind].append(sig)
    agenda.alarms = []
    for kind, sigs in waiting.items():
        before, enough = ahead[kind], max(BACKLOG, SHARE * len(sigs))
        if before and kind in agenda.caps:  # A second array has an allowance of its own.
            chosen += sigs[: max(0, agenda.caps[kind] - len(before))]
        elif len(before) >= enough and not has_started(before[-enough]):
            agenda.alarms.append(before[-enough])
        else:
            chosen += sigs
    return chosen


def must_explore(agenda: Agenda) -> bool:
    """Whether the explorer would get further than it did."""
    waits = (own.is_made or _is_open(agenda, own.candidates) for own in agenda.choices)
    are_busy = (
        sigs and all(sig in agenda.queued or sig in agenda.held for sig in sigs)
        for sigs in agenda.searches
    )
    return "explorer" not in agenda.errors and not (all(waits) and all(are_busy))


def forgets_a_choice(before: list[Choice], now: list[Choice]) -> bool:
    """Whether the explorer no longer makes the first call of `best` that was undecided."""
    for choice in before:
        if not choice.is_made:
            return not any(set(choice.candidates).issubset(own.candidates) for own in now)
        if choice not in now:
            break
    return False


def has_work(agenda: Agenda) -> bool:
    """Whether a later pass has anything to do."""
    must_report = not agenda.is_decided or agenda.has_pauses or agenda.settings.get("on_finish")
    is_due = must_explore(agenda) or not agenda.is_indexed
    return bool(agenda.held or (agenda.queued and must_report) or is_due)


def _strike(agenda: Agenda, completed: set[str], failed: set[str]) -> None:
    """Take XPs that have ended off the agenda, and with the failed ones all that they block."""
    users = defaultdict(list)
    for sig, entry in agenda.held.items():
        entry[1] = [need for need in entry[1] if need not in completed]
        for need in entry[1]:
            users[need].append(sig)
    ended = [*completed, *failed]
    while ended:
        sig = ended.pop()
        ended += users.pop(sig, [])
        agenda.held.pop(sig, None)
        agenda.queued.pop(sig, None)


def _is_open(agenda: Agenda, sigs: list[str]) -> bool:
    return any(map(agenda.awaits, sigs))
