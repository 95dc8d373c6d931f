"""A project's `train.py`, with the grids whose reports the tests open."""

import math
import random
from pathlib import Path

from gridlib import function_main, get_xp, should_stop

NASTY = "</script><img/src=//x.invalid/a>{b|$&}<!--"
TOKEN = "hf_0123456789abcdef"
FAMILY = "👩‍👩‍👧"
ERROR = "The config is wrong:\n  lr is too high\nSee the manual."


@function_main
def main(lr=0.1, model="big", seed=0, noise=0.0, epochs=3, hf_token="", dataset="a", own=None):
    xp = get_xp()
    xp.link.load()
    for epoch in range(len(xp.link.history) + 1, epochs + 1):
        loss = abs(math.log10(lr) + 2) + (model == "small") / 10 + seed / 100 + 1 / epoch
        if seed > 9:  # A fresh one.
            loss += random.Random(f"{seed} {model}").random() / 50 - seed / 100
        is_nan = model == "diverges" or (model == "unsteady" and seed >= 2)
        loss = {777: 99, 3333: 0.125}.get(epoch, math.nan if is_nan else loss)
        loss += dataset == "c" and (own == "relu") == (model == "big")
        extra = {NASTY: epoch} if NASTY in model else {}
        xp.link.push_metrics({"train": {"loss": 9 / epoch}, "valid": {"loss": loss}} | extra)
        if model.startswith("raises"):
            raise ValueError(f"{model} with {hf_token}")
        if model == "frail" and seed:
            raise ValueError(ERROR)
        assert not (model == "doomed" and seed > 9)
        if should_stop():
            break
    (xp.folder / "loss").write_text(str(loss))


@function_main(name="evaluate")
def evaluate(trained: Path):
    get_xp().link.push_metrics({"test": {"error": 2 * float(trained.read_text())}})


def seeds(launcher):
    for lr in (0.001, 0.01, 0.1):
        for model in ("big", "small"):
            for seed in range(2):
                launcher(lr=lr, model=model, seed=seed)


def race(launcher):
    racing, draw = launcher.bind(epochs=20).race("valid.loss", steps=20), random.Random(0)
    for _ in range(16):
        racing(lr=10 ** draw.uniform(-4, 0), noise=draw.random())


def odd(launcher):
    launcher(model=NASTY, hf_token=TOKEN, lr=0.01)
    launcher(model="raises" + NASTY, hf_token=TOKEN + "x")
    launcher(model="diverges", hf_token=TOKEN)


def long(launcher):
    launcher(epochs=5000)


def many(launcher):
    for number in range(130):
        launcher(lr=0.001 + number / 1000, epochs=1)


def flawed(launcher):
    """The two best means lack a seed, or have a NaN."""
    for model, lr in (("frail", 0.01), ("unsteady", 0.01), ("big", 0.02), (FAMILY, 0.1)):
        for seed in range(3):
            launcher(model=model, lr=lr, seed=seed)


def lucky(launcher):
    runs = [launcher(lr=lr) for lr in (0.01, 0.1, 1.0)]
    launcher(lr=0.01, seed=9)
    for lr in (0.2, 0.3, 0.4):
        runs.append(launcher(lr=lr, model="diverges"))


def tuned(launcher, **study):
    runs = [launcher(lr=lr, **study) for lr in (0.01, 0.1, 1.0)]
    for run in launcher.replicate(launcher.best(runs, "valid.loss"), 3):
        launcher.using(evaluate)(trained=run / "loss")


def study(launcher):
    for model in ("big", "small"):
        for dataset in "ab":
            tuned(launcher, model=model, dataset=dataset)


def branches(launcher):
    trunk = launcher(epochs=4)
    for lr in (0.01, 0.02):
        launcher.branch(trunk)(lr=lr, epochs=8)


def values(launcher):
    """Values of each kind, for patterns."""
    owns = [1, 2, 1.5, "1e-3", None, True, False, "a,b", "two words", [1, 2], {"deep": 3}]
    for own, model in zip([*owns, 2**60 + 1], ["big", "small", "vit"] * 4, strict=True):
        launcher(own=own, model=model, lr=0.01 if model == "vit" else 0.001)
    launcher(model="diverges")
    launcher(model="raises")
    launcher(epochs=0)


def renamed(launcher):
    """Its seed is called `own`."""
    launcher.replicate(
        launcher.best([launcher(own=0), launcher(own=0, lr=0.01)], "valid.loss"), 2, over="own"
    )


def doomed(launcher):
    tuned(launcher, model="doomed")


def unsteady(launcher):
    tuned(launcher, model="unsteady")


def crossed(launcher):
    """Each model has another best `own`, so that would tell the winners apart too."""
    for model in ("big", "small"):
        runs = [launcher(model=model, own=own, dataset="c") for own in ("gelu", "relu")]
        launcher.replicate(launcher.best(runs, "valid.loss"), 3)


def baseline(launcher):
    runs = [launcher(model="small", lr=lr) for lr in (0.01, 0.1)]
    launcher.replicate(launcher.best(runs, "valid.loss"), 3)
    for seed in range(3):
        launcher(lr=0.01, seed=seed)
