"""The report, in a real browser."""

import contextlib
import math
import random
import re
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from gridlib import UsageError, function_main, get_xp, load_grid, run_grid, should_stop
from gridlib.experiment.state import State
from gridlib.tables.columns import Column
from gridlib.tables.importance import effects

from ..support.project import Project
from ..support.waiting import need, wait_for

NASTY = "</script><img/src=//x.invalid/a>{b|$&}<!--"
TOKEN = "hf_0123456789abcdef"
expect.set_options(timeout=60_000)


def seeds(launcher):
    for lr in (0.001, 0.01, 0.1):
        for model in ("big", "small"):
            for seed in range(2):
                launcher(lr=lr, model=model, seed=seed)


def race(launcher):
    racing, draw = launcher.bind(epochs=20).race("valid.loss", steps=20), random.Random(0)
    for _ in range(16):
        racing(lr=10 ** draw.uniform(-4, 0), noise=draw.random())


def odd(launcher):
    launcher(model=NASTY, hf_token=TOKEN, lr=0.01)
    launcher(model="raises" + NASTY, hf_token=TOKEN + "x")
    launcher(model="diverges", hf_token=TOKEN)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report"))

    @function_main(dir=project.store)
    def main(lr=0.1, model="big", seed=0, noise=0.0, epochs=3, hf_token=""):
        for epoch in range(1, epochs + 1):
            loss = abs(math.log10(lr) + 2) + (model == "small") / 10 + seed / 100 + 1 / epoch
            loss = {777: 99, 3333: 0.125}.get(epoch, math.nan if model == "diverges" else loss)
            extra = {NASTY: epoch} if NASTY in model else {}
            get_xp().link.push_metrics(
                {"train": {"loss": 9 / epoch}, "valid": {"loss": loss}} | extra
            )
            if model.startswith("raises"):
                raise ValueError(f"{model} with {hf_token}")
            if should_stop():
                break

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setenv("XDG_CACHE_HOME", str(project.folder))
        for explorer in (seeds, race, odd):
            run_grid(main, explorer, explorer.__name__, backend="local", workers=1, silent=True)
        run_grid(main, lambda run: run(epochs=5000), "long", backend="local", silent=True)
    return project


