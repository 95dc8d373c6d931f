"""What a study with fresh seeds has set out to compare, where the user does not say."""

import itertools
import re
from collections.abc import Sequence

from ...metrics.names import matching
from ...ranking.configs import varied_keys
from ...ranking.units import values_of
from ..row import Row
from .stages import Pipeline, Stage

_DATA = re.compile(r"data|task|env|benchmark|corpus|lang|split", re.IGNORECASE)
_METHOD = re.compile(r"method|model|algo|arch|variant", re.IGNORECASE)


def contenders(pipeline: Pipeline, stage: Stage, choices: Sequence[Sequence[str]]) -> list[Row]:
    """A run of each config with fresh runs, and of each baseline.

    A baseline has several seeds, and has stayed out of the grid's choices.
    """
    candidates = {sig for choice in choices for sig in choice}

    def is_a_baseline(config: Sequence[Row]) -> bool:
        sigs = (source.sig for run in config for source in pipeline.lineage(run))
        return bool(candidates and config[1:]) and candidates.isdisjoint(sigs)

    return [
        config[0]
        for config in stage.configs
        if any(run.is_fresh for run in config) or is_a_baseline(config)
    ]


def sides_of(
    pipeline: Pipeline, stage: Stage, runs: Sequence[Row], choices: Sequence[Sequence[str]]
) -> list[str]:
    """The `rows`, and perhaps the `per`, that tell these `contenders` of the stage apart.

    There are none if those differ only in tuned numbers, or in their data.
    """
    keys = varied_keys(runs, besides=stage.folded)
    texts = {key for key in keys if isinstance(runs[0].parameters.get(key), str)}
    covered = {key for key in keys if _has_each_value(pipeline, runs, key)}
    tuned = _tuned(pipeline, choices)
    ways = [
        way
        for size in (1, 2)
        for way in itertools.combinations(sorted(texts | covered), size)
        if len({values_of(run, way) for run in runs}) == len(runs)
    ]

    def doubts(way: Sequence[str]) -> tuple[int, ...]:
        """The gravest first. Two methods' winners may well differ in a tuned parameter too."""
        return (
            sum(pipeline.without_input(key) in tuned for key in way),
            sum(key not in covered for key in way),
            sum(key not in texts for key in way),
            len(way),
            sum(not _kind_of(key) for key in way),
        )

    # Methods are compared, and data sets are not. Failing such names, the inner loop is.
    likeliest = min(ways, key=doubts, default=())
    sides = sorted(likeliest, key=lambda key: (_kind_of(key), -_changes(key, runs)))
    if not sides or _kind_of(sides[0]) > 0:
        return []
    return [_shortest_word(pipeline, stage, key) for key in sides]


def _tuned(pipeline: Pipeline, choices: Sequence[Sequence[str]]) -> set[str]:
    rows = pipeline.by_sig
    fields = ([rows[sig] for sig in choice if sig in rows] for choice in choices)
    return {pipeline.without_input(key) for field in fields for key in varied_keys(field)}


def _shortest_word(pipeline: Pipeline, stage: Stage, key: str) -> str:
    """`lr` for `model.lr`, where that is clear."""
    word = pipeline.without_input(key)
    return word if matching(word, stage.names) == [key] else key


def _has_each_value(pipeline: Pipeline, chosen: Sequence[Row], key: str) -> bool:
    """A tuned parameter has values that lost, which no contender has."""
    word = pipeline.without_input(key)
    rows = pipeline.by_sig.values()
    tried = {values_of(row, [word]) for row in rows if word in row.parameters}
    return tried <= {values_of(run, [key]) for run in chosen}


def _kind_of(key: str) -> int:
    """1 for the name of a data set, and -1 for that of a method. `data.name` is the former."""
    for part in reversed(key.split(".")):
        if _DATA.match(part):
            return 1
        if _METHOD.match(part):
            return -1
        if part != "name":
            break
    return 0


def _changes(key: str, runs: Sequence[Row]) -> int:
    return len(list(itertools.groupby(runs, lambda run: values_of(run, [key]))))
