"""Whether one XP is launched, by its state and the request's rules."""

from ...experiment.resources import grown_options, with_options
from ...experiment.state import ENDED, HALTED, State
from ...status.status import Status
from ...store.xp.record import XPRecord
from ..observe.observation import Observation
from ..request import Action, Request, SubmitRules
from .changes import Launch


def why_resumed(status: Status) -> str:
    return f"resumed after: {status.state.value} {status.note}"


def launch_if_due(wanted: Launch, seen: Observation) -> Launch | None:
    if wanted.sig in seen.outdated:
        return wanted._replace(why="a default changed")
    if seen.request.action is Action.CLEAR:
        return wanted
    if wanted.status.state in HALTED:
        return _unless_halted(wanted, seen)
    record = wanted.status.facts.record or seen.records.get(wanted.sig)
    return _by_the_rules(wanted, record, seen.request)


def _by_the_rules(wanted: Launch, record: XPRecord | None, request: Request) -> Launch | None:
    status = wanted.status
    state = status.state
    rules = SubmitRules(retry=True) if wanted.sig in request.to_retry else request.rules
    if state is State.UNREADABLE or (status.facts.is_copy and state not in (*ENDED, State.NEW)):
        return None
    if state is State.COMPLETED:
        return wanted._replace(why="--replace_done", redo=True) if rules.replace_done else None
    if not (record and (record.asked or status.facts.dora)):  # It was never launched.
        return None if status.alive else wanted
    if status.is_unsubmitted and request.action is Action.ADD:
        return None
    again = _as_grown(wanted, record)._replace(redo=record.redo)
    if status.is_unsubmitted or (state is State.CANCELLED and record.dropped):
        return again._replace(why=record.why)
    if state in ENDED and rules.retry:
        return _retried(again, record)
    if state not in ENDED and rules.replace:
        return again._replace(why="--replace")
    if rules.update and has_other_resources(wanted):
        return again._replace(why="--update")
    return None


def _unless_halted(wanted: Launch, seen: Observation) -> Launch | None:
    """For an XP that a race has stopped or paused."""
    record = wanted.status.facts.record
    if not record or wanted.status.facts.is_copy:
        return None
    rules = seen.request.rules
    # A paused one then pauses again at once, and later goes on with the new code and resources.
    is_replaced = rules.replace or (rules.update and record.asked != wanted.asked)
    verdict = seen.standings and seen.standings.verdicts.get(wanted.sig)
    if verdict and (verdict.is_final or not is_replaced):
        return None
    # An XP that is launched in no grid has no link that would spare it.
    redo = not seen.standings
    return _as_grown(wanted, record)._replace(why=why_resumed(wanted.status), redo=redo)


def has_other_resources(wanted: Launch) -> bool:
    facts = wanted.status.facts
    is_queued = wanted.status.state is State.PENDING and not facts.is_copy
    return bool(is_queued and facts.record and facts.record.asked not in ("", wanted.asked))


def _as_grown(wanted: Launch, record: XPRecord) -> Launch:
    """What retries have raised stays, unless the grid now asks for other resources."""
    if record.asked != wanted.asked or not record.grown:
        return wanted
    resources = with_options(wanted.resources, record.grown)
    return wanted._replace(resources=resources, grown=record.grown)


def _retried(launch: Launch, record: XPRecord) -> Launch:
    status = launch.status
    why = f"retry after: {status.note or status.state.value}"
    more = grown_options(launch.resources, status.limit) if record.asked == launch.asked else {}
    if not more:
        return launch._replace(why=why)
    why += "".join(f"; {option} raised to {value}" for option, value in more.items())
    resources = with_options(launch.resources, more)
    return launch._replace(resources=resources, why=why, grown={**launch.grown, **more})