@pytest.fixture(scope="module")
def browser():
    need(program := shutil.which("chromium"), "needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file. Afterwards, its page must have had no error and asked for nothing else."""
    troubles = []
    with contextlib.ExitStack() as pages:

        def open_file(file, **options):
            size = {"width": 1400, "height": 1000}
            page = pages.enter_context(browser.new_page(viewport=size, offline=True, **options))
            page.set_default_timeout(120_000)
            page.on("pageerror", troubles.append)
            page.on("console", lambda message: message.type == "error" and troubles.append(message))
            page.on("request", lambda own: own.url != file.as_uri() and troubles.append(own.url))
            page.goto(file.as_uri())
            return page

        yield open_file
    assert not troubles


@pytest.fixture
def report(lab, visit, here):
    def make(grid, **options):
        load_grid(grid, dir=lab.store).report(here / "r.html")
        return visit(here / "r.html", **options)

    return make


def column(page, title):
    place = page.locator("th").all_inner_texts().index(title)
    return page.locator(f"td:nth-child({place + 1})").all_inner_texts()


def chart(selector):
    return f"echarts.getInstanceByDom(document.querySelector('{selector}'))"


def curves(page, number):
    """The lines of the first chart of curves, once it has so many."""
    drawn = f"{chart('.curves .chart')}.getOption().series.slice(0, 2).flatMap(own => own.data)"
    # Playwright's own waiting would compile text, which the page's policy forbids.
    return wait_for(lambda: len(lines := page.evaluate(drawn)) == number and lines)


def test_a_grid_with_seeds_opens_with_the_terminals_means(report, lab):
    page = report("seeds")
    expect(page.locator("#winner")).to_contain_text(
        "Best config0.338 ± 0.064 valid.losslr 0.01model bigMean ± 95% interval over seed, n = 2"
    )
    means = column(page, "valid.loss")
    table = lab.run("status", "seeds", "--over", "seed", "--sort", "valid.loss").stdout
    assert len(means) == 6 and re.search(".*".join(map(re.escape, means)), table, re.DOTALL)
    expect(page.locator(".effects")).to_have_text(
        re.compile(r"lr\d+%best at 0.01model\d+%best at big")
    )
    mean = curves(page, 18)[-1]  # The best is drawn last.
    assert mean["isMean"] and mean["coords"][0] == pytest.approx([1, 1.005])
    page.locator("tbody tr").first.click()
    expect(page.locator("dialog .link")).to_have_count(2)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Each XP").click()
    assert column(page, "valid.loss")[:2] == ["0.3333", "0.3433"]
    page.get_by_label("Metric").select_option("train.loss")
    expect(page.locator("#charts .curves h2")).to_contain_text("train.loss")


def test_sorting_and_filtering(report):
    page = report("seeds")
    page.get_by_role("button", name="Each XP").click()
    for first in ("0.001", "0.1"):
        page.get_by_role("button", name="lr").click()
        assert column(page, "lr")[:4] == [first] * 4
    words = {"lr<0.05": 8, "lr = 1e-2 small": 2, "model!=big !seed=0": 3, "valid.loss<0.4": 2}
    words |= {"loss<0.4": 2, "valid/loss<0.4 epochs=3": 2, "lr=0.1,0.01 model=SM*": 4}
    words |= {"lr!=0.1, 0.01": 4}
    for text, number in words.items():
        page.get_by_label("Filter").fill(text)
        assert len(column(page, "lr")) == len(curves(page, number)) == number
    page.get_by_label("Filter").fill("nope=3")
    expect(page.locator("#problem")).to_have_text("There is no parameter or metric nope.")
    page.get_by_label("Filter").fill("nothing")
    expect(page.locator("#shown")).to_have_text("0 of 12 XPs")
    page.get_by_role("button", name="Show all").click()
    assert len(curves(page, 12)) == len(column(page, "lr"))


def test_a_race_shows_what_matters_its_cost_and_its_stopped_runs_faded(report, lab):
    page, rows = report("race"), lab.rows("race")
    effects = page.locator(".effects").inner_text()
    lr, low, high, noise = map(float, re.findall(r"\d[\d.]*", effects)[:4])
    assert effects.startswith("lr") and lr > 60 > 30 > noise and low / 3 < 0.01 < high * 3
    best = min(rows, key=lambda row: row["metrics"]["valid"]["loss"])
    expect(page.locator("#winner")).to_contain_text(best["sig"])
    expect(page.locator("#cost")).to_contain_text(
        re.compile(r"s?of run time.*The race on valid.loss")
    )
    opacity = {"stopped": [], "completed": []}
    for line in curves(page, 16):
        opacity[rows[line["id"]]["state"]].append(
            (line.get("lineStyle") or line["itemStyle"])["opacity"]
        )
    assert max(opacity["stopped"]) < min(opacity["completed"]) / 2


def test_brushing_an_axis_filters_the_table_and_the_curves(report, lab):
    page = report("race")
    box = page.locator("#parallel").bounding_box()
    x, top, bottom = box["x"] + box["width"] - 56, box["y"] + 42, box["y"] + box["height"] - 14
    page.mouse.move(x, (top + bottom) / 2)
    page.mouse.down()
    page.mouse.move(x, bottom + 5, steps=4)
    page.mouse.up()
    losses = sorted(row["metrics"]["valid"]["loss"] for row in lab.rows("race"))
    expect(page.locator("#shown")).to_contain_text(" of 16 XPs")
    shown = list(map(float, column(page, "valid.loss")))
    assert 1 < len(shown) == len(curves(page, len(shown)))
    assert shown == pytest.approx(losses[: len(shown)], rel=1e-3)


def test_details_have_config_code_cost_and_error_and_text_stays_text(report, lab, here):
    page, failed = report("odd"), lab.rows("odd")[1]
    assert TOKEN[:8] not in (here / "r.html").read_text()
    expect(page.locator("#warnings")).to_contain_text(f"ValueError: raises{NASTY}")
    assert column(page, "valid.loss")[-1] == "nan"
    page.get_by_text(failed["sig"], exact=True).click()
    text = page.locator("dialog").inner_text()
    assert failed["code"] in text and f"ValueError: raises{NASTY}" in text
    assert (
        re.search(r"Cost\n[\d.]+ s", text) and "epochs\n3" in text and "hf_token\n(hidden)" in text
    )
    page.keyboard.press("Escape")
    page.get_by_label("Metric").select_option(NASTY)
    box = page.locator("#parallel").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"])
    for y in range(40, int(box["height"]), 2):  # Across every line, so that each shows its tip.
        page.mouse.move(box["x"] + 50, box["y"] + y)
        if NASTY[:20] in page.locator("#parallel").inner_text():
            break
    expect(page.locator("#parallel")).to_contain_text(NASTY[:20])
    expect(page.locator("#charts .curves h2")).to_contain_text(NASTY)
    page.get_by_role("button", name="Higher is better").click()
    expect(page.locator("#winner .figure")).to_have_text(f"3 {NASTY}")
    assert page.locator("img").count() == 0


def test_tags_and_notes_show_as_text_and_work_in_the_filter(report, lab):
    sig = lab.rows("race")[0]["sig"]
    lab.run("tag", f"paper,{NASTY}", sig)
    lab.run("note", f"{NASTY}\nspike", sig)
    page = report("race")
    for words, rows in (("!tag=*", 15), ("note=*spike", 1), ("tag=x", 0), ("tag=paper", 1)):
        page.get_by_role("searchbox").fill(words)
        expect(page.locator("td[data-kind=sig]")).to_have_count(rows)
    assert column(page, "tags") == [f"paper, {NASTY}"]
    page.get_by_text(sig, exact=True).last.click()
    assert f"Notes\n{NASTY}\nspike" in page.locator("dialog").inner_text()
    assert page.locator("img").count() == 0


def test_a_long_curve_is_thinned_and_keeps_its_extremes(report):
    (line,) = curves(report("long"), 1)
    points = dict(line["coords"])
    assert len(points) <= 2000 and (points[777], points[3333]) == (99, 0.125)
    assert (min(points), max(points)) == (1, 5000)


def test_light_and_dark(report):
    def brightness(page):
        color = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, re.findall(r"\d+", color))) / 3

    page = report("seeds", color_scheme="dark")
    assert brightness(page) < 40
    page.get_by_label("Light or dark").click()
    assert brightness(page) > 220 and curves(page, 18)


