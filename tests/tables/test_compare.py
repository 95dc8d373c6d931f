"""`gridlib compare` and `Results.compare`, and the same bold in other tables."""

import csv
import io
import json
import math
import re
import shutil
import statistics
import subprocess
from pathlib import Path

import pytest

from gridlib import UsageError, function_main, get_xp, load_grid, run_grid

from ..support.choosing import finished
from ..support.project import Project
from ..support.waiting import need

NASTY = "50%_$x^2$ <b>&\\input{a}|#~ --lr `é α 中 [1]*"
SECRET = "hf_" + "Ab1" * 12
SKILL = {"base": 0.70, "close": 0.796, "ours": 0.80, "brittle": 0.95, "nan": math.nan}
NOISE = {
    "base": [0.011, -0.008, 0.002, -0.004],
    "close": [-0.006, 0.009, 0.001, -0.003],
    "ours": [0.007, -0.009, 0.004, 0.0],
}
METHODS = list(NOISE)


def accuracy(method, seed, dataset="easy", lr=0.1):
    """Seed 0 is lucky for lr=0.3. On the hard data all methods are equal."""
    skill = SKILL.get(method, 0.5) if dataset == "easy" else 0.6
    luck = 0.2 if (lr, seed) == (0.3, 0) else 0
    return skill + luck - abs(lr - 0.1) / 10 + NOISE.get(method, NOISE["ours"])[seed % 4]


