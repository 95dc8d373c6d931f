from __future__ import annotations

import enum
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from hypothesis import given, strategies as st

from gridlib import UsageError, function_main, get_xp, is_xp

from ..support.declaring import declared

pytestmark = pytest.mark.usefixtures("here")


class Color(enum.Enum):
    RED = "r"
    BLUE = "b"


@dataclass
class Optim:
    lr: float = 0.1
    betas: tuple[float, float] = (0.9, 0.99)


@dataclass
class Config:
    optim: Optim = field(default_factory=lambda: Optim(lr=0.5))
    n: int = 1


@function_main(exclude=["log_*"])
def main(
    n: int = 1,
    lr: float = 1,
    name: str | None = "x",
    flag: bool = False,
    data: Path = Path("d"),
    color: Color = Color.RED,
    size: Literal["s", "m"] = "s",
    log_every=10,
    anything=None,
    activation=math.tanh,
):
    return get_xp()


def test_signatures_are_doras():
    assert main.get_xp([]).sig == "97d170e1"
    assert main.get_xp(["n=2"]).sig == "c49751e8"


@pytest.mark.parametrize(
    "argv",
    [["n=1"], ["lr=1.0"], ["log_every=3"], ["data=d"], ["color=r"], ["n=5", "n=1"], ["flag=false"]],
)
def test_defaults_and_excluded_keys_do_not_count(argv):
    assert main.get_xp(argv).delta == []


def test_every_spelling_is_one_xp():
    spellings = [["lr=2", "flag=True"], ["--flag", "--lr", "2.0"], ["--lr=2e0", "--flag", "true"]]
    sigs = {main.get_xp(argv).sig for argv in spellings}
    assert sigs == {declared(main, ["lr=9", {"lr": np.int64(2)}], flag=np.True_).sig}
    assert (
        declared(main, anything={"a": 1, "b": 2}).sig
        == declared(main, anything={"b": 2, "a": 1}).sig
    )


def test_declared_types_are_honoured():
    cfg = main.get_xp(["n=1e3", "name=007", "data=5", "color=BLUE"]).cfg
    assert (cfg.n, cfg["name"], cfg.data, cfg.color) == (1000, "007", Path("5"), Color.BLUE)
    assert type(cfg.n) is int and cfg.activation is math.tanh
    assert [declared(main, name=name).cfg.name for name in (None, "None", "1")] == [
        None,
        "None",
        "1",
    ]


@pytest.mark.parametrize(
    "params",
    [{"n": 1.5}, {"lr": "fast"}, {"size": "xl"}, {"flag": 2}, {"anything": {1}}, {"anything": len}],
)
def test_what_cannot_be_carried_is_refused_by_name(params):
    with pytest.raises(UsageError, match=f"'{next(iter(params))}'"):
        declared(main, **params)


def test_any_plain_value_arrives_exactly():
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
    tricky = st.sampled_from(["None", "1", " 1", "1 # c", "a,b", "[a]", "'q'", "-x", "inf", "1_0"])

    def nested(inner):
        keys = st.text(max_size=3)
        return st.lists(inner) | st.tuples(inner) | st.dictionaries(keys, inner, max_size=1)

    @given(st.recursive(scalars | tricky, nested, max_leaves=5))
    def check(value):
        argv = declared(main, anything=value).argv
        assert repr(main.get_xp(argv).cfg.anything) == repr(value)

    check()


def test_a_dataclass_gives_dotted_parameters():
    @function_main
    def train(cfg: Config):
        return cfg

    assert train({"optim.betas": [0, 1]}, n=2) == Config(Optim(0.5, (0.0, 1.0)), 2)
    assert declared(train, optim={"lr": 0.1}).name == "opt.lr=0.1"
    assert declared(train, optim=Optim(0.5)).delta == []
    with pytest.raises(UsageError, match=r"'optim\.lr'"):
        declared(train, {"optim.rl": 1})


def test_a_parameter_without_a_default_is_required():
    required = function_main(lambda task, seed=0: task)
    assert required(task="a") == "a"
    with pytest.raises(UsageError, match="'task' has no default"):
        required.get_xp([])


def test_calling_a_main_runs_it_as_an_xp(here):
    xp = main(n=3)
    assert xp.folder == here / "outputs/xps" / xp.sig
    assert main.get_xp_from_sig(xp.sig).cfg.n == 3
    assert not is_xp()
    with pytest.raises(RuntimeError, match="Not in a xp"):
        get_xp()