def test_the_command_takes_several_grids_and_patterns(lab, visit):
    assert (
        "Saved both.html" in lab.run("report", "seeds", "race", "lr>0.05", "-o", "both.html").stdout
    )
    page = visit(lab.root / "both.html")
    wanted = [row["grid"] for row in lab.xps("status", "seeds", "race", "lr>0.05")]
    assert sorted(column(page, "grid")) == sorted(wanted) and set(wanted) == {"seeds", "race"}
    for words, message in (("lr>5", "No XP matches"), ("-o notes.py", "saved as .html")):
        assert message in lab.run("report", "seeds", *words.split(), status=2).stderr
    assert not (lab.root / "notes.py").exists()


def test_stages_have_a_tab_each_and_a_grid_that_has_not_run_opens(local, visit):
    local.write(
        "lab/score.py", "import gridlib\n\nmain = gridlib.command_main('true', name='score')\n"
    )
    local.grid(
        """
        from ..score import main
        first, _ = launcher(mode='wait'), launcher(mode='wait', x=1)
        launcher.using(main)(model=first)
        """
    )
    local.launch()
    local.run("report", "g")
    page = visit(local.root / "report.html")
    assert len(column(page, "state")) == 2
    page.get_by_role("button", name="score").click()
    assert column(page, "state") == ["pending"]
    expect(page.locator("#winner")).to_contain_text("No XP has pushed a metric")
    local.run("cancel", "g")


def test_a_notebook_draws_the_same_page(lab, visit, here):
    shown = load_grid("seeds", dir=lab.store).report()._repr_html_()
    (here / "cell.html").write_text(f"<meta charset=utf-8>{shown}", encoding="utf-8")
    expect(visit(here / "cell.html").frame_locator("iframe").locator("tbody tr")).to_have_count(6)
    with pytest.raises(UsageError, match="Did you mean"):
        load_grid("seeds", dir=lab.store).report(sort="valid.los")


def test_a_small_effect_is_found_beside_a_large_one_and_noise_is_seldom_taken_for_one():
    class Config(SimpleNamespace):
        __hash__ = object.__hash__
        runs = property(lambda self: [self])

    draw, metric, named = random.Random(0), Column(("loss",), "", "loss"), Counter()
    for _ in range(200):
        configs = [{key: draw.random() for key in ("large", "small", *"abc")} for _ in range(60)]
        losses = [3 * own["large"] + own["small"] + draw.gauss(0, 0.1) for own in configs]
        rows = [
            Config(parameters=own, metrics={"loss": loss}, state=State.COMPLETED)
            for own, loss in zip(configs, losses, strict=True)
        ]
        named.update(
            own.parameter for own in effects(rows, [*configs[0]], metric, "min") if own.best
        )
    assert named["large"] == 200 and named["small"] > 180 and sum(named[key] for key in "abc") < 20
