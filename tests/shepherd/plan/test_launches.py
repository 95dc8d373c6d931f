"""What a launch, a clear and a cancel plan, for each kind of thing that they can observe."""

from dataclasses import replace

import pytest

from gridlib.shepherd.plan.changes import Harm
from gridlib.shepherd.request import Action
from gridlib.status.guard import Guard
from gridlib.store.agenda import Agenda, Choice, Origin, Outlook, Scope
from gridlib.store.batches import Batch

from .made_up import BATCH, GUARD, SETTINGS, changes, declared, planned, xp

SUBMIT, NOTHING = {"submit": "a"}, {}
REPLACE = {"cancel": "a", "submit": "a"}
OTHER_RESOURCES = {"asked": "other"}
OLD = Agenda(origin=Origin(BATCH), scope=Scope([["lr=1"]], [], ["z"]), guard=GUARD.token)
GOING = {"agenda": OLD, "is_open": True, "guard": Guard(GUARD), "me": "me:0"}
UNDECIDED = Outlook([Choice(["a"], is_made=False)])


@pytest.mark.parametrize(
    ("status", "rules", "expected"),
    [
        (xp("a"), "", SUBMIT),
        (xp("a", "waiting"), "", SUBMIT),
        (xp("a", "pending"), "retry", NOTHING),
        (xp("a", "pending"), "update", NOTHING),
        (xp("a", "pending", OTHER_RESOURCES), "", NOTHING),
        (xp("a", "pending", OTHER_RESOURCES), "update", REPLACE),
        (xp("a", "running", OTHER_RESOURCES), "update", NOTHING),
        (xp("a", "running"), "retry replace_done", NOTHING),
        (xp("a", "running"), "replace", REPLACE),
        (xp("a", "unknown"), "retry", NOTHING),
        (xp("a", "completed"), "retry update replace", NOTHING),
        (xp("a", "completed"), "replace_done", SUBMIT),
        (xp("a", "failed"), "replace replace_done", NOTHING),
        (xp("a", "failed"), "retry", SUBMIT),
        (xp("a", "lost"), "retry", SUBMIT),
        (xp("a", "cancelled"), "", NOTHING),
        (xp("a", "cancelled", {"dropped": True}), "", SUBMIT),
        (xp("a", "unreadable"), "retry update replace replace_done", NOTHING),
    ],
)
def test_the_rules(status, rules, expected):
    assert changes(planned(declared(status, rules=rules))) == expected


@pytest.mark.parametrize(
    ("record", "minutes"),
    [({}, 20), ({"grown": {"time": 20}}, 40), ({"grown": {"time": 20}, "asked": "other"}, 10)],
)
def test_a_retry_raises_the_limit_that_was_hit_unless_the_grid_asks_anew(record, minutes):
    (launch,) = planned(declared(xp("a", "failed", record, limit="time"), rules="retry")).launch
    assert launch.resources.time == minutes


BLOCKED = xp("b", "blocked", {"needs": ["a"]}, blocker="a")


