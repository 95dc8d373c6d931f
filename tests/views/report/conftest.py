import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from gridlib import load_grid

from ...support.project import Project
from ...support.waiting import need

expect.set_options(timeout=60_000)
NOT_OPTIMIZING = "--js-flags=--no-maglev --no-turbofan"
"""No page lives long enough to gain from these compilers."""


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report"))
    project.write("lab/train.py", Path(__file__).with_name("lab.py").read_text("utf-8"))
    return project


@pytest.fixture
def load(lab, here):
    """Runs those of lab.py's grids that have not run yet, and loads them as one."""

    def loaded(*names):
        for name in names:
            if not (lab.store / "grids" / name).exists():
                lab.write(f"lab/grids/{name}.py", f"from ..train import {name} as explorer")
                lab.finish("--workers", 1 if name == "race" else 4, grid=name, status=None)
        return sum(load_grid(name, dir=lab.store) for name in names)

    return loaded


@pytest.fixture(scope="package")
def tab():
    """One for many tests, since a new one has to compile ECharts again."""
    # The shell takes half the time of the whole browser.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    need(program, "needs chromium-headless-shell or chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[NOT_OPTIMIZING])
        page = browser.new_page(offline=True)
        page.set_default_timeout(120_000)
        yield page


@pytest.fixture
def visit(tab, tmp_path_factory):
    """Opens a file, in the place of the last. It must have no error, and ask for nothing else."""
    # Chromium reuses a compiled script only at the same address.
    copy = tmp_path_factory.getbasetemp() / "opened.html"
    address, troubles = copy.as_uri(), []
    listeners = {
        "pageerror": troubles.append,
        "console": lambda message: message.type == "error" and troubles.append(message),
        "request": lambda request: request.url != address and troubles.append(request.url),
    }

    def open_file(file, width=1400, color_scheme="light"):
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 1000})
        tab.emulate_media(color_scheme=color_scheme)
        tab.mouse.move(0, 0)
        shutil.copy(file, copy)
        tab.goto(address)
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_file
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not troubles


@pytest.fixture
def report(load, visit, here):
    def make(*names, asking=None, **options):
        load(*names).report(here / "r.html", **(asking or {}))
        return visit(here / "r.html", **options)

    return make
