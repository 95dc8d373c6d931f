"""Answering `launcher.best` from the store, with the numbers that a table would show."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...code.versions import differing_files
from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.inputs import described
from ...experiment.state import State
from ...explore.declaration import Answer, Declaration, Question
from ...metrics.names import matching, the_one
from ...ranking.configs import configs_of, runs_of
from ...ranking.objective import Objective, needed_objective
from ...ranking.rank import Ranking, best_position, rank, why_no_winner
from ...ranking.statistics import number_in
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Choice
from ...tables.assemble.code_versions import VersionReader
from ...tables.assemble.cost import attempts_of
from ...tables.assemble.row_names import names_of
from ...tables.measure.histories import has_hook
from ...tables.measure.metrics import metrics_of
from ...text import count, some
from ..races.review import has_overrun

Numbers = Mapping[int, float | None]
"""By row, of the XPs that may win."""


def choose(unfinished: Collection[str], declaration: Declaration, question: Question) -> Answer:
    """`unfinished` has the signatures of XPs that are known to be running, or to run again."""
    xps = question.candidates
    metric = question.objective.metric
    statuses = [Status(xp, row) for row, xp in enumerate(xps)]
    if all(xp.sig not in unfinished for xp in xps):
        workspace = Workspace(declaration.store, declaration.settings)
        statuses = refresh_to_show(workspace, statuses)[0]
    is_made = all(status.is_done for status in statuses)
    latest = max(status.started for status in statuses) if is_made else 0
    declaration.outlook.choices.append(Choice([xp.sig for xp in xps], is_made, latest))
    if not is_made:
        return Answer([], f"waits for the best {metric} of {count(len(xps))}")
    try:
        return Answer(_best_first(declaration, question.objective, statuses))
    except UsageError as error:
        declaration.outlook.problems.append(f"There is no best {metric}: {error}")
        return Answer([], f"there is no best {metric}: {error}", is_blocked=True)


def _best_first(
    declaration: Declaration, objective: Objective, statuses: Sequence[Status]
) -> list[Experiment]:
    """The best XP of each config that can be ranked. Those that ended in NaN come last."""
    completed = [status for status in statuses if status.state is State.COMPLETED]
    done = [status for status in completed if not _ran_on_after_losing(status, declaration)]
    _refuse_unreadable(statuses)
    if not done:
        raise UsageError(f"none of its {count(len(statuses), 'candidate')} has completed.")
    metrics = metrics_of(done, declaration.explorer, objective, declaration.objectives)
    names = sorted({name for values in metrics for name in values})
    if not matching(objective.metric, names):
        raise UsageError(f"no candidate has it. They have: {some(names, 30, ', ') or 'no metric'}.")
    name = the_one(objective.metric, names)
    by_name = needed_objective(name, declaration.objectives)
    numbers = _numbers(done, metrics, name)
    configs = _configs(statuses, objective.over)
    ranking, rows = _ranked(configs, numbers, by_name)
    if not ranking.order:
        lacking = [status.xp.sig for status in statuses if numbers.get(status.row) is None]
        raise UsageError(why_no_winner(name, objective.over, lacking))

    told = described((status.xp for status in statuses), hides_secrets=True)
    notes = [f"of {count(len(statuses))}: {told[rows[0]].sig} {names_of(told).short[rows[0]]}"]
    if len(ranking.best) > 1:
        notes[0] += f" (the first of {len(ranking.best):,} that tie)"
    seeds = len(configs[ranking.order[0]])
    most = max(map(len, configs))
    if objective.over and most == 1:
        notes.append(f"is no mean, since each config has one {' and '.join(objective.over)}")
    elif seeds < most:
        notes.append(f"is a mean of {count(seeds)}, and other configs have up to {most}")
    whole = {row for place in (*ranking.order, *ranking.diverged) for row in configs[place]}
    notes += [*_mixed_code(done), *_passed_over(statuses, numbers, whole)]
    if has_hook(declaration.explorer):
        stored = _numbers(done, metrics_of(done, None, objective, declaration.objectives), name)
        other, other_rows = _ranked(configs, stored, by_name)
        if other.order and other_rows[0] != rows[0]:
            declaration.add_objective(replace(objective, needs_hook=True))
            notes.append("is by the explorer's numbers, so `status` marks none")
    declaration.outlook.notes += [f"The best {objective.metric} {note}" for note in notes]
    return [statuses[row].xp for row in rows]


def _numbers(done: Sequence[Status], metrics: Sequence[Mapping[str, Any]], name: str) -> Numbers:
    return {s.row: number_in(values.get(name)) for s, values in zip(done, metrics, strict=True)}


def _configs(statuses: Sequence[Status], over: Sequence[str]) -> list[list[int]]:
    """Each config's rows. An XP counts with the values that it ran with."""
    records = {status.xp.sig: status.facts.record for status in statuses}
    kept = {sig: record.kept for sig, record in records.items() if record}
    rows = {status.xp.sig: status.row for status in statuses}
    runs = runs_of((status.xp for status in statuses), kept)
    return [[rows[run.sig] for run in config] for config in configs_of(runs, over)]


def _ranked(
    configs: Sequence[Sequence[int]], numbers: Numbers, objective: Objective
) -> tuple[Ranking, list[int]]:
    """With the row of each ranked config's best XP."""
    values = [[numbers.get(row) for row in config] for config in configs]
    ranking = rank(values, objective)
    places = (*ranking.order, *ranking.diverged)
    return ranking, [configs[at][best_position(values[at], objective) or 0] for at in places]


def _passed_over(
    statuses: Sequence[Status], numbers: Numbers, whole: Collection[int]
) -> Iterator[str]:
    """`whole` has the rows whose config has all its seeds."""
    sigs = defaultdict(list)
    for status in statuses:
        number = numbers.get(status.row)
        if status.state is State.STOPPED:
            continue
        if status.state is State.CANCELLED:
            remark = "passes over {} that --retry would run after a cancel"
        elif status.state is not State.COMPLETED:
            remark = "passes over {} that did not complete"
        elif status.row not in numbers:
            remark = "passes over {} that ran on after losing"
        elif number is None:
            remark = "passes over {} without a number for it"
        elif status.row not in whole:
            remark = "passes over {} whose config lacks some of its seeds"
        elif math.isnan(number):
            remark = "ranks last {} that ended in NaN"
        elif status.stale:
            remark = "counts {} whose inputs have run again since"
        else:
            continue
        sigs[remark].append(status.xp.sig)
    for remark, group in sigs.items():
        yield f"{remark.format(count(len(group)))}: {some(group)}"


def _ran_on_after_losing(status: Status, declaration: Declaration) -> bool:
    declared = declaration.xps.get(status.xp.digest)
    return bool(declared and not declared.is_spared and has_overrun(status, declaration.grid))


def _refuse_unreadable(statuses: Sequence[Status]) -> None:
    """A candidate that has trained to its end may well be the best."""
    for status in statuses:
        attempt = status.facts.attempt
        if attempt and attempt.unreadable and attempt.exit_code == 0:
            raise UsageError(f"XP {status.xp.sig} has {attempt.cause}. Then use --retry.")


def _mixed_code(statuses: Sequence[Status]) -> Iterator[str]:
    reader = VersionReader()
    codes = [code for status in statuses for code in reader.codes(status, attempts_of(status))]
    versions = reader.versions()
    files = differing_files(versions[code] for code in set(codes) if code)
    if files:
        yield f"compares several versions of {some(files, 3, ', ')}"
