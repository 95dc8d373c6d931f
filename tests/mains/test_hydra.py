import math
import os
import textwrap
import uuid
from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

from gridlib import DriftError, UsageError, get_xp, hydra_main, run_grid

from ..support.declaring import declared, signatures
from ..support.hydra_project import CONFIGS


@pytest.fixture
def main(here):
    for name, text in CONFIGS.items():
        (here / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (here / "conf" / name).write_text(textwrap.dedent(text))

    @hydra_main("config", here / "conf", version_base="1.2")
    def main(cfg):
        get_xp().link.push_metrics({"n": cfg.n})
        return cfg

    return main


def edit(here, old, new):
    path = here / "conf/config.yaml"
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("argv", "sig", "name"),
    [
        ([], "97d170e1", ""),
        (["n=true", "opt.b.c=5", "lst=[1,1]", "dora.dir=x", "hydra.verbose=true"], "97d170e1", ""),
        (["z=3", "n=2", "z=4"], "c864a53a", "lst=[1, '${n}'] n=2 z=4"),
        (["dset=b", "model=big", "dset=a"], "5f05cb58", "model=big dset=a"),
        (["model=big", "model.w=7"], "c7e65e11", "model=big mod.w=7"),
        (["model/lm/scale=l"], "d8b9af54", "model/lm/scale=l"),
        (["+solver=x"], "2f5f3297", "lst=[1, '${n}'] n=5 extra={'q': 1, 'a': '${n}'}"),
        (["+dset@other=b"], "a3f0449e", "other={'k': 2, 'j': 3}"),
        (["+a.b=1", "opt.lr=3", "+Z=1"], "f8d20232", "opt.lr=3 Z=1 a={'b': 1}"),
        (["+new.x=1", "+new.a=2"], "586f8729", "new={'x': 1, 'a': 2}"),
        (["workers=3"], "e188d159", "leak=3"),
    ],
)
def test_signatures_and_names_are_those_that_dora_gives(main, argv, sig, name):
    xp = main.get_xp(argv)
    assert (xp.sig, xp.name) == (sig, name)


@pytest.mark.parametrize(
    ("argv", "delta"),
    [(["~z"], [["~z", None]]), (["opt=null"], [["opt", None]]), (["~dset"], [["~dset", None]])],
)
def test_removing_keys_and_subtrees(main, argv, delta):
    assert main.get_xp(argv).delta == delta


def test_missing_values_late_resolvers_and_the_time_make_no_difference(main, here):
    edit(here, "z: 2", "z: ???\nlate: ${double:${n}}\nlates: ['${double:1}']\nat: ${now:%f}")
    assert main.get_xp([]).delta == main.get_xp(["hydra.verbose=true"]).delta == []
    assert main.get_xp(["z=1"]).delta == [["z", 1]]


def test_a_group_that_must_be_chosen(main, here):
    edit(here, "{dset: a}", "{dset: '???'}")
    assert declared(main, dset="b").cfg.dset.k == 2
    with pytest.raises(UsageError, match="must specify 'dset'"):
        declared(main)


@pytest.mark.parametrize(
    "value",
    ["é", "a,b c", "", "1e-5", "False", 'a"b\\', "x\ny", False, None, -math.inf, [1, "a", [None]]],
)
def test_values_arrive_as_given(main, value):
    assert main(z=value).z == value


def test_numpy_paths_tuples_and_dicts(main):
    cfg = main(n=np.int8(3), z=Path("/a b"), lst=(1, 2), none={"a b": {"c": "1"}})
    assert OmegaConf.to_container(cfg.none) == {"a b": {"c": "1"}}
    assert (cfg.n, cfg.z, cfg.lst) == (3, "/a b", [1, 2])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"opt.rl": 1}, r"Did you mean 'opt\.lr'"),
        ({"dset": "c"}, "Could not find 'dset/c'"),
        ("n=1,2", "Ambiguous"),
        ("n=[", "Hydra"),
        ("--multirun", "not an override"),
    ],
)
def test_a_wrong_override_is_refused_and_spoils_no_later_signature(main, params, message):
    with pytest.raises(UsageError, match=message):
        declared(main, params)
    assert declared(main, workers=3).sig == "e188d159"


def test_patterns_see_resolved_values_and_default_choices(main):
    def explorer(launcher):
        launcher(name="y")
        launcher(dset="b")

    for pattern in ("path=y/d", "dset=a", "dse.k<2"):
        (sheep,) = run_grid(main, explorer, "g", patterns=[pattern], dry_run=True, silent=True)
        assert sheep.xp.cfg.name == "y"


