import csv
import io
import math

import pytest
from hypothesis import given, strategies as st

from gridlib import UsageError, function_main, get_xp, load_grid, run_grid
from gridlib.ranking.statistics import estimate

NASTY = "=1+$x^2$ <b>_&\\input|*\x1b[2J"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")

    @function_main(dir=folder / "store")
    def main(lr=0.1, seed=0, task="a", fixed=1):
        for epoch, dip in enumerate([3, 0, 1], 1):
            loss = lr * 10 + seed + dip
            valid = {"loss": loss, "acc": 1 / loss, "gap": lr}
            get_xp().link.push_metrics(
                {"step": 100 * epoch + seed, "train": {"loss": lr}, "valid": valid}
            )
        assert (lr, seed) != (10, 2)

    def explorer(launcher):
        for lr in (10, 0.1):
            for seed in range(3):
                launcher(lr=lr, seed=seed, fixed=2)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("XDG_CACHE_HOME", str(folder))
        run_grid(main, explorer, "g", backend="local", silent=True)
        run_grid(
            main,
            lambda run: [run(task=t) for t in ("b", NASTY)],
            "text",
            backend="local",
            silent=True,
        )
    return folder / "store"


@pytest.fixture
def results(store, here):
    return load_grid("g", dir=store)


def test_intervals_equal_scipys():
    from scipy import stats

    @given(
        st.lists(st.integers(-999, 999), min_size=2, max_size=300).filter(lambda v: len(set(v)) > 1)
    )
    def check(values):
        mean, margin, n = estimate(values)
        expected = stats.t.interval(0.95, n - 1, sum(values) / n, stats.sem(values))
        assert (mean - margin, mean + margin) == pytest.approx(expected, rel=1e-8, abs=1e-6)

    check()
    assert estimate([1]) == (1, None, 1) and math.isnan(estimate([1, math.nan]).mean)


def test_sort_top_columns_and_the_best_mark(results):
    assert list(results.frame(sort="acc", top=2).row) == [3, 4]
    assert list(results.frame(sort="valid.loss", reverse=True, top=1).row) == [2]
    assert list(results.frame(sort="seed").row) == [0, 3, 1, 4, 2, 5]
    text = str(results.table(columns="valid.loss,gap"))
    assert text.count("*") == 1 and "2.000*" in text and "acc" not in text
    assert str(results.table(columns="gap", maximize="gap")).count("10.00*") == 2  # One failed.


def test_the_best_epoch_and_the_best_xp(results):
    frame = results.frame(best="valid.loss")
    assert set(frame.epoch) == {2} and frame["valid.loss"].min() == 1
    assert set(results.frame().epoch) == {3}
    assert results.best("acc").xp.cfg.lr == 0.1
    assert results.best("valid.loss", maximize="loss").xp.cfg.seed == 1  # Seed 2 has failed.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.frame(sort="loss"), "train.loss or valid.loss"),
        (lambda r: r.frame(columns="valid.los"), "Did you mean"),
        (lambda r: r.frame(over="sed"), "Did you mean 'seed'"),
        (lambda r: r.best("gap"), "--maximize"),
        (lambda r: r.frame(best="gap"), "--maximize"),
        (lambda r: r.plot("los"), "Unknown metric"),
        (lambda r: r.plot(file="a.gif"), "must end in"),
    ],
)
def test_mistakes(results, call, message):
    with pytest.raises(UsageError, match=message):
        call(results)


def test_folding_counts_completed_xps_and_shows_a_group_that_lacks_some(results):
    frame = results.frame(over="seed")
    assert (list(frame.n), list(frame.of), list(frame.lr)) == ([2, 3], [3, 3], [10, 0.1])
    assert list(frame["valid.loss"]) == [101.5, 3] and "seed" not in frame
    assert frame["valid.loss.ci95"][1] == pytest.approx(4.3027 / math.sqrt(3), rel=1e-4)
    text = str(results.table(over="seed"))
    assert "2 of 3" in text and "3.0 ± 2.5" in text and "*" not in text
    assert "\n" + r"0.1 & 3 & 3.0 $\pm$ 2.5 \\" in results.export(
        "latex", over="seed", columns="valid.loss"
    )


def test_a_row_a_step(results):
    steps = results.steps()
    assert list(steps.query("lr == 0.1 and seed == 1")["valid.loss"]) == [5, 2, 3]


