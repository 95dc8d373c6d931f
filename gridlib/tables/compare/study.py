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


def sides_of(pipeline: Pipeline, stage: Stage) -> list[str]:
    """The `rows`, and perhaps the `per`, that tell the stage's fresh configs apart.

    There are none if those differ only in what was tuned, or in their data.
    """
    chosen = [config[0] for config in stage.configs if any(run.is_fresh for run in config)]
    keys = varied_keys(chosen, besides=stage.folded)
    texts = {key for key in keys if isinstance(chosen[0].parameters.get(key), str)}
    studied = {key for key in keys if _has_each_value(pipeline, chosen, key)}
    likely = [key for key in keys if key in texts | studied]
    ways = [
        way
        for size in (1, 2)
        for way in itertools.combinations(likely, size)
        if len({values_of(run, way) for run in chosen}) == len(chosen)
    ]
    ways.sort(key=lambda way: (len(set(way) - studied), len(set(way) - texts)))
    if not ways:
        return []
    # Methods are compared, and data sets are not. Failing such names, the inner loop is.
    sides = sorted(ways[0], key=lambda key: (_kind_of(key), -_changes(key, chosen)))
    if _kind_of(sides[0]) > 0:
        return []
    return [_shortest_word(pipeline, stage, key) for key in sides]


def _shortest_word(pipeline: Pipeline, stage: Stage, key: str) -> str:
    """`lr` for `model.lr`, where that is clear."""
    word = pipeline.without_input(key)
    return word if matching(word, stage.names) == [key] else key


def _has_each_value(pipeline: Pipeline, chosen: Sequence[Row], key: str) -> bool:
    """A tuned parameter has values that lost, and those have no fresh runs."""
    word = pipeline.without_input(key)
    rows = (row for stage in pipeline.stages.values() for row in stage.rows)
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
