"""Programs and commands that start their own ranks."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from ..support.project import states
from ..support.waiting import is_running, wait_for
from .test_attach import history_of, steps, use

REPEATING = """
    import json, os, subprocess, sys
    from gridlib import function_main, get_xp

    VERSION = "first"

    def command(how):
        spec = sys.modules["__main__"].__spec__
        if how == "module" and spec:
            return [sys.executable, "-m", spec.name, *sys.argv[1:]]
        return sys.orig_argv if how == "original" else [sys.executable, *sys.argv]

    @function_main
    def main(how: str = "module", out: str = "{folder}/out", lr: float = 0.1):
        xp = get_xp()
        seen = {"sig": xp.sig, "out": out, "lr": lr, "version": VERSION}
        if "RANK" in os.environ:
            xp.link.push_metrics({"from": "another rank"})
            return print(json.dumps(seen))
        env = os.environ | {"RANK": "1", "WORLD_SIZE": "2"}
        other = json.loads(subprocess.check_output(command(how), env=env))
        xp.link.push_metrics({"alike": other == seen, "version": VERSION})

    if __name__ == "__main__":
        main()
"""
WAYS = ["module", "script", "original"]


def test_a_job_may_repeat_its_command_line_and_gets_the_code_as_it_was_submitted(project):
    project.write("lab/train.py", REPEATING)
    project.grid(f"for how in {WAYS}: launcher(how=how, lr=2)")
    project.commit()
    project.launch()
    project.edit('"first"', '"second"')
    rows = project.await_states(*["completed"] * 3)
    assert [history_of(row) for row in rows] == [[{"alike": True, "version": "first"}]] * 3


@pytest.mark.parametrize("program", [["-m", "gridlib", "run"], ["-m", "lab.train"]], ids=str)
def test_so_may_a_run_in_the_foreground(local, program):
    local.write("lab/train.py", REPEATING)
    for how in WAYS:
        local.run(f"how={how}", "lr=2", program=program)
    histories = [history_of({"folder": folder}) for folder in local.store.glob("xps/*")]
    assert histories == [[{"alike": True, "version": "first"}]] * 3


def test_a_script_that_starts_itself_with_other_parameters_starts_another_xp(local):
    again = "x or subprocess.run([sys.executable, sys.argv[0], 'x=1'], check=True)\n    xp = get"
    local.edit("xp = get_xp()\n    rank", f"{again}_xp()\n    rank")
    local.run(program=["lab/train.py"])
    assert local.started() == [0, 1] and len({event["sig"] for event in local.events()}) == 2


def test_another_rank_of_a_script_with_several_xps_claims_none_and_writes_no_metrics(local):
    local.python("from lab.train import main; main(x=1); main(x=2)", env={"LOCAL_RANK": "1"})
    assert local.started() == [1, 2] and not list(local.store.glob("xps/*/attempts/1.json"))
    assert not list(local.store.glob("xps/*/history.jsonl"))


def test_lightning_starts_its_ranks_under_hydra_with_no_help(local, peers):
    use(local, "lightning")
    local.write("lab/conf/config.yaml", "lr: 0.1\nout: ${hydra:runtime.output_dir}/out")
    local.write(
        "lab/train.py",
        """
        from gridlib import get_xp, hydra_main
        from .interruption import exit_at_once

        @hydra_main("config", "conf", version_base="1.3")
        def main(cfg):
            from lightning.fabric import Fabric

            (fabric := Fabric(accelerator="cpu", devices=2)).launch()
            seen = fabric.broadcast([cfg.lr, cfg.out, get_xp().sig], src=1)
            get_xp().link.push_metrics({"seen": seen})
            exit_at_once()
        """,
    )
    local.grid("launcher(lr=2)")
    (row,) = local.finish()
    assert history_of(row) == [{"seen": [2, f"{row['folder']}/out", row["sig"]]}]
    local.run("run", "lr=2", "--replace-done")
    assert history_of(row) == [{"seen": [2, f"{row['folder']}/out", row["sig"]]}]


NOTING = "import os, sys; open(f'{sys.argv[1]}/rank-{os.environ[\"RANK\"]}-{os.getpid()}', 'w')"
TORCHRUN = f"{shlex.quote(sys.executable)} -m torch.distributed.run --nproc-per-node=2"


def use_command(project, command, line):
    project.write("lab/train.py", f"import gridlib\nmain = gridlib.command_main({command!r})")
    project.grid(line)


def ranks_of(row):
    return sorted(path.name.split("-")[1] for path in Path(row["folder"]).glob("rank-*"))


@pytest.mark.parametrize(
    "command",
    [
        "torchrun --nproc-per-node=2 fit.py",
        "accelerate launch fit.py",
        "env A=1 /opt/bin/deepspeed fit.py",
        "python -u -m torch.distributed.launch fit.py",
        "uv run --frozen torchrun fit.py",
        "bash run.sh",
    ],
)
def test_a_launcher_starts_once_on_a_node(slurm, command):
    slurm.write("run.sh", "set -e\npython prepare.py && OMP_NUM_THREADS=1 torchrun \\\n  fit.py")
    use_command(slurm, command, "launcher.slurm(gpus=4, gpus_per_node=2)()")
    told = slurm.run("grid", "g", "--dry-run", "-v").stdout
    assert "--ntasks=2\n" in told and "--gres=gpu:2" in told and "one_task_per_node" not in told


@pytest.mark.parametrize("command", ["python fit.py --with deepspeed", "bash run.sh"])
def test_any_other_command_is_refused_over_several_nodes(slurm, command):
    slurm.write("run.sh", "# Not torchrun.\nconda activate deepspeed\npython fit.py torchrun")
    use_command(slurm, command, "launcher.slurm(gpus=4, gpus_per_node=2)()")
    assert "one_task_per_node" in slurm.run("grid", "g", "--dry-run", status=2).stderr


def test_torchrun_trains_once_on_one_node_or_on_two(slurm, peers):
    slurm.write("fit.py", NOTING)
    line = "launcher.slurm_(mem=4, gpus_per_node=2); launcher.slurm(gpus=2)(seed=1)"
    line += "; launcher.slurm(gpus=4)(seed=2)"
    use_command(slurm, f"{TORCHRUN} --local-addr=127.0.0.1 fit.py {{folder}}", line)
    assert list(map(ranks_of, slurm.finish())) == [list("01"), list("0123")]
    use_command(slurm, f"{TORCHRUN} --standalone fit.py {{folder}}", "launcher.slurm(nodes=2)()")
    (row,) = slurm.finish(status=1)
    assert "once on each of the 2 nodes" in row["note"] and not ranks_of(row)


def test_under_torchrun_in_a_script_a_trainer_stops_between_steps_and_resumes(slurm, peers):
    use(slurm, "transformers")
    (slurm.root / "lab/train.py").rename(slurm.root / "lab/fit.py")
    call = "main.__wrapped__(at=5, how='wait')"
    slurm.edit(
        "    main()", f"    open('../pids', 'a').write(f'{{os.getpid()}} '); {call}", "lab/fit.py"
    )
    slurm.write("run.sh", f"{TORCHRUN} --standalone --local-addr=127.0.0.1 -m lab.fit && echo done")
    use_command(slurm, "bash run.sh", "launcher.slurm(gpus=2, mem=4)()")
    (row,) = slurm.launch()
    wait_for(Path(row["folder"], "interrupted").exists, lambda: slurm.run("logs", row["sig"]))
    pids = list(map(int, (slurm.folder / "pids").read_text().split()))
    slurm.cluster.warn(row["job_id"])
    assert states(slurm.finish()) == ["completed"] and not any(map(is_running, pids))
    assert "stopped by SIGTERM at step 5" in slurm.run("logs", row["sig"], "--attempt", 1).stdout
    assert steps(history_of(row), "eval_loss") == [3, 6, 9]


@pytest.mark.waits
def test_a_program_that_requeues_itself_as_lightning_does_stays_within_the_limit(slurm):
    requeue = "lambda *_: os.system('scontrol requeue $SLURM_JOB_ID')"
    slurm.edit(
        '    print(f"hello', f'    signal.signal(signal.SIGUSR1, {requeue})\n    print(f"hello'
    )
    slurm.grid("launcher.slurm(signal='USR1', max_num_timeout=1)(mode='wait')")
    (row,) = slurm.launch()
    for starts in (1, 2):
        slurm.await_starts(starts)
        slurm.cluster.warn(row["job_id"], "USR1")
        record = Path(row["folder"], f"attempts/{starts}.json")
        wait_for(lambda: json.loads(record.read_text())["outcome"])  # noqa: B023
    (row,) = slurm.finish(status=1)
    assert "past max_num_timeout=1" in row["note"] and len(slurm.events()) == 2