def test_drift_compares_interpolations_as_written(main, here):
    def launch(**params):
        return run_grid(main, lambda launcher: launcher(**params), "g", silent=True)

    (sheep,) = launch()
    assert sheep.state() == "COMPLETED" and (sheep.xp.folder / ".hydra/config.yaml").exists()
    assert launch(path="x/d")[0].job_id == sheep.job_id
    edit(here, "${name}/d", "${name}/e")
    with pytest.raises(DriftError, match=r"path was '\$\{name\}/d'"):
        launch()


def test_a_kept_main_follows_edits_to_its_resources_exclusions_and_store(main, here):
    main.exclude.append("name")
    assert declared(main, {"opt.b.c": 2, "name": "x"}).delta == []
    assert main.get_slurm_config().mem_per_gpu == 2
    edit(here, '"opt.b.*"], dir: outputs', "z], dir: elsewhere")
    edit(here, "mem_per_gpu: 2", "mem_per_gpu: 3")
    xp = declared(main, {"opt.b.c": 2, "z": 3, "name": "y"})
    assert xp.delta == [["opt.b.c", 2], ["path", "y/d"]]
    assert xp.folder.is_relative_to(here / "elsewhere")
    assert main.get_slurm_config().mem_per_gpu == 3


def test_a_variable_that_hydra_sets_counts(main, here):
    @hydra_main("config", here / "conf", version_base="1.2")
    def own(cfg):
        get_xp().link.push_metrics({"kernel": os.environ["KERNEL"]})

    def explorer(launcher):
        launcher({"+hydra.job.env_set.KERNEL": "a"})
        launcher({"+hydra.job.env_set": {"KERNEL": "b"}})

    sheeps = run_grid(own, explorer, "g", silent=True)
    assert [sheep.xp.link.load() for sheep in sheeps] == [[{"kernel": "a"}], [{"kernel": "b"}]]


def test_two_configs_that_a_signature_cannot_tell_apart_are_refused(main):
    points = [{"hydra.job.chdir": True}, {"hydra.job.chdir": False}]
    assert signatures(main, points) == ["97d170e1", None]


@pytest.mark.parametrize("text", ["${fresh:}", "run-${fresh:${n}}", "['${fresh:}']"])
def test_a_resolver_that_gives_a_new_value_each_time_moves_no_signature(main, here, text):
    OmegaConf.register_new_resolver("fresh", lambda *_: uuid.uuid4().hex, replace=True)
    edit(here, "z: 2", f"z: {text}")
    first, again = (run_grid(main, lambda go: go(name="y"), g, silent=True)[0] for g in "gh")
    assert (first.xp.name, first.state()) == ("name=y path=y/d", "COMPLETED")
    assert again.job_id == first.job_id


def test_a_config_in_multirun_mode_runs_once_unless_hydra_would_sweep(main, here):
    edit(here, "z: 2", "hydra: {mode: MULTIRUN}")
    assert main(n=2).n == 2
    edit(here, "MULTIRUN", "MULTIRUN, sweeper: {params: {n: '1,2'}}")
    with pytest.raises(UsageError, match=r"hydra\.sweeper\.params sweeps n"):
        declared(main)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"~z": None}, ["~z"]),
        ({"~z": 2}, ["~z=2"]),
        ({"~dset": None}, ["~dset"]),
        ({"++z": 3, "+new.a": [1]}, ["++z=3", "+new.a=[1]"]),
        ({"+dset@other": "b"}, ["+dset@other=b"]),
        ({"model": ["small", "big"]}, ["model=[small,big]"]),
        ({"lst.0": 5}, ["lst.0=5"]),
        ({"z": "${n}"}, ["z=${n}"]),
        ({"z": "???"}, ["z=???"]),
        ({"opt": {"lr": 1}}, ["opt={lr: 1}"]),
        ({"none": {1: "a"}}, ["none={1: a}"]),
        ({"--config-name": "dset/b"}, ["-cn", "dset/b"]),
    ],
)
def test_a_dict_says_whatever_the_command_line_can(main, params, words):
    by_dict, by_words = declared(main, params), main.get_xp(words)
    assert OmegaConf.to_container(by_dict.cfg) == OmegaConf.to_container(by_words.cfg)
    assert OmegaConf.to_container(by_dict.cfg) != OmegaConf.to_container(declared(main).cfg)


def test_an_excluded_key_counts_where_a_resolver_computes_with_it(main, here):
    OmegaConf.register_new_resolver("times", lambda a, b: a * b, replace=True)
    edit(here, "leak: ${workers}", "base: ${times:2,3}\nleak: ${times:${base},${workers}}")
    assert declared(main, workers=2).delta == [["leak", 12]]
