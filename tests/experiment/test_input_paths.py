"""A path into another XP's folder makes that XP a need, and its file must be there."""

import os
from pathlib import Path

import pytest

from gridlib import Shepherd, StoreError, function_main, get_xp, run_grid

from ..support.project import states


@pytest.fixture
def main(here):
    @function_main(dir=here / "my store", exclude=["out"])
    def main(x: int = 0, source=None, out=None):
        for name in ("model.pt", "vocab.model", "a b.txt"):
            (get_xp().folder / name).touch()

    return main


def linked(first):
    Path("best").symlink_to(first.folder)
    return "best/model.pt"


SPELLINGS = {
    "path": lambda first: first.folder / "model.pt",
    "folder": lambda first: first.folder,
    "text": lambda first: f"{first.folder}/a b.txt",
    "relative": lambda first: os.path.relpath(first.folder / "model.pt"),
    "roundabout": lambda first: f"{first.folder.parent}/../xps//{first.sig}/./model.pt",
    "in a word": lambda first: f"--lr 1 --init={first.folder}/model.pt --fast",
    "in a dict": lambda first: {"inits": [str(first.folder / "model.pt")]},
    "as a key": lambda first: {str(first.folder / "model.pt"): 0.5},
    "url": lambda first: f"file://{first.folder}/model.pt",
    "two": lambda first: f"{first.folder}/model.pt,{first.folder}/vocab.model",
    "from its own": lambda first: f"{{folder}}/../{first.sig}/model.pt",
    "link": linked,
    "glob": lambda first: first / "*.pt",
    "prefix": lambda first: first / "vocab",
    "template": lambda first: str(first / "model{suffix}"),
}


def test_every_spelling_waits_for_the_xp(main):
    def explorer(launcher):
        first = launcher(x=1)
        if not os.path.islink("best"):
            explorer.sources = [spell(first) for spell in SPELLINGS.values()]
        for source in explorer.sources:
            launcher(source=source)

    assert f"Submit {len(SPELLINGS)} XPs later" in Shepherd(main).plan(explorer, "g").text
    sheeps = run_grid(main, explorer, "g", silent=True)
    assert [sheep.state() for sheep in sheeps] == ["COMPLETED"] * (len(SPELLINGS) + 1)


def test_a_path_through_a_grids_link_is_a_need_and_an_xps_own_folder_is_none(main):
    (first,) = run_grid(main, lambda launcher: launcher(x=1), "first", silent=True)

    def explorer(launcher):
        launcher(source=f"my store/grids/first/{first.xp.sig}/gone.pt")
        launcher(x=2, out=str(launcher.get_xp(x=2).folder / "later.pt"))
        launcher(source="my store/elsewhere.pt")

    sheeps = run_grid(main, explorer, "g", silent=True)
    assert [sheep.state() for sheep in sheeps] == ["BLOCKED", "COMPLETED", "COMPLETED"]
    with pytest.raises(StoreError, match=r"gone\.pt, which is not there"):
        main(source=first.xp / "gone.pt")


def test_a_file_with_a_like_name_is_not_the_one_that_is_needed(main):
    def explorer(launcher):
        first = launcher(x=1)
        for name in ("model", "mod", "model.p", "*.ckpt", "a b.pt"):
            launcher(source=first / name)

    sheeps = run_grid(main, explorer, "g", silent=True)
    assert [sheep.state() for sheep in sheeps] == ["COMPLETED"] * 2 + ["BLOCKED"] * 4


def test_a_path_for_an_output_waits_for_the_xp_and_not_for_the_file(main):
    def explorer(launcher):
        launcher(source={"save_to": launcher(x=1) / "scores.json"})

    assert "Submit 1 XP later" in Shepherd(main).plan(explorer, "g").text
    assert [s.state() for s in run_grid(main, explorer, "g", silent=True)] == ["COMPLETED"] * 2


def test_a_path_into_a_work_folder_is_a_need(local):
    local.edit('mode: str = "ok"', 'mode: str = "ok", source: str = ""')
    local.edit('print(f"hello', 'open("saved", "w"); print(f"hello')
    local.grid("launcher(x=1)")
    local.commit()
    (first,) = local.finish()
    local.grid(f"launcher(source='{local.info(first['sig'])['work_folder']}/project/saved')")
    assert local.finish()[-1]["needs"] == [first["sig"]]


def test_a_missing_file_blocks_without_a_job_until_it_is_there(project):
    project.edit('mode: str = "ok"', 'mode: str = "ok", source: str = ""')
    project.grid("launcher.after(launcher(x=2, source=launcher(x=1) / 'step2.pt'))(x=3)")
    for _ in ("once its input has completed", "at a later launch"):
        first, second, third = project.finish("--retry", status=1)
        assert states([second, third]) == ["blocked"] * 2 and second["job_id"] is None
        assert f"needs step2.pt, which is not in the folder of XP {first['sig']}" in third["note"]
        Path(first["folder"], "step20.pt").touch()
    Path(first["folder"], "step2.pt").touch()
    assert states(project.finish()) == ["completed"] * 3
    assert project.started() == [1, 2, 3]
