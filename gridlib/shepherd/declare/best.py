"""Answering `launcher.best` from the store."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.inputs import described
from ...explore.declaration import Answer, Declaration, Question
from ...ranking.objective import Objective
from ...tables.assemble.row_names import names_of
from ...tables.measure.histories import has_hook
from ...text import count
from .candidates import Candidates, Config, UnderWay, awaited, configs_among, measured
from .checks import add_checks


def choose(unfinished: Collection[str], declaration: Declaration, question: Question) -> Answer:
    """`unfinished` has the signatures of XPs that are known to be running, or to run again."""
    objective = question.objective
    xps = question.candidates
    note = f"waits for the best {objective.metric} of {count(len(xps))}"
    if question.playoff and _are_in_an_open_choice(declaration, xps):
        return Answer([], note)  # That may bring them more seeds, which would change the rounds.
    try:
        statuses = awaited(declaration, xps, unfinished, note)
        candidates = measured(declaration, statuses, objective, declaration.explorer)
        if not question.playoff:
            return Answer(_best_first(declaration, objective, candidates))
        from .playoff import Rounds  # A grid without a playoff must not pay for it.

        return Answer(Rounds(declaration, objective, question.playoff, candidates).play(unfinished))
    except UnderWay as wait:
        return Answer([], str(wait))
    except UsageError as error:
        declaration.outlook.problems.append(f"There is no best {objective.metric}: {error}")
        return Answer([], f"there is no best {objective.metric}: {error}", is_blocked=True)


def _are_in_an_open_choice(declaration: Declaration, xps: Sequence[Experiment]) -> bool:
    sigs = {xp.sig for xp in xps}
    open_choices = (choice for choice in declaration.outlook.choices if not choice.is_made)
    return any(sigs.intersection(choice.candidates) for choice in open_choices)


def _best_first(
    declaration: Declaration, objective: Objective, candidates: Candidates
) -> list[Experiment]:
    """The best XP of each config that can be ranked. Those that ended in NaN come last."""
    configs = configs_among(candidates.statuses, objective.over)
    ranking = candidates.ranking(configs)
    if not ranking.order:
        raise candidates.no_winner(objective.over)
    xps = [candidates.best_run(configs[place]) for place in (*ranking.order, *ranking.diverged)]

    notes = [f"of {count(len(candidates.statuses))}: {_title(xps[0], candidates)}"]
    if len(ranking.best) > 1:
        notes[0] += f" (the first of {len(ranking.best):,} that tie)"
    winner = configs[ranking.order[0]]
    most = max(map(len, configs))
    if objective.over and most == 1:
        notes.append(f"is no mean, since each config has one {' and '.join(objective.over)}")
    elif len(winner) < most:
        notes.append(f"is a mean of {count(len(winner))}, and other configs have up to {most}")
    notes += candidates.remarks(configs)
    if has_hook(declaration.explorer):
        stored = _winner_without_hook(declaration, objective, candidates, configs)
        if stored not in (None, xps[0]):
            declaration.add_objective(replace(objective, needs_hook=True))
            notes.append("is by the explorer's numbers, so `status` marks none")
    declaration.outlook.notes += [f"The best {objective.metric} {note}" for note in notes]
    add_checks(declaration, candidates, winner, has_won_alone=len(ranking.best) == 1)
    return xps


def _title(xp: Experiment, candidates: Candidates) -> str:
    """Its signature, and what tells it from the others."""
    xps = [status.xp for status in candidates.statuses]
    names = names_of(described(xps, hides_secrets=True)).short
    return f"{xp.sig} {names[xps.index(xp)]}"


def _winner_without_hook(
    declaration: Declaration,
    objective: Objective,
    candidates: Candidates,
    configs: Sequence[Config],
) -> Experiment | None:
    with contextlib.suppress(UsageError):  # Only the hook may have made the metric.
        stored = measured(declaration, candidates.statuses, objective, None)
        for place in stored.ranking(configs).best:
            return stored.best_run(configs[place])
    return None
