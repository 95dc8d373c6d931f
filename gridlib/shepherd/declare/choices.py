"""Answering `launcher.best` and `launcher.playoff`, and what is then said of the winners."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ...errors import UsageError
from ...experiment.core import Experiment
from ...explore.declaration import Answer, Declaration, Question
from ...text import count
from .best import best_of, winner_among
from .candidates import Candidates, UnderWay, Winner, awaited, measured
from .search import Searcher


@dataclass
class Chooser:
    """It serves one run of an explorer."""

    unfinished: Collection[str]
    """The XPs that are running, or will run again."""
    _winners: list[Winner] = field(default_factory=list)

    def __call__(self, declaration: Declaration, question: Question) -> Answer:
        objective = question.objective
        playoff = question.playoff
        # A choice that is still open may bring them more seeds, which would change the rounds.
        if playoff and _are_in_a_choice(declaration, question.candidates, only_open=True):
            return Answer([], _waiting_note(question))
        try:
            candidates = self._ended(declaration, question)
            if playoff:
                from .playoff import Rounds  # A grid without a playoff must not pay for it.

                winner = Rounds(declaration, objective, playoff, candidates).play(self.unfinished)
            else:
                winner = best_of(declaration, objective, candidates)
        except UnderWay as wait:
            return Answer([], str(wait))
        except UsageError as error:
            declaration.outlook.problems.append(f"There is no best {objective.metric}: {error}")
            return Answer([], f"there is no best {objective.metric}: {error}", is_blocked=True)
        self._winners.append(winner)
        return Answer(winner.ranking, seeds=winner.seeds)

    def conclude(self, declaration: Declaration, searcher: Searcher) -> None:
        """Once the explorer has returned, a winner can be told from all the grid's XPs."""
        if not (self._winners or searcher.ended):
            return
        from .announcing import announcements
        from .checks import checks_of

        winners = list(self._winners)
        for question in searcher.ended:
            if not _are_in_a_choice(declaration, question.candidates):
                with contextlib.suppress(UnderWay, UsageError):  # The table tells of those.
                    candidates = self._ended(declaration, question)
                    winners.append(winner_among(candidates, question.objective))
        declaration.outlook.notes += announcements(declaration, self._winners)
        declaration.outlook.checks += checks_of(declaration, winners, searcher.points)

    def _ended(self, declaration: Declaration, question: Question) -> Candidates:
        note = _waiting_note(question)
        statuses = awaited(declaration, question.candidates, self.unfinished, note)
        return measured(declaration, statuses, question.objective, declaration.explorer)


def _waiting_note(question: Question) -> str:
    return f"waits for the best {question.objective.metric} of {count(len(question.candidates))}"


def _are_in_a_choice(
    declaration: Declaration, xps: Sequence[Experiment], only_open: bool = False
) -> bool:
    sigs = {xp.sig for xp in xps}
    choices = (c for c in declaration.outlook.contests if not (only_open and c.is_made))
    return any(sigs.intersection(choice.candidates) for choice in choices)
