import json
import re

from ..support.project import files_below, states

TRACKER = """
    import json, os
    import gridlib, gridlib.metrics.trackers

    gridlib.metrics.trackers.RETRY_PAUSES_S = (0, 0, 0)

    class Noting(gridlib.Tracker):
        def note(self, *words):
            with open(gridlib.to_absolute_path("../calls"), "a") as file:
                file.write(json.dumps(words) + "\\n")

        def start(self, xp, run_id, options):
            self.note("start", run_id, xp.config["x"], options)
            return "https://tracker.example/" + run_id

        def log(self, metrics, entry):
            self.note(entry, sorted(metrics))
            if "LAB_KEY" in os.environ:
                raise ConnectionError("refused " + os.environ["LAB_KEY"])

        def finish(self, succeeded):
            self.note("finish", succeeded)
"""


def prepare(project, line):
    project.write("lab/tracking.py", TRACKER)
    project.write("gridlib.toml", '[trackers."lab.tracking:Noting"]\nteam = "a"')
    project.grid(line)
    return lambda: [
        json.loads(line) for line in (project.folder / "calls").read_text().splitlines()
    ]


def test_one_xp_is_one_run_and_a_resumed_history_is_not_sent_again(local):
    calls = prepare(local, "launcher(x=1, mode='raise')")
    local.edit('    print(f"hello', '    xp.link.load()\n    print(f"hello')
    (row,) = local.finish(status=1)
    local.open("mended")
    local.finish("--retry")
    start, train = calls()[0], ["rank", "train.loss"]
    assert start[2:] == [1, {"team": "a"}]
    assert calls() == [
        start,
        [1, train],
        ["finish", False],
        start,
        [2, train],
        [3, ["valid.loss"]],
        ["finish", True],
    ]
    assert local.info(row["sig"])["tracker"].endswith(start[1])
    local.finish("--clear", "--yes")
    assert calls()[7][1] != start[1]


def test_an_outage_gets_bounded_retries_fails_nothing_and_leaks_no_key(local):
    calls = prepare(local, "launcher()")
    (row,) = local.finish(env={"LAB_KEY": "hunter2"})
    assert row["state"] == "completed" and len(calls()) == 1 + 4
    assert "going on without the tracker" in local.run("logs", row["sig"]).stdout
    assert not any(b"hunter2" in d for d in files_below(local.store).values() if type(d) is bytes)


def offline(project):
    folders = {f"WANDB_{n}_DIR": str(project.folder / "wandb") for n in ("CACHE", "CONFIG", "DATA")}
    return {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"} | folders


def logged_steps(run):
    """A file of W&B's has each `_step` as a key, a length and so many digits, and may repeat it."""
    found = re.findall(rb"\x05_step\x82\x01(.)(\d+)", run.read_bytes())
    return sorted({int(digits[: ord(length)]) for length, digits in found})


def test_offline_runs_keep_their_metrics_and_count_on_through_a_requeue(slurm):
    slurm.write("gridlib.toml", '[trackers.wandb]\nproject = "ours"')
    own = "import wandb; wandb.init(project='theirs', dir=xp.folder / 'own').log({'private': 1})"
    slurm.edit('    print(f"hello', f'    xp.link.load(); {own}; wandb.finish()\n    print(f"hello')
    slurm.grid("launcher.slurm(mem=4)(mode='wait')")
    (row,) = slurm.launch(env=offline(slurm))
    slurm.await_starts(1)
    slurm.cluster.warn(row["job_id"])
    slurm.await_starts(2)
    slurm.open()
    slurm.finish()
    ours = sorted(slurm.store.glob("xps/*/wandb/offline-run-*/run-*.wandb"))
    assert list(map(logged_steps, ours)) == [[0], [1, 2]] and ours[0].name == ours[1].name
    assert not any(b"private" in run.read_bytes() for run in ours)
    theirs = [run.read_bytes() for run in slurm.store.glob("xps/*/own/wandb/offline-*/*.wandb")]
    assert [(b"private" in run, b"train.loss" in run) for run in theirs] == [(True, False)] * 2


def test_weights_and_biases_offline_with_a_sweeps_block(local):
    local.write(
        "c.yaml", "name: A\nwandb: {project: trial, name: 'run-{delta_desc}'}\ngrid: {x: [3]}"
    )
    key = "k" * 40
    env = offline(local) | {"WANDB_API_KEY": key}
    assert states(local.finish(grid="c.yaml", env=env)) == ["completed"]
    (run,) = local.store.glob("xps/*/wandb/offline-run-*/run-*.wandb")
    assert all(
        word in run.read_bytes() for word in (b"trial", b"run-x3", b"valid.loss", b"threads")
    )
    assert not any(key.encode() in d for d in files_below(local.store).values() if type(d) is bytes)
