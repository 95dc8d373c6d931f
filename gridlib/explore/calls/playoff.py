"""`launcher.playoff`: from its arguments to a Question that may declare more seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import UsageError, refuse_unknown
from ...experiment.core import Experiment
from ...experiment.tags import FROM, MAIN
from ...experiment.xp import XP, experiment_of
from ...metrics.names import matching
from ...ranking.configs import refuse_split_seeds, runs_of, varied_keys
from ...ranking.objective import Objective
from ...search.playoff import FEWEST_RUNS
from ..binding import Binding
from ..declaration import MAX_XPS, Playoff
from ..seeds import seed_key
from ..undecided import Undecided, example_in
from .best import OPTIONS, chosen, rivals_among, with_defaults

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
    declaration = binding.declaration

    def settled(xp: XP) -> Experiment:
        declaration.settle(experiment_of(xp))
        return experiment_of(xp)

    playoff = Playoff(
        runs,
        key,
        build=lambda xp, seed: settled(binding.on_seed(XP(xp), key, seed, declares=False)),
        declare=lambda xp, seed: settled(binding.on_seed(XP(xp), key, seed)),
    )
    over = key.removeprefix("@")
    # Now is the time for the main to refuse such values, and not after the candidates have run.
    tried = [binding.on_seed(XP(examples[0]), key, seed, declares=False) for seed in (1, 2)]
    refuse_split_seeds(runs_of(map(experiment_of, tried)), [over])
    objective = declaration.declare_objective("playoff", metric, {**how, "over": over})
    known = [experiment_of(xp) for xp in xps if not isinstance(xp, Undecided)]
    others = [XP(xp, declaration.settle) for xp in declaration.other_seeds(known, key)]
    return chosen(declaration, [*xps, *others], objective, top, playoff)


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
    of_inputs = [name for name in of_inputs if not name.startswith(FROM)]  # Those it can vary.
    earlier_seeds = matching(over, of_inputs)
    varied = varied_keys(runs, besides=[key])
    if earlier_seeds and varied and set(varied).issubset(of_inputs):
        raise UsageError(
            f"These XPs of {xps[0].stage} differ only in an earlier stage, whose seed "
            f"{earlier_seeds[0]} a playoff cannot vary. Give it that stage's XPs, and choose by a "
            "metric that they push."
        )
