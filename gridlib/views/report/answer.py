"""The study's answer: its chosen configs on fresh seeds, compared as `gridlib compare` does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import UsageError, unknown
from ...metrics.names import matching
from ...ranking.objective import direction_of
from ...ranking.statistics import number_in
from ...tables.columns import Column
from ...tables.compare.findings import Findings, findings_of
from ...tables.compare.options import CompareOptions
from ...tables.compare.stages import Pipeline
from ...tables.compare.study import sides_of
from ...tables.row import Row
from ...tables.table import Table
from ...text import count, one_line
from .headlines import fresh_headline, settings_of
from .stages import COUNTERS, Data, ReportedStage

MOST_HEADLINES = 12
_TEST = re.compile(r"test[._/]", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    """What the user has said of `compare`'s options. The rest follows from the fresh runs."""

    metrics: Sequence[str] = ()
    rows: str | None = None
    per: str | None = None
    baseline: object = None
    select: str | None = None

    def __post_init__(self) -> None:
        if not self.rows and (self.per or self.select or self.baseline is not None):
            raise UsageError("--per, --baseline and --select are for a comparison. Add --rows KEY.")


def answer_of(table: Table, stages: Sequence[ReportedStage], question: Question) -> Data | None:
    """None without fresh results, unless a comparison is asked for."""
    names = [name for stage in stages for name in stage.metrics]
    for word in question.metrics:
        if not matching(word, names):
            raise unknown("metric", word, names)
    asked_for = (_reported(stages, word, not question.rows) for word in question.metrics or [""])
    found = list(filter(None, asked_for))
    if not found:
        if question.rows:
            raise UsageError("No XP has completed with a metric, so there is nothing to compare.")
        return None
    stage, column = found[0]
    metrics = question.metrics or [column.name]
    if question.rows:
        asked = CompareOptions(
            metrics, question.rows, question.per, question.baseline, question.select
        )
        return _comparison(findings_of(table, asked), asked, stages)
    chosen = _chosen(stage)
    figures = [(part, config, metric) for part, metric in found for config in _chosen(part)]
    headlines = [fresh_headline(*figure) for figure in figures[:MOST_HEADLINES]]
    if len(chosen) == 1:
        return {"title": "the chosen config", "headlines": headlines, "caveats": []}
    try:
        asked = _question_of_the_study(table, stage, metrics)
        return _comparison(findings_of(table, asked), asked, stages)
    except UsageError as error:
        caveat = f"The {count(len(chosen), 'config')} with fresh runs are not compared. {error}"
        return {
            "title": "the chosen configs",
            "headlines": headlines,
            "caveats": [one_line(caveat)],
        }


def _chosen(stage: ReportedStage) -> list[Row]:
    return [config for config in stage.configs if config.is_fresh and not config.is_superseded]


def _reported(
    stages: Sequence[ReportedStage], word: str, is_of_fresh_runs: bool
) -> tuple[ReportedStage, Column] | None:
    """The metric that `word` names, or else the last stage's. A test set's has chosen the least."""
    candidates = []
    for place, stage in enumerate(stages):
        runs = [r for r in stage.rows if r.may_win and (r.is_fresh or not is_of_fresh_runs)]
        for name, column in stage.metrics.items():
            is_eligible = matching(word, [name]) if word else name not in COUNTERS
            if is_eligible and any(number_in(column.value(run)) is not None for run in runs):
                has_a_best = bool(direction_of(name, stage.singles.objectives))
                merit = has_a_best, place, bool(_TEST.match(name)), name == stage.goal
                candidates.append((merit, (stage, column)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _question_of_the_study(
    table: Table, stage: ReportedStage, metrics: Sequence[str]
) -> CompareOptions:
    rows = [row for row in table.rows if not row.is_superseded]
    pipeline = Pipeline(rows, table.options.over, table.objectives)
    staged = pipeline.stages.get(stage.rows[0].main)
    sides = sides_of(pipeline, staged) if staged else []
    if not sides:
        raise UsageError("To compare them, give gridlib report --rows KEY, and perhaps --per KEY.")
    return CompareOptions(metrics, sides[0], sides[1] if sides[1:] else None)


def _comparison(findings: Findings, asked: CompareOptions, stages: Sequence[ReportedStage]) -> Data:
    lines, (side, *columns), *_ = findings.arranged
    by_main = {stage.rows[0].main: stage for stage in stages}

    def cell(line: int, place: int) -> Data:
        found = findings.placed[place].get(line)
        run = found.pick.runs[0] if found and found.pick.runs else None
        return {
            "figure": columns[place].cell(lines[line]),
            "isBold": line in columns[place].best,
            "settings": settings_of(by_main[run.main], run, asked.sides) if run else [],
            "xp": run and run.index,
        }

    return {
        "title": findings.summary,
        "titles": [side.title, *(" on ".join(filter(None, [c.group, c.title])) for c in columns)],
        "lines": [
            [side.cell(line), [cell(line.index, place) for place in range(len(columns))]]
            for line in lines
        ],
        "sentences": findings.sentences,
        "caveats": [*findings.caveats, *findings.notes],
        "side": asked.rows,
    }
