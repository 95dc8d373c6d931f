import os
from pathlib import Path

from filelock import FileLock

from ..shepherd.unattended.study import staged
from ..stopping.racer import racing
from ..support.terminal import Terminal
from ..support.waiting import is_running, wait_for


def answer(terminal, key, question):
    terminal.process.send(key)
    terminal.await_text(question)
    terminal.process.send("y")


def test_finding_a_crash_retrying_it_cancelling_and_leaving(project):
    project.grid("for x, mode in enumerate(['wait', 'raise', 'wait']): launcher(x=x, mode=mode)")
    project.edit("bad luck", "[bold]bad luck\\x1b[2J")
    project.commit()
    terminal = Terminal(project, "grid", "g", "--dashboard", columns=130, rows=44)
    terminal.await_text("2 running, 1 failed")
    terminal.process.send("n")
    terminal.await_text("raise ValueError")
    assert "[bold]bad luck with 1" in terminal.await_text("exit code 1")

    project.edit('if mode in ("raise", "late_raise")', "if False")
    answer(terminal, "r", "Retry XP")
    terminal.await_text("2 running, 1 completed")

    terminal.process.send("/")
    terminal.await_text("Patterns")
    terminal.process.send("x=2\r")
    terminal.await_text("(1 shown)")
    answer(terminal, "C", "Cancel XP")
    terminal.await_text("1 running, 1 completed, 1 cancelled")
    terminal.process.send("q")
    assert terminal.await_exit() == 0 and "The jobs go on" in terminal.text
    assert is_running(project.await_starts(4)[0]["pid"])


def test_a_retry_obeys_the_code_policy_of_the_launch(local):
    local.grid("launcher(mode='raise')")
    local.commit()
    local.finish("--code", "clean", status=1)
    local.edit('if mode in ("raise", "late_raise")', "if False")
    terminal = Terminal(local, "watch", "g", columns=130, rows=44)
    terminal.await_text("1 failed")
    answer(terminal, "r", "Retry XP")
    terminal.await_text("refuses uncommitted")
    assert local.states() == ["failed"] and len(local.events()) == 1
    commit = local.commit()
    answer(terminal, "r", "Retry XP")
    terminal.await_text("1 completed")
    terminal.process.send("q")
    terminal.await_exit()
    attempt = local.info(local.rows()[0]["sig"])["attempts"][1]
    assert (attempt["commit"], attempt["patch"]) == (commit, None)


def test_a_retry_runs_the_xp_as_it_was_last_launched(local):
    local.grid("launcher(mode='raise')")
    local.finish(status=1)
    terminal = Terminal(local, "watch", "g", columns=130, rows=44)
    terminal.await_text("1 failed")
    local.edit("lr: float = 0.1", "lr: float = 0.25")
    local.edit("bad luck", "worse luck")
    local.finish("--on-drift=rerun", status=1)
    terminal.await_text("worse luck with 0")
    local.open("mended")
    answer(terminal, "r", "Retry XP")
    terminal.await_text("1 completed")
    terminal.process.send("q")
    terminal.await_exit()
    (row,) = local.finish()
    assert (row["config"]["lr"], row["note"], local.events()[-1]["lr"]) == (0.25, "", 0.25)


def test_rows_that_wait_for_a_best_become_xps_and_a_filter_knows_their_inputs(local):
    staged(local, "use(x=7, source=launcher.best([launcher(mode='wait')], 'valid.loss'))")
    terminal = Terminal(local, "grid", "g", "--dashboard", columns=130, rows=44)
    terminal.await_text("source=(best valid.loss)")
    terminal.process.send("j")
    terminal.await_text("It has no signature yet")
    local.open()
    terminal.await_text("2 completed")
    terminal.process.send("/")
    terminal.await_text("Patterns")
    terminal.process.send("source.lr=0.1\r")
    terminal.await_text("(1 shown)")
    terminal.process.send("q")
    assert terminal.await_exit() == 0


def test_a_cancel_a_filter_and_the_cursor_keep_their_xp_while_a_search_adds_rows(local):
    body = """
        launcher.bind(mode="deaf", epochs=3).search({"x": [1, 2]}, "valid.loss", 2, parallel=1)
        launcher(seed=7, mode="late")
    """
    racing(local, body)
    terminal = Terminal(local, "grid", "g", "--dashboard", columns=130, rows=44)
    terminal.await_text("2 running")
    last = local.rows()[1]["sig"]
    terminal.process.send("/")
    terminal.await_text("Patterns")
    terminal.process.send("mode=late\r")
    terminal.await_text("(1 shown)")
    terminal.process.send("c")
    terminal.await_text(f"Cancel XP {last}")
    local.open()
    terminal.await_text("1 running, 2 completed")
    terminal.process.send("y")
    assert f"log of {last}" in terminal.await_text("2 completed, 1 cancelled")
    terminal.process.send("q")
    terminal.await_exit()


def test_fail_fast_works_behind_the_dashboard(local):
    local.grid("launcher(x=1, mode='late_raise'); launcher(x=2, mode='wait')")
    terminal = Terminal(local, "grid", "g", "--dashboard", "--fail-fast")
    terminal.await_text("2 running")
    local.open("failure")
    terminal.await_text("1 cancelled, 1 failed")
    terminal.process.send("q")
    assert terminal.await_exit() == 1


def test_archiving_cancels_hides_and_keeps_results_beside_a_huge_log(local):
    local.grid("launcher(x=1); launcher(x=2, mode='wait')")
    local.launch()
    log = Path(local.await_states("completed", "running")[0]["log"])
    os.truncate(log, 1 << 30)
    with log.open("a") as file:
        file.write("\nthe very end\n")
    terminal = Terminal(local, "watch", "g")
    terminal.await_text("the very end")
    answer(terminal, "a", "hide the grid")
    wait_for(lambda: terminal.text is not None and not terminal.process.isalive())
    log.unlink()
    assert (
        "No grid" in local.run("status").stdout and "g  2/2" in local.run("status", "--all").stdout
    )
    assert local.states() == ["completed", "cancelled"]
    local.launch("--retry")
    assert "g  1/2" in local.run("status").stdout


def test_it_needs_a_terminal_before_anything_is_launched(local):
    local.grid("launcher()")
    assert "needs a terminal" in local.run("grid", "g", "--dashboard", status=2).stderr
    assert not local.store.exists()


def test_a_confirmed_cancel_is_carried_out_and_shown_when_leaving_at_once(local):
    local.grid("launcher(mode='wait')")
    terminal = Terminal(local, "grid", "g", "--dashboard")
    terminal.await_text("1 running")
    with FileLock(local.store / ".lock"):  # The cancel cannot start before the user has left.
        answer(terminal, "c", "Cancel XP")
        terminal.await_text("Working on it")
        terminal.process.send("q")
        wait_for(lambda: terminal.text is not None and "\x1b[?1049l" in terminal.raw)
    terminal.await_exit()
    assert "1 cancelled" in terminal.text and "The jobs go on" not in terminal.text
    assert local.states() == ["cancelled"]
