"""Answering `launcher.best` from the store, with the numbers that a table would show."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...errors import UsageError
from ...experiment.inputs import described
from ...experiment.state import State
from ...experiment.values import flatten
from ...explore.declaration import Answer, Declaration, Question
from ...metrics.names import direction, matching
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Choice
from ...tables.arrange.folding import folded_keys, ranked
from ...tables.assemble.builder import TableBuilder
from ...tables.assemble.code_versions import mixed_files
from ...tables.options import TableOptions
from ...text import count, some
from ..races.review import has_overrun


def rank(unfinished: Collection[str], declaration: Declaration, question: Question) -> Answer:
    """`unfinished` has the signatures of XPs that are known to be running, or to run again."""
    xps, metric, outlook = question.candidates, question.metric, declaration.outlook
    _check(question)
    if not xps:
        return Answer([])
    statuses = [Status(xp, row) for row, xp in enumerate(xps)]
    if all(xp.sig not in unfinished for xp in xps):
        workspace = Workspace(declaration.store, declaration.settings)
        statuses = refresh_to_show(workspace, statuses)[0]
    is_made = all(status.is_done for status in statuses)
    latest = max(status.started for status in statuses) if is_made else 0
    outlook.choices.append(Choice([xp.sig for xp in xps], is_made, latest))
    if not is_made:
        return Answer([], f"waits for the best {metric} of {count(len(xps))}")
    try:
        return Answer([xps[row] for row in _ranked_rows(declaration, question, statuses)])
    except UsageError as error:
        outlook.problems.append(f"There is no best {metric}: {error}")
        return Answer([], f"there is no best {metric}: {error}", is_blocked=True)


def _check(question: Question) -> None:
    """What is wrong with the question must not wait until the candidates have run."""
    metric = question.metric
    if not (direction(metric, question.directions) or matching(metric, question.directions)):
        raise UsageError(
            f"Which {metric} is best? Tell launcher.best, with maximize={metric!r} or "
            f"minimize={metric!r}."
        )
    if question.over and (xps := described(question.candidates)):
        folded_keys(question.over, {key for xp in xps for key in (*dict(xp.delta), *xp.config)})


def _refuse_unreadable(statuses: Sequence[Status]) -> None:
    """A candidate that has trained to its end may well be the best."""
    for status in statuses:
        attempt = status.facts.attempt
        if attempt and attempt.unreadable and attempt.exit_code == 0:
            raise UsageError(f"XP {status.xp.sig} has {attempt.cause}. Then use --retry.")


def _ranked_rows(
    declaration: Declaration, asked: Question, statuses: Sequence[Status]
) -> list[int]:
    _refuse_unreadable(statuses)
    builder = TableBuilder("", statuses, declaration.explorer)
    rows = (table := builder.table(statuses, TableOptions())).rows
    racing = (
        s for s in statuses if (its := declaration.xps.get(s.xp.digest)) and not its.is_spared
    )
    late = {status.xp.sig for status in racing if has_overrun(status, declaration.grid)}
    rows = [replace(row, state=State.STOPPED) if row.sig in late else row for row in rows]
    done = [row for row in rows if row.state is State.COMPLETED]
    if not done:
        raise UsageError(f"none of its {count(len(rows), 'candidate')} has completed.")
    names = sorted({name for row in done for name in flatten(row.metrics)})
    if not matching(asked.metric, names):
        raise UsageError(f"no candidate has it. They have: {some(names, 30, ', ') or 'no metric'}.")
    winners, unranked = ranked(rows, asked.metric, asked.over, asked.directions)
    name = f"{winners[0].sig} {winners[0].short_name}"
    declaration.outlook.notes.append(f"The best {asked.metric} of {count(len(rows))}: {name}")
    exact = [flatten(row.metrics)[matching(asked.metric, names)[0]] for row in winners]
    if not asked.over and (ties := exact.count(exact[0])) > 1:
        declaration.outlook.notes[-1] += f" (the first of {ties:,} that tie)"
    if files := mixed_files(done, table.versions):
        mixing = f"compares several versions of {some(files, 3, ', ')}"
        declaration.outlook.notes.append(f"The best {asked.metric} {mixing}")
    cancelled = [row for row in rows if row.state is State.CANCELLED]
    failed = [
        row for row in rows if row.state not in (State.COMPLETED, State.STOPPED, State.CANCELLED)
    ]
    remarks = {
        "passes over {} that did not complete": failed,
        "passes over {} that --retry would run after a cancel": cancelled,
        "passes over {} that ran on after losing": [row for row in rows if row.sig in late],
        "passes over {} without a number for it": unranked,
        "counts {} whose inputs have run again since": [row for row in done if row.stale],
    }
    for text, own in remarks.items():
        if own:
            what = f"{text.format(count(len(own)))}: {some([row.sig for row in own])}"
            declaration.outlook.notes.append(f"The best {asked.metric} {what}")
    return [row.index for row in winners]