def test_text_stays_text_in_every_export_and_plot(store, here):
    results = load_grid("text", dir=store)
    texts = {format: results.export(format) for format in ("csv", "markdown", "latex")}
    assert not any("\x1b" in text for text in texts.values())
    assert list(csv.DictReader(io.StringIO(texts["csv"])))[1]["task"].startswith("'=1+")
    assert r"\$x^2\$ &lt;b>\_&amp;\\input\|\*" in texts["markdown"]
    assert (
        r"\$x\textasciicircum{}2\$ \textless{}b\textgreater{}\_\&\textbackslash{}input"
        in texts["latex"]
    )
    figure = results.plot("acc", panel="task", title=r"$\nosuch$", file="a.png")
    assert len(figure.axes) == 2 and (here / "a.png").read_bytes().startswith(b"\x89PNG")


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_curves_with_a_band_and_a_legend_of_what_differs(results):
    figure = results.plot("loss", over="seed", limit=2)
    (axes,) = figure.axes
    assert legend(figure) == ["lr=10.0 (2 of 3)", "lr=0.1"]
    assert [list(line.get_ydata()) for line in axes.lines][3] == [5, 2]
    assert len(axes.collections) >= 2 and len(axes.get_legend().texts) == 2


def test_seeds_that_log_at_other_steps_are_interpolated(store, here):
    (line,) = (
        load_grid("g", "lr=0.1", store).plot("valid.loss", over="seed", x="step").axes[0].lines
    )
    assert list(line.get_xdata()) == [200, 300]
    assert list(line.get_ydata()) == pytest.approx([2.03, 2.99])


def test_a_metric_against_a_parameter_and_several_grids(results, store):
    figure = results.plot("valid.loss", against="lr", over="seed")
    drawn = [bars[0] for bars in figure.axes[0].containers]
    assert [line.get_xydata().tolist() for line in drawn] == [[[0.1, 3]], [[10, 101.5]]]
    assert legend(figure)[-1] == "(2 of 3)" and drawn[1].get_linestyle() == "None"
    both = load_grid("g", "3", store).plot("acc", also=[load_grid("text", "0", store)])
    assert legend(both) == ["g fixed=2 task=a", "text fixed=1 task=b"]


def test_a_metric_against_another_on_a_logarithmic_axis(results):
    (axes,) = results.plot("valid.loss", against="train.loss", over="seed", logx=True).axes
    points = [bars[0].get_xydata().tolist() for bars in axes.containers]
    assert points == [[[10, 101.5]], [[0.1, 3]]]
    assert (axes.get_xlabel(), axes.get_xscale()) == ("train.loss", "log")
    (axes,) = results[3:].plot("gap", against="valid.loss", logx=True).axes
    assert "3" in [label.get_text() for label in axes.get_xticklabels(minor=True)]
    (axes,) = results.plot("gap", against="valid.loss", over="seed", spread="std").axes
    assert axes.containers[1][2][0].get_segments()[0].tolist() == [[2, 0.1], [4, 0.1]]
    for direction, losses in (("maximize", [1, 2, 3]), ("minimize", [4, 5, 6])):
        entry = {"best": "valid.acc", direction: "valid.acc"}
        (axes,) = results[3:].plot("gap", against="valid.loss", **entry).axes
        assert [bars[0].get_xdata()[0] for bars in axes.containers] == losses
    for options, message in (
        ({"against": "seed", "logx": True}, "no place for 0"),
        ({"against": "los"}, "Unknown parameter or metric"),
        ({"against": "lr", "x": "step"}, "Give one"),
    ):
        with pytest.raises(UsageError, match=message):
            results.plot("acc", **options)


def test_from_the_shell(local, store):
    flags = ["--dir", store]
    for name, start in (("a.svg", b"<?xml"), ("a.pdf", b"%PDF")):
        local.run("plot", "g", "text", "seed=0", "-m", "acc", "-o", name, *flags)
        assert (local.root / name).read_bytes().startswith(start)
    assert "No XP matches" in local.run("plot", "g", "seed=99", *flags, status=2).stderr
    table = local.run("status", "g", "--over", "seed", "--format", "markdown", *flags).stdout
    assert table.startswith("| name | n |") and len(table.splitlines()) == 4
    assert [row["index"] for row in local.xps("status", "g", "--sort=acc", "--top=1", *flags)] == [
        3
    ]


def test_a_folded_row_names_defaults_too(local):
    local.grid("launcher(); launcher(x=5); launcher(lr=0.5)")
    local.finish()
    table = local.run("status", "g", "--over", "seed", "--format", "markdown").stdout
    names = [line.split("|")[1].strip() for line in table.splitlines()[2:]]
    assert names == ["lr=0.1 x=0", "lr=0.1 x=5", "lr=0.5 x=0"]
