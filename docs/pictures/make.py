"""Trains the example in a temporary store, and draws the manual's pictures from it."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.text import Text

import gridlib
from gridlib.views.terminal import render

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as store:
    os.environ |= {"GRIDLIB_DIR": store, "GRIDLIB_BACKEND": "local"}
    for grid in ("mygrid", "seeds", "methods", "cooldowns"):
        subprocess.run(
            [sys.executable, "-m", "gridlib", "grid", grid], cwd=HERE.parents[1], check=True
        )
    console = Console(record=True, width=96, file=io.StringIO())
    console.print(Text.from_ansi(render(gridlib.load_grid("mygrid")._table(), 96, color=True)))
    picture = console.export_svg(title="gridlib status mygrid")
    # rich would have the reader's browser fetch a font.
    lines = (line for line in picture.splitlines() if 'url("http' not in line)
    (HERE / "monitor.svg").write_text("\n".join(lines))
    gridlib.load_grid("seeds").plot("accuracy", "loss", over="seed", file=HERE / "plot.png")
    cooldowns = gridlib.load_grid("cooldowns")
    cooldowns.plot("valid.loss", ylim=(0.05, 0.3), file=HERE / "cooldowns.png")
    gridlib.load_grid("methods").report(report := Path(store, "report.html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 1060}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        page.locator(".curves canvas").first.wait_for()
        page.screenshot(path=HERE / "report.png")
