"""XPs as values, for every main; names, `best` and tables; and what is refused."""

import argparse
import json
import sys
import time
from pathlib import Path

import pytest

import gridlib
from gridlib import Explorer, UsageError, function_main, get_xp, load_grid, run_grid

from ..support.declaring import declared

pytestmark = pytest.mark.usefixtures("here")


def report(value):
    get_xp().link.push_metrics({"got": [str(item) for item in value]})


def function(here):
    def use(files: list[Path]):
        report(files)

    return function_main(name="use")(use)


def text(here):
    def use(files: list[str]):
        report(file.strip() for file in files)

    return function_main(name="use")(use)


def parser(here):
    own = argparse.ArgumentParser()
    own.add_argument("--files", type=Path, nargs="+")
    return gridlib.argparse_main(own, name="use")(lambda args: report(args.files))


def hydra(here):
    (here / "config.yaml").write_text("files: []")
    return gridlib.hydra_main("config", here, version_base="1.2", name="use")(
        lambda cfg: report(cfg.files)
    )


def runner(here):
    return gridlib.runner_main({"x": lambda config: report(config["files"])}, name="use")


def command(here):
    file = "open(os.environ['GRIDLIB_METRICS'], 'a')"
    code = f"import json, os, sys; print(json.dumps(dict(got=sys.argv[2:])), file={file})"
    return gridlib.command_main([sys.executable, "-c", code], name="use")


@pytest.mark.parametrize("kind", [function, text, parser, hydra, runner, command])
def test_every_main_gets_the_paths(here, kind):
    @function_main
    def first(x=0):
        (get_xp().folder / "a b").mkdir()
        (get_xp().folder / "a b/c.pt").touch()

    use = kind(here)

    def explorer(launcher):
        one, two = launcher(x=1), launcher(x=2)
        launcher.using(use)(
            {"runner": "x"} if kind is runner else {}, files=[one, two / "a b" / "c.pt"]
        )

    one, two, last = run_grid(first, explorer, "g", silent=True)
    assert last.xp.link.load() == [{"got": [str(one.xp.folder), f"{two.xp.folder}/a b/c.pt"]}], (
        last.note
    )
    assert str(here) not in str(last.xp.delta) and last.xp.config["@main"] == "use"


def test_gin_gets_the_paths(local):
    local.write("lab/base.gin", "")
    local.write(
        "lab/train.py",
        """
        import gin, gridlib

        @gin.configurable
        def fit(x=0, init=None):
            gridlib.get_xp().link.push_metrics({"init": str(init)})
            (gridlib.get_xp().folder / "a.pt").touch()

        @gridlib.gin_main("base.gin", name="fit")
        def main():
            fit()
        """,
    )
    local.grid("launcher({'fit.init': launcher({'fit.x': 1}) / 'a.pt'})")
    first, second = local.finish()
    assert second["metrics"]["init"] == f"{first['folder']}/a.pt"


def plan(explorer, main=None):
    return run_grid(
        main or function_main(lambda x=0, source=None: None),
        explorer,
        "g",
        dry_run=True,
        silent=True,
    )


def test_a_name_counts_in_signatures_and_after_does_not():
    def program(x=0): ...

    mains = [function_main(name=name)(program) for name in (None, "a", "b")]
    assert len({declared(main, x=1).sig for main in mains}) == 3
    _, second = plan(lambda launcher: launcher.after(launcher(x=2))(x=1), mains[0])
    assert second.xp.sig == declared(mains[0], x=1).sig


def test_an_xp_that_is_given_anothers_signature_waits_for_it(capsys):
    def explorer(launcher):
        launcher(source=f"//sig/{launcher(x=1).sig}")
        launcher(x=2, name=launcher.get_xp(x=2).sig)

    main = function_main(exclude=["name"])(lambda x=0, source=None, name="": None)
    run_grid(main, explorer, "g", dry_run=True)
    assert "Submit 1 XP later" in capsys.readouterr().out


def test_like_does_not_need_an_input_that_is_replaced():
    def explorer(launcher):
        first = launcher.after(launcher(x=1))(source=launcher(x=2))
        launcher.like(first)(source=launcher(x=3))

    main = function_main(lambda x=0, source=None: get_xp().link.push_metrics({"y": 1 / (x - 2)}))
    *_, first, _, second = run_grid(main, explorer, "g", silent=True)
    assert (first.state(), second.state()) == ("BLOCKED", "COMPLETED")


