"""A study runs to its end from one launch, with no command alive."""

import pytest

from ...support.project import states
from ...support.waiting import wait_for
from .study import await_closed, staged, tell_finish, times


@pytest.mark.parametrize("packing", ["", "launcher.pack_(per_job=4, parallel=2)"])
@pytest.mark.cold_jobs
def test_a_study_runs_to_its_end_with_the_code_and_environment_of_its_launch(project, packing):
    staged(
        project,
        f"""
        {packing}
        slow, quick = launcher(x=2, mode="wait"), launcher(x=1)
        use(x=10, source=quick / "history.jsonl")
        best = launcher.best([slow, quick], "valid.loss")
        use(x=11, source=launcher.like(best)(seed=1, x=3))
        """,
    )
    project.commit()
    finished = tell_finish(project)
    rows = project.launch(env={"LAB_TOKEN": "of the launch"})
    assert states(rows)[3:] == ["pending"] * 2 and [bool(row["sig"]) for row in rows] == [
        1,
        1,
        1,
        0,
        0,
    ]
    assert rows[2]["needs"] == [rows[1]["sig"]]
    project.edit('"first"', '"second"')
    project.write("lab/grids/g.py", "broken(")
    assert [event["x"] for event in project.await_starts(3)] == [1, 2, 10], "it waited for x=2"
    project.open()
    (summary,) = finished()
    assert summary["states"] == {"completed": 5} and project.started() == [1, 2, 3, 10, 11]
    starts, ends = times(project, "start"), times(project, "end")
    assert ends[1] < starts[10] and ends[2] < starts[3] < ends[3] < starts[11]
    last = {event["x"]: event for event in project.events()}
    assert last[10]["source"] == f"{rows[1]['folder']}/history.jsonl"
    assert {(e["version"], e["env"]["LAB_TOKEN"]) for e in last.values()} == {
        ("first", "of the launch")
    }
    await_closed(project)
    assert not [
        p for p in project.store.rglob("*") if p.is_file() and b"of the launch" in p.read_bytes()
    ]
    assert not project.cluster or wait_for(lambda: not project.cluster.queue())


def test_a_failure_blocks_its_chain_alone_and_a_retry_carries_it_to_the_end(project):
    staged(
        project,
        """
        use(x=12, source=use(x=11, source=launcher(x=1, mode="raise")))
        use(x=13, source=[launcher(x=2)])
        """,
    )
    rows = project.finish(status=1)
    assert states(rows) == ["failed", "blocked", "blocked", "completed", "completed"]
    assert f"{rows[0]['sig']}, which failed: ValueError: bad luck" in rows[2]["note"]
    await_closed(project)
    assert not project.cluster or wait_for(lambda: not project.cluster.queue())
    assert "Nothing to do" in project.run("grid", "g", "--dry-run").stdout
    project.open("mended")
    finished = tell_finish(project)
    project.launch("--retry", "x=1")
    assert finished()[0]["states"] == {"completed": 5}
    assert project.started() == [1, 1, 2, 11, 12, 13]
