"""Each kind of value for which gridlib 0.1 had another rule. It wrote rules_1_kinds/xps.json."""

import json
import sys
from pathlib import Path
from types import ModuleType

import pytest

from gridlib import DriftError, run_grid

from ..support.project import files_below

STORED = Path(__file__).with_name("rules_1_kinds")
XPS = json.loads((STORED / "xps.json").read_text())


@pytest.fixture
def programs(monkeypatch):
    def load(old="", new=""):
        monkeypatch.setitem(sys.modules, "programs", module := ModuleType("programs"))
        exec((STORED / "programs.py").read_text().replace(old, new), vars(module))
        return module

    return load


def restore(store, name):
    (store / "grids/g").mkdir(parents=True)
    for xp in XPS[name]:
        folder = store / "xps" / xp["record"]["sig"]
        (folder / "attempts").mkdir(parents=True)
        (folder / ".argv.json").write_text(json.dumps(xp["record"]["argv"]))
        (folder / ".xp.json").write_text(json.dumps(xp["record"]))
        (folder / "attempts/1.json").write_text(json.dumps(xp["attempt"]))
        (store / "grids/g" / folder.name).symlink_to(f"../../xps/{folder.name}")


def dry_run(module, name, **options):
    main, explorer = module.main_of(name), module.explorer_of(name)
    return run_grid(main, explorer, "g", dry_run=True, silent=True, **options)


def kept(flock):
    return [sheep.xp.sig if sheep.state() == "COMPLETED" else None for sheep in flock]


def rightly_run(flock, name):
    """The signature of each XP whose program got from 0.1 what it would get today."""
    sigs = []
    for sheep, xp in zip(flock, XPS[name], strict=True):
        gets = repr(sheep.xp.cfg).replace("'{folder}", f"'{sheep.xp.folder}")
        sigs.append(xp["record"]["sig"] if xp["got"] == gets else None)
    return sigs


@pytest.mark.parametrize("name", XPS)
def test_an_xp_keeps_its_folder_if_and_only_if_it_got_what_was_declared(here, programs, name):
    restore(here / "outputs", name)
    before = files_below(here / "outputs")
    flock = dry_run(programs(), name)
    assert kept(flock) == rightly_run(flock, name)
    assert files_below(here / "outputs") == before

    dry_run(programs(), name, init=True)
    records = [json.loads(file.read_text()) for file in here.glob("outputs/xps/*/.xp.json")]
    assert {record["rules"] for record in records} == {2}
    assert kept(dry_run(programs(), name)) == kept(flock)
    # As if the command had been killed after it migrated the records.
    (here / "outputs/aliases.json").unlink(missing_ok=True)
    assert kept(dry_run(programs(), name)) == kept(flock)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("nested", "width: int = 64", "width: int = 32", "net.width was 64 and is now 32"),
        ("nested", "4 * self.width", "2 * self.width", "net.hidden was 256"),
        ("lone", "lr: float = 0.1\n", "lr: float = 0.2\n", "lr was 0.1 and is now 0.2"),
        ("parsed", "default=18", "default=50", "depth was 18 and is now 50"),
    ],
)
def test_a_default_that_the_user_has_changed_is_still_drift(here, programs, name, old, new, said):
    restore(here / "outputs", name)
    with pytest.raises(DriftError, match=said):
        dry_run(programs(old, new), name)


def test_the_user_decides_if_a_class_refuses_its_own_defaults(here, programs):
    restore(here / "outputs", "stamped")
    module = programs("self.stamp = next(IDS)", "assert self.seed or self.net.width != 64")
    with pytest.raises(DriftError, match=r"net\.hidden was 256"):
        dry_run(module, "stamped")