def mean_of(method, seeds, **more):
    return pytest.approx(statistics.mean(accuracy(method, seed, **more) for seed in seeds))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("compare"))

    @function_main(dir=project.store)
    def main(method="base", dataset="easy", lr=0.1, seed=0, name=""):
        xp = get_xp()
        value = accuracy(method, seed + xp.repetition, dataset, lr)
        for dip in (0.1, 0, 0.05):
            xp.link.push_metrics({"valid": {"accuracy": value - dip, "gap": 1 - value}})
        xp.link.push_metrics({"test": {"accuracy": value}})
        (xp.folder / "model").write_text(str(value))
        assert (method, seed) != ("brittle", 2)

    @function_main(name="evaluate")
    def evaluate(model: Path, seed=0, beam=1):
        get_xp().link.push_metrics({"bleu": float(model.read_text()) + seed / 1000})

    def runs(launcher, methods=METHODS, seeds=range(4), **more):
        return [launcher(method=m, seed=seed, **more) for m in methods for seed in seeds]

    def evaluated(launcher, trained, seeds=(0,)):
        for run in trained:
            for seed in seeds:
                launcher.using(evaluate)(model=run / "model", seed=seed)

    def tuned(launcher, seeds=range(2)):
        return [run for lr in (0.1, 0.3) for run in runs(launcher, ["base", "ours"], seeds, lr=lr)]

    def fresh(launcher):
        tuned(launcher, [0])
        for method in ("base", "ours"):
            evaluated(launcher, launcher.replicate(launcher(method=method, lr=0.3), 3))

    def winners(launcher):
        for method in ("base", "ours"):
            candidates = [launcher(method=method, lr=lr) for lr in (0.1, 0.3)]
            evaluated(launcher, [launcher.best(candidates, "valid.accuracy")])

    def repeated(launcher):
        for method in ("base", "ours"):
            launcher.replicate(launcher(method=method), 3, over="repetition")

    def sized(launcher):
        """Its other parameter has values that look like fresh seeds."""
        for size in (1_905_000, 1_906_000):
            launcher.replicate(launcher(name=str(size)), 2)

    grids = {
        "sized": sized,
        "plain": lambda run: [runs(run, dataset=dataset) for dataset in ("easy", "hard")],
        "flawed": lambda run: [runs(run, [*SKILL], range(3)), run(method="lone")],
        "tuned": tuned,
        "broken": lambda run: [runs(run, ["brittle"], [1, 2], lr=lr) for lr in (0.1, 0.3)],
        "fresh": fresh,
        "winners": winners,
        "stages": lambda run: evaluated(run, tuned(run), seeds=range(2)),
        "beams": lambda run: [run.using(evaluate)(model=run() / "model", beam=n) for n in (1, 2)],
        "repeated": repeated,
        "elsewhere": lambda run: [runs(run, ["ours"]), runs(run, ["base"], dataset="hard")],
        "lucky": lambda run: [
            evaluated(run, run.best(runs(run, [method]), "valid.accuracy", top=2))
            for method in ("base", "ours")
        ],
        "unevaluated": lambda run: [evaluated(run, runs(run, ["ours"])), runs(run, ["brittle"])],
        "named": lambda run: [run(seed=seed, name=f"run{seed}") for seed in range(2)],
        "text": lambda run: runs(run, ["ours", NASTY, f"token={SECRET}"], range(2)),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setenv("XDG_CACHE_HOME", str(project.folder))
        patch.setenv("GRIDLIB_BACKEND", "local")
        for name, explorer in grids.items():
            finished(explorer, name, main)
    return project


@pytest.fixture
def load(lab, here):
    return lambda name, *patterns, **options: load_grid(name, patterns, lab.store, **options)


@pytest.fixture
def compare(load):
    def compared(name, *patterns, metric="test.accuracy", **options):
        return load(name, *patterns).compare(metric, **{"rows": "method"} | options)

    return compared


def field(comparison, name):
    return [cell[name] for cell in comparison.cells]


def bold_in(markdown):
    return [line.split()[1] for line in markdown.splitlines() if "**" in line]


def test_the_cells_are_scipys(lab):
    from scipy import stats

    words = ["compare", "plain", "--rows", "method", "--per", "dataset", "-m", "test.accuracy"]
    cells = json.loads(lab.run(*words, "--json").stdout)["cells"]
    assert [(cell["column"], cell["row"]) for cell in cells if cell["bold"]] == [
        ("easy", "close"),
        ("easy", "ours"),
    ]
    values = {method: [accuracy(method, seed) for seed in range(4)] for method in METHODS}
    for cell in cells[:3]:
        expected = stats.ttest_1samp(values[cell["row"]], 0).confidence_interval()
        assert (cell["low"], cell["high"], cell["n"]) == pytest.approx((*expected, 4))
    alone = [stats.ttest_rel(values[method], values["ours"]).pvalue for method in METHODS[:2]]
    assert [cell["p"] for cell in cells[:3]] == pytest.approx([3 * alone[0], alone[1], None])

    text = lab.run(*words).stdout
    assert re.search(r"\nours +\| 0\.80\d ± 0\.011\* +0\.60\d ± 0\.011\n", text)
    low, high = stats.ttest_rel(values["ours"], values["base"]).confidence_interval()
    assert f"easy: ours is ahead of base by 0.1003 (95% interval {low:.4f} to {high:.4f}," in text
    assert re.search(r"on hard: these seeds cannot tell ours from \w+ \(a lead of 0\.000", text)
    assert re.search(r"but these seeds cannot tell ours from close .*about \d+ seeds would", text)


def test_a_baseline_takes_the_place_of_the_best(compare):
    against = compare("plain", "dataset=easy", baseline="base")
    assert [p is not None and p < 0.05 for p in field(against, "p")] == [False, True, True]
    assert field(against, "column") == ["test.accuracy"] * 3
    by_number = compare("tuned", "method=ours", rows="lr", baseline="3e-1")
    assert [p is None for p in field(by_number, "p")] == [False, True]


def test_seeds_that_only_overlap_get_welchs_test_on_all_of_them(load):
    from scipy import stats

    both = load("plain", "dataset=easy", "method=ours") + load("flawed", "method=close")
    comparison = both.compare("test.accuracy", rows="method")
    values = [[accuracy(m, seed) for seed in range(n)] for m, n in (("ours", 4), ("close", 3))]
    assert field(comparison, "p")[1] == pytest.approx(stats.ttest_ind(*values, equal_var=False)[1])
    assert "(n=4)" in str(comparison) and "(n=3)" in str(comparison)


def test_repetitions_are_the_unit_where_no_seed_varies_and_are_not_paired(compare):
    from scipy import stats

    comparison = compare("repeated")
    values = [[accuracy(method, n) for n in (1, 2, 3)] for method in ("base", "ours")]
    assert field(comparison, "p")[0] == pytest.approx(stats.ttest_ind(*values, equal_var=False)[1])
    assert "over 3 fresh repetitions" in str(comparison)


def test_cells_that_cannot_be_tested_are_shown_and_never_bold(compare):
    comparison = compare("flawed")
    assert field(comparison, "bold") == [False, True, True, False, False, False]
    assert field(comparison, "n") == [3, 3, 3, 2, 3, 1]
    assert field(comparison, "p")[3:] == [None] * 3 and field(comparison, "low")[4:] == [None] * 2
    text = str(comparison)
    assert "(n=2 of 3)" in text and "of those tested, ours is ahead" in text
    for cause in ("with a number: brittle.", "not finite: nan.", "a single seed: lone."):
        assert cause in text
    assert json.loads(comparison.export("json"))["cells"][4]["mean"] == "NaN"
    assert "one seed each cannot tell" in compare("flawed", "seed=0").sentences[0]


def test_select_picks_a_config_and_says_that_its_seeds_chose_it(compare):
    comparison = compare("tuned", select="valid.accuracy")
    assert field(comparison, "chosen") == [{"lr": 0.3}] * 2
    assert field(comparison, "mean") == [mean_of(m, range(2), lr=0.3) for m in ("base", "ours")]
    assert "The seeds of every cell also chose the config" in comparison.export("latex")
    lowest = compare("tuned", select="gap", maximize="gap")
    assert field(lowest, "chosen") == [{"lr": 0.1}] * 2
    assert "also chose" not in str(compare("plain", per="dataset"))
    assert "also chose" in str(compare("winners", metric="bleu"))


def test_select_takes_no_config_that_lacks_a_seed(compare):
    comparison = compare("broken", select="valid.accuracy")
    assert field(comparison, "mean") == [None] and "A result is missing" in str(comparison)


def test_select_agrees_with_a_playoff(here):
    values = {"lucky": [0.9, 0.1], "steady": [0.8, 0.7], "untried": [0.78]}

    @function_main
    def main(method="m", config="lucky", rng=0):
        get_xp().link.push_metrics({"score": values[config][rng], "reward": 1})

    def explorer(launcher):
        runs = [launcher(config=config) for config in values]
        launcher.playoff(runs, "score", runs=2, over="rng")

    results = run_grid(main, explorer, "g", silent=True)
    comparison = results.compare("reward", rows="method", select="score")
    assert field(comparison, "chosen") == [{"config": "steady"}]


@pytest.mark.parametrize("metric", ["test.accuracy", "bleu"])
def test_the_config_with_fresh_runs_is_the_cell_and_they_alone_count(compare, metric):
    comparison = compare("fresh", metric=metric)
    assert field(comparison, "mean") == [mean_of(m, (1, 2, 3), lr=0.3) for m in ("base", "ours")]
    assert "over 3 fresh seeds" in str(comparison) and "also chose" not in str(comparison)


def test_evaluations_of_one_model_count_once_and_training_selects(compare):
    comparison = compare("stages", metric="bleu", select="valid.accuracy", best="valid.accuracy")
    assert field(comparison, "n") == [2, 2] and len(comparison.cells[0]["sigs"]) == 4
    assert field(comparison, "chosen") == [{"model.lr": 0.3}] * 2
    assert comparison.cells[1]["mean"] - 0.0005 == mean_of("ours", range(2), lr=0.3)
    one_model = compare("stages", "model.lr=0.1", "model.seed=1", metric="bleu")
    assert field(one_model, "n") == [1, 1] and not any(field(one_model, "bold"))


def test_several_metrics_each_with_its_direction_and_entry(load):
    results = load("plain", "dataset=easy")
    both = results.compare("valid.accuracy", "gap", rows="method", maximize="gap")
    assert field(both, "bold") == [False, True, True, True, False, False]
    at_best = results.compare("valid.accuracy", rows="method", best="valid.accuracy", digits=1)
    assert at_best.cells[0]["mean"] == pytest.approx(both.cells[0]["mean"] + 0.05)
    assert "which flatters that metric" in at_best.notes[0] and "0.8 ± 0.0*" in str(at_best)


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        (["tuned"], {}, "method=base has 2 configs, which differ in lr. Name a data set in --per"),
        (["tuned"], {"select": "test.acc*"}, "Selecting by test.accuracy, which is reported"),
        (["plain", "test.accuracy>0.7"], {}, "chooses by the reported metric"),
        (["plain", "gap<0.3"], {}, "give --over seed along with it"),
        (["plain"], {"metric": "gap"}, "Which valid.gap is best"),
        (["plain"], {"metric": "test.acuracy"}, "Did you mean 'test.accuracy'"),
        (["plain"], {"rows": "seed"}, "seed is averaged over"),
        (["plain"], {"rows": "metod"}, "Did you mean 'method'"),
        (["plain"], {"rows": "method,lr"}, "one parameter each"),
        (["plain"], {"per": "method"}, "both name method"),
        (["plain"], {"over": "sead"}, "Did you mean 'seed'"),
        (["plain"], {"per": "dataset", "baseline": "our"}, "Did you mean 'ours'"),
        (["plain"], {"spread": "std"}, "Unknown option 'spread'"),
        (["plain", "lr=9"], {}, "No XP matches"),
        (["named"], {"select": "valid.accuracy"}, "average over seed,name"),
        (["stages"], {"metric": "epoch", "maximize": "epoch", "per": "lr"}, "Several stages have"),
        (["beams"], {"metric": "bleu", "select": "valid.accuracy"}, "They share one valid.acc"),
        (["stages"], {"metric": "bleu", "best": "valid.loss"}, "Unknown metric 'valid.loss'"),
        (["stages", "evaluate"], {"metric": "bleu", "select": "gap"}, "If an input has it"),
    ],
)
def test_mistakes(compare, words, options, message):
    with pytest.raises(UsageError, match=message):
        compare(*words, **options)


