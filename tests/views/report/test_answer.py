"""The top of the report."""

import re

import pytest
from playwright.sync_api import expect

from gridlib import UsageError, load_grid


def words(page):
    return " ".join(page.locator("#winner").inner_text().split())


def test_a_study_leads_with_the_comparison_that_compare_gives(report, load):
    page = report("study")
    compared = load("study").compare("test.error", rows="model", per="dataset")
    assert page.locator(".sentence").all_inner_texts() == compared.sentences
    assert compared.sentences[0].startswith("test.error on a: big is ahead of small")
    cells = re.findall(r"[\d.]+ ± [\d.]+", str(compared))
    assert page.locator(".cells .figure").all_inner_texts() == cells and len(cells) == 4
    assert page.locator(".cells .best").all_inner_texts() == cells[:2]
    assert page.locator(".cells .chips").all_inner_texts() == ["lr 0.01"] * 4
    assert "over 3 fresh seeds" in words(page)
    assert "the winner lies at the edge of its range: lr=0.01 at the low end" in words(page)
    page.locator(".cells button").first.click()
    expect(page.locator("dialog .link")).to_have_count(3)


def test_the_flags_say_what_to_compare(load, lab, visit):
    load("study")
    flags = "--rows", "dataset", "--per", "model", "-m", "valid.loss"
    lab.run("report", "study", *flags, "-o", "asked.html")
    sentences = visit(lab.root / "asked.html").locator(".sentence").all_inner_texts()
    compared = " ".join(lab.run("compare", "study", *flags).stdout.split())
    assert len(sentences) == 2 and all(sentence in compared for sentence in sentences)


@pytest.mark.parametrize(
    ("asking", "message"),
    [
        ({"per": "dataset"}, "Add --rows"),
        ({"metrics": "test.eror"}, "Did you mean 'test.error'"),
        ({"rows": "modle"}, "Unknown parameter 'modle'"),
        ({"rows": "model"}, "2 configs with fresh runs, which differ in"),
    ],
)
def test_a_question_without_an_answer_is_refused(load, asking, message):
    with pytest.raises(UsageError, match=message):
        load("study").report(**asking)


def test_data_sets_are_not_compared_with_each_other(load, lab, visit, here):
    load("study")
    load_grid("study", "model=big", lab.store).report(here / "r.html")
    page = visit(here / "r.html")
    assert page.locator("#winner .chips").all_text_contents() == [
        "dataset alr 0.01",
        "dataset blr 0.01",
    ]
    assert "The study's 2 configs are not compared" in words(page)


def test_one_chosen_config_has_the_mean_of_its_fresh_seeds(report, load):
    page = report("tuned")
    table = str(load("tuned").table(over="seed", columns="test.error"))
    (mean,) = re.findall(r"[\d.]+ ± [\d.]+", table)
    assert words(page).startswith(
        f"The answer on fresh seeds {mean} test.error lr 0.01 Mean ± 95% interval over 3 fresh "
        "seeds, which had no part in choosing it."
    )


def test_without_fresh_seeds_it_says_that_the_mean_has_chosen(report):
    page = report("seeds")
    wanted = (
        "Best config 0.338 ± 0.064 valid.loss lr 0.01 model big Mean ± 95% interval over 2 seeds. "
        "These runs also chose it from 6 configs, so it may be too good."
    )
    assert words(page).startswith(wanted) and words(page).endswith(
        "No fresh seed has confirmed it."
    )
    page.get_by_role("button", name="Each XP").click()
    assert words(page).startswith(wanted)


def test_the_luckiest_run_gives_way_to_its_configs_mean_and_a_plain_grid_is_checked(report):
    shown = words(report("lucky"))
    assert shown.startswith("Best config 0.38 ± 0.57 valid.loss") and "0.3333" not in shown
    assert "The best of these runs also chose it from 6 configs" in shown
    assert "lr=0.01 at the low end" in shown and "3 of 7 XPs diverged" in shown


def test_a_single_run_is_called_one(report):
    shown = words(report("race"))
    assert shown.startswith("Best single run")
    assert "The result of one run. It was picked from 16 configs for this number" in shown


def test_a_seed_may_have_any_name_and_each_metric_that_is_asked_for_has_a_figure(report):
    page = report("renamed", asking={"metrics": "valid.loss,train.loss"})
    figures = page.locator("#winner .figure").all_inner_texts()
    assert figures == ["0.3333 valid.loss", "3 train.loss"]
    assert words(page).count("over 2 fresh runs, which had no part in choosing it") == 2


@pytest.mark.parametrize(
    ("grid", "wanted"),
    [
        ("doomed", "Best config - valid.loss lr 0.01 0 of its 3 fresh runs completed"),
        ("unsteady", "3 of its 3 fresh runs ended in NaN"),
        ("crossed", "valid.loss: big is ahead of small by"),
        ("baseline", "valid.loss: big is ahead of small by"),
    ],
)
def test_the_answer_stays_with_what_the_study_chose_and_compared(report, grid, wanted):
    assert wanted in words(report(grid))


def test_what_patterns_and_options_have_made_untrue_is_not_said(load, lab, visit, here):
    load("tuned").report(here / "r.html", over="lr")
    assert "not averaged over their seeds" in words(visit(here / "r.html"))
    load_grid("tuned", "lr>0.05", lab.store).report(here / "r.html")
    page = visit(here / "r.html")
    assert "lr 0.1" in words(page) and "lr=0.01" not in words(page)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_plot_names_what_it_cannot_draw(load):
    with pytest.warns(UserWarning, match="NaN or infinity: model=unsteady lr=0.01"):
        load("flawed").plot("valid.loss", against="lr", over="seed")
    with pytest.raises(UsageError, match=r"both that metric and valid\.loss"):
        load("tuned").plot("test.error", against="valid.loss")


def test_a_stale_number_says_so(local, visit):
    local.write("data.txt", "1")
    local.edit("threads: int = 1", "threads: int = 1, data: str = ''")
    local.grid("launcher(data='data.txt')")
    local.finish()
    local.write("data.txt", "22")
    local.run("report", "g")
    assert "It is stale" in words(visit(local.root / "report.html"))
