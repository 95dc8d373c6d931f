"""Tables and figures for searches and for papers."""

import csv
import io
import pickle
import re

import pytest

from gridlib import Results, UsageError, function_main, get_xp, load_grid, run_grid

from ..support.project import Project
from ..support.terminal import Terminal

ACCURACY = {"steady": [0.8, 0.8, 0.8], "lucky": [0.9, 0.1, 0.2]}
SAMPLED = 0.04430375245218265


def models(launcher):
    for model in ACCURACY:
        for lr in (0.1, 0.2):
            for seed in range(3):
                launcher(model=model, lr=lr, seed=seed)


def search(launcher):
    for n in range(1, 13):
        launcher(lr=SAMPLED / n, decay=SAMPLED / n**3, dropout=n / 13, batch_size=2**n)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("comparing"))

    @function_main(dir=project.store)
    def main(model="steady", lr=0.1, seed=0, decay=0.0, dropout=0.0, batch_size=1, logs=1, power=0):
        for number in range(3 * logs):
            metrics = {"train/loss": lr + number, "valid/acc": ACCURACY[model][seed] - lr / 10}
            metrics |= {"score": 2**power} if power else {}
            get_xp().link.push_metrics(metrics | {"epoch": 10 * (number // logs), "tokens/s": 5})

    grids = {
        "models": models,
        "search": search,
        "chatty": lambda launcher: launcher(logs=10),
        "huge": lambda launcher: [launcher(power=power) for power in (1, 1024)],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setenv("XDG_CACHE_HOME", str(project.folder))
        for name, explorer in grids.items():
            run_grid(main, explorer, name, backend="local", silent=True)
    return project


@pytest.fixture
def load(lab, here):
    return lambda name, *patterns: load_grid(name, patterns, dir=lab.store)


def test_long_names_become_columns_and_files_keep_every_digit(load, lab):
    text = str(load("search"))
    assert re.search(r"# +batch_size +decay +dropout +lr +state", text)
    assert re.search(r"0 +2 +0.0443 +0.0769 +0.0443 +completed", text) and "lr=" not in text
    assert "lr=0.2 model=lucky" in str(load("models"))
    assert next(csv.DictReader(io.StringIO(load("search").export("csv"))))["lr"] == str(SAMPLED)
    assert lab.rows("search")[0]["config"]["lr"] == SAMPLED


def test_a_narrow_terminal_still_shows_a_metric(lab):
    terminal = Terminal(lab, "status", "search", "--columns", "acc", columns=60, rows=70)
    assert terminal.await_exit() == 0
    assert "lr=0.0443" in terminal.text and "0.7956" in terminal.text


def test_patterns_take_metrics(load, lab):
    assert [s.xp.cfg.seed for s in load("models", "valid.acc>0.8")] == [0, 0]
    assert len(load("models", "!acc>0.8", "lr=0.1")) == len(load("models", "valid/acc<0.8")) / 2
    with pytest.raises(UsageError, match="Did you mean 'valid/acc'"):
        load("models", "valid/ac>0.8")
    lab.grid("launcher(x=1); launcher(x=5)")
    lab.finish()
    lab.grid("launcher(x=1); launcher(x=5); launcher(x=9)")
    for pattern in ("valid.loss>2", "!valid.loss<2"):  # The third has no number to compare.
        assert [row["config"]["x"] for row in lab.launch(pattern)] == [5]


def test_a_slash_groups_like_a_dot_but_a_unit_stays_whole(load):
    groups, titles = str(load("chatty")).splitlines()[1:3]
    assert re.search(r"\| +train \| +valid", groups) and re.search(
        r"tokens/s \| +loss \| +acc", titles
    )
    assert load("models").best("valid.acc") is not None and "valid/acc" in load("models").frame()


def test_status_of_several_grids_has_a_shared_xp_once(lab):
    rows = lab.xps("status", "models", "search", "huge", "lr<0.11", "seed=0")
    assert [row["grid"] for row in rows] == ["models"] * 2 + ["search"] * 12 + ["huge"] * 2
    assert [row["index"] for row in rows] == list(range(16))
    assert len(lab.xps("status", "models", "models")) == 12
    assert "huge + chatty: 3 XPs" in lab.run("status", "huge", "chatty").stdout


def test_slices_and_sums_stay_results(load):
    grid, other = load("models"), load("huge")
    assert list(grid[4:6].frame().row) == [4, 5] and grid[:6].best("acc") in grid[:6]
    for both in (grid[:2] + other, sum([grid[:2], other]), list(grid[:2]) + other):
        assert isinstance(both, Results) and len(both.frame()) == 4
    assert list((grid[:1] + other).frame().grid) == ["models", "huge", "huge"]
    assert len((grid + grid[:3]).frame()) == 12 and "0 XPs" in str(grid[:0])
    assert len(pickle.loads(pickle.dumps(grid[:2] + other))) == 4
    assert type(grid + list("a")) is list
    grid.sort(key=lambda sheep: -sheep.xp.cfg.seed)
    assert list(grid.frame().seed)[:4] == [2] * 4


def test_the_best_over_seeds_is_not_the_luckiest_run(load):
    assert load("models").best("acc").xp.cfg.model == "lucky"
    assert load("models").best("acc", over="seed").xp.cfg.model == "steady"
    assert load("models").table(over="seed").best("acc").xp.cfg.model == "steady"


def test_latex_has_a_column_a_parameter_with_chosen_digits_and_spread(load):
    text = load("models").export("latex", over="seed", columns="acc", digits=2, spread="std")
    assert r"lr & model & n & acc \\" in text and r"0.1 & lucky & 3 & 0.39 $\pm$ 0.44 \\" in text
    frame = load("models").frame(over="seed", spread="sem")
    assert frame["valid/acc.sem"][2] == pytest.approx(0.43589 / 3**0.5, rel=1e-4)


def test_a_pivot(load, lab):
    options = {"over": "seed", "columns": "acc", "pivot": "model,lr", "digits": 2, "spread": "std"}
    text = load("models").export("latex", **options)
    assert r"model & lr=0.1 & lr=0.2 \\" in text
    assert r"lucky & 0.39 $\pm$ 0.44 & 0.38 $\pm$ 0.44 \\" in text
    assert r"steady & 0.79 & 0.78 \\" in text
    # Without `over`, no cell may hide two seeds.
    lines = lab.run("status", "models", "--pivot", "model,lr", "--format", "csv").stdout.split()
    assert len(lines) == 7 and lines[0].startswith("model,seed,")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pivot": "lr"}, "two parameters"),
        ({"pivot": "lr,lr"}, "two parameters"),
        ({"pivot": "lr,modle"}, "Did you mean 'model'"),
        ({"pivot": "lr,seed", "over": "seed"}, "seed is averaged over"),
        ({"pivot": "lr,model", "columns": "elapsed"}, "not cost"),
        ({"digits": -1}, "number of decimals"),
        ({"spread": "stdev"}, "Did you mean 'std'"),
    ],
)
def test_mistakes(load, options, message):
    with pytest.raises(UsageError, match=message):
        load("models").export("latex", **options)


def test_plots_go_into_given_axes(load):
    from matplotlib.figure import Figure

    left, right = (figure := Figure()).subplots(1, 2)
    assert load("models", "lr=0.1").plot("acc", over="seed", spread="std", ax=right) is figure
    assert (len(left.lines), len(right.lines), len(right.get_legend().get_texts())) == (0, 2, 2)
    with pytest.raises(UsageError, match="room for 1"):
        load("models").plot("acc", "loss", ax=left)


def test_an_axis_is_called_epoch_only_if_it_counts_epochs(load):
    (own,), (chatty,) = load("huge").plot("loss").axes, load("chatty").plot("loss").axes
    assert (own.get_xlabel(), list(own.lines[0].get_xdata())) == ("epoch", [0, 10, 20])
    assert (chatty.get_xlabel(), max(chatty.lines[0].get_xdata())) == ("entry", 30)


def test_a_long_legend_leaves_the_curves_their_room(load, here):
    figure = load("search").plot("loss", file=here / "a.png")
    curves, legend = figure.axes[0].get_window_extent(), figure.legends[0].get_window_extent()
    assert curves.width / figure.dpi > 3 and curves.x1 <= legend.x0 < legend.x1 <= figure.bbox.x1


def test_an_integer_that_no_float_holds(load, lab):
    assert "1.798e+308*" in lab.run("status", "huge", "--sort", "score").stdout
    assert lab.rows("huge")[1]["metrics"]["score"] == 2**1024
    assert (
        load("huge").best("score").xp.cfg.power == 1024 == load("huge", "score>9")[0].xp.cfg.power
    )
    assert list(load("huge").frame(over="power").score) == [float("inf")]
    for command in ("plot", "report"):
        assert "Saved" in lab.run(command, "huge").stdout


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_terminal_that_is_not_utf8(local, encoding):
    local.grid("launcher(mode='Noël €'); launcher(x=1)")
    env = {"PYTHONIOENCODING": encoding}
    terminal = Terminal(local, "grid", "g", env=env, encoding=encoding)
    assert terminal.await_exit() == 0 and re.search(r"No[ë?]l \?", terminal.text)
    assert "Noël €" in local.run("status", "g", "--format", "csv", env=env).stdout


def test_a_lone_command_is_named_by_its_parameters(local):
    local.write(
        "lab/train.py", "import gridlib\nmain = gridlib.command_main('true --many words')\n"
    )
    local.grid("launcher(lr=0.5)")
    assert re.search(r"\n0 +lr=0.5 +completed", local.run("grid", "g").stdout)


def test_cancel_does_not_guess_metrics_that_an_explorer_computes(local):
    hook = """
        from gridlib import Explorer

        class Percent(Explorer):
            def process_history(self, history):
                return {"loss": 100 * history[0]["train"]["loss"]}

        explorer = Percent(lambda launcher: launcher(x=9, mode="wait"))
    """
    local.write("lab/grids/g.py", hook)
    local.launch()
    local.await_starts(1)
    assert "gridlib grid g PATTERN --cancel" in local.run("cancel", "g", "loss<50", status=2).stderr
    assert local.launch("loss<50", "--cancel") == [] and local.states() == ["running"]
    local.run("cancel", "g", "x=9")


def test_a_launch_says_how_to_go_on_after_a_failure_and_when_the_best_is_a_tie(local):
    runs = "runs = [launcher(seed=1), launcher(seed=2), launcher(mode='raise')]"
    local.grid(f"{runs}\nlauncher.like(launcher.best(runs, 'valid.loss'))")
    first, second = (local.run("grid", "g", status=1).stdout for _ in range(2))
    assert "seed=1 (the first of 2 that tie)" in first and "failed earlier" not in first
    assert "1 XP failed earlier. To launch what failed, as after a fix: --retry" in second