def test_text_stays_text_and_secrets_stay_hidden(compare, lab):
    comparison = compare("text")
    texts = [comparison.export(name) for name in ("csv", "markdown", "latex", "json")]
    assert not any(SECRET in text for text in (*texts, str(comparison), comparison._repr_html_()))
    assert [line["row"] for line in csv.DictReader(io.StringIO(texts[0]))][:2] == ["ours", NASTY]
    assert "<b>" not in texts[1] + comparison._repr_html_()
    printed = lab.run("compare", "text", "--rows=method", "-m", "test.accuracy", "--format=latex")
    assert printed.stdout == texts[2] and comparison.sentences[0] in printed.stderr


def test_latex_compiles_alone_and_in_a_paper(compare, here):
    need(shutil.which("pdflatex"), "needs pdflatex")
    table = compare("plain", per="dataset").export("latex")
    assert r"Method & easy & hard \\" in table and "Holm's correction" in table
    assert r"\multicolumn{2}{c}{Test accuracy}" in table and r"\textbf{0.796 $\pm$ 0.010}" in table
    (here / "table.tex").write_text(table)
    (here / "text.tex").write_text(compare("text").export("latex"), "utf-8")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (here / "paper.tex").write_text(start + r"\input{table}\input{text}\typeout{END}\end{document}")
    for name in ("table", "paper"):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
    assert "END" in done.stdout


