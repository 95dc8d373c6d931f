"""The real Lightning and Transformers, with tiny models."""

import importlib.metadata
import json
import shutil
from pathlib import Path

import pytest

import gridlib

from ..support.project import states
from ..support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("peers")

# All in one process, since the import takes far longer than the training.
AT_EVERY_BATCH = """
    import json, os, sys
    from lab.train import main

    os.environ["GRIDLIB_WARNING_SIGNAL"] = "SIGUSR2"  # As in a job.
    results = {}
    for setup, batches in %r.items():
        cases = [(0, "signal"), (5, "crash"), *((at + 1, "signal") for at in range(batches))]
        for at, how in cases:
            ends = []
            for _ in range(2 + (at == 0)):
                try:
                    ends.append(main(setup=setup, at=at, how=how))
                except (SystemExit, AssertionError) as error:
                    ends.append(str(error))
            xp = main.get_xp([f"setup={setup}", f"at={at}", f"how={how}"])
            results.setdefault(setup, []).append([at, how, ends, xp.link.load()])
    json.dump(results, open("results.json", "w"))
"""
IMPORTS = {
    "lightning": "import lightning",
    "transformers": "from transformers import GPT2LMHeadModel, Trainer",
}


def use(project, library, line="launcher()"):
    project.preload_for_all(IMPORTS[library])
    shutil.copy(Path(__file__).with_name(f"with_{library}.py"), project.root / "lab/train.py")
    shutil.copy(Path(__file__).with_name("interruption.py"), project.root / "lab")
    project.grid(line)
    project.env |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    project.env["ACCELERATE_TORCH_DEVICE"] = "cpu"  # Transformers 4 cannot resume on its "cpu:0".


def curve(history, name):
    return [(entry["step"], round(entry[name], 5)) for entry in history if name in entry]


def steps(history, name):
    return [step for step, _ in curve(history, name)]


def history_of(row):
    return list(map(json.loads, Path(row["folder"], "history.jsonl").read_text().splitlines()))


@pytest.mark.parametrize(
    ("library", "valid", "train", "setups"),
    [
        ("lightning", "val_loss", "train_loss", {"epochs": 9, "steps": 8, "early": 9, "two": 12}),
        ("lightning", "val_loss", "train_loss", {"often": 9, "steps only": 8, "accumulating": 9}),
        ("lightning", "val_loss", "train_loss", {"skipping": 12, "finder": 9}),
        ("transformers", "eval_loss", "loss", {"epochs": 9, "steps": 8, "unsaved": 9}),
        ("transformers", "eval_loss", "loss", {"early": 9, "two": 12}),
    ],
)
def test_a_stop_at_any_batch_gives_the_curves_of_an_unbroken_run(
    local, library, valid, train, setups
):
    use(local, library)
    local.python(AT_EVERY_BATCH % setups)
    for setup, cases in json.loads((local.root / "results.json").read_text()).items():
        (*_, unbroken), *broken = cases  # That one was run again, and so resumed at its end.
        expected = {"epochs": [3, 6, 9], "early": [3, 6, 9], "two": [3, 6, 9, 12]}
        assert steps(unbroken, valid) == expected.get(setup, steps(unbroken, valid)), setup
        assert len(set(curve(unbroken, valid))) > 1 and len(curve(unbroken, "test_loss")) == 1
        for at, how, (first, second), history in broken:
            case = f"{setup}, {how} at batch {at}"
            assert ("stopped by SIGUSR2" if how == "signal" else "bad luck") in first, case
            assert second is None, case
            assert curve(history, valid) == curve(unbroken, valid), case
            assert curve(history, "test_loss") == curve(unbroken, "test_loss"), case
            assert steps(history, train) == steps(unbroken, train), case
            assert history[-2]["epoch"] == unbroken[-2]["epoch"], case
    files = [path.relative_to(local.root) for path in local.root.rglob("*") if path.is_file()]
    assert {path.parts[0] for path in files} == {"lab", "outputs", "results.json"}


