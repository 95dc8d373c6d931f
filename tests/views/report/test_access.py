"""The report with a keyboard alone, on a phone, and before an accessibility checker."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from .pages import column, curves, option


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("own => own === document.activeElement"):
            return
    pytest.fail("The Tab key does not reach it.")


def test_a_keyboard_opens_rows_sorts_and_zooms(report):
    page = report("tuned")
    for name in ("evaluate", "main", "Each XP", "lr"):
        pressed = page.get_by_role("button", name=name).first
        tab_to(page, pressed)
        page.keyboard.press("Enter")
        expect(pressed).to_be_focused()
    assert column(page, "lr")[-2:] == ["0.1", "1.0"]
    rows = page.locator("#table tbody tr")
    tab_to(page, rows.first)
    for number, key in enumerate(("Enter", "Space")):
        page.keyboard.press(key)
        expect(page.locator("dialog")).to_contain_text(column(page, "sig")[number])
        expect(page.locator("dialog")).to_be_visible()
        page.keyboard.press("Escape")
        expect(rows.nth(number)).to_be_focused()
        page.keyboard.press("ArrowDown")
    curves(page, 6)
    for name, ends in (("Zoom in", (2, 3)), ("Move left", (1.5, 2.5)), ("Zoom out", (1, 3))):
        tab_to(page, page.get_by_role("button", name=name).first)
        page.keyboard.press("Enter")
        axis = option(page, ".curves .chart")["xAxis"][0]
        assert (axis["min"], axis["max"]) == ends


@pytest.mark.parametrize("grid", ["race", "study", "flawed"])
def test_a_narrow_window_cuts_nothing_off(report, grid):
    page = report(grid, width=390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    title = page.locator("#table th", has_text="valid.loss")
    for part in (title, *page.locator("#goal, .effects > *, #winner .figure, .chart").all()):
        box = part.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 378, part.inner_text()
        assert part.evaluate("own => own.scrollWidth <= own.clientWidth + 1"), part.inner_text()


@pytest.mark.parametrize(
    ("grid", "width", "theme"),
    [
        ("study", 1400, "light"),
        ("study", 390, "dark"),
        ("flawed", 1400, "dark"),
        ("odd", 390, "light"),
    ],
)
def test_axe_finds_nothing(report, grid, width, theme):
    page = report(grid, width=width, color_scheme=theme)
    page.get_by_label("Filter").fill("lr<x")
    assert Axe().run(page).response["violations"] == []
    page.locator("#table tbody tr").last.click()
    assert Axe().run(page).response["violations"] == []