def test_mixed_code_is_said(local):
    local.grid("for x in (1, 2): launcher(x=x)")
    local.finish()
    local.edit('VERSION = "first"', 'VERSION = "second"')
    local.grid("for x in (1, 2): launcher(x=x); launcher(x=x, seed=1)")
    local.finish()
    text = local.run("compare", "g", "--rows", "x", "-m", "valid.loss").stdout
    assert text.count("(mixed code)") == 2 and "They differ in lab/train.py" in text
    assert "The runs used different versions of the code." in text


def reported_means(results, here):
    results.report(here / "r.html")
    content = re.search(r'id="content"[^>]*>(.*?)</script>', (here / "r.html").read_text(), re.S)
    return json.loads(content[1])["stages"][0]["means"]


def test_folded_tables_pivots_and_the_report_have_the_same_bold(load, here):
    options = {"over": "seed", "columns": "test.accuracy"}
    easy = load("plain", "dataset=easy", **options)
    assert bold_in(easy.export("markdown")) == ["method=close", "method=ours"]
    assert str(easy).count("*") == easy._repr_html_().count("font-weight:bold") == 2
    means = reported_means(easy, here)
    bold = [
        row["name"] for row in means["rows"] if row["xps"][0] in means["columns"][-2]["bold"]["max"]
    ]
    assert bold == ["method=close", "method=ours"]
    assert "*" not in str(load("plain", "dataset=hard", **options))
    pivot = load("plain", pivot="method,dataset", **options).export("markdown")
    assert bold_in(pivot) == ["close", "ours"] and pivot.count("**") == 4
    flawed = load("flawed", **options).export("markdown")
    assert bold_in(flawed) == ["method=close", "method=ours"]
    singles = load("plain", "seed=0", columns="test.accuracy")
    assert "*" not in str(singles.table(pivot="method,dataset")) and str(singles).count("*") == 1