@pytest.mark.parametrize(
    ("library", "line", "valid"),
    [
        ("lightning", "launcher.slurm(tasks_per_node=2, signal='USR1')(devices=2", "val_loss"),
        ("lightning", "launcher.slurm(signal='USR1')(devices=2", "val_loss"),
        ("transformers", "launcher.slurm(tasks_per_node=2, signal='USR1')(", "eval_loss"),
    ],
    ids=["lightning under srun", "lightning's own ranks", "transformers"],
)
def test_two_ranks_stop_together_and_resume_after_a_requeue(slurm, library, line, valid):
    line += ", " * line.endswith("2") + "at=5, how='wait')"
    use(slurm, library, line.replace("slurm(", "slurm(mem=4, "))
    (row,) = slurm.launch()
    wait_for(Path(row["folder"], "interrupted").exists, lambda: slurm.run("logs", row["sig"]))
    slurm.cluster.warn(row["job_id"], "USR1")
    (row,) = slurm.finish()
    attempts = slurm.info(row["sig"])["attempts"]
    assert [(own["outcome"], own["cause"]) for own in attempts] == [
        ("requeued", "preempted"),
        ("completed", ""),
    ]
    assert "stopped by SIGUSR1 at step 5" in slurm.run("logs", row["sig"], "--attempt", 1).stdout
    assert steps(history_of(row), valid) == [3, 6, 9] and row["metrics"].get("ranks", 2) == 2


@pytest.mark.parametrize(
    ("library", "valid"), [("lightning", "val_loss"), ("transformers", "eval_loss")]
)
def test_a_race_stops_the_trainer_and_without_the_race_it_goes_on(local, library, valid):
    body = "race(setup='long', lr=0.05); race(setup='long', lr=1e-5)"
    use(local, library, f"race = launcher.race({valid!r}, steps=20, first=2)\n{body}")
    _, loser = rows = local.finish("--workers=1")
    assert states(rows) == ["completed", "stopped"] and "test_loss" not in loser["metrics"]
    assert steps(history_of(loser), valid) == [3, 6]
    assert "stopped by its race" in local.run("logs", loser["sig"]).stdout
    local.grid(f"race = launcher\n{body}")
    assert states(local.finish()) == ["completed"] * 2
    assert steps(history_of(loser), valid) == list(range(3, 61, 3))


def test_ranks_that_would_train_apart_are_refused(local):
    use(local, "lightning", "launcher.slurm(tasks_per_node=2)()")
    (row,) = local.finish(status=1)
    assert "has 2 processes and its trainer expects 1" in row["note"]


HABITS = """
    import lightning as pl, pytest, torch
    from gridlib import UsageError, attach, function_main, get_xp
    from lab.train import Model

    data = torch.utils.data.DataLoader(torch.zeros(3))

    def trainer(name="", **options):
        return attach(pl.Trainer(max_epochs=3, logger=False, **options), name)

    @function_main(name="unnamed")
    def unnamed():
        for _ in range(2):
            trainer().fit(Model(0.1, int), data, data)

    with pytest.raises(UsageError, match="Give each a name"):
        unnamed(())

    class Picky(Model):
        def configure_callbacks(self):
            return pl.pytorch.callbacks.ModelCheckpoint("shared", monitor="val_loss")

        def on_train_epoch_start(self):
            self.logger.experiment.add_image("a", None)
            assert not (crashes and self.current_epoch == 2), "bad luck"

    @function_main(name="best", metrics_from="m.csv")
    def best():
        (own := trainer()).fit(Picky(0.1, int), data, data)
        (get_xp().folder / "m.csv").write_text("val_loss,bleu\\n7,31\\n")
        own.test(dataloaders=data, ckpt_path="best")
        return own.checkpoint_callback.best_model_path

    crashes = True
    with pytest.raises(AssertionError, match="bad luck"):
        best(())
    crashes, folder = False, best.get_xp().folder
    assert [path.name for path in (folder / "resume").iterdir()] == ["1b.ckpt"]  # After epoch 2.
    assert best(()) == str(folder / "shared/epoch=2-step=9.ckpt")
    assert best.get_xp().link.load()[-1] == {"bleu": 31}
"""


IN_EVERY_VALIDATION = """
    import contextlib
    from lab.train import main

    def run(setup, at):
        for _ in range(1 + bool(at)):
            with contextlib.suppress(AssertionError):
                main(setup=setup, at=at, how="crash")
        xp = main.get_xp([f"setup={setup}", f"at={at}", "how=crash"])
        assert (xp.folder / "steps").read_text().split() == list("012345678"), (setup, at)
        points = ((k, entry["step"], v) for entry in xp.link.load() for k, v in entry.items())
        return sorted(point for point in points if "loss" in point[0])

    for setup, skipped in ("saving", ""), ("saving often", "train_loss"):
        unbroken = [point for point in run(setup, 0) if point[0] != skipped]
        for at in 1, 5, 9:
            broken = [point for point in run(setup, at) if point[0] != skipped]
            assert broken == unbroken, (setup, at, broken, unbroken)
"""