@pytest.mark.parametrize(
    ("need", "user", "more", "expected"),
    [
        (xp("a"), xp("b"), {}, {"submit": "a", "hold": "b"}),
        (xp("a", "running"), xp("b"), {}, {"hold": "b"}),
        (xp("a", "completed"), xp("b"), {}, {"submit": "b"}),
        (xp("a", "completed"), xp("b"), {"lack_a_file": {"b"}}, {"hold": "b"}),
        (xp("a", "completed"), xp("b"), {"rules": "replace_done"}, {"submit": "a", "hold": "b"}),
        (xp("a", "failed"), BLOCKED, {}, {}),
        (xp("a", "failed"), BLOCKED, {"rules": "retry"}, {"submit": "a", "hold": "b"}),
    ],
)
def test_needs(need, user, more, expected):
    assert changes(planned(declared(need, user, needs={"b": ["a"]}, **more))) == expected


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (declared(undeclared=[xp("a", "running")]), {"drop": "a", "unlink": "a"}),
        (declared(undeclared=[xp("a", "completed")]), {"unlink": "a"}),
        (declared(undeclared=[xp("a", "running")], holders={"a": ["h"]}), {"unlink": "a"}),
        (declared(xp("a", "completed"), outdated={"a"}), {"drifted": "a", "submit": "a"}),
        (
            declared(xp("a", "running"), xp("b"), action=Action.CLEAR),
            {"cancel": "a", "trash": "a", "submit": "ab"},
        ),
        (
            declared(action=Action.CLEAR, to_clear=[xp("a", "running")]),
            {"cancel": "a", "trash": "a", "unlink": "a"},
        ),
        (declared(**GOING, stranded=[xp("a", "held")]), {"withdraw": "a"}),
        (declared(xp("a", "failed"), **GOING, stranded=[BLOCKED]), {}),
        (
            declared(xp("a", "failed"), rules="retry", **GOING, stranded=[BLOCKED]),
            {"withdraw": "b", "submit": "a"},
        ),
        (declared(xp("a", "held"), xp("b"), action=Action.ADD, **GOING), {"submit": "b"}),
        (
            declared(xp("a", "held"), xp("b", "paused"), xp("c", "failed"), action=Action.CANCEL),
            {"cancel": "ab"},
        ),
        (declared(xp("a", "running"), action=Action.CANCEL, holders={"a": ["h"]}), {"cancel": "a"}),
        (declared(xp("a", "running"), action=Action.ARCHIVE, holders={"a": ["h"]}), {}),
    ],
)
def test_what_makes_way(seen, expected):
    assert changes(planned(seen)) == expected


@pytest.mark.parametrize(
    ("seen", "goes_on", "reserves_guard"),
    [
        (declared(xp("a")), "no", False),
        (
            declared(xp("a"), settings=replace(SETTINGS, on_finish="true")),
            "if jobs",
            True,
        ),
        (declared(xp("a"), agenda=OLD), "if jobs", False),
        (declared(xp("a"), **GOING), "yes", False),
        (declared(xp("a"), xp("b"), needs={"b": ["a"]}), "yes", True),
        (declared(xp("a"), outlook=UNDECIDED), "yes", True),
        (declared(xp("a", "running"), action=Action.CANCEL, **GOING), "no", False),
        (
            declared(xp("a", "running"), action=Action.CANCEL, **GOING, patterns=["x=a"]),
            "yes",
            False,
        ),
    ],
)
def test_whether_unattended_passes_go_on(seen, goes_on, reserves_guard):
    handover = planned(seen).handover
    assert handover.goes_on == (goes_on == "yes")
    assert (handover.goes_on or handover.goes_on_if_jobs) == (goes_on != "no")
    assert handover.reserves_guard == reserves_guard


@pytest.mark.parametrize(
    ("waiting", "patterns", "expected"),
    [
        ({}, [], Scope([[]], [], [])),
        (GOING, ["lr=2"], Scope([["lr=1"], ["lr=2"]], [], ["z"])),
        (GOING, ["lr=1"], Scope([["lr=1"]], [], ["z"])),
        (GOING, [0], Scope([["lr=1"]], [], ["z"])),  # A row's number cannot mean a later XP.
        ({"agenda": OLD}, ["lr=2"], Scope([["lr=2"]], [], [])),
        (GOING | {"guard": Guard(was_cancelled=True)}, ["lr=2"], Scope([["lr=2"]], [], [])),
    ],
)
def test_which_later_xps_may_be_launched(waiting, patterns, expected):
    seen = declared(xp("a"), outlook=UNDECIDED, patterns=patterns, **waiting)
    assert planned(seen).handover.agenda.scope == expected


@pytest.mark.parametrize(
    ("status", "more", "harms"),
    [
        (xp("a", "running"), {}, []),
        (xp("a", "failed"), {"rules": "retry"}, []),
        (xp("a", "running"), {"rules": "replace"}, [Harm.CANCEL]),
        (xp("a", "completed"), {"rules": "replace_done"}, [Harm.REPEAT]),
        (xp("a", "running"), {"action": Action.CLEAR}, [Harm.REPEAT]),
    ],
)
def test_what_another_user_would_lose(status, more, harms):
    others = {"a": Batch("token", "slurm", "them", 1, 0, grid="g")}
    losses = planned(declared(status, of_others=others, me="me:0", **more)).losses
    assert losses == {("them", harm): [status] for harm in harms}
