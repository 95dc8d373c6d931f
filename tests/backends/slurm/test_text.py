"""Slurm's options and replies, and submitit's script, as plain text."""

import pytest

from gridlib import SlurmConfig, UsageError
from gridlib.backends.slurm import replies
from gridlib.backends.slurm.commands import Slurm
from gridlib.backends.slurm.executor import ArrayExecutor
from gridlib.backends.slurm.guard_options import guard_config
from gridlib.backends.slurm.options import sbatch_options
from gridlib.store.log_tails import last_line


def options(**config):
    return sbatch_options(SlurmConfig(**config), lambda _: 8)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"gpus": 16, "mem_per_gpu": 1.5}, {"nodes": 2, "gres": "gpu:8", "mem": "12G"}),
        ({"gpus": 12, "gpu_type": "a100"}, {"ntasks-per-node": 6, "gres": "gpu:a100:6"}),
        ({"gpus": 4, "one_task_per_node": True, "cpus_per_gpu": 3}, {"cpus-per-task": 12}),
        ({"gpus": 2, "gpu_syntax": "gpus"}, {"gpus": "2", "gres": None}),
        ({"mem": 4, "sbatch": {"mem_per_cpu": "1G"}}, {"mem": None, "mem-per-cpu": "1G"}),
        ({"gpus": 1, "sbatch": {"gres": "disk:9"}}, {"gres": "disk:9", "gpus-per-node": "1"}),
        ({"sbatch": {"ntasks": 5, "requeue": None}}, {"ntasks-per-node": None, "requeue": None}),
        ({"constraint": "", "exclude": ["a", "b"]}, {"constraint": None, "exclude": "a,b"}),
        ({"time": 2}, {"signal": "B:USR2@30"}),
        ({"time": 600, "signal": "SIGUSR1"}, {"signal": "B:USR1@90"}),
    ],
)
def test_options(config, expected):
    assert {key: options(**config).get(key) for key in expected} == expected


@pytest.mark.parametrize("config", [{"gpus": 9}, {"sbatch": {"array": "0-3"}}])
def test_impossible_options(config):
    with pytest.raises(UsageError):
        options(**config)


def test_tasks_that_share_a_row_each_get_their_state():
    reply = (
        "CLUSTER: x\n12_[0-2,4%1]|PENDING|N/A|Resources|my|grid.t\n12_3|CANCELLED by 0|17|None|g.t"
    )
    jobs = list(replies.parse_jobs(reply))
    assert [job.id for job in jobs if job.alive] == ["12_0", "12_1", "12_2", "12_4"]
    assert jobs[-1] == ("12", 3, "CANCELLED", 17, "", "t") and jobs[0].token == "t"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("job 9 is over\n123\n", ("123", None)),
        ("123;west\n", ("123", "west")),
        ("Submitted batch job 5\n", ("5", None)),
        ("2026\n123\n", None),
    ],
)
def test_submission_replies(reply, expected):
    assert replies.parse_submission(reply) == expected


def test_gpus_a_node():
    slurm = Slurm(timeout_s=1)
    reply = "a*|gpu:v100:2(S:0),gpu:1g.5gb:2\na*|gpu:1\nb|gpu:8(S:0-1)\nc|(null)"
    slurm.gpus = replies.parse_gpus(reply)
    assert [slurm.node_gpus(name) for name in (None, "a", "c,b", "c", "d")] == [4, 4, 8, 0, 0]


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=1.0.", "OUT_OF_MEMORY"),
        (
            "[2025-01-01T00:00:00.000] error: Detected 1 oom_kill event in StepId=1.0.",
            "OUT_OF_MEMORY",
        ),
        (
            "error: *** JOB 6 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO TIME LIMIT ***",
            "TIMEOUT",
        ),
        (
            "error: *** JOB 6 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE to SIGNAL Terminated ***",
            "CANCELLED",
        ),
        ("torch.OutOfMemoryError: CUDA out of memory.", None),
    ],
)
def test_endings_in_a_log(line, ending):
    assert replies.ending_in_log(line) == ending


def test_submitit_builds_the_script_with_none_of_its_own_defaults(tmp_path):
    asked = {"output": "a b", "signal": "B:USR1@5"}
    script = ArrayExecutor(tmp_path).script(asked, ["module load x"], "exec work")
    lines = [line for line in script.splitlines() if line[:2] not in ("", "# ")]
    assert lines == [
        "#!/bin/bash",
        "#SBATCH --open-mode=append",
        "#SBATCH --output='a b'",
        "#SBATCH --signal=B:USR1@5",
        "module load x",
        "export SUBMITIT_EXECUTOR=slurm",
        "exec work",
    ]


def test_the_lines_of_a_newer_slurm_are_not_the_programs_last_words(tmp_path):
    lines = ["[2026-01-02T03:04:05.678] no data", "[2026-01-02T03:04:05.678] error: *** STEP 1.0"]
    (tmp_path / "log").write_text("\n".join([*lines, "srun: error: n1: task 0: Killed"]))
    assert last_line(tmp_path / "log", replies.OWN_LINES) == lines[0]


@pytest.mark.parametrize(
    ("reason", "never"),
    [
        ("MaxMemPerLimit", True),
        ("QOSMaxWallDurationPerJobLimit", True),
        ("AssocMaxCpuPerNode", True),
        ("QOSMaxJobsPerUserLimit", False),
        ("Resources", False),
    ],
)
def test_reasons_that_never_start(reason, never):
    assert bool(replies.NEVER_STARTS.search(reason)) is never


@pytest.mark.parametrize(
    ("of_xps", "setting", "expected"),
    [
        ({"time": 600, "gpus": 8, "mem": 200}, {}, {"time": 15, "mem": "4G"}),
        ({"time": 5, "mem_per_cpu": 16}, {}, {"time": 5, "mem-per-cpu": "4G"}),
        ({"time": 5, "nodelist": "n1"}, {}, {"time": 5, "nodelist": "n1"}),
        ({"nodelist": ["n1", "n2"]}, {}, {"time": 15, "time-min": 1}),
        (
            {"constraint": "a100", "sbatch": {"partition": "gpu", "wckey": "lab", "gres": "gpu:1"}},
            {"partition": "cpu", "time": 30},
            {"partition": "cpu", "wckey": "lab", "time": 30},
        ),
    ],
)
def test_a_guard_has_the_sites_options_and_is_small(of_xps, setting, expected):
    usual = sbatch_options(SlurmConfig(), None)
    options = sbatch_options(guard_config(SlurmConfig(**of_xps), setting), None)
    assert {k: v for k, v in options.items() if k not in usual} == expected


@pytest.mark.parametrize(
    ("preempted_at", "is_preempted"), [("None", False), ("90", False), ("100", True)]
)
def test_only_a_preemption_of_this_run_of_a_job_counts(preempted_at, is_preempted):
    job = replies.parse_details(
        "JobId=7 JobState=RUNNING Requeue=1 Restarts=2 TimeLimit=1-00:01:00 StartTime=100 "
        f"EndTime=Unknown PreemptTime={preempted_at} Partition=low Comment=x Partition=other"
    )
    assert job == (True, is_preempted, True, 2, "low", 86_460, float("inf"))
