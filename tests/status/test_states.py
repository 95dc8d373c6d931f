"""An XP's state, for each kind of thing that its records and its scheduler can say."""

from pathlib import Path

import pytest

from gridlib.backends.base import JobReport, Ticket
from gridlib.backends.local.backend import LocalBackend
from gridlib.backends.slurm.backend import SlurmBackend
from gridlib.experiment.attempt.outcome import decide
from gridlib.experiment.state import State
from gridlib.status import states as judge
from gridlib.status.status import Facts, Judgement
from gridlib.store.batches import Batch
from gridlib.store.dora import DoraJob
from gridlib.store.xp.attempts import Attempt
from gridlib.store.xp.record import XPRecord

NONE = object()


def facts(on=None, outcome=NONE, by="t", record=(), batch=(), **others):
    """An XP that batch `t` has on a backend, with an attempt that `by` has made, if any."""
    backend = {"local": LocalBackend, "slurm": SlurmBackend, None: None}[on]
    manifest = Batch("t", on, "me", 0, 0, **{"job_id": "7", **dict(batch)})
    launched = {"token": "t", "asked": "some"} if on else {}
    cause = "its cause" if outcome not in (None, "completed", "cancelled") else ""
    attempt = Attempt(1, "host", 1, 10, "3", token=by, outcome=outcome, cause=cause)
    return Facts(
        record=XPRecord("ab", "main", [], [], {}, **launched | dict(record)),
        attempt=None if outcome is NONE else attempt,
        ticket=on and Ticket(manifest, 0),
        backend=backend,
        **others,
    )


def words(judgement):
    if judgement is None:
        return "ask"
    note = f": {judgement.note}" if judgement.note else ""
    return f"{judgement.state.value}{', alive' * judgement.alive}{note}"


CANCELLED = {"cancelled": 20}
PACKED = {"resources": {"per_job": 4}}
GONE = "lost: its process is gone and left no outcome"
DORA = DoraJob(["7"], Batch("t", "slurm", "me", 0, 0), Path("log"))
RUNNING, PENDING = JobReport(State.RUNNING, ["7_0"]), JobReport(State.PENDING, ["7_0"], "Priority")
TIMEOUT = JobReport(State.FAILED, ["7_0"], "time limit reached", "time")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (Facts(), "new"),
        (Facts(should_exist=True), "lost: its folder was deleted"),
        (facts(), "new"),
        (facts(record={"asked": "some"}), "waiting"),
        (facts("slurm"), "ask"),
        (facts("local"), "ask"),
        (facts("slurm", batch={"held": True, "refusal": "full"}), "waiting: full"),
        (facts("slurm", "completed"), "completed"),
        (facts("slurm", "completed", record=CANCELLED), "completed"),
        (facts("slurm", "completed", "old", {"after": 1}), "completed"),
        (facts("slurm", "completed", "old", {"after": 1, "redo": True}), "ask"),
        (facts("slurm", "failed"), "failed: its cause"),
        (facts("slurm", "failed", "old", {"after": 1}), "ask"),
        (facts("slurm", "cancelled"), "cancelled"),
        (facts("slurm", "requeued"), "ask"),
        (facts("slurm", "interrupted"), "ask"),
        (facts("slurm", None), "ask"),
        (facts("slurm", record=CANCELLED), "cancelled"),
        (facts("slurm", "requeued", record=CANCELLED), "cancelled"),
        (facts("slurm", None, record=CANCELLED, process_lives=True), "ask"),
        (facts("local", None, process_lives=True), "running, alive"),
        (facts("local", None), GONE),
        (facts("local", None, record=CANCELLED, process_lives=True), "cancelled, alive: stopping"),
        (facts("local", None, record=CANCELLED), "cancelled"),
        (facts(None, None, None, process_lives=True), "running, alive"),
        (facts(None, None, None), GONE),
        (facts(None, "failed", None), "failed: its cause"),
        (facts("slurm", "failed", None), "ask"),
        (facts("slurm", None, None, process_lives=True), "running, alive"),
        (facts("slurm", None, None, {"cancelled": 5}, process_lives=True), "running, alive"),
        (facts("slurm", dora=DORA), "ask"),
        (
            facts("slurm", "completed", recorded=Judgement(State.UNREADABLE, "torn")),
            "unreadable: torn",
        ),
    ],
)
def test_by_its_records(given, expected):
    assert words(judge.by_records(given)) == expected


@pytest.mark.parametrize(
    ("given", "report", "expected"),
    [
        (facts("slurm"), PENDING, "pending, alive: Priority"),
        (facts("slurm", None), RUNNING, "running, alive"),
        (facts("slurm", "requeued"), PENDING, "pending, alive: its cause, requeued"),
        (facts("slurm", "failed"), RUNNING, "failed: its cause"),
        (facts("slurm", "failed"), PENDING, "pending, alive: Priority"),
        (facts("slurm", None, record=CANCELLED), RUNNING, "cancelled, alive: stopping"),
        (facts("slurm", batch=PACKED), RUNNING, "pending, alive: waiting for its turn in its job"),
        (facts("slurm", None, batch=PACKED), RUNNING, "running, alive"),
        (facts("slurm", batch=PACKED, record=CANCELLED), RUNNING, "cancelled"),
        (
            facts("slurm", None, batch=PACKED, record=CANCELLED, process_lives=True),
            RUNNING,
            "cancelled, alive: stopping",
        ),
    ],
)
def test_while_its_job_lives(given, report, expected):
    assert words(judge.by_live_job(given, report)) == expected


@pytest.mark.parametrize(
    ("given", "report", "expected", "is_kept"),
    [
        (facts("slurm", None), None, "lost: its job is gone and left no outcome", True),
        (facts("slurm", None), JobReport(State.COMPLETED, []), "lost: its job is gone", True),
        (facts("slurm", None), TIMEOUT, "failed: time limit reached", True),
        (facts("slurm", batch=PACKED), TIMEOUT, "failed: its job ended before its turn", True),
        (facts("slurm", "interrupted"), None, "failed: its cause", True),
        (facts("slurm", None, record=CANCELLED), TIMEOUT, "cancelled", False),
        (facts("slurm", "failed", None), None, "failed: its cause", False),
        (facts("slurm", batch={"job_id": None, "refusal": "no"}), None, "waiting: no", False),
        (facts("local"), JobReport(State.WAITING, []), "waiting", False),
        (facts("slurm"), JobReport(State.UNKNOWN, [], "hidden"), "unknown: hidden", False),
        (facts("slurm", dora=DORA), JobReport(State.COMPLETED, []), "completed", True),
    ],
)
def test_once_its_job_is_gone(given, report, expected, is_kept):
    judgement, is_verdict = judge.by_gone_job(given, report, is_overdue=True)
    assert words(judgement).startswith(expected) and is_verdict == is_kept and not judgement.alive


def test_a_slow_file_system_gets_time_to_show_the_record():
    judgement, is_verdict = judge.by_gone_job(facts("slurm", None), None, is_overdue=False)
    assert (judgement.state, is_verdict) == (State.UNKNOWN, False)


@pytest.mark.parametrize(
    ("succeeded", "signalled", "cancelled", "outcome"),
    [
        (True, False, False, "completed"),
        (False, False, False, "failed"),
        (True, True, False, "interrupted"),
        (False, True, False, "interrupted"),
        (True, False, True, "cancelled"),
        (False, True, True, "cancelled"),
    ],
)
def test_an_attempts_outcome(succeeded, signalled, cancelled, outcome):
    assert decide(succeeded, signalled, cancelled) == outcome
