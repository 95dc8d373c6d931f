import gin
import pytest

from gridlib import DriftError, UsageError, gin_main

from ..support.declaring import declared


@gin.configurable
def sgd(momentum=0.0):
    return "sgd", momentum


@gin.configurable
def adam(betas=(0.9, 0.99)):
    return "adam", betas


@gin.configurable
def train(optimizer=None, lr=0.1, width=1, note=""):
    return optimizer(), lr, width, note


@pytest.fixture
def main(here):
    base = "\ufeff# é\r\nW = 8\r\ntrain.width = %W\r\ntrain.optimizer = @sgd\r\ntrain.lr = 1e-3"
    (here / "base.gin").write_bytes(base.encode())
    return gin_main(here / "base.gin")(train)


def test_overrides_come_after_the_base_and_leave_gin_as_it_was(main):
    params = {
        "train.optimizer": "@adam",
        "adam.betas": (0, float("inf")),
        "W": 4,
        "train.note": "1",
    }
    assert main(params) == (("adam", (0, float("inf"))), 1e-3, 4, "1")
    assert gin.config_str().strip() == ""


def test_only_what_differs_from_the_base_or_a_signature_counts(main):
    assert declared(main, {"train.lr": 0.001, "sgd.momentum": 0.0, "train.note": ""}).delta == []
    full = declared(main, {f"{__name__}.train.lr": 1.0})
    assert full.name == "tra.lr=1.0" and full.sig == main.get_xp(["train.lr = 1."]).sig


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"lr": 1}, r"macro, which nothing uses. Did you mean 'train\.lr'"),
        ({"train.rl": 1}, r"Did you mean 'train\.lr'"),
        ({"train.optimizer": "@adan"}, "adan"),
    ],
)
def test_a_name_that_nothing_uses_is_refused(main, params, message):
    with pytest.raises(UsageError, match=message):
        declared(main, params)


def test_a_faulty_base_is_named(main, here):
    (here / "base.gin").write_text("trains.lr = 1")
    with pytest.raises(UsageError, match=r"base\.gin: .*trains"):
        main.get_xp([])


def test_a_binding_that_is_added_to_the_base_is_drift(main, here):
    main({})
    with (here / "base.gin").open("a") as base:
        base.write("\nsgd.momentum = 0.9")
    with pytest.raises(DriftError, match=r"sgd\.momentum was 0\.0"):
        main({})


def test_references_inside_values_and_text_that_only_looks_like_one(main):
    assert main({"train.note": ["@sgd()", "%d-%m"]})[3] == [("sgd", 0.0), "%d-%m"]
    with pytest.raises(UsageError, match="macro %LRR"):
        declared(main, {"train.lr": "%LRR"})
    with pytest.warns(UserWarning, match="opens that scope"):
        declared(main, {"evl/train.lr": 1})


def test_the_folder_as_a_value(main, here):
    folder = declared(main, {"train.note": "{folder}/x"}).folder
    assert main({"train.note": "{folder}/x"})[3] == f"{folder}/x"
