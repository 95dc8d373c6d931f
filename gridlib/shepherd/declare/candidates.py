"""The XPs that a choice is made among, with the numbers that a table would show."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...code.versions import differing_files
from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.state import State
from ...explore.declaration import Declaration
from ...explore.explorer import Explorer
from ...metrics.names import matching, the_one
from ...ranking.configs import configs_of, runs_of
from ...ranking.objective import Objective, needed_objective
from ...ranking.rank import Ranking, Values, best_position, rank, why_no_winner
from ...ranking.statistics import number_in
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Choice
from ...tables.assemble.code_versions import VersionReader
from ...tables.assemble.cost import attempts_of
from ...tables.measure.metrics import metrics_of
from ...text import count, some
from ..races.review import has_overrun

Config = Sequence[Status]
"""The runs that are averaged."""


class UnderWay(Exception):
    """Some candidates have not ended. Its text is the note of the rows that wait for them."""


class Candidates(NamedTuple):
    """They have all ended."""

    statuses: Sequence[Status]
    numbers: Mapping[str, float | None]
    """By signature, of those that may win."""
    objective: Objective
    """With its metric's whole name."""

    @property
    def sigs(self) -> tuple[str, ...]:
        return tuple(status.xp.sig for status in self.statuses)

    def values(self, config: Config) -> Values:
        return [self.numbers.get(status.xp.sig) for status in config]

    def ranking(self, configs: Sequence[Config]) -> Ranking:
        return rank(list(map(self.values, configs)), self.objective)

    def best_run(self, config: Config) -> Experiment:
        return config[best_position(self.values(config), self.objective) or 0].xp

    def no_winner(self, over: Sequence[str]) -> UsageError:
        lacking = [sig for sig in self.sigs if self.numbers.get(sig) is None]
        return UsageError(why_no_winner(self.objective.metric, over, lacking))

    def remarks(self, configs: Sequence[Config]) -> Iterator[str]:
        """What a reader must know of a choice among these, which are all of its configs."""
        yield from _mixed_code([s for s in self.statuses if s.xp.sig in self.numbers])
        sigs = defaultdict(list)
        for config in configs:
            is_whole = None not in self.values(config)
            for status in config:
                sigs[self._remark(status, is_whole)].append(status.xp.sig)
        for remark, group in sigs.items():
            if remark:
                yield f"{remark.format(count(len(group)))}: {some(group)}"

    def _remark(self, status: Status, is_whole: bool) -> str:
        number = self.numbers.get(status.xp.sig)
        if status.state is State.STOPPED:
            return ""
        if status.state is State.CANCELLED:
            return "passes over {} that --retry would run after a cancel"
        if status.state is not State.COMPLETED:
            return "passes over {} that did not complete"
        if status.xp.sig not in self.numbers:
            return "passes over {} that ran on after losing"
        if number is None:
            return "passes over {} without a number for it"
        if not is_whole:
            return "passes over {} whose config lacks some of its seeds"
        if math.isnan(number):
            return "ranks last {} that ended in NaN"
        return "counts {} whose inputs have changed since" if status.stale else ""


class Winner(NamedTuple):
    asked: Objective
    candidates: Candidates
    ranking: list[Experiment]
    """The best XP of each config that can be ranked."""
    config: Config
    ties: int
    """How many configs share the first place."""
    field: str = ""
    """In words, whom it has beaten."""
    remarks: Sequence[str] = ()
    seeds: Mapping[str, Sequence[Experiment]] = {}
    """As in an Answer."""

    @property
    def xp(self) -> Experiment:
        return self.ranking[0]


def awaited(
    declaration: Declaration, xps: Sequence[Experiment], unfinished: Collection[str], note: str
) -> list[Status]:
    """Their statuses, once all have ended. Until then it raises UnderWay, with the `note`.

    Either way it tells the outlook, so that later passes know when to run the explorer again.
    `unfinished` has the signatures of XPs that are known to be running, or to run again.
    """
    statuses = [Status(xp, row) for row, xp in enumerate(xps)]
    if all(xp.sig not in unfinished for xp in xps):
        workspace = Workspace(declaration.store, declaration.settings)
        statuses = refresh_to_show(workspace, statuses)[0]
    is_made = all(status.is_done for status in statuses)
    latest = max(status.started for status in statuses) if is_made else 0
    declaration.outlook.choices.append(Choice([xp.sig for xp in xps], is_made, latest))
    if not is_made:
        raise UnderWay(note)
    # Only their records tell of those that another grid has made fresh.
    return [status for status in statuses if not status.is_fresh]


def measured(
    declaration: Declaration,
    statuses: Sequence[Status],
    objective: Objective,
    explorer: Explorer | None,
) -> Candidates:
    """Without an `explorer`, the numbers are the stored ones, which no hook has processed."""
    completed = [status for status in statuses if status.state is State.COMPLETED]
    done = [status for status in completed if not _ran_on_after_losing(status, declaration)]
    _refuse_unreadable(statuses)
    if not done:
        raise UsageError(f"none of its {count(len(statuses), 'candidate')} has completed.")
    metrics = metrics_of(done, explorer, objective, declaration.objectives)
    names = sorted({name for values in metrics for name in values})
    if not matching(objective.metric, names):
        raise UsageError(f"no candidate has it. They have: {some(names, 30, ', ') or 'no metric'}.")
    name = the_one(objective.metric, names)
    numbers = {
        status.xp.sig: number_in(values.get(name))
        for status, values in zip(done, metrics, strict=True)
    }
    return Candidates(statuses, numbers, needed_objective(name, declaration.objectives))


def configs_among(statuses: Sequence[Status], over: Sequence[str]) -> list[Config]:
    """An XP counts with the values that it ran with."""
    by_sig = {status.xp.sig: status for status in statuses}
    kept = {sig: s.facts.record.kept for sig, s in by_sig.items() if s.facts.record}
    runs = runs_of((status.xp for status in statuses), kept)
    return [[by_sig[run.sig] for run in config] for config in configs_of(runs, over)]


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
