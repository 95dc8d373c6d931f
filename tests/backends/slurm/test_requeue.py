"""Time limits and preemption, for real."""

import contextlib
import shutil
from pathlib import Path

import pytest

from ...integrations.test_attach import history_of, steps
from ...support.cluster import Cluster, version, why_unavailable
from ...support.project import Project, states
from ...support.waiting import need, wait_for
from ...test_examples import hide_pandas, use_examples

pytestmark = [pytest.mark.cold_jobs, pytest.mark.waits]

EXAMPLES = Path(__file__).parents[3] / "examples"
SIGNALLED = 'real "$@" || exit; [ "$1" != requeue ] || kill -TERM $$'
"""A requeue signals all processes of the job, and at times `scontrol` is still among them."""
REPLY_LOST = 'real "$@" || exit; [ "$1" != requeue ] || { echo Socket timed out >&2; exit 1; }'


@contextlib.contextmanager
def preempting(cluster):
    options = ["--parsable", "--nodes=2", "--exclusive", "--output=/dev/null"]
    job_id = cluster.run("sbatch", *options, "--wrap=sleep 600").strip()
    wait_for(lambda: cluster.queue()[job_id] == "RUNNING", "the preempting job to start")
    yield
    cluster.run("scancel", job_id)


def outcomes(project, row):
    return [(a["outcome"], a["cause"]) for a in project.info(row["sig"])["attempts"]]


def launch_and_warn(project, ranks=1, signal="USR2"):
    (row,) = project.launch()
    project.await_starts(ranks)
    project.cluster.warn(row["job_id"], signal)
    return row


def use_example(project, line):
    shutil.copy(EXAMPLES / "train.py", project.root / "lab")
    hide_pandas(project)
    project.grid(line)


def epochs_logged(project, row, attempt):
    log = project.run("logs", row["sig"], "--attempt", attempt).stdout
    return [int(line.split()[1][:-1]) for line in log.splitlines() if line.startswith("Epoch")]


def assert_resumed(project, row, epochs):
    """Only the callback saves, so each epoch but the interrupted one is trained once."""
    attempts = range(1, len(outcomes(project, row)) + 1)
    logged = [epoch for number in attempts for epoch in epochs_logged(project, row, number)]
    assert len(attempts) > 1 and logged == sorted(set(logged)) and logged[-1] == epochs
    assert row["metrics"]["epoch"] == epochs and row["metrics"]["valid"]["accuracy"] > 0.9


def test_the_example_resumes_after_a_time_limit_that_only_the_partition_sets(slurm):
    use_example(slurm, "launcher.slurm(partition='short')(epochs=60, pause=0.8, save_every=99)")
    (row,) = slurm.finish()
    first = slurm.info(row["sig"])["attempts"][0]
    assert (first["outcome"], first["cause"]) == ("requeued", "time limit reached")
    assert len(epochs_logged(slurm, row, 1)) > 1  # The warning did not come at once.
    assert_resumed(slurm, row, 60)


@pytest.mark.parametrize("partition", ["low", "spot", "kind"])
def test_the_example_resumes_after_preemption(slurm, partition):
    use_example(
        slurm, f"launcher.slurm(partition={partition!r})(epochs=30, pause=0.3, save_every=99)"
    )
    (row,) = slurm.launch()
    history = Path(row["folder"], "history.jsonl")
    wait_for(lambda: history.exists() and history.read_text().count("\n") > 1, "two epochs")
    with preempting(slurm.cluster):
        assert slurm.launch("--retry")[0]["job_id"] == row["job_id"]
    (row,) = slurm.finish()
    assert outcomes(slurm, row)[0][1] == "preempted"
    assert_resumed(slurm, row, 30)


@pytest.mark.slurm
def test_a_preemption_that_comes_as_the_warning_is_no_time_limit(tmp_path):
    need(not why_unavailable(), why_unavailable())
    setting = "PreemptParameters" if version() >= (23, 2) else "SlurmctldParameters"
    value = "send_user_signal" if version() >= (23, 2) else "preempt_send_user_signal"
    with (
        Cluster(accounting=False, **{setting: value}) as cluster,
        contextlib.closing(Project(tmp_path, cluster)) as project,
    ):
        project.grid("launcher.slurm(partition='kind', max_num_timeout=0)(mode='checkpoint')")
        (row,) = project.launch()
        project.await_starts(1)
        with preempting(cluster):
            (attempt,) = project.info(row["sig"])["attempts"]
        assert (attempt["cause"], attempt["limit"]) == ("preempted", None)
        assert states(project.finish()) == ["completed"]


