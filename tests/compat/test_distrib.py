"""Real torch.distributed, over gloo, under each launcher."""

import pytest

from ..support.project import states

pytestmark = pytest.mark.usefixtures("peers")

TRAIN = """
    import os
    from gridlib import distrib, function_main, get_xp

    @function_main
    def main(fail: bool = False):
        import torch

        spec = distrib.get_distrib_spec()
        distrib.init()
        assert (distrib.rank(), distrib.world_size()) == (spec.rank, spec.world_size)
        assert not (fail and spec.rank == 1), "this rank only"
        sums = torch.tensor([1, spec.rank, spec.node_rank, spec.local_rank])
        torch.distributed.all_reduce(sums)
        get_xp().link.push_metrics({"sums": sums, "master": distrib.is_master()})
        torch.distributed.destroy_process_group()
"""


def prepare(project, line="launcher()"):
    project.write("lab/train.py", TRAIN)
    project.grid(line)
    project.env["GLOO_SOCKET_IFNAME"] = "lo"


def result(project):
    (row,) = project.finish()
    assert (row["metrics"]["epoch"], row["metrics"]["master"]) == (1, True)
    assert len(project.info(row["sig"])["attempts"]) == 1
    return row["metrics"]["sums"]


def test_over_two_nodes_of_a_cluster(slurm):
    prepare(slurm, "launcher.slurm(gpus=4, gpus_per_node=2, mem=4)()")
    assert result(slurm) == [4, 6, 2, 2]


def test_on_the_local_queue(local):
    prepare(local, "launcher.slurm(tasks_per_node=2)()")
    assert result(local) == [2, 1, 0, 1]


def test_under_run(local):
    prepare(local, "launcher(); launcher(fail=True)")
    local.run("run", "-d", env={"CUDA_VISIBLE_DEVICES": "0,1"})
    error = local.run("run", "--ddp_workers", 2, "fail=True", status=1).stderr
    assert "Rank 1 ended with status 1: AssertionError: this rank only" in error
    assert states(local.xps("grid", "g", "--dry-run")) == ["completed", "failed"]
    local.grid("launcher()")
    assert result(local) == [2, 1, 0, 1]


def test_under_torchrun(local):
    prepare(local)
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    local.run("--nproc-per-node=2", "-m", "gridlib", "--", "run", program=torchrun)
    assert result(local) == [2, 1, 0, 1]


def test_under_srun_by_hand(slurm):
    prepare(slurm)
    srun = "['srun', '-N2', '--mem=2G', sys.executable, '-m', 'gridlib', 'run']"
    slurm.python(f"import os, sys; os.execvp('srun', {srun})")
    assert result(slurm) == [2, 1, 1, 0]
