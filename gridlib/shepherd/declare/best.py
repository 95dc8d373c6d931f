"""Answering `launcher.best` from the store, with the numbers that a table would show."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.inputs import described
from ...experiment.state import State
from ...explore.declaration import Answer, Declaration, Question
from ...metrics.names import matching, the_one
from ...ranking.configs import RunConfig, configs_of
from ...ranking.objective import Objective, needed_objective
from ...ranking.rank import best_position, rank, why_no_winner
from ...ranking.statistics import number_in
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Choice
from ...tables.assemble.code_versions import VersionReader, mixed_files
from ...tables.assemble.cost import attempts_of
from ...tables.assemble.row_names import names_of
from ...tables.measure.metrics import metrics_of
from ...text import count, some
from ..races.review import has_overrun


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
    """The best XP of each config that can be ranked."""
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
    numbers = {s.row: number_in(values.get(name)) for s, values in zip(done, metrics, strict=True)}

    told = described((status.xp for status in statuses), hides_secrets=True)
    kept = [status.facts.record.kept if status.facts.record else {} for status in statuses]
    configs = configs_of(list(map(RunConfig.of, told, kept)), objective.over)
    values = [[numbers.get(row) for row in config] for config in configs]
    by_name = needed_objective(name, declaration.objectives)
    ranking = rank(values, by_name)
    if not ranking.order:
        lacking = [status.xp.sig for status in statuses if numbers.get(status.row) is None]
        raise UsageError(why_no_winner(name, objective.over, lacking))
    rows = [configs[place][best_position(values[place], by_name) or 0] for place in ranking.order]

    winner = f"of {count(len(statuses))}: {told[rows[0]].sig} {names_of(told).short[rows[0]]}"
    if len(ranking.best) > 1:
        winner += f" (the first of {len(ranking.best):,} that tie)"
    whole = {row for place in (*ranking.order, *ranking.diverged) for row in configs[place]}
    notes = [winner, *_mixed_code(done), *_passed_over(statuses, numbers, whole)]
    declaration.outlook.notes += [f"The best {objective.metric} {note}" for note in notes]
    return [statuses[row].xp for row in rows]


def _passed_over(
    statuses: Sequence[Status], numbers: Mapping[int, float | None], whole: Collection[int]
) -> Iterator[str]:
    """`numbers` has the rows that may win, and `whole` those whose config has all its seeds."""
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
        elif number is None or math.isnan(number):
            remark = "passes over {} without a number for it"
        elif status.row not in whole:
            remark = "passes over {} whose config lacks some of its seeds"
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
    files = mixed_files(codes, reader.versions())
    if files:
        yield f"compares several versions of {some(files, 3, ', ')}"
