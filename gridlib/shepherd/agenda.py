"""Keeping an Agenda true, and telling from it what is due. It uses no file and no clock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from ..experiment.needs import steps_needed
from ..experiment.state import State
from ..status.status import Status
from ..store.agenda import Agenda, Choice, Held, Index, Outlook, Queued, Trouble

IDLE_GUARDS = 3
"""After more guards in a row have found nothing under way, what keeps failing is given up."""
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
            held[sig] = Held(asked, list(status.awaited), _steps_awaited(status))
            if batch.resources.get("array_parallelism"):
                caps[asked] = batch.resources["array_parallelism"] * batch.per_job
        else:
            held.pop(sig, None)
            queued[sig] = Queued(asked, batch.token if batch and status.alive else "")
    if ended:
        index = index._replace(blockers=_blockers(index, held, statuses))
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
    under_way = _queued_by_resources(index)
    now = []
    alarms = []
    for asked, sigs in ready.items():
        ahead = under_way[asked]
        if ahead and asked in index.caps:  # A second array has an allowance of its own.
            now += sigs[: max(0, index.caps[asked] - len(ahead))]
        elif alarm := _alarm(ahead, len(sigs), has_started):
            alarms.append(alarm)
        else:
            now += sigs
    return now, alarms


def listing_alarms(agenda: Agenda, has_started: Callable[[str], bool]) -> list[str]:
    """The XPs for whose start new checkpoints are kept back. With none, they are not.

    What the explorer would make of them would also only queue.
    """
    index = agenda.xps
    listings = [choice for choice in agenda.outlook.choices if choice.is_a_listing]
    news = sum(max(choice.news, _is_ready(choice, index)) for choice in listings)
    if not news:
        return []
    under_way = _queued_by_resources(index)
    alarms = [_alarm(under_way[asked], news, has_started) for asked in agenda.outlook.takers]
    return alarms if all(alarms) else []


def _queued_by_resources(index: Index) -> dict[str, list[str]]:
    sigs = defaultdict(list)
    for sig, queued in index.queued.items():
        sigs[queued.asked].append(sig)
    return sigs


def _alarm(ahead: Sequence[str], waiting: int, has_started: Callable[[str], bool]) -> str:
    """The XP for whose start so many may wait. It is empty if the queue is too short for that."""
    enough = max(BACKLOG, SHARE * waiting)
    return ahead[-enough] if len(ahead) >= enough and not has_started(ahead[-enough]) else ""


def live_batches(index: Index) -> set[str]:
    return {queued.token for queued in index.queued.values() if queued.token}


def must_explore(agenda: Agenda) -> bool:
    """Whether the explorer would get further than it did."""
    if Trouble.EXPLORER in agenda.errors:
        return False
    choices = agenda.outlook.choices
    if agenda.xps.defers_listings:
        choices = agenda.outlook.contests
    can_choose = any(_is_ready(choice, agenda.xps) for choice in choices)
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


def _steps_awaited(status: Status) -> dict[str, list[int]]:
    steps = steps_needed(status.facts.record.input_paths if status.facts.record else ())
    return {sig: steps[sig] for sig in status.awaited if sig in steps}


def _is_ready(choice: Choice, index: Index) -> bool:
    has_ended = not any(map(index.awaits, choice.candidates))
    return not choice.is_made and (has_ended or choice.news > 0)


def _has_room(trials: Sequence[str], index: Index) -> bool:
    """Whether a search waits for no trial, or for one that has ended or is paused."""
    return not trials or any(sig not in index.queued and sig not in index.held for sig in trials)


def _blockers(index: Index, held: Mapping[str, Held], statuses: Sequence[Status]) -> list[str]:
    failed = {s.xp.sig for s in statuses if s.is_done and s.state is not State.COMPLETED}
    if not failed:
        return list(index.blockers)
    blocking = {status.blocker for status in statuses if status.blocker}
    blocking.update(sig for entry in held.values() for sig in entry.awaited if sig in failed)
    return sorted(blocking.union(index.blockers))


def _still_held(held: dict[str, Held], ended: Mapping[str, State]) -> dict[str, Held]:
    """Less the XPs that have ended, and all that the failed ones among them block."""
    completed = {sig for sig, state in ended.items() if state is State.COMPLETED}
    users = defaultdict(list)
    for sig, entry in held.items():
        if not completed.isdisjoint(entry.awaited):
            awaited = [need for need in entry.awaited if need not in completed]
            held[sig] = entry._replace(awaited=awaited)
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
        reopened = choice._replace(is_made=False, latest=0)
        choices.append(reopened if choice.is_made and is_open else choice)
    if choices == outlook.choices:
        return outlook
    note = "waits for a best to be chosen again"
    rows = [row._replace(state=State.PENDING.value, note=note) for row in outlook.rows]
    return replace(outlook, choices=choices, rows=rows, notes=[], problems=[])
