"""The docs' examples run, a page at a time, in an empty folder.

A block whose first line is a comment with a file's name is saved as that file, and a `json` block
as sweep.json. Other `python` and `sh` blocks are run. `console` and `text` blocks are only shown.
"""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gridlib
from gridlib.cli.commands import COMMANDS

from .support.project import states
from .support.replacing import COMMAND
from .test_examples import use_examples

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")])
REMOTE = ROOT / "docs/howto/from-a-laptop.md"
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page):
    return re.findall(
        r"^```(python|sh|toml|yaml|json|gin)\n(.*?)^```", page.read_text(), re.M | re.S
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page != REMOTE], ids=lambda page: page.name
)
def test_examples(page, local, request):
    if page.name == "trainers.md":
        request.getfixturevalue("peers")
    shutil.rmtree(local.root / "lab")
    follow(page, local)


def test_the_example_goes_to_a_cluster_and_back(far_slurm):
    laptop, home = far_slurm, far_slurm.sshd.home
    use_examples(laptop)
    shutil.rmtree(laptop.folder / "config")
    del laptop.env["GRIDLIB_CLUSTER"]
    laptop.wrap("ssh", f'real -F {laptop.sshd.config} "$@"')
    (home / "venv").symlink_to(sys.prefix)
    (home / ".bash_profile").write_text('module() { echo "Loading $2"; }')
    follow(REMOTE, laptop)
    rows = laptop.rows("far")
    assert states(rows) == ["completed", "completed", "cancelled"]
    assert rows[1]["metrics"]["valid"]["accuracy"] > 0.9 and (laptop.root / "far.png").exists()
    assert Path(rows[0]["folder"], "checkpoint.pkl").exists()


def follow(page, local):
    first = [local.folder / "bin", Path(sys.executable).parent]
    local.env["PATH"] = os.pathsep.join(map(str, [*first, local.env["PATH"]]))
    for language, code in blocks(page):
        if named := re.match(r"# (\S+\.\w+)\n", code):
            local.write(named[1], code.removeprefix(named[0]))
        elif language == "json":
            local.write("sweep.json", code)
        elif language == "python":
            local.python(code, cold=True)
        else:
            assert language == "sh", f"This block names no file:\n{code}"
            local.warm_script("gridlib", COMMAND, local.env)
            subprocess.run(["bash", "-euc", code], cwd=local.root, env=local.env, check=True)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """The file and the anchor, which may be empty, of each link into the repository."""
    found = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))
    return [(page.parent / path if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    parts = [(file, anchor) for file, anchor in links(page) if anchor]
    assert [(file, anchor) for file, anchor in parts if anchors(file).count(anchor) != 1] == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {file for file, _ in links(readme)} == {readme}


def test_every_public_name_and_option_is_documented():
    options = [field.name for field in dataclasses.fields(gridlib.SlurmConfig)]
    assert [name for name in (*gridlib.__all__, *options) if f"`{name}" not in MANUAL] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_documented(command, local):
    flags = set(re.findall(r"--[a-z-]+", local.run(command, "--help").stdout)) - {"--help"}
    assert [flag for flag in flags if flag not in MANUAL.replace("_", "-")] == []


def test_ci_runs_the_readmes_test_command():
    command = (ROOT / ".ci/run").read_text().splitlines()[-1]
    assert command in (ROOT / "README.md").read_text()