def test_every_mean_of_a_config_with_fresh_runs_is_theirs_alone(load, here):
    trained = load("fresh", "!evaluate", "method=ours")
    fresh = mean_of("ours", (1, 2, 3), lr=0.3)
    frame = trained.frame(over="seed")
    assert list(frame["test.accuracy"]) == [mean_of("ours", [0]), fresh]
    assert list(frame.fresh) == [False, True] and list(frame.n) == [1, 3]
    assert str(trained).count("completed (fresh)") == 3
    assert "3 (fresh)" in str(trained.table(over="seed"))
    pivot = trained.table(over="seed", pivot="method,lr", columns="test.accuracy")
    assert str(pivot).count("(fresh)") == 1 and pivot.frame()["test.accuracy.lr=0.3.fresh"][0]
    figure = trained.plot("test.accuracy", over="seed", file=here / "a.png")
    assert figure.axes[0].lines[1].get_ydata()[-1] == fresh
    assert figure.findobj(lambda part: "'lr=0.3 (fresh)'" in repr(part))
    assert [len(row["xps"]) for row in reported_means(trained, here)["rows"]] == [1, 3]
    # The lucky first seed has 0.99, and goes with its config's mean.
    assert not load("fresh", "test.accuracy>0.9", over="seed")


def test_fresh_runs_replace_the_others_before_they_complete(local):
    local.grid("launcher.replicate(launcher(x=1, mode='late_raise'), 2)")
    local.edit('if mode == "late_raise":', 'if mode == "late_raise" and seed:')
    local.open("mended")
    local.launch()
    local.await_states("completed", "running", "running")
    assert "0 of 2 (fresh)" in local.run("status", "g", "--over", "seed").stdout
    text = local.run("compare", "g", "--rows", "x", "-m", "valid.loss").stdout
    assert "- (n=0 of 2)" in text and "may yet change: 1/3 done" in text


@pytest.mark.parametrize(
    ("grid", "metric", "caveat"),
    [
        ("elsewhere", "test.accuracy", "The rows also differ in dataset,"),
        ("lucky", "bleu", "Only some of the seeds that were trained count in every cell"),
        ("unevaluated", "bleu", "A result is missing for brittle,"),
    ],
)
def test_the_caption_says_what_could_mislead(compare, grid, metric, caveat):
    comparison = compare(grid, metric=[metric])
    assert len(comparison.cells) == 2 and caveat in comparison.export("markdown")
    for other in ("fresh", "winners"):
        assert caveat[:20] not in compare(other, metric="bleu").export("markdown")


def test_a_folded_table_counts_a_model_once_however_often_it_was_evaluated(load, compare):
    (cell, _) = compare("stages", "model.lr=0.1", metric="bleu").cells
    frame = load("stages", "evaluate", "model.lr=0.1").frame(over="seed,model.seed")
    assert frame["bleu.n"][0] == cell["n"] == 2
    assert frame["bleu.ci95"][0] == pytest.approx(cell["high"] - cell["mean"])


def test_a_pattern_on_the_training_keeps_its_evaluations(lab):
    words = ["compare", "stages", "--rows", "method", "-m", "bleu", "--json"]
    cells = [json.loads(lab.run(*words, p).stdout)["cells"] for p in ("lr=0.1", "model.lr=0.1")]
    assert cells[0] == cells[1] and len(cells[0]) == 2
    assert "matches the patterns: stagse" in lab.run(*words, "stagse", status=2).stderr


def test_a_value_among_the_fresh_seeds_is_no_seed_if_other_runs_have_it_too(compare):
    assert field(compare("sized", rows="name"), "n") == [2, 2]


def test_the_report_opens_with_the_metric_of_its_answer(load, here):
    def opening(name, **asked):
        load(name).report(here / "r.html", **asked)
        page = (here / "r.html").read_text("utf-8")
        return json.loads(re.search('"application/json">(.*)</script>', page)[1])["stages"][0]

    assert opening("repeated")["goal"] == "test.accuracy"
    assert opening("plain", rows="method", per="dataset")["goal"] == "test.accuracy"
    assert opening("plain")["goal"] == "valid.accuracy", "the test set chooses no config"
