"""Keeping an Agenda true, and telling from it what is due. It uses no file and no clock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from ..experiment.state import State
from ..status.status import Status
from ..store.agenda import Agenda, Choice, Held, Index, Outlook, Queued, Trouble

IDLE_GUARDS = 3
"""Once more guards in a row have found nothing under way, they give up on what keeps failing."""
BACKLOG = 16
"""XPs that are due are kept back only while so many with their resources have yet to start."""
SHARE = 8
"""And only while those are so many times as numerous as the XPs that are due."""


def noted(agenda: Agenda, statuses: Sequence[Status], ours: Collection[str]) -> Agenda:
    """Up to date for these XPs. Only those in `ours` are this grid's to submit."""
    index = agenda.xps
    held = dict(index.held)
    queued = dict(index.queued)
    paused = dict(index.paused)
    caps = dict(index.caps)
    ended = {}
    for status in statuses:
        sig = status.xp.sig
        batch = status.facts.batch
        asked = status.facts.record.asked if status.facts.record else ""
        paused.pop(sig, None)
        if status.state is State.PAUSED:
            held.pop(sig, None)
            queued.pop(sig, None)
            paused[sig] = asked
        elif status.is_done or status.state is State.NEW:
            queued.pop(sig, None)
            ended[sig] = status.state
        elif status.is_unsubmitted and batch and sig in ours:
            queued.pop(sig, None)
            held[sig] = Held(asked, list(status.awaited))
            if batch.resources.get("array_parallelism"):
                caps[asked] = batch.resources["array_parallelism"] * batch.per_job
        else:
            held.pop(sig, None)
            queued[sig] = Queued(asked, batch.token if batch and status.alive else "")
    if ended:
        held = _still_held(held, ended)
    index = index._replace(held=held, queued=queued, paused=paused, caps=caps)
    return agenda._replace(xps=index, outlook=_reopened(agenda.outlook, index, statuses))


def due(index: Index, has_started: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """Which held XPs to submit now, and the XPs for whose start the others are kept back.

    An XP would queue behind those with equal resources anyway. So it loses nothing by waiting
    here while they are many, and a thousand chains take few arrays.
    """
    ready = defaultdict(list)
    for sig, held in index.held.items():
        if not held.awaited:
            ready[held.asked].append(sig)
    under_way = defaultdict(list)
    for sig, queued in index.queued.items():
        under_way[queued.asked].append(sig)
    now = []
    alarms = []
    for asked, sigs in ready.items():
        ahead = under_way[asked]
        enough = max(BACKLOG, SHARE * len(sigs))
        if ahead and asked in index.caps:  # A second array has an allowance of its own.
            now += sigs[: max(0, index.caps[asked] - len(ahead))]
        elif len(ahead) >= enough and not has_started(ahead[-enough]):
            alarms.append(ahead[-enough])
        else:
            now += sigs
    return now, alarms


def live_batches(index: Index) -> set[str]:
    return {queued.token for queued in index.queued.values() if queued.token}


def must_explore(agenda: Agenda) -> bool:
    """Whether the explorer would get further than it did."""
    if Trouble.EXPLORER in agenda.errors:
        return False
    can_choose = any(_is_ready(choice, agenda.xps) for choice in agenda.outlook.choices)
    can_propose = any(_has_room(trials, agenda.xps) for trials in agenda.outlook.searches)
    return can_choose or can_propose


def has_work(agenda: Agenda) -> bool:
    """Whether a later pass has anything to do."""
    index = agenda.xps
    if index.held or not index.is_indexed or must_explore(agenda):
        return True
    on_finish = agenda.origin.settings.get("on_finish")
    ends_matter = on_finish or agenda.has_pauses or not agenda.outlook.is_decided
    return bool(index.queued and ends_matter)


def forgets_a_choice(before: Outlook, now: Outlook) -> bool:
    """Whether the explorer no longer makes the first call of `best` that was undecided."""
    for choice in before.choices:
        if not choice.is_made:
            return not any(set(choice.candidates) <= set(new.candidates) for new in now.choices)
        if choice not in now.choices:
            break
    return False


def _is_ready(choice: Choice, index: Index) -> bool:
    return not choice.is_made and not any(map(index.awaits, choice.candidates))


def _has_room(trials: Sequence[str], index: Index) -> bool:
    are_busy = [sig in index.queued or sig in index.held for sig in trials]
    return not (trials and all(are_busy))


def _still_held(held: dict[str, Held], ended: Mapping[str, State]) -> dict[str, Held]:
    """Less the XPs that have ended, and all that the failed ones among them block."""
    completed = {sig for sig, state in ended.items() if state is State.COMPLETED}
    users = defaultdict(list)
    for sig, entry in held.items():
        if not completed.isdisjoint(entry.awaited):
            held[sig] = Held(entry.asked, [need for need in entry.awaited if need not in completed])
        for need in held[sig].awaited:
            users[need].append(sig)
    gone = list(ended)
    while gone:
        sig = gone.pop()
        held.pop(sig, None)
        gone += users.pop(sig, [])
    return held


def _reopened(outlook: Outlook, index: Index, statuses: Sequence[Status]) -> Outlook:
    """A choice no longer holds once one of its candidates runs again."""
    started = {status.xp.sig: status.started for status in statuses}
    choices = []
    for choice in outlook.choices:
        is_open = choice.run_since(started) or any(map(index.awaits, choice.candidates))
        choices.append(Choice(choice.candidates, False) if choice.is_made and is_open else choice)
    if choices == outlook.choices:
        return outlook
    note = "waits for a best to be chosen again"
    rows = [row._replace(state=State.PENDING.value, note=note) for row in outlook.rows]
    return replace(outlook, choices=choices, rows=rows, notes=[], problems=[])
