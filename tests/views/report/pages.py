"""Reading a report's page, and dragging on it."""

from ...support.waiting import wait_for


def column(page, title):
    place = page.locator("#table th").all_inner_texts().index(title)
    return page.locator(f"#table td:nth-child({place + 1})").all_inner_texts()


def option(page, selector):
    """What a chart has been told to draw."""
    return page.evaluate(
        f"echarts.getInstanceByDom(document.querySelector('{selector}')).getOption()"
    )


def curves(page, number):
    """The lines and dots of the first chart of curves, once it has so many."""

    def drawn():
        series = option(page, ".curves .chart")["series"][:2]
        lines = [line for own in series for line in own["data"]]
        return len(lines) == number and lines

    # Playwright's own waiting would compile text, which the page's policy forbids.
    return wait_for(drawn)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def drag_the_lower_half_of_the_metric(page):
    page.locator("#parallel").scroll_into_view_if_needed()
    box = page.locator("#parallel").bounding_box()
    x, top, bottom = box["x"] + box["width"] - 56, box["y"] + 42, box["y"] + box["height"] - 14
    drag(page, (x, (top + bottom) / 2), (x, bottom + 5))
    page.locator(".range").wait_for()