def test_using_keeps_the_resources_and_drops_the_parameters():
    other = function_main(name="other", slurm=gridlib.SlurmConfig(time=7, mem=3))(lambda y=0: None)

    def explorer(launcher):
        launcher.bind(x=1).slurm(mem=5, comment="kept").using(other)(y=1)

    (sheep,) = run_grid(function_main(lambda x=0: None), explorer, "g", silent=True)
    (batch,) = Path("outputs/batches").glob("*/manifest.json")
    assert json.loads(batch.read_text())["resources"] == {"time": 7, "mem": 5, "comment": "kept"}
    assert sheep.xp.config == {"y": 1, "@main": "other"}


def elsewhere():
    return function_main(dir="elsewhere")(lambda x=0: None).get_xp()


@pytest.mark.parametrize(
    ("explorer", "message"),
    [
        (
            lambda go: (go(), go.using(function_main(lambda: None))()),
            "only one main without a name",
        ),
        (
            lambda go: [go.using(function_main(name="a")(lambda: None))() for _ in "12"],
            "both named 'a'",
        ),
        (lambda go: go(source=elsewhere()), "is in the store .*elsewhere"),
        (lambda go: go.after(elsewhere())(), "is in the store"),
        (lambda go: go.best([], "loss"), "no XP to choose"),
        (lambda go: go.best([go()], "speed"), "speed is best.*maximize=True"),
        (lambda go: go.best([go()], "loss", over="sead"), "sead"),
        (lambda go: go.best([go()], "loss", top=0), "`top` must be"),
        (lambda go: go.best([go().sig], "loss"), "takes XPs"),
        (lambda go: go.best([go(x=time.time_ns())], "loss"), "declares other XPs each time"),
        (lambda go: go.after(go())(), "none could start"),
        (lambda go: go(source=go() / "../other"), "not inside"),
        (lambda go: go(source=f"{go()}/model.pt"), 'Write xp / "file"'),
        (lambda go: function_main(lambda source: None)(source=go()), "here and now"),
        (lambda go: go.using(print), "is not a main"),
        (lambda go: go(sorce=go.best([go()], "loss")), "sorce"),
        (lambda go: go.like(go.best([go()], "loss"))(sead=1), "sead"),
        (lambda go: go.like(go.best([go()], "loss") / "model.pt"), "takes XPs"),
        (lambda go: function_main(name="a b")(print), "cannot name a main"),
    ],
)
def test_bad_input_is_refused_before_anything_is_submitted(here, explorer, message):
    with pytest.raises(UsageError, match=message):
        run_grid(function_main(lambda x=0, source=None: None), explorer, "g", silent=True)
    assert not (here / "outputs").exists()


def test_blocks_names_patterns_and_means_know_inputs(here):
    prepare = function_main(name="prepare")(
        lambda vocab=1000: get_xp().link.push_metrics({"words": vocab})
    )
    evaluate = function_main(name="evaluate")(
        lambda model=None: get_xp().link.push_metrics({"bleu": 3})
    )

    @function_main
    def train(data=None, seed=0):
        is_large = '"words": 8000' in (data / "history.jsonl").read_text()
        get_xp().link.push_metrics({"loss": [0.1, 0.9][seed] if is_large else 0.4})

    class Losses(Explorer):
        def process_history(self, history):
            return {"loss": history[-1]["loss"]}

    @Losses
    def explorer(launcher):
        datas = [launcher.using(prepare)(vocab=vocab) for vocab in (1000, 8000)]
        runs = [launcher(data=data, seed=seed) for data in datas for seed in (0, 1)]
        for over in (None, "seed"):
            launcher.using(evaluate)(model=launcher.best(runs, "loss", over=over))

    results = run_grid(train, explorer, "g", silent=True)
    _, preparing, training, evaluating, _ = str(results).split("\n\n")
    assert "words" in preparing and "loss" not in preparing and "words" not in training
    assert "data.vocab=8000 seed=1" in training
    assert [line.split()[1] for line in evaluating.splitlines()[2:]] == [
        "model.data.vocab=8000",
        "model.data.vocab=1000",
    ]
    assert results._repr_html_().count("<table>") == 3
    assert len(chosen := load_grid("g", ["data.vocab=8000"])) == 2
    assert chosen.frame()["data.vocab"].tolist() == [8000] * 2
    means = load_grid("g", ["data.vocab>0"]).frame(over="data.vocab")
    assert means["loss"].tolist() == pytest.approx([0.25, 0.65])
    assert "evaluate" in results.export("csv", over="seed")
    (axes,) = results.plot("loss", against="data.vocab").axes
    assert axes.get_xlabel() == "data.vocab"
    assert [text.get_text() for text in axes.figure.legends[0].texts] == ["seed=0", "seed=1"]
    assert [len(load_grid("g", [word])) for word in ("prepare", "train", "evaluate")] == [2, 4, 2]
