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
from ..columns import Column
from ..row import Row
from .stages import Config, Stage, Study


class Metric(NamedTuple):
    column: Column
    objective: Objective
    mains: Sequence[str]
    """Those that have it."""


class Entrant(NamedTuple):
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


def entrants(
    study: Study, metric: Metric, sides: Sequence[str], select: Metric | None
) -> list[Entrant]:
    stages = [study.stages[main] for main in metric.mains]
    # A stage that prepares data may well push a metric of the same name.
    stages = [s for s in stages if all(matching(word, s.names) for word in sides)] or stages
    for main in {*(stage.rows[0].main for stage in stages), *(select.mains if select else ())}:
        refuse_split_seeds(study.stages[main].rows, study.stages[main].over or ["repetition"])
    found: dict[str, Entrant] = {}
    for stage in stages:
        for entrant in _of_a_stage(study, stage, sides, select):
            if found.setdefault(repr(entrant.place), entrant) is not entrant:
                names = " and ".join(stage.rows[0].stage for stage in stages)
                raise UsageError(
                    f"Several stages have {metric.column.name}: {names}. Add the name of one as a "
                    "pattern."
                )
    return list(found.values())


def _of_a_stage(
    study: Study, stage: Stage, sides: Sequence[str], select: Metric | None
) -> Iterator[Entrant]:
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
        if candidates[1:] and not select:
            raise _several_configs(place, candidates, stage, are_fresh=bool(fresh))
        config: Config | None = candidates[0]
        if select and candidates[1:]:
            config = _selected(study, candidates, select)
        if not config:
            yield Entrant(place, [], unit, {}, False)
            continue
        chosen = {key: config[0].parameters.get(key) for key in differing}
        had_rivals = len(configs) > 1 or _input_had_rivals(study, config[0], sides)
        yield Entrant(place, reported_runs(config), unit, chosen, had_rivals and not fresh)


def _by_values(configs: Iterable[Config], keys: Sequence[str]) -> list[list[Config]]:
    groups = defaultdict(list)
    for config in configs:
        groups[values_of(config[0], keys)].append(config)
    return list(groups.values())


def _several_configs(
    place: dict[str, Any], configs: Sequence[Config], stage: Stage, are_fresh: bool
) -> UsageError:
    keys = varied_keys([config[0] for config in configs], besides=stage.folded)
    kind = "configs with fresh runs" if are_fresh else "configs"
    cell = short_floats(name_of(place.items(), configs[0][0].input_keys))
    return UsageError(
        f"The cell {cell} has {len(configs)} {kind}, which differ in {some(keys, 5, ', ')}. Pick "
        "the best with --select METRIC, keep one with a pattern, or name the parameter in --per."
    )


def _selected(study: Study, configs: Sequence[Config], select: Metric) -> Config | None:
    """As `launcher.best` would. A config that is out of a playoff stays out."""
    choosers = [_choosers(study, config, select) for config in configs]
    beaten = set(select.objective.beaten)
    unbeaten = [runs if beaten.isdisjoint(run.sig for run in runs) else [] for runs in choosers]
    rivals = unbeaten if any(unbeaten) else choosers
    values = [[select.column.score(run) for run in runs] or [None] for runs in rivals]
    order = rank(values, select.objective).order
    return configs[order[0]] if order else None


def _choosers(study: Study, config: Config, select: Metric) -> list[Row]:
    """Its runs in the nearest stage that has the metric. Fresh runs never enter a choice."""
    runs: dict[Row, None] = {}
    for run in config:
        source = next((row for row in study.lineage(run) if row.main in select.mains), None)
        if not source:
            return []
        runs |= dict.fromkeys(study.config_of(source))
    return [run for run in runs if not run.is_fresh]


def _input_had_rivals(study: Study, run: Row, sides: Sequence[str]) -> bool:
    """As when only the winner of a `best` was evaluated."""
    for source in study.lineage(run):
        stage = study.stages[source.main]
        named = [matching(study.without_input(word), stage.names) for word in sides]
        if source is run or not named[0]:
            continue
        keys = [key for found in named for key in found]
        if (
            sum(values_of(config[0], keys) == values_of(source, keys) for config in stage.configs)
            > 1
        ):
            return True
    return False
