"""What an unattended pass plans, and how it keeps its index."""

import pytest

from gridlib.shepherd.agenda import IDLE_GUARDS, due, has_work, listing_alarms, must_explore, noted
from gridlib.shepherd.observe.observation import Observation
from gridlib.shepherd.races.review import Review
from gridlib.shepherd.request import Action, Request
from gridlib.status.guard import Guard
from gridlib.store.agenda import Agenda, Choice, Held, Index, Origin, Outlook, Queued

from .made_up import BATCH, GUARD, SETTINGS, changes, planned, xp

NO_VERDICTS = Review()
CANCELLED = Guard(was_cancelled=True)
CAN_CHOOSE = Outlook([Choice(["z"], is_made=False)])


def agenda(held="", queued="", **more):
    """`held` is as in "b:a c:ab": each XP, and those that it awaits."""
    waiting = {word[0]: Held("r", list(word[2:])) for word in held.split()}
    index = Index(waiting, {sig: Queued("r", BATCH.token) for sig in queued}, is_indexed=True)
    return Agenda(xps=index, guard=GUARD.token, **more)


def advance(agenda, due="", guard=None, review=NO_VERDICTS, marks=(), **request):
    waiting = {"agenda": agenda, "is_open": True, "guard": guard or Guard(GUARD), "marks": marks}
    chosen = [xp(sig, "held") for sig in due]
    request = Request(Action.ADVANCE, guard=request.pop("job", None), **request)
    return planned(Observation("g", request, SETTINGS, chosen=chosen, review=review, **waiting))


@pytest.mark.parametrize(
    ("plan", "expected", "reserves_guard", "next_room"),
    [
        (advance(agenda("b:a", "a")), {}, False, None),
        (advance(agenda("b"), "b"), {"release": "b"}, False, None),
        (advance(agenda("b c:b"), "b"), {"release": "b"}, True, None),
        (advance(agenda("b c d", is_full=True), "bc", room=2), {"release": "bc"}, True, 4),
        (advance(agenda("b", is_full=True), "b", room=2), {"release": "b"}, False, None),
        (advance(agenda("b"), "b", CANCELLED), {}, False, None),
        (advance(agenda("b").unindexed(), "b", room=1), {}, False, 1),
        (
            advance(agenda("b"), "b", review=Review([xp("a", "paused")]), room=1),
            {"resume": "a"},
            False,
            1,
        ),
    ],
)
def test_what_is_released_and_which_pass_follows(plan, expected, reserves_guard, next_room):
    sequel = plan.handover.sequel
    assert changes(plan) == expected
    assert (plan.handover.reserves_guard, sequel and sequel.room) == (reserves_guard, next_room)


@pytest.mark.parametrize(("state", "is_indexed"), [("paused", True), ("stopped", False)])
def test_a_stopped_xp_that_goes_on_has_the_whole_grid_observed(state, is_indexed):
    handover = advance(agenda(), review=Review([xp("a", state)])).handover
    assert (handover.agenda.xps.is_indexed, handover.sequel.only) == (is_indexed, {"a"})


@pytest.mark.parametrize(
    ("plan", "is_cancelled"),
    [
        (advance(agenda("b"), "b", CANCELLED), True),
        (advance(agenda(outlook=CAN_CHOOSE), "", CANCELLED), True),
        (advance(agenda("b:a", "a"), "", CANCELLED, is_whole=True), True),
        (advance(agenda(), "", CANCELLED, Review([xp("a", "paused")])), True),
        (advance(agenda(), "", CANCELLED), False),  # It has ended, so `on_finish` is due.
        (advance(agenda("b"), "b", Guard()), False),
    ],
)
def test_a_cancelled_guard_ends_the_grid(plan, is_cancelled):
    assert plan.handover.agenda.is_cancelled == is_cancelled
    assert plan.handover.goes_on != is_cancelled


