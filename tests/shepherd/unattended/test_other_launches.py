"""What becomes of a grid's waiting XPs when it, or another grid, is launched again."""

import json

from ...support.waiting import wait_for
from .study import await_closed, staged, tell_finish


def test_a_candidate_that_another_grid_runs_again_is_pointed_out_and_advance_chooses_anew(local):
    staged(local, "launcher(x=1, mode='raise')", "other")
    runs = "[launcher(x=1, mode='raise'), launcher(x=2)]"
    staged(local, f"use(x=10, source=launcher.best({runs}, 'valid.loss'))")
    mended, *_ = local.finish(status=1)
    await_closed(local)
    local.open("mended")
    local.finish("--retry", grid="other")
    assert f"chosen before {mended['sig']} ran again" in local.run("status", "g").stdout
    local.run("advance", "g")
    assert local.await_states(*["completed"] * 4)[2]["needs"] == [mended["sig"]]


def test_a_need_that_runs_again_meanwhile_is_awaited(local):
    staged(local, "use(x=1, mode='wait')", "other")
    staged(local, "use(x=3, source=[use(x=1, mode='wait'), launcher(x=2, mode='wait')])")
    local.open("second")
    local.finish(grid="other")
    local.launch()
    (local.folder / "second").unlink()
    local.launch("--clear", "--yes", grid="other")
    local.open()
    agenda = local.store / "agendas/grids/g/agenda.json"
    need = local.rows()[0]["sig"]
    wait_for(lambda: need in json.loads(agenda.read_text())["queued"], agenda.read_text)
    local.open("second")
    local.await_states(*["completed"] * 3)


def test_a_failure_deep_in_another_grid_ends_this_one(local):
    chain = "{0}(x=2, source=launcher{1}(x=1, mode='late_raise'))"
    staged(local, chain.format("use", ""), "other")
    staged(local, f"use(x=3, source={chain.format('use.get_xp', '.get_xp')})")
    local.launch(grid="other")
    finished = tell_finish(local)
    local.launch()
    local.open("failure")
    assert finished()[0]["states"] == {"blocked": 1}


def test_a_launch_that_submits_nothing_is_the_latest_all_the_same(local):
    local.grid("launcher(mode='wait')")
    local.launch()
    finished = tell_finish(local)
    local.run("launch", "--no-tail", "x=5")  # It is in no grid, so it does not count.
    local.launch()
    local.open()
    assert [own["grid"] for own in finished()] == ["g"]


def test_a_pass_in_the_former_explorer_adds_nothing(local):
    body = """
        import sys
        from ..train import wait
        use(x=10, source=launcher.best([launcher(x=1, mode="wait")], "valid.loss"))
        if "unattended" in sys.argv[0]:
            print("exploring", flush=True)
            wait("second")
    """
    staged(local, body)
    local.commit()
    local.launch()
    local.open()
    log = local.store / "agendas/grids/g/passes.log"
    wait_for(lambda: log.exists() and "exploring" in log.read_text())
    local.grid("launcher(x=1, mode='wait')")
    launch = local.start("grid", "g", "--no-monitoring")
    wait_for(lambda: len(local.rows()) == 1)
    local.open("second")
    launch.communicate()
    await_closed(local)
    assert local.states() == ["completed"]


def test_a_finished_study_needs_nothing_of_the_interpreter_that_ran_it(local):
    staged(local, "use(x=2, source=launcher(x=1))")
    local.finish()
    await_closed(local)
    agenda = local.store / "agendas/grids/g/agenda.json"
    agenda.write_text(json.dumps(json.loads(agenda.read_text()) | {"python": "/gone/python"}))
    local.run("advance", "g")
    assert len(local.finish()) == 2
