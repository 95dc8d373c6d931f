"""A retry reaches beyond its own grid."""

from .study import await_closed, staged

C = "completed"
FAILING = "first = launcher(mode='raise')\n"


def test_a_retry_carries_on_every_grid_that_the_failure_had_blocked(project):
    project.grid(FAILING)
    staged(project, FAILING + "use(x=2, source=use(x=1, source=first))", "chain")
    staged(project, FAILING + "use(x=3, source=launcher.best([first], 'valid.loss'))", "choice")
    staged(project, FAILING + "use(x=4, source=launcher.best([first], 'train.loss'))", "unwanted")
    staged(project, FAILING + "use(x=5, source=first)", "archived")
    for grid in ("g", "chain", "choice", "unwanted", "archived"):
        project.finish(grid=grid, status=1)
    await_closed(project)
    project.run("cancel", "unwanted")
    project.run("cancel", "archived", "--archive")
    project.open("mended")
    shown = project.run("grid", "g", "--retry", "--no-monitoring").stdout
    assert "Grid chain was blocked" in shown and shown.count("was blocked") == 2
    await_closed(project)
    project.await_states(C, C, C, grid="chain")
    project.await_states(C, C, grid="choice")
    assert project.started() == [0, 0, 1, 2, 3]