def test_a_crash_in_a_validation_repeats_no_step_and_no_opening_validation(local):
    use(local, "lightning")
    local.python(IN_EVERY_VALIDATION)


def test_habits_of_lightnings_users(local):
    use(local, "lightning")
    local.python(HABITS)


def test_a_cancel_saves_although_the_loaders_workers_die_and_files_add_no_doubles(local):
    use(local, "lightning", "launcher(at=5, how='wait')")
    local.edit("torch.zeros(3 * devices)", "torch.zeros(3), num_workers=1")
    (row,) = local.launch("--metrics-from", "lightning_logs")
    wait_for(Path(row["folder"], "interrupted").exists)
    local.run("cancel", "g")
    wait_for(lambda: local.info(row["sig"])["attempts"][0]["outcome"])
    assert "stopped by SIGTERM at step 5" in local.run("logs", row["sig"]).stdout
    assert steps(history_of(row), "val_loss") == [3]


def test_lightning_may_spawn_its_ranks(local):
    use(local, "lightning", "launcher(devices=2, strategy='ddp_spawn')")
    (row,) = local.finish()
    assert steps(history_of(row), "val_loss") == [3, 6, 9] and row["metrics"]["ranks"] == 2
    assert steps(history_of(row), "test_loss") == [9]
    assert list(Path(row["folder"], "checkpoints").glob("epoch=2*.ckpt"))


def test_anything_else_is_refused():
    with pytest.raises(gridlib.UsageError, match="not a dict"):
        gridlib.attach({})


BRANCHES = """
    import json
    from lab.train import main

    def run(source=None, **params):
        given = {"publish": 3, "setup": "steps", **params}
        tag = {"@from": source} if source else {}
        main(tag, **given)
        words = [f"{key}={value}" for key, value in given.items()]
        return main.get_xp(words + [f'@from="{one / ""}"' for one in tag.values()])

    trunk = run()
    xps = [trunk, run(trunk.at(3)), run(trunk.at(3), lr=0), run(trunk, setup="longer")]
    results = [[xp.link.load(), [one.step for one in xp.checkpoints()]] for xp in xps]
    json.dump(results, open("results.json", "w"))
"""


@pytest.mark.parametrize(
    ("library", "valid", "alias"),
    [
        ("lightning", "val_loss", "trainer.ckpt"),
        ("transformers", "eval_loss", "trainer/model.safetensors"),
    ],
)
def test_a_trainer_publishes_and_its_branches_resume_with_their_own_settings(
    local, library, valid, alias
):
    use(local, library)
    local.python(BRANCHES)
    results = json.loads((local.root / "results.json").read_text())
    (trunk, same, frozen, longer), published = zip(*results, strict=True)
    assert published == ([3, 6], [6], [6], [9, 12])
    assert len(list(local.store.glob(f"xps/*/.published/*/{alias}"))) == 6
    assert curve(same, valid) == curve(trunk, valid)
    later = {loss for step, loss in curve(frozen, valid) if step > 3}
    assert len(later) == 1 and later.isdisjoint(dict(curve(trunk, valid)[-1:]).values())
    assert curve(longer, valid)[: len(curve(trunk, valid))] == curve(trunk, valid)
    assert steps(longer, "test_loss") == [8, 12]
    if library == "transformers":  # Its source's schedule had come down to 0.
        logs_the_next_rate = importlib.metadata.version(library).startswith("4.50.")
        steps_left = 3 if logs_the_next_rate else 4
        assert dict(curve(longer, "learning_rate"))[9] == round(0.05 * steps_left / 12, 5)


def test_a_branch_of_transformers_has_its_own_copy_of_the_best_model(local):
    use(local, "transformers")
    local.edit(
        '"metric_for_best_model": "loss"',
        '"metric_for_best_model": "loss", "greater_is_better": True',
    )
    local.python("""
        import json, shutil
        from lab.train import main

        main(setup="early", publish=6)
        trunk = main.get_xp(["setup=early", "publish=6"])
        shutil.rmtree(trunk.folder / "shared-by-all")
        main({"@from": trunk.at(6)}, setup="early")
    """)
    files = local.store.glob("xps/*/history.jsonl")
    histories = [history_of({"folder": file.parent}) for file in files]
    best = [dict(curve(history, "eval_loss"))[3] for history in histories]
    assert [curve(history, "test_loss")[0][1] for history in histories] == best == [best[0]] * 2
