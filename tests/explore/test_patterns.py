import contextlib
import math
from dataclasses import dataclass, field

import pytest
from hypothesis import given, strategies as st

from gridlib import Shepherd, UsageError, function_main, run_grid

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
        (["model=res,mlp"], [0, 2]),
        (["model!=res, mlp"], [1, 3]),
        (["!model='1',resn*"], [0, 2]),
        (["ema!=[0.9,0.95],[1]"], [0, 1, 2]),
        (["model!=vit"], [0, 1, 2, 3]),
        (["!mlp"], [1, 2, 3]),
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
        ("seed<nan", "needs a number"),
        ("seed!=1,", "beside a comma"),
        ("seed!=1-3", "seed=1-3, and there is none. They have 1, 10, 0"),
        ("seed!=[1,10]", "there is none"),
        ("amp!=1", "there is none"),
        ("ema!=0.9,0.95", "there is none"),
        ("model!=res|mlp", "there is none"),
        ("model!==res", "there is none"),
        ("model!=res seed!=1", "there is none"),
        ("!res,mlp", "there is none"),
        ("!!res", "there is none"),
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


@function_main
def loose(x="default", amp=False, data=None):
    pass


@function_main(name="prepare")
def prepare():
    pass


def chosen(values, *patterns, **options):
    """The `x` of each XP that is chosen, in a grid with these values."""

    def explorer(launcher):
        for value in values:
            launcher(x=value)

    sheeps = run_grid(loose, explorer, "g", dry_run=True, silent=True, patterns=patterns, **options)
    return [sheep.xp.config["x"] for sheep in sheeps]


VALUES = ["a", "b", "ab", 0, 2, 0.001, "0.001", True, None, math.nan, [2, 3]]
SPELLINGS = {
    "a": ["a"],
    "'b'": ["b"],
    "a*": ["a", "ab"],
    "0": [0],
    "2.0": [2],
    "0.001": [0.001, "0.001"],
    "true": [True],
    "None": [None],
    "nan": [math.nan],
    "[2, 3]": [[2, 3]],
}


def test_a_list_and_its_negation_split_the_grid():
    forms = st.sampled_from([("x=", True), ("!x!=", True), ("x != ", False), ("! x==", False)])
    lists = st.lists(st.sampled_from(list(SPELLINGS)), min_size=1, max_size=4)

    @given(forms, lists, st.sampled_from([",", ", "]), st.booleans())
    def check(form, words, comma, clear):
        start, wants_them = form
        named = {repr(value) for word in words for value in SPELLINGS[word]}
        wanted = [repr(value) for value in VALUES if (repr(value) in named) == wants_them]
        assert list(map(repr, chosen(VALUES, start + comma.join(words), clear=clear))) == wanted

    check()


@pytest.mark.parametrize("option", ["clear", "cancel", "replace", "replace_done"])
def test_what_undoes_work_takes_no_xp_in_doubt(option):
    careful = {option: True}
    assert chosen(VALUES, "!x<1", **careful) == [2]
    assert chosen(["a", "0.001", 5], "x!=1e-3", **careful) == ["a", 5]
    for slip in ("x!=A", "x!=a,c", "!x=3", "!resnet"):
        with pytest.raises(UsageError, match="is to spare the XPs with"):
            chosen(VALUES, slip, **careful)


def test_a_whole_number_does_not_clear_its_float():
    assert list(map(repr, chosen([1, 1.0], "x=1.0", clear=True))) == ["1.0"]


def test_the_values_in_an_error_hide_a_secret():
    with pytest.raises(UsageError, match=r"They have 'db://me:\(hidden \w+\)@host'"):
        chosen(["db://me:hunter22@host"], "x!=a", clear=True)


def test_a_comma_within_a_value():
    assert chosen(["a,b", "c"], "x!=a,b") == ["c"]
    with pytest.raises(UsageError, match="one value or several"):
        chosen(["a,b", "a", "b"], "x=a,b")
    assert chosen(["a,b", "a", "b"], "x='a,b'") == ["a,b"]
    assert chosen(["a,b", "a", "b"], "x='a','b'") == ["a", "b"]


def test_a_word_of_a_name_is_not_also_a_signature():
    values = ["7b", *range(1000, 1300)]
    assert any(loose.get_xp([f"x={value}"]).sig.startswith("7b") for value in values[1:])
    assert chosen(values, "7b") == ["7b"]
    assert chosen(values[1:], "7b", cancel=True) == []


def test_a_switch_and_an_earlier_stage():
    def explorer(launcher):
        data = launcher.using(prepare)()
        launcher(data=data, x=0)
        launcher(data=data, x=1, amp=True)

    def stages(pattern, **options):
        sheeps = run_grid(loose, explorer, "g", dry_run=True, patterns=pattern, **options)
        return [sheep.xp.config.get("x", "prepare") for sheep in sheeps]

    assert stages("amp") == [1]
    assert stages("!x=0") == ["prepare", 1]
    assert stages("!x=0", clear=True) == stages("x!=0") == [1]


@dataclass(frozen=True)
class Part:
    frozen: bool = False


@dataclass
class Parts:
    net: str = "resnet50"
    encoder: Part = field(default_factory=Part)
    decoder: Part = field(default_factory=Part)


def test_a_negated_word_spares_a_default_and_any_switch_that_has_it():
    def model(cfg: Parts):
        pass

    def cleared(pattern, *declared):
        explorer = lambda launcher: list(map(launcher, declared))  # noqa: E731
        options = {"patterns": pattern, "clear": True, "dry_run": True}
        return [sheep.xp.name for sheep in run_grid(function_main(model), explorer, "g", **options)]

    seen = [{}, {"net": "resnet18"}, {"net": "vit"}]
    assert cleared("!resnet", *seen) == ["net=vit"]
    frozen = [{f"{part}.frozen": True} for part in ("encoder", "decoder")]
    assert cleared("!frozen", {"net": "vit"}, *frozen) == ["net=vit"]


def test_an_empty_choice_is_not_every_xp():
    for options in ({"patterns": []}, {"patterns": iter([])}, {"state": ""}, {"state": []}):
        with pytest.raises(UsageError, match="is empty"):
            run_grid(main, explorer, "g", clear=True, **options)
        with pytest.raises(UsageError, match="is empty"):
            Shepherd(main).cancel(explorer, "g", **options)
    with pytest.raises(UsageError, match="not a dict"):
        run_grid(main, explorer, "g", cancel=True, patterns={"seed": 1})
    assert len(run_grid(main, explorer, "g", cancel=True, patterns=None)) == 4
    once = iter(["seed=1"])
    assert len(run_grid(main, explorer, "g", cancel=True, confirm=bool, patterns=once)) == 1
