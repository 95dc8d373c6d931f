import math

import numpy as np
import pytest

from gridlib import UsageError, function_main
from gridlib.experiment.attempt.link import Link
from gridlib.store.xp.folder import XPFolder
from gridlib.store.xp.history import HistoryTail


@pytest.fixture
def new_link(here):
    main = function_main(lambda: None)
    return lambda: main.get_xp().link


def test_numpy_nan_and_infinities_survive(new_link):
    metrics = {"a": np.float32(0.5), "b": {"c": np.array([1, 2]), "d": -math.inf}, "e": math.nan}
    new_link().push_metrics(metrics)
    (entry,) = new_link().load()
    assert math.isnan(entry.pop("e"))
    assert entry == {"a": 0.5, "b": {"c": [1, 2], "d": -math.inf}}


def test_pushing_appends_and_copies(new_link, here):
    link, metrics = new_link(), {"train": {"loss": 1}}
    link.push_metrics(metrics)
    (path,) = here.glob("outputs/xps/*/history.jsonl")
    inode = path.stat().st_ino
    metrics["train"]["loss"] = 2
    link.push_metrics(metrics)
    link.history.append({"x": 3})
    link.update_history(link.history)
    assert path.read_text() == '{"train": {"loss": 1}}\n{"train": {"loss": 2}}\n{"x": 3}\n'
    assert path.stat().st_ino == inode


def test_outside_an_attempt_a_push_appends(new_link):
    new_link().push_metrics({"run": 1}, step=5)
    new_link().push_metrics({"run": 2})
    new_link().push_metrics({"run": 3}, step=0)
    assert [entry["run"] for entry in new_link().load()] == [1, 2, 3]


def test_a_push_goes_on_from_a_history_of_doras(here):
    xp = (main := function_main(lambda: None)).init_xp(main.get_xp())
    (xp.folder / "history.json").write_text('[{"n": 1}]')
    xp.link.push_metrics({"n": 2})
    assert xp.link.load() == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("step", ["3", True, math.nan, [1], 4])
def test_a_bad_step_is_refused(new_link, step):
    with pytest.raises(UsageError, match="step"):
        new_link().push_metrics({"step": 3}, step=step)
    assert new_link().load() == []


def test_load_resumes_even_after_a_cut_line(new_link, here):
    new_link().update_history([{"n": 1}, {"n": 2}])
    (path,) = here.glob("outputs/xps/*/history.jsonl")
    path.write_text(path.read_text()[:-3])
    link = new_link()
    link.load()
    link.push_metrics({"n": 3})
    assert path.read_text() == '{"n": 1}\n{"n": 3}\n'


@pytest.mark.parametrize("metrics", [0.3, {"model": object()}])
def test_a_bad_entry_is_refused_and_harms_nothing(new_link, metrics):
    link = new_link()
    link.push_metrics({"n": 1})
    with pytest.raises(UsageError, match=r"must be a dict|'model'"):
        link.push_metrics(metrics)
    assert link.history == new_link().load() == [{"n": 1}]


def test_a_history_that_is_replaced_twice_is_read_again_although_its_end_is_the_same(tmp_path):
    folder = XPFolder(tmp_path)
    link, tail, seen = Link(folder), HistoryTail(folder), []
    end = [{"n": n} for n in range(1000)]
    for first in 1, 3:
        link.update_history([{"loss": first + 1}, *end])
        link.update_history([{"loss": first}, *end])
        link.push_metrics({"n": first})
        end.append({"n": first})
        for piece in tail.read(seen.clear):
            seen += piece.entries
        assert seen == link.history
