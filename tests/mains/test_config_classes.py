"""The config classes that people write."""

from __future__ import annotations

import time
import uuid
from dataclasses import InitVar, dataclass, field
from typing import Literal

import pydantic
import pytest

from gridlib import UsageError, function_main, get_xp, run_grid

from ..support.declaring import declared, received

pytestmark = pytest.mark.usefixtures("here")


@dataclass
class Net:
    width: int = 64
    hidden: int | None = None
    lr: float = 0.25

    def __post_init__(self):
        self.hidden = self.hidden or 4 * self.width
        self.lr *= 2


@dataclass
class Ema:
    decay: float = 0.9


@dataclass
class Adam:
    lr: float = 0.1
    beta: float = 0.9


@dataclass
class Sgd:
    lr: float = 0.1
    momentum: float = 0.0


@dataclass
class Nesterov(Sgd):
    pass


@dataclass
class Config:
    net: Net = field(default_factory=Net)
    small: Net = field(default_factory=lambda: Net(width=2))
    ema: Ema | None = None
    opt: Adam | Sgd = field(default_factory=Adam)
    averages: list[Ema] = field(default_factory=lambda: [Ema()])


@function_main
def main(cfg: Config):
    return cfg


def main_of(kind):
    def train(cfg):
        return cfg

    train.__annotations__["cfg"] = kind
    return function_main(train)


def test_post_init_runs_once_on_what_was_declared():
    assert received(main) == Config()
    cfg = received(main, {"net.width": 128, "small.lr": 1})
    assert (vars(cfg.net), vars(cfg.small)) == (
        {"width": 128, "hidden": 512, "lr": 0.5},
        {"width": 2, "hidden": 8, "lr": 2.0},
    )


def test_the_config_shows_what_the_program_gets_and_the_name_what_was_declared():
    xp = declared(main, {"net.width": 128})
    assert (xp.name, xp.config["net.hidden"], xp.config["net.lr"]) == ("net.width=128", 512, 0.5)


@pytest.mark.parametrize("params", [{"ema": {"decay": 0.5}}, {"ema.decay": 0.5}, {"ema": Ema(0.5)}])
def test_an_optional_class_is_switched_on_in_any_spelling(params):
    assert received(main, params).ema == Ema(0.5)
    assert declared(main, params).sig == main.get_xp(["ema.decay=0.5"]).sig


def test_an_optional_class_with_its_defaults_is_not_none():
    assert received(main, ema={}).ema == Ema()
    assert declared(main, ema={}).sig != declared(main).sig
    assert declared(main, {"ema.decay": 0.5}, ema=None).sig == declared(main).sig


@pytest.mark.parametrize(
    ("params", "opt"),
    [
        ({"opt.lr": 1}, Adam(1.0)),
        ({"opt.momentum": 0.5}, Sgd(momentum=0.5)),
        ({"opt": "Sgd", "opt.lr": 1}, Sgd(1.0)),
        ({"opt": Sgd}, Sgd()),
        ({"opt": Nesterov(0.5)}, Nesterov(0.5)),
    ],
)
def test_alternatives(params, opt):
    assert received(main, params).opt == opt


def test_classes_with_equal_fields_are_different_xps():
    assert len({declared(main, opt=kind()).sig for kind in (Adam, Sgd, Nesterov)}) == 3


def test_lists_of_classes():
    assert received(main, averages=[{"decay": 0.5}, Ema()]).averages == [Ema(0.5), Ema()]
    assert received(main, {"averages.0.decay": 0.5}).averages == [Ema(0.5)]
    assert received(main, averages=[]).averages == []


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"ema": {"decai": 1}}, r"Did you mean 'ema\.decay'"),
        ({"ema": Adam()}, "'ema' takes .*Ema.*, not Adam"),
        ({"ema": 3}, "'ema' has the wrong type"),
        ({"net": None}, "'net' takes Net, not None"),
        ({"opt": "Lion"}, "'opt' has the wrong type"),
        ({"opt": {"beta": 1, "momentum": 1}}, r"opt\.momentum"),
        ({"averages.1.decay": 1}, r"averages\.1\.decay"),
    ],
)
def test_what_fits_no_class_is_refused(params, message):
    with pytest.raises(UsageError, match=message):
        declared(main, params)


def test_a_value_that_the_class_overwrites_is_refused():
    @dataclass
    class Fixed:
        batch: int = 8
        steps: int = 0
        name: str = ""

        def __post_init__(self):
            self.name, self.steps = f"{self.steps} steps", 800 // self.batch

    with pytest.raises(UsageError, match="'steps' would reach the program as 100, not as 5"):
        declared(main_of(Fixed), steps=5)


def test_init_vars_and_a_name_that_is_new_at_every_start():
    @dataclass
    class Stamped:
        depth: InitVar[int] = 1
        run: str = ""
        layers: list[int] = field(init=False)

        def __post_init__(self, depth):
            self.run, self.layers = f"run-{time.time_ns()}", [8] * depth

    own = main_of(Stamped)
    first, again = (run_grid(own, lambda go: go(depth=2), "g", silent=True)[0] for _ in range(2))
    assert (first.state(), first.job_id) == ("COMPLETED", again.job_id)
    assert received(own, depth=2).layers == [8, 8]


class Plain:
    def __init__(self, size=1):
        self.size = size


def test_another_kind_of_class_is_refused_by_name():
    @dataclass
    class Holder:
        part: Plain = field(default_factory=Plain)
        n: int = 0

    own = main_of(Holder)
    assert received(own, n=1).part.size == 1
    for params in ({"part": {"size": 2}}, {"part.size": 2}, {"part": Plain(2)}):
        with pytest.raises(UsageError, match="Plain"):
            declared(own, params)