def test_a_preemption_with_a_grace_time_does_not_count_where_slurm_would_requeue(slurm):
    slurm.grid("launcher.slurm(partition='kind', max_num_timeout=0)(mode='checkpoint')")
    slurm.wrap("scontrol", REPLY_LOST)
    slurm.launch()
    slurm.await_starts(1)
    with preempting(slurm.cluster):
        assert slurm.states() == ["pending"]
    assert states(slurm.finish()) == ["completed"]


@pytest.mark.cold_jobs(False)
def test_the_lightning_example_outlasts_its_time_limit_and_records_every_epoch_once(slurm, peers):
    use_examples(slurm)
    slurm.preload_for_all("import lightning, sklearn.datasets")
    (row,) = slurm.finish("lr=0.01", grid="lightning")
    assert outcomes(slurm, row)[0] == ("requeued", "time limit reached")
    for metric in ("train.loss", "valid.accuracy"):
        assert steps(history_of(row), metric) == list(range(10, 301, 10))
    assert row["metrics"]["valid.accuracy"] > 0.9


def test_without_requeues_time_runs_out_and_a_retry_gets_more(slurm):
    slurm.grid("launcher.slurm(time=1, max_num_timeout=0, grow_time=3)(mode='checkpoint')")
    (row,) = slurm.finish(status=1)
    assert (row["state"], row["note"]) == ("failed", "time limit reached")
    assert len(slurm.events("checkpoint")) == 1
    assert states(slurm.finish("--retry")) == ["completed"]
    assert slurm.info(row["sig"])["launch"]["resources"]["time"] == 3


def test_every_rank_checkpoints_children_are_spared_and_one_process_requeues(slurm):
    slurm.grid("launcher.slurm(nodes=2, signal='USR1')(mode='checkpoint')")
    slurm.wrap("scontrol", 'echo "$1" >> "$HERE/calls"; real "$@"')
    launch_and_warn(slurm, ranks=2, signal="USR1")
    assert states(slurm.finish()) == ["completed"]
    assert sorted(event["rank"] for event in slurm.events("checkpoint")) == [0, 1]
    assert (slurm.folder / "calls").read_text().split().count("requeue") == 1


def test_a_program_that_exits_0_from_its_own_handler_has_not_completed(slurm):
    slurm.grid("launcher(mode='own_handler')")
    row = launch_and_warn(slurm)
    slurm.finish()
    assert [outcome for outcome, _ in outcomes(slurm, row)] == ["requeued", "completed"]


@pytest.mark.parametrize("wrapper", [SIGNALLED, REPLY_LOST], ids=["signalled", "reply lost"])
def test_a_requeue_that_took_place_has_not_failed(slurm, wrapper):
    slurm.grid("launcher(mode='checkpoint')")
    slurm.wrap("scontrol", wrapper)
    row = launch_and_warn(slurm)
    slurm.finish()
    assert [outcome for outcome, _ in outcomes(slurm, row)] == ["requeued", "completed"]


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ("", "failed"),
        ("s/JobState=RUNNING/JobState=COMPLETING/", "interrupted"),
        ("s/Restarts=0/Restarts=1/", "interrupted"),
    ],
)
def test_srun_fails_the_xp_unless_slurm_is_stopping_its_job(slurm, change, outcome):
    """The wrappers stand for the moment in which the signal is still on its way."""
    slurm.grid("launcher()")
    slurm.wrap("srun", "echo 'srun: error: Unable to confirm allocation' >&2; exit 1")
    slurm.wrap("scontrol", f"real \"$@\" | sed '{change}'")
    (row,) = slurm.launch()
    wait_for(lambda: not slurm.cluster.queue())
    assert [found for found, _ in outcomes(slurm, row)] == [outcome]


def test_a_requeue_that_slurm_refuses_fails_the_xp_with_the_reason(slurm):
    slurm.grid("launcher(mode='checkpoint')")
    slurm.wrap("scontrol", '[ "$1" != requeue ] || { echo disabled >&2; exit 1; }; real "$@"')
    launch_and_warn(slurm)
    (row,) = slurm.finish(status=1)
    assert row["note"] == "preempted, and the requeue failed: disabled"


def test_requeues_stop_at_the_limit(slurm):
    slurm.grid("launcher.slurm(max_num_timeout=1)(mode='wait')")
    (row,) = slurm.launch()
    for starts in (1, 2):
        slurm.await_starts(starts)
        slurm.cluster.run("scancel", "--signal=USR2", row["job_id"])
    (row,) = slurm.finish(status=1)
    assert "after requeue 1" in row["note"]
    assert [outcome for outcome, _ in outcomes(slurm, row)] == ["requeued", "failed"]
