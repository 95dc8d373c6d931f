"""A race that pauses ends as halving with a barrier would, from one launch."""

import pytest

from ..shepherd.unattended.study import await_closed, tell_finish
from ..support.project import states
from ..support.waiting import wait_for
from .racer import racing, steps

C, S, P = "completed", "stopped", "paused"
# Rungs at steps 1, 2 and 4. x=4 is fourth at the first, and ahead of all from the second on.
FIELD = """
    race = launcher.race("valid.loss", 8, pause=True).bind(epochs=8)
    for x in {xs}: race(x=x, slope=-0.9 if x == 4 else 0, mode={modes}.get(x, "asks"))
    use(source=race.best())
"""
XS = [8, 7, 6, 5, 4, 3.5, 3, 2.5, 2]


def field(project, modes=None, xs=XS, before=""):
    racing(project, f"    {before}" + FIELD.format(xs=xs, modes=modes or {}))


@pytest.mark.parametrize(
    ("where", "before"),
    [
        ("local", ""),
        pytest.param("slurm", "", marks=pytest.mark.slurm),
        pytest.param("slurm", "launcher.pack_(per_job=9)", marks=pytest.mark.slurm),
    ],
)
def test_it_runs_to_its_end_unattended(request, where, before):
    project = request.getfixturevalue(where)
    field(project, before=before)
    finished = tell_finish(project)
    project.launch()
    assert finished()[0]["states"] == {C: 5, S: 5}
    rows = project.rows()
    assert steps(rows)[:9] == [1, 1, 1, 1, 8, 2, 8, 8, 8] and rows[9]["needs"] == [rows[4]["sig"]]
    assert "spent 38 of 72 steps" in project.run("status", "g").stdout
    await_closed(project)
    assert "Nothing to do" in project.run("grid", "g", "--dry-run").stdout
    assert not project.cluster or wait_for(lambda: not project.cluster.queue())


def test_the_paused_wait_for_a_straggler_and_can_be_cancelled(local):
    field(local, {2: "late"}, [6, 5, 4, 3, 2])
    local.launch()
    local.await_states(P, C, C, C, "running", "pending")
    local.run("grid", "g", "--cancel")
    assert local.states() == ["cancelled", C, C, C, "cancelled", "cancelled"]
    local.open("second")
    assert states(local.finish("--retry")) == [S, C, C, C, C, C]


def test_one_that_fails_gives_up_its_place_until_it_is_retried(local):
    field(local, {2: "raises"}, [7, 6, 5, 4, 3, 2])
    assert states(local.finish(status=1))[:6] == [S, C, C, C, C, "failed"]
    local.open("mended")
    assert states(local.finish("--retry"))[:6] == [S, C, C, C, C, C]


def test_a_larger_field_has_the_outcome_that_it_would_have_had_at_once(local):
    field(local, xs=XS[4:])
    assert steps(local.finish())[:5] == [8, 1, 8, 8, 8]
    field(local)
    rows = local.finish()
    assert steps(rows)[:9] == [1, 1, 1, 1, 8, 2, 8, 8, 8] and rows[9]["needs"] == [rows[4]["sig"]]


def test_one_that_is_too_quick_to_be_stopped_cannot_win(local):
    local.env["GRIDLIB_WORKERS"] = "1"
    field(local, {4: "hasty"}, [2, 2.5, 3, 3.05, 4])
    rows = local.finish()
    assert rows[4]["metrics"]["valid"]["loss"] < rows[0]["metrics"]["valid"]["loss"]
    assert rows[5]["needs"] == [rows[0]["sig"]]


def test_a_program_that_does_not_resume_is_told_the_cost(local):
    local.env["GRIDLIB_WORKERS"] = "1"
    field(local, {2: "forgets"}, [2, 3, 5, 6, 7])
    shown = local.run("grid", "g").stdout
    assert "1 XP did not resume from" in shown and "repeated 1 step" in shown


def test_a_seed_that_is_no_longer_declared_is_not_resumed_again_and_again(local):
    body = """
        race = launcher.race("valid.loss", 8, pause=True, over="seed").bind(epochs=8)
        for x in range(5):
            for seed in {}: race(x=x, seed=seed, mode="late" * (x == 0))
    """
    racing(local, body.format([0, 1]))
    local.launch()
    wait_for(lambda: local.states().count(P) == 2)
    racing(local, body.format([0]))
    local.launch("x=1")
    local.open("second")
    await_closed(local)
    assert set(local.states()) == {C, S}
    assert len(list(local.store.glob("xps/*/attempts/[6-9].json"))) == 0


def test_a_job_that_has_not_heard_of_its_new_team_takes_no_place_in_the_race(local):
    body = """
        race = launcher.race("valid.loss", 8, pause=True, over="seed").bind(epochs=8, mode="late")
        for x in range(3):
            for seed in {}: race(x=x, seed=seed)
    """
    racing(local, body.format([0, 1]))
    local.launch()
    local.await_starts(6)
    records = {path: path.read_bytes() for path in local.store.glob("xps/*/.xp.json")}
    racing(local, body.format([0]))
    local.launch("x=1")
    for path, earlier in records.items():  # As in the moment before a launch has written them.
        path.with_name("earlier").write_bytes(earlier)
        path.with_name("earlier").replace(path)
    local.open("second")
    await_closed(local)
    assert local.states() == [C] * 6


def test_replace_gives_a_paused_xp_the_new_code(local):
    field(local, {7: "late"}, [6, 5, 4, 3, 7])
    local.commit()
    local.launch()
    local.await_states(P, C, C, C, "running", "pending")
    local.edit("after=done,", "after=done, mended=True,", "lab/racer.py")
    local.launch("--replace")
    local.open("second")
    assert states(local.finish())[:5] == [C, C, C, C, S]
    assert [event.get("mended") for event in local.events() if event["x"] == 6] == [None, True]


def test_a_leader_that_fails_at_its_end_gives_up_its_place_at_every_rung(local):
    field(local, {2: "collapses"}, [7, 6, 5, 3, 2])
    local.launch()
    local.await_states(S, C, C, C, "running", "pending")
    local.open()
    local.await_states(C, C, C, C, "failed", C)
