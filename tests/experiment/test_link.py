import math

import numpy as np
import pytest

from gridlib import UsageError, function_main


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


def test_the_old_history_shows_until_the_first_write_and_is_kept(new_link, here):
    new_link().push_metrics({"run": 1})
    second = new_link()
    assert second.history == [] and new_link().load() == [{"run": 1}]
    second.push_metrics({"run": 2})
    assert new_link().load() == [{"run": 2}]
    (kept,) = here.glob("outputs/xps/*/attempts/*.jsonl")
    assert kept.read_text() == '{"run": 1}\n'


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
