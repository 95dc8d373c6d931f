"""Which config stands in each cell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...errors import UsageError
from ...experiment.names import name_of
from ...metrics.names import matching, the_one
from ...ranking.configs import refuse_split_seeds, varied_keys
from ...ranking.objective import Objective
from ...ranking.rank import rank
from ...ranking.units import unit_keys, values_of
from ...text import short_floats, some
from ..arrange.folding import reported_runs
from ..arrange.pivot import refuse_averaged_sides
from ..arrange.winners import unbeaten
from ..columns import Column
from ..row import Row
from .stages import Config, Pipeline, Stage


class Metric(NamedTuple):
    column: Column
    objective: Objective
    stages: list[Stage]
    """Those that have it."""


class Pick(NamedTuple):
    """The config of one cell."""

    place: dict[str, Any]
    """The values of the table's sides, by the words that the user gave."""
    runs: Sequence[Row]
    """Those that are reported. None are if `--select` could rank no config."""
    unit: Sequence[str]
    """The parameters that tell its seeds apart."""
    chosen: dict[str, Any]
    """How it differs from the other configs of its cell."""
    chose_itself: bool
    """Whether its seeds also chose it."""

    @property
    def is_fresh(self) -> bool:
        return any(run.is_fresh for run in self.runs)


def picks(
    pipeline: Pipeline, metric: Metric, sides: Sequence[str], select: Metric | None
) -> list[Pick]:
    # A stage without these parameters may well have a metric of the same name.
    fitting = [s for s in metric.stages if all(matching(word, s.names) for word in sides)]
    stages = fitting or metric.stages
    for stage in (*stages, *(select.stages if select else ())):
        refuse_split_seeds(stage.rows, stage.over or ["repetition"])
    found = [pick for stage in stages for pick in _of_a_stage(pipeline, stage, sides, select)]
    if len({repr(pick.place) for pick in found}) < len(found):
        names = " and ".join(stage.rows[0].stage for stage in stages)
        raise UsageError(
            f"Several stages have {metric.column.name}: {names}. Add one's name as a pattern."
        )
    return found


def _of_a_stage(
    pipeline: Pipeline, stage: Stage, sides: Sequence[str], select: Metric | None
) -> Iterator[Pick]:
    keys = [the_one(word, stage.names, "parameter") for word in sides]
    if len(set(keys)) < len(keys):
        raise UsageError(f"--rows and --per both name {keys[0]}. Give them different parameters.")
    refuse_averaged_sides(keys, stage.folded)
    unit = unit_keys(stage.configs, stage.folded, keys[:1])
    for configs in _by_values(stage.configs, keys):
        firsts = [config[0] for config in configs]
        place = {word: firsts[0].parameters.get(key) for word, key in zip(sides, keys, strict=True)}
        differing = varied_keys(firsts, besides=stage.folded)
        fresh = [config for config in configs if any(run.is_fresh for run in config)]
        candidates = fresh or configs
        if select and candidates[1:]:
            candidates = _selected(pipeline, candidates, select)
        if candidates[1:]:
            raise _several_configs(place, candidates, stage, select)
        if not candidates:
            yield Pick(place, [], unit, {}, False)
            continue
        config = candidates[0]
        chosen = {key: config[0].parameters.get(key) for key in differing}
        had_rivals = len(configs) > 1 or _input_had_rivals(pipeline, config[0], sides)
        yield Pick(place, reported_runs(config), unit, chosen, had_rivals and not fresh)


def _by_values(configs: Iterable[Config], keys: Sequence[str]) -> list[list[Config]]:
    groups = defaultdict(list)
    for config in configs:
        groups[values_of(config[0], keys)].append(config)
    return list(groups.values())


def _several_configs(
    place: dict[str, Any], configs: Sequence[Config], stage: Stage, select: Metric | None
) -> UsageError:
    keys = varied_keys([config[0] for config in configs], besides=stage.folded)
    cell = short_floats(name_of(place.items(), configs[0][0].input_keys))
    kind = "configs with fresh runs" if any(run.is_fresh for run in configs[0]) else "configs"
    advice = "Pick the best with --select METRIC, keep"
    if select:
        advice = f"They share one {select.column.name}, so keep"
    return UsageError(
        f"The cell {cell} has {len(configs)} {kind}, which differ in {some(keys, 5, ', ')}. "
        f"{advice} one with a pattern, or name the parameter in --per or --over."
    )


def _selected(pipeline: Pipeline, configs: Sequence[Config], select: Metric) -> list[Config]:
    """The winner, or all that follow from it. A config that is out of a playoff stays out."""
    choosers = [_choosers(pipeline, config, select) for config in configs]
    rivals = unbeaten(choosers, select.objective)
    values = [[select.column.score(run) for run in runs] or [None] for runs in rivals]
    winners = [rivals[place] for place in rank(values, select.objective).order[:1]]
    return [config for config, runs in zip(configs, rivals, strict=True) if runs in winners]


def _choosers(pipeline: Pipeline, config: Config, select: Metric) -> list[Row]:
    """Its runs in the nearest stage that has the metric. Fresh runs never enter a choice."""
    mains = {stage.rows[0].main for stage in select.stages}
    runs: dict[Row, None] = {}
    for run in config:
        source = next((row for row in pipeline.lineage(run) if row.main in mains), None)
        if not source:
            return []
        runs |= dict.fromkeys(pipeline.config_of(source))
    return [run for run in runs if not run.is_fresh]


def _input_had_rivals(pipeline: Pipeline, run: Row, sides: Sequence[str]) -> bool:
    """As when only the winner of a `best` was evaluated."""
    for source in pipeline.lineage(run):
        stage = pipeline.stages[source.main]
        named = [matching(pipeline.without_input(word), stage.names) for word in sides]
        if source is run or not named[0]:
            continue
        keys = [key for found in named for key in found]
        cells = [values_of(config[0], keys) for config in stage.configs]
        if cells.count(values_of(source, keys)) > 1:
            return True
    return False
