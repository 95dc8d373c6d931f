"""The words around a comparison: its method, and what a reader must know of its cells."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...experiment.names import name_of
from ...metrics.names import matching
from ...ranking.objective import MAX
from ...ranking.units import is_repetition
from ...text import count, short_floats, some
from ..table import Table
from .cells import Cell
from .picks import Metric
from .sentences import name_of_cell, name_of_column

METHOD = (
    "Bold marks the best of a column and each that cannot be told from it, by a t test at 5% "
    "(paired where the seeds match, otherwise Welch's) with Holm's correction over all pairs of "
    "the column. A column in which nothing can be told apart has no bold."
)


class Shared(NamedTuple):
    """What holds for all cells is said once, and not in each."""

    seeds: int | None
    is_fresh: bool
    noun: str

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> "Shared":
        picks = [cell.pick for cell in cells if cell.seeds]
        sizes = {cell.seeds for cell in cells if cell.seeds}
        keys = {key for pick in picks for key in pick.unit}
        return cls(
            seeds=sizes.pop() if len(sizes) == 1 else None,
            is_fresh={pick.is_fresh for pick in picks} == {True},
            noun="repetition" if set(map(is_repetition, keys)) == {True} else "seed",
        )

    def summary(self) -> str:
        noun = f"fresh {self.noun}" if self.is_fresh else self.noun
        seeds = count(self.seeds, noun) if self.seeds else f"n {noun}s"
        return f"mean ± 95% interval by Student's t, over {seeds}"

    def remark_on(self, cell: Cell, table: Table) -> str:
        """What follows its numbers."""
        runs = cell.pick.runs
        marks = {
            f"n={cell.n}": cell.n == cell.seeds and not self.seeds,
            f"n={cell.n} of {cell.seeds}": cell.n < cell.seeds,
            "incomplete": cell.n == cell.seeds and not cell.is_whole,
            "fresh": cell.pick.is_fresh and not self.is_fresh,
            "stale": any(run.stale for run in runs),
            "mixed code": table.mixed_files(run for run in runs if run.completed),
        }
        return ", ".join(mark for mark in marks if marks[mark] and runs)


def directions(metrics: Sequence[Metric], spell: Callable[[str], str]) -> str:
    ways = ("higher" if metric.objective.direction == MAX else "lower" for metric in metrics)
    names = (spell(metric.column.name) for metric in metrics)
    return ", ".join(f"{name} ({way} is better)" for name, way in zip(names, ways, strict=True))


def caveats_of(
    cells: Sequence[Cell], metrics: Sequence[Metric], select: Metric | None, table: Table
) -> Iterator[str]:
    """Those that belong in a paper. The table has the cells' runs and their inputs."""
    if table.best:
        is_reported = matching(table.best, [metric.column.name for metric in metrics])
        luck = ", which flatters that metric" if is_reported else ""
        yield f"Each run counts at its best {table.best}{luck}."
    selected = {key: None for cell in cells if not cell.pick.is_fresh for key in cell.pick.chosen}
    if select and selected:
        yield f"Each cell's {some([*selected], 5, ', ')} was selected by {select.column.name}."
    yield from _untuned_differences(cells)
    if any(len(cell.pick.runs) > cell.seeds for cell in cells):
        yield "Runs that share a seed, or a trained model, are averaged first and count once."
    if table.code_warnings():
        yield "The runs used different versions of the code."
    faults: dict[str, Callable[[Cell], object]] = {
        "The seeds of {} also chose the config, which may flatter the mean.": (
            lambda cell: cell.pick.chose_itself
        ),
        "Only some of the seeds that were trained count in {}, which may flatter the mean.": (
            lambda cell: cell.pick.skips_seeds
        ),
        "A result is missing for {}, where no config has come through on all of its seeds.": (
            lambda cell: not cell.pick.runs
        ),
        "Every seed gave the same value in {}, so they show nothing of its noise.": (
            lambda cell: cell.estimate and cell.estimate.margin == 0
        ),
        "Not tested, since some runs have not completed with a number: {}.": (
            lambda cell: cell.pick.runs and not cell.is_whole
        ),
        "Not tested, with a single seed: {}.": lambda cell: cell.is_whole and cell.n == 1,
        "Not tested, since the mean is not finite: {}.": (
            lambda cell: cell.estimate and not math.isfinite(cell.estimate.mean)
        ),
    }
    for text, applies in faults.items():
        names = list(dict.fromkeys(name_of_cell(cell) for cell in cells if applies(cell)))
        if names:
            yield text.format("every cell" if all(map(applies, cells)) else some(names, 6, ", "))


def _untuned_differences(cells: Sequence[Cell]) -> Iterator[str]:
    """As when a baseline from another grid ran on other data."""
    columns = defaultdict(list)
    for cell in cells:
        columns[name_of_column(cell)].append(cell.pick.untuned)
    keys: dict[str, None] = {}
    for configs in columns.values():
        for key in dict.fromkeys(key for config in configs for key in config):
            if len({repr(config[key]) for config in configs if key in config}) > 1:
                keys[key] = None
    if keys:
        yield f"The rows also differ in {some([*keys], 5, ', ')}, which may explain a difference."


def notes_for(cells: Sequence[Cell], used: Table, table: Table) -> Iterator[str]:
    """Those for the author alone. `used` has the cells' runs and their inputs."""
    choices = dict.fromkeys(_choice(cell) for cell in cells if cell.pick.chosen)
    if choices:
        yield f"Of several configs, {'; '.join(choices)}."
    if any(cell.pick.chose_itself for cell in cells):
        yield "For seeds that chose nothing, run the winners again with launcher.replicate."
    stale = [row.sig for row in used.rows if row.stale]
    if stale:
        yield f"These XPs are stale, since their inputs have changed: {some(stale)}"
    yield from used.code_warnings()
    yield from filter(None, [table.warning, *table.faults])
    if not all(row.is_done for row in table.all_rows):
        yield f"The results may yet change: {table.standing()}"


def _choice(cell: Cell) -> str:
    config = name_of(cell.pick.chosen.items(), cell.pick.runs[0].input_keys)
    return f"{name_of_cell(cell)} has {short_floats(config)}"
