"""`launcher.playoff`: from its arguments to a Question that may declare more seeds."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UsageError, refuse_unknown
from ..experiment.core import Experiment
from ..experiment.tags import MAIN
from ..experiment.xp import XP, experiment_of
from ..metrics.names import matching
from ..ranking.configs import configs_of, runs_of, varied_keys
from ..ranking.objective import Objective
from ..search.playoff import FEWEST_RUNS
from .best import OPTIONS, chosen, rivals_among, with_defaults
from .binding import Binding
from .declaration import MAX_XPS, Declaration, Playoff
from .seeds import seed_key
from .undecided import Undecided, example_in

MOST_RUNS = MAX_XPS // 10


def playoff_of(
    binding: Binding,
    xps: Sequence[XP],
    metric: str | None,
    runs: Any,
    top: int | None,
    how: Mapping[str, Any],
    defaults: Objective | None,
) -> XP | list[XP]:
    """A race or a search has `defaults` for the options that are not given."""
    refuse_unknown("option", how, OPTIONS)
    xps = rivals_among("playoff", xps, metric, top)
    if type(runs) is not int or not FEWEST_RUNS <= runs <= MOST_RUNS:
        raise UsageError(
            f"A playoff needs `runs`, as in runs=40: how many more it may spend. That must be from "
            f"{FEWEST_RUNS}, for two contenders, to {MOST_RUNS:,}, not {runs!r}."
        )
    how = with_defaults(how, defaults)
    over: Any = how.get("over") or "seed"
    if isinstance(over, tuple | list) and len(over) == 1:
        (over,) = over
    examples = [experiment_of(example_in(xp)) for xp in xps]
    _refuse_several_mains(examples)
    (key,) = {seed_key("playoff", xp, over) for xp in examples}
    _refuse_later_stage(examples, over, key)
    binding.repeating(XP(examples[0])).get_xp([(key, 1)])  # The main may refuse such a value.

    declaration = binding.declaration
    repeating = functools.cache(lambda xp: binding.repeating(XP(xp)))

    def declare(xp: Experiment, seed: int) -> Experiment:
        new = repeating(xp).declare([(key, seed)])
        declaration.settle(experiment_of(new))
        return experiment_of(new)

    over = key.removeprefix("@")
    objective = declaration.declare_objective("playoff", metric, {**how, "over": over})
    xps = [*xps, *_other_seeds(declaration, xps, over)]
    return chosen(declaration, xps, objective, top, Playoff(runs, key, declare))


def _refuse_several_mains(xps: Sequence[Experiment]) -> None:
    stages = {xp.config.get(MAIN): xp.stage for xp in xps}
    if len(stages) > 1:
        raise UsageError(
            f"The candidates of a playoff must be of one main, and these are of "
            f"{' and '.join(stages.values())}. Give each main a playoff of its own."
        )


def _refuse_later_stage(xps: Sequence[Experiment], over: str, key: str) -> None:
    """More seeds of an evaluation say nothing of the luck with which its model was trained."""
    runs = runs_of(xps)
    of_inputs = [name for name in runs[0].parameters if name not in xps[0].config]
    earlier_seeds = matching(over, of_inputs)
    varied = varied_keys(runs, besides=[key])
    if earlier_seeds and varied and set(varied).issubset(of_inputs):
        raise UsageError(
            f"These XPs of {xps[0].stage} differ only in an earlier stage, whose seed "
            f"{earlier_seeds[0]} a playoff cannot vary. Give it that stage's XPs, and choose by a "
            "metric that they push."
        )


def _other_seeds(declaration: Declaration, xps: Sequence[XP], over: str) -> list[XP]:
    """The candidates' configs, where the explorer has already declared them on other seeds."""
    given = {experiment_of(xp).digest for xp in xps if not isinstance(xp, Undecided)}
    others = [
        item.xp
        for digest, item in declaration.xps.items()
        if digest in given or (item.is_spared and not item.xp.is_fresh)
    ]
    runs = runs_of(others)
    by_run = {id(run): xp for run, xp in zip(runs, others, strict=True)}
    found = []
    for config in configs_of(runs, [over]):
        seeds = [by_run[id(run)] for run in config]
        if any(xp.digest in given for xp in seeds):
            found += [XP(xp, declaration.settle) for xp in seeds if xp.digest not in given]
    return found
