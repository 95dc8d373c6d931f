"""The report's charts."""

import pytest
from playwright.sync_api import expect

from .pages import column, curves, drag, drag_the_lower_half_of_the_metric, option

ACTIVE_LINES = """echarts.getInstanceByDom(document.querySelector("#parallel")).getModel()
    .getSeries()[0].getRawIndicesByActiveState("active").length"""


def test_a_dragged_range_and_a_typed_filter_both_apply_everywhere(report, lab):
    page, rows = report("race"), lab.rows("race")
    drag_the_lower_half_of_the_metric(page)
    rows.sort(key=lambda row: row["metrics"]["valid"]["loss"])
    in_range = set(column(page, "sig"))
    assert 2 < len(in_range) < 16 and in_range == {row["sig"] for row in rows[: len(in_range)]}
    page.get_by_label("Filter").fill("noise<0.5")
    both = {row["sig"] for row in rows[: len(in_range)] if row["config"]["noise"] < 0.5}
    assert set(column(page, "sig")) == both and 0 < len(both) < len(in_range)
    assert len(curves(page, len(both))) == page.evaluate(ACTIVE_LINES)
    assert len(option(page, "#points")["series"][0]["data"]) == len(both)


def test_a_range_outlasts_the_theme_and_the_metric(report):
    page = report("race")
    drag_the_lower_half_of_the_metric(page)
    in_range = sorted(column(page, "sig"))
    page.get_by_label("Light or dark").click()
    assert sorted(column(page, "sig")) == in_range and page.evaluate(ACTIVE_LINES) == len(in_range)
    page.get_by_label("Metric").select_option("train.loss")
    assert sorted(column(page, "sig")) == in_range and page.evaluate(ACTIVE_LINES) == len(in_range)
    page.locator(".range").press("Enter")
    expect(page.locator("#shown")).to_have_text("16 XPs")


def test_a_long_curve_keeps_its_extremes_and_is_smoothed_by_its_means(report):
    page = report("long")
    (line,) = curves(page, 1)
    points = dict(line["coords"])
    assert len(points) <= 2000 and (points[777], points[3333]) == (99, 0.125)
    assert (min(points), max(points)) == (1, 5000)
    expect(page.locator("#smoothed")).to_have_text("off")
    page.get_by_label("Smoothing").fill("4")
    expect(page.locator("#smoothed")).to_have_text("±40 epochs")
    given, smooth = curves(page, 2)
    assert given["coords"] == line["coords"]
    # The spike is spread over 80 epochs, and stays where it was.
    x, peak = max(smooth["coords"][50:], key=lambda point: point[1])
    assert (x, peak) == (pytest.approx(777, abs=3), pytest.approx(1 + 98 / 80, rel=0.03))


def test_a_box_zooms_and_a_double_click_undoes_it(report):
    def ends():
        axis = option(page, ".curves .chart")["xAxis"][0]
        return axis["min"], axis["max"]

    page = report("long")
    curves(page, 1)
    box = page.locator(".curves .chart").first.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + 100
    drag(page, middle, (middle[0] + box["width"] / 4, middle[1] + 50))
    assert ends() == pytest.approx((2450, 3750), abs=200)
    page.mouse.dblclick(*middle)
    assert ends() == (1, 5000)


def test_a_metric_against_a_parameter_or_another_metric(report):
    def points():
        return sorted(dot["value"] for dot in option(page, "#points")["series"][0]["data"])

    page = report("seeds")
    page.get_by_label("Filter").fill("model=big")
    chart = option(page, "#points")
    assert chart["xAxis"][0]["type"] == "log" and [x for x, _ in points()] == [0.001, 0.01, 0.1]
    assert [y for _, y in points()] == pytest.approx([1.3383, 0.3383, 1.3383], abs=1e-4)
    (_, low), (_, high) = chart["series"][1]["data"][-1]["coords"]
    assert (low, high) == pytest.approx((0.338 - 0.064, 0.338 + 0.064), abs=1e-3)
    page = report("race")
    page.get_by_label("Against", exact=True).select_option(label="train.loss")
    shown = zip(column(page, "train.loss"), column(page, "valid.loss"), strict=True)
    assert points() == [
        pytest.approx(p, rel=1e-3) for p in sorted([*map(float, own)] for own in shown)
    ]


def test_a_branch_leaves_its_trunk_which_no_filter_hides(report):
    page = report("branches")
    page.get_by_label("Filter").fill("lr=0.01 from=end")
    trunk, branch, fork = curves(page, 3)
    assert trunk["lineStyle"]["type"] == "dashed" and branch["coords"][-1][0] == 8
    assert trunk["coords"][-1] == branch["coords"][0] == fork["value"] == [4, 1.25]
    page.locator("#table tbody tr").click()
    page.locator("dialog .link").click()
    expect(page.locator("dialog")).to_contain_text("Its branches")
    expect(page.locator("dialog .link")).to_have_count(2)
