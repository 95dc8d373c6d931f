"""At a metric's best entry, the others are those of the same step or epoch."""

import pytest

from gridlib.explore.explorer import latest
from gridlib.tables.measure.best_entry import best_moment, without

LOSSES = {1: 0.9, 2: 0.2, 3: 0.5}


def shown(entries):
    moment = best_moment(entries, "loss", ())
    return without(latest(moment.entries), moment.outdated)


def each_epoch(entries_of):
    return [entry for n, loss in LOSSES.items() for entry in entries_of(n, {"loss": loss})]


@pytest.mark.parametrize(
    "entries_of",
    [
        lambda n, valid: [valid | {"test": n}],
        lambda n, valid: [valid, {"test": n}],
        lambda n, valid: [{"test": n}, valid],
        lambda n, valid: [{"batch": 0}, {"batch": 1}, valid, {"test": n}],
        lambda n, valid: [valid | {"epoch": n}, {"test": n, "epoch": n}],
        lambda n, valid: [valid | {"epoch": n}, {"test": n}],
        lambda n, valid: [valid | {"step": n}, {"test": n, "step": n}],
        lambda n, valid: [valid | {"step": 2 * n}, {"test": n, "step": 2 * n + 1}],
        lambda n, valid: [valid | {"epoch": 0}, {"test": n, "epoch": 0}],
        lambda n, valid: [{"test": n, "epoch": 0}, valid | {"epoch": 0}],
        lambda n, valid: [valid | {"step": 7}, {"test": n, "step": 7}],
    ],
)
def test_however_the_program_pushes_them(entries_of):
    entries = each_epoch(entries_of)
    metrics = shown(entries)
    assert (metrics["loss"], metrics["test"]) == (0.2, 2)
    best = next(entry for entry in entries if entry.get("loss") == 0.2)
    assert metrics.get("step") == best.get("step")


def test_a_test_of_the_best_checkpoint_at_the_end_counts():
    entries = each_epoch(lambda n, valid: [valid | {"epoch": n}])
    assert shown([*entries, {"epoch": 2, "test": 2}])["test"] == 2
    assert "test" not in shown([*entries, {"epoch": 3, "test": 3}])


def test_a_value_of_another_evaluation_is_left_out_and_a_constant_stays():
    def entries_of(n, valid):
        yield {"step": 10 * n - 5, "train": n}
        yield {"step": 10 * n - 3, "train": n}
        yield valid | {"step": 10 * n}
        if n != 2:
            yield {"step": 10 * n, "test": {"acc": n}}

    entries = [{"step": 0, "size": 99}, *each_epoch(entries_of)]
    assert shown(entries) == {"step": 20, "size": 99, "train": 2, "loss": 0.2}


def counted(entries, epochs):
    """As W&B numbers them: each entry is a step."""
    entries = [entry if epochs else without(entry, ["epoch"]) for entry in entries]
    return [entry | {"step": step} for step, entry in enumerate(entries)]


@pytest.mark.parametrize("epochs", [True, False])
@pytest.mark.parametrize(
    ("first", "last"),
    [([{"epoch": 0, "loss": 5}], []), ([], [{"epoch": 3, "test": 99}])],
    ids=["validates before it trains", "tests again at the end"],
)
def test_a_test_that_follows_its_validation_is_not_the_next_ones(first, last, epochs):
    def entries_of(n, valid):
        return [{"epoch": n, "train": n}, {"epoch": n} | valid, {"epoch": n, "test": n}]

    metrics = shown(counted([*first, *each_epoch(entries_of), *last], epochs))
    assert (metrics["train"], metrics["loss"], metrics["test"]) == (2, 0.2, 2)


@pytest.mark.parametrize(("tested", "expected"), [((1,), None), ((1, 3), None), ((1, 2), 2)])
@pytest.mark.parametrize("steps", [True, False])
def test_a_rare_test_counts_only_in_its_own_epoch(tested, expected, steps):
    def entries_of(n, valid):
        return [{"epoch": n} | valid, *([{"epoch": n, "test": n}] if n in tested else [])]

    entries = each_epoch(entries_of)
    assert shown(counted(entries, True) if steps else entries).get("test") == expected
