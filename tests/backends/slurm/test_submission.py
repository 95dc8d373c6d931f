"""Submitting to a real cluster, with faults injected by wrappers around its commands."""

import json
import shlex
import sys

import pytest

from ...support.project import states
from ...support.waiting import wait_for

TWO = "for x in (1, 2): launcher(x=x)"


def arrays(rows):
    return [row["job_id"].partition("_")[0] for row in rows]


def job(project, row):
    words = project.cluster.run("scontrol", "-o", "show", "job", row["job_id"]).split()
    return dict(word.split("=", 1) for word in words if "=" in word)


def test_equal_resources_share_an_array_without_being_asked(slurm):
    slurm.grid("""
        for x in range(4):
            launcher.slurm(time=10 + x % 2)(x=x)
        with launcher.job_array():
            launcher.slurm(time=10)(x=4)
    """)
    assert "(backend: slurm)" in slurm.run("grid", "g").stdout
    a, b, c, d, e = arrays(slurm.rows())
    assert a == c and b == d and len({a, b, e}) == 3


def test_one_query_a_refresh_and_none_for_finished_xps(slurm):
    slurm.grid("for x in range(3): launcher.slurm(time=10 + x)(x=x, mode='wait')")
    slurm.launch()
    calls = slurm.count_calls("sbatch", "squeue", "sacct", "scontrol", "sinfo", "scancel")
    slurm.launch()
    assert calls() == ["squeue"]
    slurm.open()
    slurm.finish()
    calls()
    slurm.finish()
    slurm.run("status")
    assert calls() == []


@pytest.mark.parametrize(
    ("options", "tasks", "nodes", "gpus_seen"),
    [
        ("cpus_per_task=3", 1, 1, 0),
        ("sbatch={'exclusive': True}", 1, 1, 0),
        ("gpus=2, cpus_per_gpu=3", 2, 1, 2),
        ("gpus=8", 8, 2, 4),
        ("gpus=8, one_task_per_node=True, gpu_syntax='gpus-per-node'", 2, 2, 4),
        ("gpus=4, gpus_per_node=2, gpu_syntax='gpus'", 4, 2, 2),
        ("gpus=4, gpu_syntax='none'", 1, 1, 0),
    ],
)
def test_resources(slurm, options, tasks, nodes, gpus_seen):
    slurm.grid(f"launcher.slurm({options})()")
    slurm.finish()
    envs = [event["env"] for event in slurm.events()]
    assert len(envs) == tasks
    assert len({env["SLURM_NODEID"] for env in envs}) == nodes
    for env in envs:
        assert len(env.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split()) == gpus_seen
        if "cpus" in options:
            assert env["SLURM_CPUS_ON_NODE"] == str(3 * tasks)


def test_nothing_is_sent_that_the_user_did_not_set(slurm):
    slurm.grid("launcher()")
    script = slurm.run("grid", "g", "--dry-run", "--verbose").stdout
    sent = {line[10:].partition("=")[0] for line in script.split("\n") if "#SBATCH" in line}
    own = {"array", "chdir", "job-name", "open-mode", "output", "requeue", "signal"}
    assert sent == own | {"nodes", "ntasks", "ntasks-per-node"}