class Cosine(pydantic.BaseModel):
    kind: Literal["cosine"] = "cosine"
    steps: int = 10


class Linear(pydantic.BaseModel):
    kind: Literal["linear"] = "linear"
    steps: int = 10


class Model(pydantic.BaseModel):
    lr: float = pydantic.Field(0.1, gt=0)
    decay: float = pydantic.Field(0.0, alias="weight_decay")
    name: str = "a"
    schedule: Cosine | Linear = pydantic.Field(default_factory=Cosine, discriminator="kind")

    @pydantic.field_validator("name")
    @classmethod
    def lower(cls, name):
        return name.lower()


def test_a_pydantic_model():
    own = main_of(Model)
    assert received(own, {"decay": 0.5, "name": "B", "schedule.kind": "linear"}) == Model(
        weight_decay=0.5, name="b", schedule=Linear()
    )
    assert declared(own, name="B").config["name"] == "b"
    with pytest.raises(UsageError, match=r"Model\.lr refuses -1\.0: .*greater than 0"):
        declared(own, lr=-1)


def test_a_default_that_is_given_counts_if_the_model_notices():
    class Schedule(pydantic.BaseModel):
        steps: int = 1000
        warmup: int = 100

        @pydantic.model_validator(mode="after")
        def derive(self):
            self.warmup = self.warmup if "warmup" in self.model_fields_set else self.steps // 10
            return self

    own = main_of(Schedule)
    assert [received(own, steps=50, **more).warmup for more in ({}, {"warmup": 100})] == [5, 100]
    assert declared(own, steps=50, warmup=100).sig != declared(own, steps=50).sig
    assert declared(own, warmup=100).sig == declared(own).sig


@dataclass
class Named:
    name: str = ""
    n: int = 0

    def __post_init__(self):
        self.name = self.name or uuid.uuid4().hex


def test_a_factory_may_make_an_instance_that_gives_itself_an_id():
    @dataclass
    class Holder:
        run: Named = field(default_factory=lambda: Named(n=1))

    one, other = (received(main_of(Holder), {"run.n": 2}).run for _ in range(2))
    assert one.n == other.n == 2 and one.name != other.name


class Open(pydantic.BaseModel, extra="allow"):
    pass


@pytest.mark.parametrize("instance", [Named(), Open(momentum=0.9)])
def test_an_instance_that_cannot_be_made_again_is_refused(instance):
    def train(part, n=0):
        pass

    train.__annotations__["part"] = type(instance)
    with pytest.raises(UsageError, match=r"'part': an instance of .* does not tell"):
        declared(function_main(train), part=instance)


def test_a_pydantic_field_stands_for_its_default():
    @pydantic.dataclasses.dataclass
    class Checked:
        lr: float = pydantic.Field(0.1, gt=0)
        n: int = 1

    assert received(main_of(Checked), n=2) == Checked(0.1, 2)
    assert declared(main_of(Checked), lr=0.1).delta == []
    assert received(function_main(lambda lr=pydantic.Field(0.1): lr)) == 0.1  # noqa: B008


def test_a_job_gets_the_same():
    @function_main
    def train(cfg: Config):
        get_xp().link.push_metrics({"cfg": repr(cfg)})

    params = {"net.width": 1, "ema": {}, "opt": Nesterov(), "averages": [Ema(0.5)]}
    (sheep,) = run_grid(train, lambda launcher: launcher(params), "g", silent=True)
    wanted = Config(Net(1), ema=Ema(), opt=Nesterov(), averages=[Ema(0.5)])
    assert sheep.xp.link.load() == [{"cfg": repr(wanted)}]


def test_classes_of_a_notebook_with_annotations_as_text_reach_other_processes(local):
    local.python(
        """
        from __future__ import annotations
        import dataclasses, gridlib, pathlib, subprocess, sys, cloudpickle

        @dataclasses.dataclass
        class Ema:
            file: pathlib.Path = pathlib.Path("a")

        @dataclasses.dataclass
        class Slow(Ema):
            pass

        @dataclasses.dataclass
        class Config:
            ema: Ema | None = None

        @gridlib.function_main
        def main(cfg: Config):
            gridlib.get_xp().link.push_metrics({"v": type(cfg.ema).__name__ + cfg.ema.file.suffix})

        def explorer(launcher):
            launcher({"ema.file": "b.x"})
            launcher({"ema": "Slow", "ema.file": "b.y"})

        # As over SSH, where the explorer too runs in another process.
        code = "import gridlib, pickle, sys; gridlib.run_grid(*pickle.load(sys.stdin.buffer), 'g')"
        subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps((main, explorer)))
        """
    )
    assert [row["metrics"].get("v", row["note"]) for row in local.rows()] == ["Ema.x", "Slow.y"]


def test_pydantic_models_of_a_notebook_reach_their_job(local):
    local.python(
        """
        import gridlib, pydantic

        class Layer(pydantic.BaseModel):
            width: int = 1

        class Config(pydantic.BaseModel):
            head: Layer | None = None
            layers: list[Layer] = []

        @gridlib.function_main
        def main(cfg: Config):
            gridlib.get_xp().link.push_metrics({"width": cfg.layers[0].width})

        gridlib.run_grid(main, lambda launcher: launcher(layers=[{"width": 2}]), "g")
        """
    )
    assert local.rows()[0]["metrics"]["width"] == 2