@pytest.mark.parametrize(
    ("before", "more", "idle", "errors"),
    [
        (agenda(idle=1), {"job": "guard"}, 2, []),
        (agenda(idle=1), {"job": "a former guard"}, 1, []),
        (agenda(idle=1), {"job": "guard", "marks": ["a"]}, 0, []),
        (agenda(queued="a", idle=1), {"job": "guard"}, 0, []),
        (agenda(errors={"pass": "x", "submit": "x", "explorer": "x"}), {}, 0, ["explorer"]),
        (agenda(errors={"explorer": "x"}), {"is_whole": True}, 0, []),
        (agenda(outlook=CAN_CHOOSE, idle=IDLE_GUARDS + 1), {"job": "guard"}, 5, ["explorer"]),
    ],
)
def test_guards_count_idle_rounds_and_errors_are_tried_again(before, more, idle, errors):
    after = advance(before, **more).handover.agenda
    assert (after.idle, list(after.errors)) == (idle, errors)


@pytest.mark.parametrize(
    ("status", "held", "queued"),
    [
        (xp("a", "running"), {"b": ["a"], "c": ["b"], "d": ["a", "e"]}, "ae"),
        (xp("a", "completed"), {"b": [], "c": ["b"], "d": ["e"]}, "e"),
        (xp("a", "failed"), {}, "e"),
        (xp("e", "cancelled"), {"b": ["a"], "c": ["b"]}, "a"),
        (xp("a", "paused"), {"b": ["a"], "c": ["b"], "d": ["a", "e"]}, "e"),
        (xp("a", "waiting"), {"a": [], "b": ["a"], "c": ["b"], "d": ["a", "e"]}, "e"),
    ],
)
def test_an_end_frees_or_blocks_what_waits_for_it(status, held, queued):
    index = noted(agenda("b:a c:b d:ae", "ae"), [status], ours="abcde").xps
    assert {sig: entry.awaited for sig, entry in index.held.items()} == held
    assert "".join(index.queued) == queued


@pytest.mark.parametrize(
    ("ahead", "started", "caps", "sigs", "alarms"),
    [
        (15, False, {}, ["y", "z"], []),
        (20, False, {}, [], ["4"]),
        (20, True, {}, ["y", "z"], []),
        (3, False, {"r": 4}, ["y"], []),
        (5, False, {"r": 4}, [], []),
    ],
)
def test_xps_are_kept_back_while_they_would_only_queue(ahead, started, caps, sigs, alarms):
    index = agenda("y z", list(map(str, range(ahead)))).xps._replace(caps=caps)
    assert due(index, lambda _: started) == (sigs, alarms)


@pytest.mark.parametrize(
    ("left", "explores", "works"),
    [
        (agenda(), False, False),
        (agenda(queued="z"), False, False),
        (agenda(queued="z", origin=Origin(settings={"on_finish": "true"})), False, True),
        (agenda("b:z", "z"), False, True),
        (agenda(queued="z", outlook=CAN_CHOOSE), False, True),
        (agenda(outlook=CAN_CHOOSE), True, True),
        (agenda(outlook=CAN_CHOOSE, errors={"explorer": "x"}), False, False),
        (agenda(queued="yz", outlook=Outlook(searches=[["y", "z"]])), False, True),
        (agenda(queued="z", outlook=Outlook(searches=[["y", "z"]])), True, True),
    ],
)
def test_whether_the_explorer_or_any_pass_is_due(left, explores, works):
    assert (must_explore(left), has_work(left)) == (explores, works)


@pytest.mark.parametrize(
    ("news", "ahead", "takers", "alarms"),
    [
        (1, 16, "r", ["0"]),
        (3, 30, "r", ["6"]),
        (3, 16, "r", []),
        (1, 16, "rs", []),
        (1, 16, "", []),
        (0, 16, "r", []),
    ],
)
def test_new_checkpoints_are_kept_back_while_all_that_takes_them_would_only_queue(
    news, ahead, takers, alarms
):
    outlook = Outlook([Choice(["0"], False, steps=[], news=news)], takers=list(takers))
    left = agenda(queued=list(map(str, range(ahead))), outlook=outlook)
    assert listing_alarms(left, lambda _: False) == alarms
    assert listing_alarms(left, lambda _: True) == []
    index = left.xps._replace(defers_listings=bool(alarms))
    assert must_explore(left._replace(xps=index)) == bool(news and not alarms)
