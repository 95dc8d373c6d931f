"""How many times a plain command is started, and which GPUs each start sees."""

import sys
from pathlib import Path

import pytest

NOTING = """
    import os, sys
    with open(f"{sys.argv[1]}/starts", "a") as file:
        print(os.environ.get("RANK"), len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")), file=file)
"""
COMMAND = f"{sys.executable} fit.py {{folder}}"
AFTER_TORCHRUN = """
    from gridlib import command_main
    from ..train import main
    launcher.using(command_main("torchrun fit.py", name="ranks")).using(main)()
"""


def use_command(project):
    project.write("fit.py", NOTING)
    project.write("lab/train.py", f"import gridlib\nmain = gridlib.command_main({COMMAND!r})")
    project.env |= {} if project.cluster else {"CUDA_VISIBLE_DEVICES": "0,1"}


def starts(row):
    return sorted(Path(row["folder"], "starts").read_text().splitlines())


@pytest.mark.cold_jobs
def test_a_command_starts_once_unless_more_is_asked_for(project):
    use_command(project)
    project.grid("""
        launcher.slurm_(gpus=2)
        launcher.after(launcher(x=0))(x=1)
        launcher.pack(per_job=2)(x=2)
        launcher.slurm(one_task_per_node=False)(x=3)
        launcher.slurm(tasks_per_node=2)(x=4)
    """)
    assert "one_task_per_node=False" in project.run("grid", "g", "--dry-run").stdout
    assert list(map(starts, project.finish())) == [["None 2"]] * 3 + [["0 2", "1 2"]] * 2


def test_a_command_over_several_nodes_must_say_what_it_wants(slurm):
    use_command(slurm)
    slurm.grid("launcher()")
    slurm.write("sweep.yaml", "grid:\n  x: [1]\n")
    two_nodes = ["--gpus", "4", "--slurm", "gpus_per_node=2"]
    slurm.grid(AFTER_TORCHRUN, "staged")
    for source in (["g"], ["staged"], ["sweep.yaml", "--command", COMMAND]):
        refusal = slurm.run("grid", *source, *two_nodes, status=2).stderr
        assert "each of 2 nodes" in refusal and "one_task_per_node=true" in refusal
    assert not slurm.cluster.queue()
    (row,) = slurm.finish(*two_nodes, "--slurm", "one_task_per_node=true")
    assert starts(row) == ["0 2", "1 2"]


def test_a_main_of_gridlibs_beside_a_command_keeps_a_process_for_each_gpu(local):
    local.write("lab/ranks.py", (local.root / "lab/train.py").read_text())
    local.edit('exclude=["threads"]', 'name="ranks"', "lab/ranks.py")
    use_command(local)
    local.grid("from ..ranks import main\nlauncher.slurm(gpus=2).using(main)(x=1)")
    local.finish()
    assert local.started() == [1, 1]


def test_a_command_does_not_take_the_processes_of_the_main_before_it(local):
    local.write("fit.py", NOTING)
    local.env["CUDA_VISIBLE_DEVICES"] = "0,1"
    local.edit('exclude=["threads"]', "slurm=gridlib.SlurmConfig(gpus=2, tasks_per_node=2)")
    local.edit("import os\n", "import os, gridlib\n")
    local.grid(f"import gridlib\nlauncher.using(gridlib.command_main({COMMAND!r}, name='c'))()")
    assert len(starts(*local.finish())) == 1
