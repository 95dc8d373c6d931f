"""A config's number at the top of the report, with plain words for what that number is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...metrics.names import matching
from ...ranking.checks import check_lines, diverged_share, edges_among
from ...ranking.statistics import SPREADS, Estimate, number_in
from ...ranking.units import input_of
from ...tables.arrange.marks import with_marks
from ...tables.arrange.parameter_columns import parameter_column
from ...tables.arrange.winners import marked
from ...tables.columns import Column
from ...tables.row import Row
from ...text import count, one_line
from .stages import Data, ReportedStage, directed, shown


def best_headline(stage: ReportedStage, column: Column, way: str) -> Data:
    """That of the config that wins by this metric. Without one, it only has the reason."""
    winners = _winners(stage, column, way)
    if not winners:
        return {"title": "Best config", "words": _why_no_winner(stage, column)}
    config = winners[0]
    if config.is_fresh:
        words = _of_fresh_seeds(stage, config, column)
    else:
        words = [*_of_used_seeds(stage, config, column), *_doubts(stage, config, column, way)]
        words.append("No fresh seed has confirmed it.")
    data = _headline(stage, config, column, words)
    title = "Best config" if config.is_fresh or config.runs[1:] else "Best single run"
    return data | {"title": title, "checks": list(map(shown, _checks(stage, winners, column)))}


def fresh_headline(stage: ReportedStage, config: Row, column: Column) -> Data:
    return _headline(stage, config, column, _of_fresh_seeds(stage, config, column))


def settings_of(stage: ReportedStage, row: Row, besides: Sequence[str] = ()) -> list[list[str]]:
    """The parameters that tell it from its rivals. `model.lr` is `lr`, where that is clear."""
    keys = [key for key in (*stage.varied, *stage.of_inputs) if key in row.parameters]
    words = [key.removeprefix(input_of(key, row.parameters)) for key in keys]
    titles = [k if words.count(word) > 1 else word for k, word in zip(keys, words, strict=True)]
    return [
        [one_line(title.removeprefix("@")), parameter_column(key, [row]).cell(row)]
        for key, title in zip(keys, titles, strict=True)
        if not any(matching(other, [key]) for other in besides)
    ]


def _headline(stage: ReportedStage, config: Row, column: Column, words: Sequence[str]) -> Data:
    table = stage.singles
    if table.best and matching(table.best, [column.name]):
        words = [*words, "Each run counts at its best entry, which flatters this metric."]
    if config.stale:
        words = [*words, "It is stale, since its inputs have changed."]
    return {
        "figure": replace(column, has_direction=True).cell(config),
        "metric": one_line(column.name),
        "settings": settings_of(stage, config),
        "words": " ".join(words),
        "xp": config.index,
    }


def _winners(stage: ReportedStage, column: Column, way: str) -> list[Row]:
    """The configs that tie for the first place."""
    if stage.ranks_means(column):
        return marked(directed(stage.means, column, way), stage.configs, column)
    whole = {run: c for c in stage.configs if _is_whole(c, column) for run in c.choosing_runs}
    runs = marked(directed(stage.singles, column, way), list(whole), column)
    return list(dict.fromkeys(whole[run] for run in runs))


def _is_whole(config: Row, column: Column) -> bool:
    scores = map(column.score, config.choosing_runs)
    return all(score is not None and not math.isnan(score) for score in scores)


def _why_no_winner(stage: ReportedStage, column: Column) -> str:
    if all(row.is_fresh for row in stage.rows):
        return "These are fresh runs, which choose nothing."
    rivals = "config with all of its seeds" if stage.over else "completed XP"
    return f"No {rivals} can be ranked by {one_line(column.name)}."


def _of_fresh_seeds(stage: ReportedStage, config: Row, column: Column) -> list[str]:
    runs = count(len(config.runs), "fresh run")
    scores = [score for score in map(column.score, config.runs) if score is not None]
    done = len(scores)
    diverged = sum(not math.isfinite(score) for score in scores)
    words = []
    if done and stage.singles.row_filter.metric_patterns:
        words.append(f"{_kind_of_number(stage, config, column)}.")
        words.append("A pattern has chosen among them by a metric, so it may be too good.")
    elif done:
        words.append(f"{_kind_of_number(stage, config, column)}, which had no part in choosing it.")
    if done < len(config.runs):
        words.append(f"{done} of its {runs} completed with a number.")
    if diverged:
        words.append(f"{diverged} of its {runs} ended in NaN or infinity.")
    return words


def _of_used_seeds(stage: ReportedStage, config: Row, column: Column) -> list[str]:
    what = _kind_of_number(stage, config, column)
    if len(stage.configs) == 1:
        return [f"{what}."]
    rivals = count(len(stage.configs), "config")
    if not config.runs[1:]:
        return [f"{what}. It was picked from {rivals} for this number, so it is probably too good."]
    choosers = "These runs" if stage.ranks_means(column) else "The best of these runs"
    return [f"{what}. {choosers} also chose it from {rivals}, so it may be too good."]


def _kind_of_number(stage: ReportedStage, config: Row, column: Column) -> str:
    value = column.value(config)
    n = value.n if isinstance(value, Estimate) else 1
    is_seeded = all(word.endswith("seed") for word in stage.over)
    noun = "seed" if is_seeded and n > 1 else "run"
    if config.is_fresh:
        noun = f"fresh {noun}"
    if n == 1:
        return f"The result of one {noun}"
    spread = SPREADS[stage.singles.options.spread or "ci95"]
    return f"Mean ± {spread} over {count(n, noun)}"


def _doubts(stage: ReportedStage, config: Row, column: Column, way: str) -> Iterator[str]:
    if not (config.runs[1:] and stage.configs[1:]):
        return
    (tested,) = with_marks(directed(stage.means, column, way), stage.configs, [column])
    if config.index not in tested.best:
        yield "These seeds do not show that it beats the others."
    elif len(tested.best) > 1:
        yield f"These seeds cannot tell it from {count(len(tested.best) - 1, 'other config')}."


def _checks(stage: ReportedStage, winners: Sequence[Row], column: Column) -> Iterator[str]:
    """Where the explorer has chosen by this metric, the grid has its own, which know the ranges."""
    calls = (other.call for other in stage.singles.objectives if other.fits(column.name))
    if stage.has_all_candidates and set(calls) - {"", "race"}:
        return iter(())
    ended = [row for row in stage.rows if row.is_done and not row.is_fresh]
    share = diverged_share([number_in(column.value(row)) for row in ended])
    # Of several that tie, one may be at an edge only for being the first in the table.
    edges = [] if winners[1:] else list(edges_among(winners[0], stage.configs))
    return check_lines(edges, [share] if share else [])
