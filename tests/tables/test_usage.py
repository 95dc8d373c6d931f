"""What XPs have used, against programs of known size and against Slurm's own accounts."""

import json
import re

import pytest

from gridlib.experiment.resources import megabytes

from ..support.cluster import MEASURED_EACH_SECOND
from ..support.waiting import wait_for

pytestmark = pytest.mark.cold_jobs

MB = 1 << 20
HUNGRY = """
    import os, time
    from pathlib import Path
    from gridlib import function_main, get_xp, to_absolute_path
    from .train import note, wait

    @function_main(name="hungry")
    def hungry(x: int = 0, mb: int = 0, workers: int = 0, cpu_s: float = 0, waits: bool = False):
        children = []
        for _ in range(workers):
            if not (pid := os.fork()):
                break
            children.append(pid)
        held = b"x" * (mb << 20)
        start = time.process_time()
        while time.process_time() - start < cpu_s:
            pass
        note("start", cpu_s=time.process_time())
        if waits:
            wait("gate")
        if len(children) < workers:
            os._exit(0)
        for pid in children:
            os.waitpid(pid, 0)
"""


def hungry(project, *lines):
    project.write("lab/hungry.py", HUNGRY)
    head = ["from ..hungry import hungry", "launcher = launcher.using(hungry)"]
    project.grid("\n".join([*head, *lines]))


def usage(project):
    return json.loads(project.run("status", "g", "--usage", "--json").stdout)


def fake_gpus(project):
    """Returns a function that waits until the processes have been looked at once more."""
    lines = "0, GPU-aa, 70000, 81920, 100\\n1, GPU-bb, 2048, 81920, 40\\n2, GPU-cc, 1, 1, [N/A]"
    project.wrap("nvidia-smi", f'echo >> "$HERE/looks"; printf "{lines}\\n"')
    looks = project.folder / "looks"
    looks.touch()

    def await_a_look():
        enough = len(looks.read_text()) + 2
        wait_for(lambda: len(looks.read_text()) >= enough, "nvidia-smi")

    return await_a_look


def test_a_program_of_known_size_and_the_line_that_fits_it(local):
    asked = "launcher.slurm_(mem=32, time=60, cpus_per_task=8)"
    hungry(local, asked, "launcher(), launcher(mb=200, cpu_s=0.5)")
    idle, busy = (row["usage"] for row in local.finish())
    assert (busy["memory"] - idle["memory"]) / MB == pytest.approx(200, abs=10)
    by_its_own_clock = max(event["cpu_s"] for event in local.events())
    assert max(0.5, by_its_own_clock - 0.05) <= busy["cpu_s"] < by_its_own_clock + 0.5
    (group,) = usage(local)["usage"]
    assert group["asked"] == {"mem": 32, "time": 60, "cpus_per_task": 8} and group["used"]
    assert 1.5 * busy["memory"] < megabytes(group["fit"]["mem"]) * MB < 1024 * MB
    assert 3 <= group["fit"]["time"] < 10 and group["fit"]["cpus_per_task"] <= 2
    shown = local.run("status", "g", "--usage").stdout
    assert "asked for mem=32G, time=60 min, cpus_per_task=8" in shown and "CPUs" in shown
    line = re.search(r"launcher\.slurm\(.*\)", shown)[0]
    hungry(local, f"{line}(x=1)")
    assert local.info(local.finish()[0]["sig"])["launch"]["resources"] == group["fit"]


def test_workers_add_up_and_only_its_own_gpu_counts(local):
    await_a_look = fake_gpus(local)
    local.env["CUDA_VISIBLE_DEVICES"] = "1"
    hungry(local, "launcher.slurm(gpus=1)(mb=80, workers=2, cpu_s=0.2, waits=True)")
    local.launch()
    local.await_starts(3)
    await_a_look()
    local.open()
    used = local.finish()[0]["usage"]
    assert used["memory"] > 3 * 80 * MB and used["cpu_s"] >= 0.6
    assert (used["gpu_memory"], used["gpu_size"], used["gpu_busy"]) == (2048 * MB, 81920 * MB, 0.4)
    assert "2.15 GB of a GPU's 85.9 GB, GPUs 40% busy" in local.run("info", "g").stdout


def test_ranks_add_up_and_a_pack_needs_room_for_all_its_xps(local):
    packed = "launcher.pack(per_job=4, parallel=2)(x=1, mb=300)"
    hungry(local, "launcher.slurm(tasks_per_node=2)(mb=100)", packed, "launcher(x=2, mb='much')")
    local.edit("mb: int = 0", "mb=0", "lab/hungry.py")
    local.finish(status=1)
    ranks, pack, failed = usage(local)["usage"]
    assert ranks["used"]["processes"] == 2 and ranks["used"]["memory"] > 200 * MB
    assert megabytes(pack["fit"]["mem"]) > 2 * 300 * 1.5
    assert failed["used"] and failed["line"] is None, "a crash says little of what it needs"


def test_the_figures_agree_with_sacct(slurm):
    await_a_look = fake_gpus(slurm)
    line = "launcher.slurm(mem='900M', gpus=1)(mb=150, workers=1, cpu_s=1, waits=True)"
    hungry(slurm, MEASURED_EACH_SECOND, line)
    job = slurm.launch()[0]["job_id"]
    slurm.await_starts(2)

    def peak(*command):
        sizes = slurm.cluster.run(*command, "-n", "--noconvert", "--format=MaxRSS", check=False)
        return max(map(int, re.findall(r"\d+", sizes)), default=0)

    number = slurm.cluster.run("squeue", "-h", "-j", job, "-o%A").strip()
    wait_for(lambda: peak("sstat", "-aP", "-j", number) > 300 * MB, "Slurm's sample")
    await_a_look()
    slurm.open()
    used = slurm.finish()[0]["usage"]
    step = ["sacct", "-nP", "-j", f"{job}.0"]
    wait_for(lambda: "COMPLETED" in slurm.cluster.run(*step, "--format=State"), "its account")
    # Slurm also counts gridlib's own process in the step.
    assert 0 <= peak(*step) - used["memory"] < 60 * MB
    minutes, seconds = slurm.cluster.run(*step, "--format=TotalCPU").split(":")
    assert 2 <= used["cpu_s"] <= 60 * int(minutes) + float(seconds) < used["cpu_s"] + 2
