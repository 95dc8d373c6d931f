"""One XP's verdict, from its own history and its races' rungs. It needs no pass and no server."""

import contextlib
import functools
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...errors import StoreError
from ...experiment.attempt.claim import is_complete
from ...experiment.attempt.outcome import Outcome
from ...stopping.curve import Curve
from ...stopping.judging import Run, Team, Verdict, judge
from ...stopping.rule import Rule
from ...stopping.rung import Rung
from ...store.layout import Store
from ...store.races import Entrant, RaceFolder
from ...store.xp.folder import XPFolder
from ...store.xp.history import HistoryTail, read_history

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 30
"""Between looks at a verdict that others can still change."""


class Referee:
    """It follows a running XP. Between rungs, asking it costs one look at the history's file."""

    def __init__(self, store: Store, sig: str) -> None:
        self._store, self._sig = store, sig
        self._races: Sequence[Mapping[str, Any]] = ()
        self._verdict: Verdict | None = None
        self._judged: object = None
        self._is_open = False
        """Whether some race has a verdict, which other XPs or other grids may yet overturn."""
        self._judged_at, self._pause_s = 0.0, FIRST_PAUSE_S
        self._curves: dict[str, Curve] = {}
        """By the name of the race."""

    def verdict(
        self, races: Sequence[Mapping[str, Any]], has_completed: bool = False
    ) -> Verdict | None:
        """`races` are as the XP's record has them. Trouble with the store stops nothing."""
        try:
            self._follow(races)
            self._judge(has_completed)
        except (OSError, StoreError):
            self._verdict = self._judged = None
        return self._verdict

    @property
    def curve(self) -> Curve | None:
        """As its first race sees it."""
        return next(iter(self._curves.values()), None)

    @property
    def is_through(self) -> bool:
        """Whether it has done all its steps. It may be saving its result, and is left alone."""
        return any(c.rule.steps and c.progress >= c.rule.steps for c in self._curves.values())

    def _judge(self, has_completed: bool) -> None:
        curves = self._curves.values()
        state = has_completed, [c.values if self._is_open else len(c.scores) for c in curves]
        if state != self._judged:
            self._pause_s = FIRST_PAUSE_S
        elif self._is_open and time.monotonic() > self._judged_at + self._pause_s:
            self._pause_s = min(1.2 * self._pause_s, LONGEST_PAUSE_S)
        else:
            return
        self._judged, self._judged_at, self._is_open = state, time.monotonic(), False
        own = functools.partial(self._verdict_in, has_completed)
        self._verdict = verdict_of_all(self._store, self._sig, self._entrants(), own)

    def _entrants(self) -> list[Entrant]:
        return [Entrant(**race) for race in self._races]

    def _follow(self, races: Sequence[Mapping[str, Any]]) -> None:
        if races != self._races:
            self._races, self._tail = races, HistoryTail(self._store.xp(self._sig))
            self._forget()
        for piece in self._tail.read(self._forget) if races else ():
            for curve in self._curves.values():
                curve.extend(piece.entries)

    def _forget(self) -> None:
        self._curves = {own.race: Curve(Rule(**own.rule)) for own in self._entrants()}
        self._judged = None

    def _verdict_in(self, has_completed: bool, entrant: Entrant) -> Verdict | None:
        curve = self._curves[entrant.race]
        runs = {s: stored_run(self._store, curve.rule, s) for s in entrant.team if s != self._sig}
        runs[self._sig] = Run(lambda: curve, has_completed)
        folder = RaceFolder(self._store, entrant.grid, entrant.race)
        verdict = judged(folder, curve.rule, [entrant.team], runs.__getitem__).get(self._sig)
        self._is_open |= bool(verdict)
        return verdict if verdict and (verdict.is_final or curve.rule.pause) else None


def verdict_of_all(
    store: Store,
    sig: str,
    entrants: Iterable[Entrant],
    verdict_in: Callable[[Entrant], Verdict | None],
    also_in: Collection[str] = (),
) -> Verdict | None:
    """An XP is halted only if every grid that holds it agrees. So will the grids `also_in`."""

    def holds(grid: str) -> bool:
        return grid in also_in or store.grid(grid).holds(sig)

    entrants = [own for own in entrants if holds(own.grid)]
    verdicts = list(map(verdict_in, entrants))
    if not (verdicts and all(verdicts)) or any(own.is_spared for own in entrants):
        return None
    if any(map(holds, {*store.grid_names(), *also_in} - {own.grid for own in entrants})):
        return None
    # Only one race can be the one to resume it.
    is_agreed = len(verdicts) == 1 or all(own and own.is_final for own in verdicts)
    return verdicts[0] if is_agreed else None


def judged(
    folder: RaceFolder,
    rule: Rule,
    teams: Sequence[Team],
    run_of: Callable[[str], Run],
    only_looks: bool = False,
) -> dict[str, Verdict]:
    """`judge` on the stored rungs. A team's entry is its verdict, which is so written once."""
    read: list[Rung] = []

    def rungs() -> Iterator[Rung]:
        for level in range(len(rule.rungs)):
            read.append(Rung(folder.read_rung(level)))
            yield read[-1]

    with contextlib.nullcontext() if only_looks else folder.locked():
        if not only_looks and _have_left(folder, teams):
            return {}
        verdicts = judge(rule, rungs(), teams, run_of)
        for level, rung in enumerate([] if only_looks else read):
            if rung.added:
                folder.append_to_rung(level, rung.added)
            elif rung.added is None and rung:
                folder.write_rung(level, bytes(rung))
    return verdicts


def _have_left(folder: RaceFolder, teams: Sequence[Team]) -> bool:
    """A job hears late that a launch has changed its team. The old one must not take a place."""
    race = folder.read()
    return bool(race and set(map(tuple, teams)).difference(map(tuple, race.teams)))


def stored_run(store: Store, rule: Rule, sig: str) -> Run:
    """As far as its own records tell. Only a pass learns of a job that has died silently."""
    files = store.xp(sig)
    record, attempt = files.read_record(), files.last_attempt()
    outcome = attempt.outcome if record and attempt and attempt.number > record.after else None
    has_failed = outcome == Outcome.FAILED or bool(record and record.cancelled)
    return Run(stored_curve(files, rule), is_complete(record, attempt), has_failed)


def stored_curve(files: XPFolder, rule: Rule) -> Callable[[], Curve]:
    """An XP with metrics that cannot be read has none in a race."""

    def curve() -> Curve:
        attempt = files.last_attempt()
        if attempt and attempt.unreadable:
            return Curve(rule)
        return Curve(rule, read_history(files).entries)

    return functools.cache(curve)
