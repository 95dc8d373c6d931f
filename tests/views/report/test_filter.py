"""The filter. Its patterns are written twice, so each case goes to Python and to the page."""

from playwright.sync_api import expect

from gridlib import UsageError, load_grid

from .pages import column, curves

ALL = set(range(15))
VIT = {2, 5, 8, 11}
# The rows of the grid `values`, or what both errors say.
CASES = {
    "model=vit": VIT,
    'model="vit"': VIT,
    "model='vit'": VIT,
    "model == vit": VIT,
    "model=VIT": set(),
    "model=v*": VIT,
    "model=?it": VIT,
    "model='v*'": set(),
    "model=vit,raises": VIT | {13},
    "model='vit','raises'": VIT | {13},
    "model!=vit": ALL - VIT,
    "!model=vit": ALL - VIT,
    "!model!=vit": VIT,
    "model!=mlp": ALL,
    "config.model=vit": VIT,
    "hf-token=''": ALL,
    "lr=1e-2": VIT,
    "lr=.010": VIT,
    "lr<0.01": {0, 1, 3, 4, 6, 7, 9, 10},
    "lr >= 0.1": {12, 13, 14},
    "lr<inf": ALL,
    "own=1": {0},
    "own=1.0": {0},
    "own=1, 2": {0, 1},
    "own!=1,2": ALL - {0, 1},
    "own=1.*": {2},
    "own>1": {1, 2, 11},
    "!own>1": ALL - {1, 2, 3, 11},
    "own=1e-3": {3},
    "own=0.001": set(),
    "own!=0.001": ALL - {3},
    "own=None": {4, 12, 13, 14},
    "own=null": {4, 12, 13, 14},
    "own=true": {5},
    "own=False": {6},
    "own=a,b": {7},
    "own='a,b'": {7},
    "own='two words'": {8},
    "own=[1, 2]": {9},
    "own=(1,2)": {9},
    "own=[1,2],1": {0, 9},
    "own={'deep': 3}": {10},
    "own.deep=3": {10},
    "own.deep!=3": set(),
    "!own.deep=3": ALL - {10},
    f"own={2**60 + 1}": {11},
    f"own={2**60}": set(),
    "valid.loss<0.5": VIT,
    "valid/loss<0.5": VIT,
    "v*.loss<0.5": VIT,
    "!valid.loss<0.5": ALL - VIT - {14},
    "valid.loss=nan": {12},
    "train.loss=9": {13},
    "train.loss!=9": ALL - {13, 14},
    "vit": VIT,
    "!vit": ALL - VIT,
    "d*ges": {12},
    "own": {5},
    "nothing": set(),
    "!two*": ALL - {8},
    "3": {3},
    "0-2,5": {0, 1, 2, 5},
    "!1-13": {0, 14},
    "tag=*": set(),
    "!tag=paper": ALL,
    "loss<0.5": "could mean train.loss or valid.loss",
    "!loss<0.5": "could mean train.loss or valid.loss",
    "lr=<0.01": "has its signs the wrong way round. Write lr<=0.01",
    "lr<abc": "needs a number",
    "lr<nan": "needs a number",
    "lr=": "value",
    "lr=0.1,": "lacks a value beside a comma",
    "lr!=1-3": "lr=1-3",
    "nope=3": "nope",
    "99": "There is no row 99",
    "tag<3": "tag",
}
SEVERAL = {("model=vit", "own>1"): {2, 11}, ("1", "3"): {1, 3}, ("0-5", "!vit"): {0, 1, 3, 4}}


def on_the_command_line(lab, patterns):
    try:
        return {sheep.xp.sig for sheep in load_grid("values", patterns, lab.store)}
    except UsageError as error:
        return str(error)


def on_the_page(page, text):
    page.get_by_label("Filter").fill(text)
    return set(column(page, "sig")), page.locator("#problem").inner_text()


def test_the_page_chooses_what_the_command_line_does(report, load, lab):
    page = report("values")
    sigs = [sheep.xp.sig for sheep in load("values")]
    cases = {(text,): wanted for text, wanted in CASES.items()} | SEVERAL
    cases |= {(sigs[4],): {4}, (f"!{sigs[4][:6]}",): ALL - {4}}
    for patterns, wanted in cases.items():
        chosen = on_the_command_line(lab, patterns)
        rows, problem = on_the_page(page, " ".join(patterns))
        if isinstance(wanted, str):
            assert wanted in chosen and wanted in problem, patterns
        else:
            assert chosen == rows == {sigs[row] for row in wanted}, patterns
            assert bool(problem) == (not wanted), patterns


def test_the_page_also_takes_a_state_and_a_shells_quotes_and_says_why_nothing_matches(report):
    page = report("values")
    for text, number in (("failed", 2), ("state=failed", 2), ("'lr>0.01' '!failed'", 1)):
        assert len(on_the_page(page, text)[0]) == number
    assert on_the_page(page, "model=mlp")[1] == (
        "No row matches model=mlp. They have: big, small, vit, diverges, raises."
    )
    assert on_the_page(page, "vit small")[1].endswith("but no row matches them all.")
    expect(page.locator("#shown")).to_have_text("0 of 15 XPs")
    page.get_by_role("button", name="Show all").click()
    assert len(curves(page, 13)) and len(column(page, "sig")) == 15


def test_with_means_a_metric_is_the_mean_and_a_seed_is_refused(report, lab):
    page = report("seeds")
    page.get_by_label("Filter").fill("valid.loss<0.44")
    assert len(load_grid("seeds", "valid.loss<0.44", lab.store, over="seed")) == 4
    assert column(page, "model") == ["big", "small"] and len(curves(page, 6))
    page.get_by_label("Filter").fill("seed=1")
    expect(page.locator("#problem")).to_contain_text(
        'means over seed. To filter by it, choose "Each'
    )
    page.get_by_role("button", name="Each XP").click()
    assert column(page, "seed") == ["1"] * 6


def test_a_mean_has_the_states_and_errors_of_its_xps(report):
    page = report("flawed")
    for text in ("state=failed", "n<3", "manual"):
        page.get_by_label("Filter").fill(text)
        assert column(page, "model") == ["frail"]


def test_a_stage_or_a_default_as_a_word(report, lab):
    page = report("tuned")
    page.get_by_role("button", name="Each XP").click()
    for word, number in (("main", 6), ("!main", 0), ("!big", 0)):
        chosen = {sheep.xp.sig for sheep in load_grid("tuned", [word, "lr>0"], lab.store)}
        assert on_the_page(page, word)[0] == chosen and len(chosen) == number