def test_setup_lines_srun_options_and_a_container_prefix(slurm):
    python = f"env LAB_INSIDE=$LAB_IMAGE {shlex.quote(sys.executable)}"
    slurm.grid(f"""
        launcher.slurm_(setup=["export LAB_IMAGE=ml"], python={python!r}, comment="a 'b' #c")
        launcher.slurm(srun_args=["--label", "--export=ALL,LAB_SRUN=1"], sbatch={{"nice": 7}})()
    """)
    (row,) = slurm.finish()
    assert slurm.events()[0]["env"].items() >= {"LAB_INSIDE": "ml", "LAB_SRUN": "1"}.items()
    assert job(slurm, row)["Nice"] == "7"
    assert "Comment=a 'b' #c" in slurm.cluster.run("scontrol", "show", "job", row["job_id"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [("setup=['echo no such module; exit 1']", "no such module"), ("python='env nopy'", "nopy")],
)
def test_a_job_that_fails_before_the_program_shows_why(slurm, options, cause):
    slurm.grid(f"launcher.slurm({options})()")
    (row,) = slurm.finish(status=1)
    assert row["state"] == "failed" and cause in row["note"]
    assert cause in slurm.run("logs", row["sig"]).stdout


def test_sbatch_variables_only_fill_gaps(slurm):
    slurm.grid("launcher.slurm(time=7, mem=2, setup=['export LAB_SETUP=1'])(mode='wait')")
    site = {"TIMELIMIT": "99", "PARTITION": "low", "EXPORT": "NONE", "MEM_PER_CPU": "9G"}
    site |= {"WAIT": "1", "JOB_NAME": "site", "OUTPUT": "/dev/null", "ARRAY_INX": "0-5"}
    (row,) = slurm.launch(env={f"SBATCH_{key}": value for key, value in site.items()})
    asked = job(slurm, row)
    assert (asked["TimeLimit"], asked["Partition"]) == ("00:07:00", "low")
    assert asked["MinMemoryNode"] == "2G"
    assert slurm.await_starts(1)[0]["env"]["LAB_SETUP"] == "1"
    slurm.open()
    assert states(slurm.finish()) == ["completed"]


def test_launching_from_inside_an_allocation(slurm):
    slurm.grid("launcher.slurm(tasks_per_node=2)()")
    srun = "import os, sys; os.execvp('srun', ['srun', '-c3', '--mem=900', '--gres=gpu:1', "
    srun += "sys.executable, '-m', 'gridlib', 'grid', 'g'])"
    slurm.python(srun)
    for event in slurm.await_starts(2):
        assert event["env"]["SLURM_CPUS_ON_NODE"] == "2"
        assert not {"CUDA_VISIBLE_DEVICES", "SLURM_MEM_PER_NODE"} & set(event["env"])


@pytest.mark.parametrize(
    "wrapper",
    [
        'echo "Maintenance: job 99999 was the last, 42 nodes"; real "$@"; echo "See ticket 7"',
        'echo 2026; real "$@"',
        'echo "$(real "$@");tests"',
        'real "$@" >/dev/null; echo "sbatch: error: Socket timed out" >&2; exit 1',
        'real "$@" >/dev/null; echo "Resource temporarily unavailable" >&2; exit 1',
        'real "$@" >/dev/null; exec sleep 600',
    ],
    ids=[
        "banner",
        "bare number",
        "cluster",
        "accepted but failed",
        "accepted but full",
        "accepted but hangs",
    ],
)
def test_the_right_job_is_tracked_whatever_sbatch_says(slurm, wrapper):
    slurm.grid("for x in (1, 2): launcher(x=x, mode='wait')")
    slurm.wrap("sbatch", wrapper)
    slurm.wrap("scancel", 'echo "$@" > "$HERE/cancelled"; real "$@"')
    rows = slurm.launch(env={"GRIDLIB_SLURM_TIMEOUT_S": "5"})
    slurm.await_starts(2)
    assert set(slurm.cluster.queue()) == {row["job_id"] for row in rows}
    slurm.run("cancel", "g", "x=1")
    assert ("--clusters=tests" in (slurm.folder / "cancelled").read_text()) == (";tests" in wrapper)
    slurm.open()
    assert states(slurm.finish()) == ["cancelled", "completed"]
    assert slurm.started() == [1, 2]


@pytest.mark.parametrize("signal", ["KILL", "INT"])
def test_jobs_of_a_launcher_that_died_after_sbatch_run_and_are_adopted(slurm, signal):
    slurm.grid("launcher.slurm_(array_parallelism=1)\nfor x in (1, 2): launcher(x=x, mode='wait')")
    slurm.wrap("sbatch", f'real "$@" >/dev/null; kill -{signal} $PPID; sleep 1')
    assert slurm.run("grid", "g", status=None).returncode != 0
    slurm.await_starts(1)
    slurm.unwrap("sbatch")
    rows = slurm.launch("--retry")
    assert {row["job_id"] for row in rows} == set(slurm.cluster.queue())
    assert slurm.info(rows[1]["job_id"])["sig"] == rows[1]["sig"]
    slurm.open()
    assert states(slurm.finish()) == ["completed"] * 2
    assert slurm.started() == [1, 2]


def test_a_launcher_that_died_before_sbatch_is_made_good_only_once_squeue_answers(slurm):
    slurm.grid(TWO)
    slurm.wrap("sbatch", "kill -KILL $PPID")
    slurm.run("grid", "g", status=-9)
    assert slurm.states() == ["waiting"] * 2
    calls = slurm.count_calls("sbatch")
    slurm.wrap("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    assert "nothing was changed" in slurm.run("grid", "g", status=1).stderr
    assert calls() == []
    slurm.unwrap("squeue")
    slurm.finish()
    assert slurm.started() == [1, 2]


def test_a_submission_that_lands_after_its_replacement_runs_nothing(slurm):
    slurm.grid(TWO)
    slurm.wrap("sbatch", 'printf "%s\\n" "$@" > "$HERE/late"; kill -KILL $PPID')
    slurm.run("grid", "g", status=-9)
    slurm.unwrap("sbatch")
    slurm.finish()
    slurm.cluster.run("sbatch", *(slurm.folder / "late").read_text().splitlines())
    wait_for(lambda: not slurm.cluster.queue())
    assert slurm.started() == [1, 2]


def test_a_second_job_for_a_running_xp_leaves_it_alone(slurm):
    slurm.grid("launcher(x=1, mode='wait')")
    (row,) = slurm.launch()
    slurm.await_starts(1)
    (script,) = slurm.store.glob("batches/*/sbatch.sh")
    slurm.cluster.run("sbatch", str(script))
    wait_for(lambda: list(slurm.cluster.queue()) == [row["job_id"]])
    assert "already running" in script.with_name("0.log").read_text()
    assert slurm.states() == ["running"]
    slurm.open()
    assert states(slurm.finish()) == ["completed"]
    assert slurm.started() == [1]


def test_one_refused_submission_does_not_lose_the_others(slurm):
    slurm.grid("launcher.slurm(partition='nope')(x=1); launcher(x=2)")
    refused = slurm.run("grid", "g", "--json", status=1)
    assert "invalid partition" in refused.stderr.lower()
    assert states(json.loads(refused.stdout)["xps"]) == ["waiting", "completed"]
    slurm.grid(TWO)
    slurm.finish()
    assert slurm.started() == [1, 2]


@pytest.mark.waits
def test_transient_errors_get_bounded_retries(slurm):
    slurm.grid(TWO)
    slurm.wrap(
        "sbatch",
        """echo try >> "$HERE/tries"
        [ $(wc -l < "$HERE/tries") -gt 5 ] && { real "$@"; exit; }
        echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1""",
    )
    assert "Socket timed out" in slurm.run("grid", "g", status=1).stderr
    assert len((slurm.folder / "tries").read_text().split()) == 4
    slurm.finish()
    assert slurm.started() == [1, 2]


def test_a_grid_above_the_array_size_is_split_and_keeps_its_parallelism(bare_slurm):
    bare_slurm.grid(
        "launcher.slurm_(array_parallelism=2)\nfor x in range(9): launcher(x=x, mode='wait')"
    )
    rows = bare_slurm.launch()
    assert len(set(arrays(rows))) == 3
    bare_slurm.await_starts(2)
    assert bare_slurm.states() == ["running"] * 2 + ["pending"] * 7
    wait_for(lambda: "Dependency" in bare_slurm.rows()[8]["note"], bare_slurm.rows)
    bare_slurm.open()
    assert states(bare_slurm.finish()) == ["completed"] * 9


def test_a_full_controller_is_not_waited_for(slurm):
    slurm.grid("launcher(x=1); launcher(x=2)")
    slurm.wrap("sbatch", 'echo "Slurm job queue full, sleeping and retrying." >&2; exec sleep 600')
    assert states(slurm.launch(env={"GRIDLIB_SLURM_TIMEOUT_S": "600"})) == ["waiting"] * 2
    slurm.unwrap("sbatch")
    assert states(slurm.finish()) == ["completed"] * 2


def test_a_grid_above_the_submit_limit_is_topped_up(slurm):
    slurm.grid("launcher.slurm_(qos='few')\nfor x in range(8): launcher(x=x, mode='wait')")
    assert states(slurm.launch()) == ["pending"] * 2 + ["waiting"] * 6  # And the guard.
    assert states(slurm.launch()).count("waiting") == 6
    slurm.open()
    assert states(slurm.finish()) == ["completed"] * 8
    assert slurm.started() == list(range(8))


def test_update_replaces_only_pending_jobs_whose_resources_differ(slurm):
    grid = """
        launcher.slurm(time={time})(x=1, mode="wait")
        launcher.slurm(time={time}, partition="short")(x=2)
        launcher.slurm(sbatch={{"hold": True}})(x=3)
    """
    slurm.grid(grid.format(time=30))
    before = slurm.launch()
    slurm.await_starts(1)
    slurm.grid(grid.format(time=1))
    assert "1 XP pending with other" in slurm.run("grid", "g", "--no-monitoring").stdout
    assert arrays(slurm.rows()) == arrays(before)
    after = slurm.launch("--update")
    assert [a == b for a, b in zip(arrays(before), arrays(after), strict=True)] == [1, 0, 1]
    slurm.await_states("running", "completed", "pending")


def test_one_grid_file_runs_on_a_laptop_and_on_two_clusters(slurm, bare_cluster):
    slurm.grid("for x in range(3): launcher.slurm(gpus=4, mem=1)(x=x)")
    slurm.write(
        "gridlib.toml",
        """
        backend = "local"
        [clusters.big.slurm]
        partition = "low"
        gpu_syntax = "gpus-per-node"
        gpus_per_node = 2
        sbatch = { mem = false }
        [clusters.small.slurm]
        gpu_syntax = "none"
        """,
    )
    slurm.wrap("sbatch", 'grep -q -- --mem= <<< "$*" && [ -z "$SMALL" ] && exit 1; real "$@"')
    assert "has no GPU" in slurm.run("grid", "g", "x=0", env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    (big,) = slurm.finish("x=1", "--cluster", "big")
    assert (job(slurm, big)["Partition"], job(slurm, big)["NumNodes"]) == ("low", "2")
    slurm.finish("x=2", "--cluster", "small", env=bare_cluster.env | {"SMALL": "1"})
    assert slurm.started() == [0, 1, 1, 1, 1, 2]
    assert "'small'" in slurm.run("grid", "g", "--cluster", "smal", status=2).stderr


def test_a_path_that_slurm_cannot_take_is_refused_first(slurm):
    slurm.grid(TWO)
    assert "backslash" in slurm.run("grid", "g", "--dir", "a\\b", status=2).stderr
    assert not slurm.cluster.queue()


def test_commands_without_a_cluster_count_as_no_slurm(slurm):
    slurm.grid(TWO)
    del slurm.env["SLURM_CONF"]
    slurm.wrap("scontrol", "echo 'fatal: Could not establish a configuration source' >&2; exit 1")
    assert "(backend: local)" in slurm.run("grid", "g").stdout


def test_doctor_reads_the_site_and_runs_a_job(slurm):
    slurm.wrap("sbatch", 'grep -q -- --gres <<< "$*" && exit 1; real "$@"')
    report = slurm.run("doctor").stdout
    assert "up to 1,001 tasks" in report and "completed in" in report
    assert 'gpus_per_node = 4\ngpu_syntax = "gpus-per-node"' in report
    slurm.write("gridlib.toml", report[report.index("[slurm]") :])
    assert "nothing to set" in slurm.run("doctor").stdout
    assert "Set `partition`" in slurm.run("doctor", "-p", "nope", status=1).stdout
    assert sorted(path.name for path in slurm.root.iterdir()) == ["gridlib.toml", "lab"]


def test_a_watch_tops_up_with_the_code_of_the_latest_launch_which_gc_spares(slurm):
    slurm.grid("launcher()")
    slurm.commit()
    full = 'echo "sbatch: error: AssocMaxSubmitJobLimit" >&2; exit 1'
    slurm.wrap("sbatch", f'[ -e "$HERE/room" ] || {{ {full}; }}; real "$@"')
    impatient = "import gridlib.watch.follower as f, gridlib.cli as c; f.WAKE_S = 0; exit(c.main())"
    watching = slurm.start("grid", "g", program=("-c", impatient))
    assert "AssocMaxSubmitJobLimit" in watching.stdout.readline()
    slurm.edit('"first"', '"second"')
    assert states(slurm.launch("--clear", "--yes")) == ["waiting"]
    slurm.run("gc", "--yes")
    slurm.open("room")
    watching.communicate()
    assert watching.returncode == 0
    assert [event["version"] for event in slurm.events()] == ["second"]


def test_srun_may_not_be_given_another_output(slurm):
    slurm.grid("launcher.slurm(srun_args=['--output=x'])()")
    assert "Remove --output=x" in slurm.run("grid", "g", status=2).stderr
