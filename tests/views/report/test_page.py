"""The report's table, details and tabs, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from gridlib import UsageError

from .lab import ERROR, FAMILY, NASTY, TOKEN
from .pages import column, curves


def test_a_grid_with_seeds_opens_with_the_terminals_means(report, lab):
    page = report("seeds")
    means = column(page, "valid.loss")
    table = lab.run("status", "seeds", "--over", "seed", "--sort", "valid.loss").stdout
    assert len(means) == 6 and re.search(".*".join(map(re.escape, means)), table, re.DOTALL)
    expect(page.locator(".effects")).to_have_text(
        re.compile(r"lr\d+%best at 0.01model\d+%best at big")
    )
    mean = curves(page, 18)[-1]  # The best is drawn last.
    assert mean["isMean"] and mean["coords"][0] == pytest.approx([1, 1.005])
    page.locator("#table tbody tr").first.click()
    expect(page.locator("dialog .link")).to_have_count(2)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Each XP").click()
    assert column(page, "valid.loss")[:2] == ["0.3333", "0.3433"]
    page.get_by_label("Metric").select_option("train.loss")
    expect(page.locator("#charts .curves h2")).to_contain_text("train.loss")


def test_sorting(report):
    page = report("seeds")
    page.get_by_role("button", name="Each XP").click()
    for first in ("0.001", "0.1"):
        page.get_by_role("button", name="lr").click()
        assert column(page, "lr")[:4] == [first] * 4


def test_a_race_shows_what_matters_its_cost_and_its_stopped_runs_faded(report, lab):
    page, rows = report("race"), lab.rows("race")
    effects = page.locator(".effects").inner_text()
    lr, low, high, noise = map(float, re.findall(r"\d[\d.]*", effects)[:4])
    assert effects.startswith("lr") and lr > 60 > 30 > noise and low / 3 < 0.01 < high * 3
    best = min(rows, key=lambda row: row["metrics"]["valid"]["loss"])
    page.locator("#winner .figure button").click()
    expect(page.locator("dialog")).to_contain_text(best["sig"])
    page.keyboard.press("Escape")
    expect(page.locator("#cost")).to_contain_text(
        re.compile(r"s?of run time.*The race on valid.loss")
    )
    opacity = {"stopped": [], "completed": []}
    for line in curves(page, 16):
        opacity[rows[line["id"]]["state"]].append(
            (line.get("lineStyle") or line["itemStyle"])["opacity"]
        )
    assert max(opacity["stopped"]) < min(opacity["completed"]) / 2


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
    page.locator("#parallel").scroll_into_view_if_needed()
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


def test_tags_and_notes_show_as_text_and_work_in_the_filter(report, load, lab):
    load("race")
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


def test_light_and_dark(report):
    def brightness(page):
        color = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, re.findall(r"\d+", color))) / 3

    page = report("seeds", color_scheme="dark")
    assert brightness(page) < 40
    page.get_by_label("Light or dark").click()
    assert brightness(page) > 220 and curves(page, 18)


def test_the_command_takes_several_grids_and_patterns(load, lab, visit):
    load("seeds", "race")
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


def test_a_notebook_draws_the_same_page(load, visit, here):
    shown = load("seeds").report()._repr_html_()
    (here / "cell.html").write_text(f"<meta charset=utf-8>{shown}", encoding="utf-8")
    expect(visit(here / "cell.html").frame_locator("iframe").locator("tbody tr")).to_have_count(6)
    with pytest.raises(UsageError, match="Did you mean"):
        load("seeds").report(sort="valid.los")


def test_a_config_that_lacks_a_seed_or_has_a_nan_is_not_ranked_and_says_why(report):
    page = report("flawed")
    expect(page.locator("#winner .chips")).to_have_text("lr 0.02model big")
    assert column(page, "model") == ["big", FAMILY, "frail", "unsteady"]
    assert column(page, "valid.loss")[2:] == [
        "0.3333\nnot ranked: 2 of 3 failed",
        "nan\nnot ranked: 1 of 3 runs ended in NaN",
    ]
    page.get_by_role("cell", name="frail").click()
    expect(page.locator("dialog")).to_contain_text("Not ranked: 2 of 3 failed.")
    assert page.locator("dialog pre").inner_text() == f"ValueError: {ERROR}"
    page.locator("dialog .link").last.click()
    assert f"ValueError: {ERROR}" in page.locator("dialog").inner_text()


def test_means_of_two_grids_say_which_they_are_of(report):
    page = report("seeds", "lucky", asking={"over": "seed"})
    grids = dict(
        zip(
            zip(column(page, "lr"), column(page, "model"), strict=True),
            column(page, "grid"),
            strict=True,
        )
    )
    assert grids["0.01", "big"] == "seeds, lucky"
    assert (grids["0.001", "small"], grids["1.0", "big"]) == ("seeds", "lucky")


def test_an_evaluation_is_named_by_its_model(report):
    page = report("tuned")
    page.get_by_role("button", name="evaluate").click()
    assert column(page, "trained.lr") == ["0.01"]
    page.locator("#table tbody tr").click()
    expect(page.locator("dialog h2")).to_have_text("trained.lr=0.01")


def test_a_filter_scrolls_back_to_its_first_match_and_paper_has_every_row(report, lab):
    # One process for all of them takes a fraction of the time of their jobs.
    lab.python("from lab.train import main, many; many(main)")
    page = report("many")
    rows = page.locator("#table tbody tr")
    expect(rows).to_have_count(100)
    rows.last.scroll_into_view_if_needed()
    expect(rows).to_have_count(130)
    page.get_by_label("Filter").fill("lr>0.005")
    assert page.locator("#scroll").evaluate("scroll => scroll.scrollTop") == 0
    page.get_by_label("Filter").fill("")
    page.evaluate(
        """addEventListener("beforeprint", () => {
            const scroll = document.querySelector("#scroll");
            const fits = scroll.scrollHeight <= scroll.clientHeight + 1;
            window.printed = [scroll.querySelectorAll("tbody tr").length, fits];
            printed.push(document.querySelectorAll("#points svg path").length > 130);
        })"""
    )
    page.pdf()
    assert page.evaluate("printed") == [130, True, True]
    expect(rows).to_have_count(100)
