"""A grid as rows: each XP with its short name, its metrics and what is wrong with it."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from ..experiment.foreground import summarize
from ..experiment.names import name_of, split_names
from ..experiment.state import State
from ..experiment.xp import XP
from ..explore.explorer import Explorer, latest
from ..mains.base import Main
from ..mains.command_line import left_out
from ..progress import tracked
from ..shepherd.sheep import Sheep
from ..shepherd.wording import count
from ..store.history import STEP, History, Stamps, has_steps, history_stamp, read_history, step_of
from ..store.row_cache import RowCache
from .metrics import up_to_best
from .table_options import TableOptions


@dataclass
class Row:
    index: int
    sheep: Sheep
    name: str
    """Without the parameters that all rows share."""
    metrics: dict[str, Any] = field(default_factory=dict)
    problem: str = ""
    """What went wrong in getting the metrics."""
    computed_for: object = None
    texts: tuple[Any, ...] = ()
    """Its cells as they were last drawn, and what for."""
    members: Sequence[Row] = ()
    """The rows that this one stands for, if it is a mean."""

    @property
    def completed(self) -> int:
        return sum(row.sheep._state is State.COMPLETED for row in self.members)

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return dict(self.sheep.xp.delta) | self.as_run

    @property
    def as_run(self) -> dict[str, Any]:
        """The config. A value that is computed, or a default, may have changed since the run."""
        xp, record = self.sheep.xp, self.sheep._record
        then = record.config if record and xp._interpolations else {}
        return xp.config | {key: then[key] for key in xp._interpolations if key in then} | self.kept

    @property
    def kept(self) -> dict[str, Any]:
        return self.sheep._record.kept if self.sheep._record else {}

    @property
    def remarks(self) -> list[str]:
        record = self.sheep._record
        remarks = [self.problem] if self.problem else []
        if record and (record.kept or record.began_with):
            past = {"ran": record.kept, "began": record.began_with}
            remarks += [f"{verb} with {name_of(old.items())}" for verb, old in past.items() if old]
        return remarks + [
            f"{key}={value} is left out of its command"
            for key, value in left_out(self.sheep.xp).items()
        ]


class Board:
    """The rows of one table. Histories are read when they change, and are not kept."""

    def __init__(
        self,
        name: str,
        sheeps: Mapping[int, Sheep],
        explorer: Explorer | None = None,
        trim_to: XP | None = None,
        trim_last: bool = False,
        options: TableOptions | None = None,
    ) -> None:
        self.options = options or TableOptions()
        self.best_problem = ""
        self.name = name
        self.explorer = explorer or Explorer(lambda _: None)
        xps = [sheep.xp for sheep in sheeps.values()]
        names, self.shared = split_names([xp.delta for xp in xps], [xp.config for xp in xps])
        if len(xps) == 1:
            names, self.shared = [self.shared], ""
        if xps and all(xp._label for xp in xps):
            experiments = [str(xp.config.get("name", xp.config.get("@name", ""))) for xp in xps]
            several, self.shared = len(set(experiments)) > 1, ""
            names = [
                f"{name} " * several + f"{xp._label}" + f" #{xp.repetition}" * bool(xp.repetition)
                for xp, name in zip(xps, experiments, strict=True)
            ]
        self.rows = [
            Row(index, sheep, name or ("(base)" if self.shared else "(defaults)"))
            for (index, sheep), name in zip(sheeps.items(), names, strict=True)
        ]
        self.warning = ""
        self.trimmed: float | None = None
        self._trim_among = [trim_to] if trim_to else xps if trim_last else []
        self._lengths: dict[str, tuple[object, int, float | None]] = {}
        self._trims_by_step = False

    @property
    def directions(self) -> dict[str, str]:
        asked = dict.fromkeys(self.options.maximize, "max") | dict.fromkeys(
            self.options.minimize, "min"
        )
        own = {
            name: way for name, way in self.explorer.get_directions().items() if name not in asked
        }
        return own | asked

    @property
    def _view(self) -> object:
        return self.options.best and (self.options.best, self.directions)

    def update(self) -> None:
        view = self._view
        if self._trim_among:
            self._choose_trim()
        own_hook = _is_overridden(self.explorer, Explorer, "process_sheep")
        cache = self._cache()
        for row in tracked(self.rows, "Reading histories"):
            sheep = row.sheep
            key = (
                stamps := history_stamp(sheep.xp._files, sheep._record),
                sheep._state,
                (self.trimmed, self._trims_by_step),
                view,
            )
            if key != row.computed_for or (own_hook and sheep._alive):
                row.computed_for = key
                row.metrics, row.problem = self._recalled_metrics(sheep, stamps, cache)
        if cache:
            cache.save()

    def counts(self) -> dict[State, int]:
        counted = Counter(row.sheep._state for row in self.rows)
        return {state: counted[state] for state in State if counted[state]}

    def summary(self) -> str:
        ended = sum(row.sheep.is_done() for row in self.rows)
        parts = [f"{number:,} {state.value}" for state, number in self.counts().items()]
        return f"{ended:,}/{len(self.rows):,} done" + (f": {', '.join(parts)}" if parts else "")

    def title(self) -> str:
        parts = [f"{self.name}: {count(len(self.rows))}"]
        parts += [f"all with {self.shared}"] if self.shared else []
        parts += [f"each at its best {self.options.best}"] if self.options.best else []
        parts += (
            [f"mean ± 95% interval over {', '.join(self.options.over)}"]
            if self.options.over
            else []
        )
        parts += [f"histories trimmed to {self.trimmed}"] if self.trimmed else []
        return ", ".join(parts)

    def _choose_trim(self) -> None:
        """By step only if every history has steps, since a count of entries is another unit."""
        lengths = [self._length(xp) for xp in (*self._trim_among, *(r.sheep.xp for r in self.rows))]
        self._trims_by_step = all(step is not None for entries, step in lengths if entries)
        among = lengths[: len(self._trim_among)]
        ends = (step if self._trims_by_step else entries for entries, step in among)
        # An XP that has not begun would empty the whole table.
        self.trimmed = min(filter(None, ends), default=None)

    def _length(self, xp: XP) -> tuple[int, float | None]:
        """How many entries it has, and its last step."""
        now = history_stamp(xp._files)
        if xp.sig not in self._lengths or self._lengths[xp.sig][0] != now:
            try:
                entries = read_history(xp._files).entries
            except OSError:
                return 0, None
            steps = [step_of(e) or 0 for e in entries] if has_steps(xp._files, entries) else []
            self._lengths[xp.sig] = (now, len(entries), max(steps, default=None))
        return self._lengths[xp.sig][1:]

    def _cache(self) -> RowCache | None:
        """For the first update, unless the user has a hook, which may do anything."""
        if not self.rows or self.rows[0].computed_for or self.trimmed or self.options.best:
            return None
        hooks, xp = ("process_history", "process_sheep"), self.rows[0].sheep.xp
        hooked = any(_is_overridden(self.explorer, Explorer, name) for name in hooks)
        if hooked or (xp._owner and _is_overridden(xp._owner, Main, "get_xp_history")):
            return None
        return RowCache(xp._store, self.name)

    def _recalled_metrics(
        self, sheep: Sheep, stamps: Stamps, cache: RowCache | None
    ) -> tuple[dict[str, Any], str]:
        if not cache or sheep._state is State.RUNNING:
            return self._metrics(sheep, stamps)
        run = sheep._state.value, sheep._attempt and (sheep._attempt.started, sheep._attempt.ended)
        if metrics := cache.get(sheep.xp.sig, stamps, run):
            return metrics, ""
        metrics, problem = self._metrics(sheep, stamps)
        if not problem:
            cache.put(sheep.xp.sig, stamps, run, metrics)
        return metrics, problem

    def _metrics(self, sheep: Sheep, stamps: Stamps) -> tuple[dict[str, Any], str]:
        try:
            history = read_history(sheep.xp._files, stamps)
        except OSError as error:
            return {}, f"its history is unreadable: {error.strerror}"
        problem, by_step = _flaw(sheep, history), has_steps(sheep.xp._files, history.entries)
        entries = self._trim(history.entries)
        if self.options.best and entries:
            try:
                entries = up_to_best(entries, self.options.best, self.directions, by_step)
            except UsageError as error:
                entries, self.best_problem = [], str(error)
            if not entries:
                return {}, f"it has no best {self.options.best}"
        try:
            metrics = self._process(sheep, entries, by_step)
            return dict(metrics), problem
        except Exception as error:  # The user's hook: one XP must not cost the whole table.
            if not history.entries:
                return {}, problem  # Hooks rarely expect an XP that has nothing to show yet.
            return {}, f"the explorer could not process its history: {summarize(error)}"

    def _trim(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if (end := self.trimmed) is None:
            return entries[:]
        if self._trims_by_step:
            return list(itertools.takewhile(lambda entry: (step_of(entry) or 0) <= end, entries))
        return entries[: int(end)]

    def _process(
        self, sheep: Sheep, entries: list[dict[str, Any]], by_step: bool
    ) -> dict[str, Any]:
        xp, main, explorer = sheep.xp, sheep.xp._owner, self.explorer
        if main and _is_overridden(main, Main, "get_xp_history"):
            entries = main.get_xp_history(xp)
        trimmed = self._trim(entries)
        if _is_overridden(explorer, Explorer, "process_sheep"):
            before, xp.link.history = xp.link.history, entries
            try:
                return explorer.process_sheep(sheep, trimmed)
            finally:
                xp.link.history = before
        if by_step and not _is_overridden(explorer, Explorer, "process_history"):
            return {STEP: None} | latest(trimmed)  # The step leads, in place of a count.
        return explorer.process_history(trimmed)


def _flaw(sheep: Sheep, history: History) -> str:
    """What the reader of a row must know about the history behind it."""
    flaws = []
    if history.damaged_lines:
        flaws.append(f"its history has {count(history.damaged_lines, 'damaged line')}")
    elif history.cut and not sheep._alive:
        flaws.append("the last line of its history is cut")
    ran_before = sheep._pulled or (sheep._attempt and sheep._attempt.number > 1)
    if ran_before and (lost := sheep.xp._files.read_history_state().lost):
        flaws.append(
            f"a requeue restarted its history, and set aside {count(lost, 'earlier line')}; "
            "push with step= to keep them"
        )
    return "; ".join(flaws)


def _is_overridden(instance: object, base: type, method: str) -> bool:
    return getattr(getattr(instance, method), "__func__", None) is not getattr(base, method)
