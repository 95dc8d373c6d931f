"""Clusters as they really are: their partitions, their environments and their GPUs."""

import json
import os
import shlex
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from ...support.project import states
from ...support.waiting import wait_for

SINFO = """case "$*" in *%G*) printf 'cpu*|(null)\\nmain|gpu:4\\n';; *) real "$@";; esac"""


def test_doctor_does_not_advise_against_gpus_that_another_partition_has(slurm):
    slurm.wrap("sinfo", SINFO)
    report = slurm.run("doctor").stdout
    assert "gridlib doctor -p main" in report and "gpu_syntax" not in report
    slurm.write("gridlib.toml", '[slurm]\ngpu_syntax = "none"')
    assert 'gpu_syntax = "gres"' in slurm.run("doctor").stdout
    slurm.grid("launcher.slurm(gpus=4)()")
    assert "gpus=4 is not asked for" in slurm.run("grid", "g", "--no-monitoring").stdout


@pytest.mark.parametrize(
    ("options", "env"), [("", {"SBATCH_PARTITION": "main"}), ("sbatch={'partition': 'main'}", {})]
)
def test_nodes_are_sized_by_the_partition_that_the_job_will_get(slurm, options, env):
    slurm.wrap("sinfo", SINFO)
    slurm.grid(f"launcher.slurm(gpus=8, {options})()")
    assert "--nodes=2\n" in slurm.run("grid", "g", "--dry-run", "-v", env=env).stdout


def test_where_nodes_are_private_the_error_names_the_setting(slurm):
    slurm.wrap("sinfo", "echo 'slurm_load_node: Access/permission denied' >&2; exit 1")
    slurm.grid("launcher.slurm(gpus=2)()")
    assert "Set `gpus_per_node`" in slurm.run("grid", "g", status=1).stderr
    report = slurm.run("doctor").stdout
    assert "`gpus_per_node`" in report and "completed in" in report
    assert states(slurm.finish("--slurm", "gpus_per_node=4")) == ["completed"]


def test_a_setup_line_that_fails_ends_the_job_and_no_other_does(slurm):
    slurm.write("lenient.sh", "false\nf() { false; true; }\nf")
    slurm.write("failing.sh", "true\nreturn 3")
    failing = ["conda_is_missing activate ml", "source failing.sh", "cd /nowhere && true "]
    failing += ["true\neval true && conda_is_missing activate ml && true", "source nil && \\\ntrue"]
    fine = [
        "source lenient.sh",
        "[ -f /nowhere ] && cd /",
        "false || true",
        "if false",
        "then :; fi",
        "case a in a)",
        "cd / && true ;;",
        "esac",
        "source nil && true || true",
        "# source activate old",
    ]
    slurm.grid(f"""
        for x, line in enumerate({failing}):
            launcher.slurm(setup=["true", line, "true"])(x=x)
        launcher.slurm(setup={fine})(x=9)
    """)
    rows = slurm.finish(status=1)
    assert states(rows) == ["failed"] * 5 + ["completed"] and slurm.started() == [9]
    for row, line in zip(rows, failing, strict=False):
        named = row["note"].removeprefix("this setup line failed: ").partition(" (to allow")[0]
        assert named in line.splitlines() and named != "true", row["note"]
    assert "command not found" in slurm.run("logs", rows[0]["sig"]).stdout


def test_the_environment_that_setup_activates_is_the_one_that_runs(slurm):
    for name in ("full", "bare"):
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", slurm.folder / name], check=True
        )
    (packages,) = slurm.folder.glob("full/lib/*/site-packages")
    (packages / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    slurm.write("env.sh", "source ../full/bin/activate")
    slurm.edit('"rank": rank}', '"prefix": sys.prefix}')
    slurm.grid(f"""
        full = launcher.slurm(setup=["source env.sh"])
        bare = launcher.slurm(setup=["source ../bare/bin/activate", "unset PYTHONPATH"])
        full(x=1), full.pack(per_job=2)(x=2), bare(x=3), bare.slurm(python={sys.executable!r})(x=4)
    """)
    rows = slurm.finish(status=1)
    prefixes = [row["metrics"].get("prefix") for row in rows]
    assert prefixes == [str(slurm.folder / "full")] * 2 + [None, sys.prefix]
    assert "bare/bin/python, which has no gridlib" in rows[2]["note"]
    slurm.grid("launcher.slurm(setup=['source ../bare/bin/activate'])()")
    command = ["--command", "python -c 'import sys; print(sys.prefix)'", "--scrape", "prefix=/.*"]
    assert slurm.finish(*command)[0]["metrics"]["prefix"] == str(slurm.folder / "bare")


def test_a_renamed_job_is_still_ours(slurm):
    slurm.grid("launcher(x=1, mode='wait'); launcher.slurm(sbatch={'hold': True})(x=2)")
    rows = slurm.launch()
    slurm.await_starts(1)
    for row in rows:
        slurm.cluster.run("scontrol", "update", f"JobId={row['job_id'][:-2]}", "JobName=a|b.c")
    assert states(slurm.launch("--retry")) == ["running", "pending"]
    slurm.run("cancel", "g")
    wait_for(lambda: not slurm.cluster.queue(), slurm.cluster.queue)
    assert slurm.states() == ["cancelled"] * 2


def test_the_accounts_explain_the_end_of_a_renamed_job(slurm):
    slurm.grid("launcher.slurm(sbatch={'hold': True})()")
    (row,) = slurm.launch()
    slurm.cluster.run("scontrol", "update", f"JobId={row['job_id'][:-2]}", "JobName=other")
    slurm.cluster.drain()
    wait_for(
        lambda: "CANCELLED" in slurm.cluster.run("sacct", "-j", row["job_id"][:-2]), "the accounts"
    )
    slurm.wrap("squeue", "")
    assert slurm.rows()[0]["note"] == "cancelled outside gridlib"


def test_a_packed_xp_that_gets_sigterm_before_its_supervisor_has_not_failed(slurm):
    slurm.grid("launcher.pack(per_job=2)(mode='wait')")
    (row,) = slurm.launch()
    (start,) = slurm.await_starts(1)
    record = Path(row["folder"], "attempts/1.json")
    os.kill(start["pid"], signal.SIGTERM)
    wait_for(lambda: not os.path.exists(f"/proc/{start['pid']}"))
    os.kill(json.loads(record.read_text())["pid"], signal.SIGTERM)
    assert wait_for(lambda: json.loads(record.read_text())["outcome"]) == "interrupted"


def test_packed_xps_share_out_amds_gpus(slurm):
    python = f"env -u CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES=2,3 {shlex.quote(sys.executable)}"
    slurm.grid(f"""
        for x in range(2):
            launcher.slurm(gpus=2, python={python!r}).pack(parallel=2)(x=x, mode="wait")
    """)
    slurm.launch()
    seen = [event["env"] for event in slurm.await_starts(2)]
    assert sorted(env["ROCR_VISIBLE_DEVICES"] for env in seen) == ["2", "3"]
    assert not any("CUDA_VISIBLE_DEVICES" in env for env in seen)
