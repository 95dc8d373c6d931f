import threading

import pytest

from gridlib import (
    RunGridArgs,
    Shepherd,
    SlurmConfig,
    SubmitRules,
    UsageError,
    function_main,
    run_grid,
)

pytestmark = pytest.mark.usefixtures("here")


@function_main
def main(a=0, b=0, layers=()):
    pass


def declare(explorer, **options):
    return [sheep.xp.name for sheep in run_grid(main, explorer, "g", dry_run=True, **options)]


def test_bind_copies_and_bind__does_not():
    def explorer(launcher):
        child = launcher.bind(a=1)
        assert launcher.bind_(b=2) is launcher and launcher.slurm_(time=1) is launcher
        child()
        child({"a": 3}, ["b=4"])
        launcher()
        assert child.get_xp(b=9).name == "a=1 b=9"

    assert declare(explorer) == ["a=1", "a=3 b=4", "b=2"]


def test_a_list_is_taken_as_it_was_when_bound():
    def explorer(launcher):
        bound = launcher.bind(layers=(layers := [1]))
        layers.append(2)
        bound()

    assert declare(explorer) == ["layers=[1]"]


def test_one_xp_declared_with_two_sets_of_resources_gets_a_note(capsys):
    assert declare(lambda launcher: (launcher(), launcher.slurm(time=5)())) == [""]
    assert "declared again with other resources" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options",
    [{"gpus": -1}, {"time": "1h"}, {"mem": "lots"}, {"setup": "one"}, {"comment": "a\nrm x"}],
)
def test_a_bad_resource_is_refused_by_name(options):
    with pytest.raises(UsageError, match=f"'{next(iter(options))}' must be"):
        SlurmConfig(**options)


@pytest.mark.parametrize("name", ["../x", "", ".", "a/b"])
def test_a_grids_name_never_forms_another_path(name):
    with pytest.raises(UsageError, match="cannot name a grid"):
        run_grid(main, lambda launcher: launcher(), name)


def test_options_come_as_objects_or_keywords_and_are_checked():
    args, rules = RunGridArgs(patterns=["a=1"]), SubmitRules()
    explorer = lambda launcher: [launcher(a=a) for a in (1, 2)]  # noqa: E731
    assert declare(explorer, args=args, rules=rules, retry=True) == ["a=1"]
    assert (args, rules) == (RunGridArgs(patterns=["a=1"]), SubmitRules())
    with pytest.raises(UsageError, match="Did you mean 'retry'"):
        declare(explorer, rerty=True)


def test_a_main_that_cannot_be_pickled_is_refused_before_anything_is_queued(here):
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to a job"):
        run_grid(function_main(lambda: lock), lambda launcher: launcher(), "g")
    assert not list(here.glob("outputs/xps/*"))


def test_a_shepherd_finds_sheep():
    (sheep,) = run_grid(main, lambda launcher: launcher(a=1), "g", silent=True)
    shepherd = Shepherd(main)
    assert shepherd.get_sheep_from_job_id(sheep.job_id).xp.cfg.a == 1
    assert shepherd.get_sheep_from_sig(sheep.xp.sig).is_done() and sheep.log.exists()
    assert shepherd.get_sheep_from_argv(["a=2"]).state() is None
    assert shepherd.get_sheep_from_sig("0" * 8) is None
