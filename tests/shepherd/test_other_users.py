"""A launch asks before it takes anything from another user who has used the same grid name."""

import pytest

from gridlib import Shepherd, StoreError, UsageError, function_main, run_grid

from ..stopping.racer import racing
from ..support.project import files_below, states
from ..support.terminal import Terminal

ALICE, BOB = {"LOGNAME": "alice"}, {"LOGNAME": "bob"}
WAITS = "launcher(x=1, mode='wait')"


def refusal(project, *flags):
    """What Bob is told without a terminal."""
    before = files_below(project.store / "grids"), project.states()
    said = project.run("grid", "g", "--no-monitoring", *flags, env=BOB, status=2).stderr
    assert "alice" in said and "--yes" in said
    assert before == (files_below(project.store / "grids"), project.states())
    return said


def test_only_what_takes_from_another_user_needs_consent(local):
    local.grid(f"{WAITS}, launcher(x=2)")
    local.launch(env=ALICE)
    running, completed = (row["sig"] for row in local.await_states("running", "completed"))
    for flag, sig in [("--replace", running), ("--cancel", running), ("--replace-done", completed)]:
        assert sig in refusal(local, flag)
    assert "repeat 2 XPs" in refusal(local, "--clear")

    local.grid(f"{WAITS}, launcher(x=2), launcher(x=3)")
    local.launch(env=BOB)
    local.await_states("running", "completed", "completed")
    local.grid("launcher.race('valid.loss', 9)(x=1, mode='wait'), launcher(x=2)")
    assert "let a race stop 1 XP" in refusal(local)
    local.grid("launcher(x=3)")
    said = refusal(local)
    assert f"cancel 1 XP that another user, alice, launched:\n  {running}" in said
    assert f"drop 1 XP that another user, alice, launched:\n  {completed}" in said
    assert "alice" in local.run("grid", "g", "--dry-run", env=BOB).stdout
    local.launch("x=3", env=BOB)
    assert len(local.rows()) == 3

    local.grid(f"{WAITS}, launcher(x=2)")
    local.launch(env=BOB)  # He drops his own.
    local.grid("launcher(x=3)")
    assert states(local.launch("--yes", env=BOB)) == local.states() == ["completed"]
    assert local.started() == [1, 2, 3]


def test_an_xp_stays_the_one_of_the_user_who_brought_it_into_the_grid(local):
    local.run("run", "x=2", env=ALICE)
    chain = f"launcher(x=2), launcher.after({WAITS})(x=3)"
    local.grid(chain)
    local.launch(env=ALICE)
    local.grid(f"{chain}, launcher(x=4, mode='wait')")
    local.launch(env=BOB)
    local.await_states("completed", "running", "pending", "running")
    local.grid(WAITS)
    said = refusal(local)
    assert "drop 1 XP that another user, alice" in said
    assert "cancel 1 XP that another user, alice" in said


def test_a_terminal_is_asked_also_over_ssh(far):
    far.grid("launcher(x=1)")
    far.set(setup=["export LOGNAME=alice"])
    (theirs,) = far.finish()
    far.grid("launcher(x=2)")
    far.set(setup=["export LOGNAME=bob"])
    for answer, status, held in [("n", 1, 1), ("y", 0, 2)]:
        terminal = Terminal(far, "grid", "g", "--no-monitoring")
        assert theirs["sig"] in terminal.await_text("Go ahead?")
        assert "another user, alice" in terminal.text
        terminal.process.sendline(answer)
        assert terminal.await_exit() == status
        assert [row["config"]["x"] for row in far.rows()] == [held]


def test_fail_fast_leaves_another_users_xps(local):
    local.grid(WAITS)
    local.launch(env=ALICE)
    local.await_states("running")
    local.grid(f"{WAITS}, launcher(x=2, mode='raise')")
    assert states(local.finish("--fail-fast", env=BOB, status=1)) == ["running", "failed"]


def test_another_users_later_stages_are_not_ended_unasked(local):
    first = "xp = launcher(mode='late', epochs=1)\n"
    racing(local, first + "use(source=launcher.best([xp], 'valid.loss'))")
    local.launch(env=ALICE)
    local.await_states("running", "pending")
    racing(local, first)
    assert "end the search or the later stages" in refusal(local)
    racing(local, first + "use(source=launcher.best([xp], 'valid.loss')), launcher(epochs=1, x=5)")
    local.launch(env=BOB)
    local.open("second")
    local.await_states(*["completed"] * 3)


@function_main
def main(x: int = 0):
    pass


def test_consent_in_python_covers_only_what_was_shown(here, monkeypatch):
    def launch(user, *xs, **options):
        monkeypatch.setenv("LOGNAME", user)
        return run_grid(main, lambda launcher: [launcher(x=x) for x in xs], "g", **options)

    def held():
        return len(list((here / "outputs/grids/g").iterdir()))

    launch("alice", 1, 2)
    for options in ({}, {"clear": True}):
        with pytest.raises(UsageError, match=r"(?s)alice.*yes=True"):
            launch("bob", 1, **options)
    with pytest.raises(UsageError, match="alice"):
        Shepherd(main).launch(lambda launcher: launcher(x=1), "g")

    def agrees_while_alice_adds(plan):
        launch("alice", 1, 2, 3)
        monkeypatch.setenv("LOGNAME", "bob")
        return "alice" in plan

    with pytest.raises(StoreError, match="changed while you were deciding"):
        launch("bob", 1, confirm=agrees_while_alice_adds)
    assert held() == 3
    launch("bob", 1, 2, yes=True)
    Shepherd(main).launch(lambda launcher: launcher(x=1), "g", yes=True)
    assert held() == 1
