import contextlib
from dataclasses import dataclass, field

import pytest
from hypothesis import given, strategies as st

from gridlib import UsageError, function_main, run_grid

pytestmark = pytest.mark.usefixtures("here")


@dataclass
class Optim:
    lr: float = 0.001


@dataclass
class Config:
    optim: Optim = field(default_factory=Optim)
    seed: int = 0
    model: str = "mlp"
    ema: tuple = ()
    amp: bool = False


@function_main
def main(cfg: Config):
    pass


def explorer(launcher):
    launcher(seed=1)
    launcher(seed=10, model="resnet", amp=True)
    launcher({"optim.lr": 0.01}, model="res")
    launcher(model="1", ema=(0.9, 0.95))


def rows(*patterns):
    everything = run_grid(main, explorer, "g", dry_run=True, silent=True)
    chosen = run_grid(main, explorer, "g", dry_run=True, silent=True, patterns=patterns)
    return [[s.xp.sig for s in everything].index(sheep.xp.sig) for sheep in chosen]


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["seed=1"], [0]),
        (["seed=0"], [2, 3]),
        (["optim.lr=1e-3"], [0, 1, 3]),
        (["opt.lr>=0.01"], [2]),
        (["optim.lr<0.01", "seed>0"], [0, 1]),
        (["model=res"], [2]),
        (["model=res*"], [1, 2]),
        (["model=1"], [3]),
        (["ema=[0.9,0.95]"], [3]),
        (["amp=true"], [1]),
        (["amp"], [1]),
        (["resn"], [1]),
        (["!model=res*"], [0, 3]),
        (["seed!=0"], [0, 1]),
        (["0", "2"], [0, 2]),
        (["0,2-3"], [0, 2, 3]),
        (["seed=1,10"], [0, 1]),
        (["!0"], [1, 2, 3]),
        (["1", "seed=1"], []),
        (["nothing"], []),
    ],
)
def test_patterns(patterns, expected):
    assert rows(*patterns) == expected


def test_the_start_of_a_signature():
    assert rows(main.get_xp(["seed=1"]).sig[:5]) == [0]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("", "empty"),
        ("!", "empty"),
        ("sed=1", "Did you mean 'seed'"),
        ("!sed=1", "Did you mean 'seed'"),
        ("seed=", "no value"),
        ("seed<few", "needs a number"),
        ("4", "no row 4"),
        ("-1", "no row -1"),
    ],
)
def test_a_doubtful_pattern_is_an_error(pattern, message):
    with pytest.raises(UsageError, match=message):
        rows(pattern)


def test_any_text_is_refused_or_narrows():
    pieces = st.sampled_from(
        [*"=<>!*?[]{}()'\"-., 01\\\0", "seed", "model", "res", "1e999", "None"]
    )

    @given(st.lists(pieces | st.text(max_size=2), max_size=6).map("".join))
    def check(pattern):
        with contextlib.suppress(UsageError):
            assert set(rows("seed<5", pattern)) <= {0, 2, 3}

    check()
