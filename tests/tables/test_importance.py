"""How much each parameter matters."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from gridlib.experiment.state import State
from gridlib.tables.columns import Column
from gridlib.tables.importance import effects


class Config(SimpleNamespace):
    __hash__ = object.__hash__
    earlier_runs = ()
    runs = property(lambda self: [self])


def effects_of(configs, losses):
    rows = [
        Config(parameters=own, metrics={"loss": loss}, state=State.COMPLETED)
        for own, loss in zip(configs, losses, strict=True)
    ]
    return effects(rows, [*configs[0]], Column(("loss",), "", "loss"), "min")


def test_a_small_effect_is_found_beside_a_large_one_and_noise_is_seldom_taken_for_one():
    draw, named = random.Random(0), Counter()
    for _ in range(200):
        configs = [{key: draw.random() for key in ("large", "small", *"abc")} for _ in range(60)]
        losses = [3 * own["large"] + own["small"] + draw.gauss(0, 0.1) for own in configs]
        named.update(own.parameter for own in effects_of(configs, losses) if own.is_clear)
    assert named["large"] == 200 and named["small"] > 180 and sum(named[key] for key in "abc") < 20


@pytest.mark.parametrize(
    ("models", "depths", "losses", "verdict"),
    [
        ("aabb", [1, 2, 1, 2], [1, 1, 5, 5], "best at a"),
        ("aabb", [1, 2, 3, 4], [1, 1, 5, 5], "goes together with depth"),
        ("aabb", [1, 3, 2, 4], [1, 1.1, 5, 5.1], "too few runs to say"),
        ("abcd", [1, 1, 2, 2], [1, 5, 6, 2], "too few runs to say"),
        ("abcdefghijkl", [1, 2] * 6, range(12), "too few runs to say"),
        ("aabb", [1, 2, 1, 2], [1, 1.1, 5, 5.1], "too few runs to say"),
        ("aab", [1, 2, 1], [1, 2, None], "too few runs to say"),
    ],
)
def test_a_model_that_decides_everything_never_has_no_effect(models, depths, losses, verdict):
    configs = [
        {"depth": depth, "model": model} for depth, model in zip(depths, models, strict=True)
    ]
    (model,) = (own for own in effects_of(configs, losses) if own.parameter == "model")
    assert model.verdict == verdict and model.share in (None, pytest.approx(1))
