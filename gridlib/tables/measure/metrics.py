"""From each XP's history to its row's metrics. Only what has changed is read, and only once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...errors import UsageError
from ...experiment.state import State
from ...experiment.tags import MAIN
from ...experiment.values import flatten
from ...explore.explorer import Explorer, latest
from ...ranking.objective import BEST, Objective
from ...status.sheep import Sheep
from ...status.status import Status
from ...store.caches.rows import RowCache
from ...store.overlap import overlapped
from ...store.xp.history import (
    SMALL_BYTES,
    STEP,
    Ahead,
    Stamps,
    dora_wrote_last,
    history_stamp,
    read_ahead,
)
from ...text import summarize
from ..savings import missing_metric
from .best_entry import up_to_best
from .histories import History, Trim, has_own_history, history_of, is_overridden
from .long_histories import Summary
from .pace import Progress, progress_of


class Part(NamedTuple):
    """Which part of each history counts."""

    trim: Trim | None
    best: str | None
    directions: dict[str, str]


class Metrics(NamedTuple):
    values: dict[str, Any]
    remark: str = ""
    problem: str = ""
    progress: Progress = Progress()
    """Only of a running XP."""


Read = Callable[[Status, Stamps, Ahead], History]


class Measurer:
    """It serves one list of XPs. Files are read in threads, and the user's hooks run in none."""

    def __init__(
        self, grid: str, statuses: Sequence[Status], explorer: Explorer, read: Read
    ) -> None:
        self._grid, self._explorer, self._read = grid, explorer, read
        self._takes_sheep = is_overridden(explorer, Explorer, "process_sheep")
        self._takes_history = is_overridden(explorer, Explorer, "process_history")
        one_of_each_main = {status.xp.owner: status.xp for status in statuses}.values()
        self._hook_reads_files = self._takes_sheep or any(map(has_own_history, one_of_each_main))
        self._has_stages = len({status.xp.config.get(MAIN) for status in statuses}) > 1
        self._known: dict[int, tuple[object, Metrics]] = {}
        self._summaries: dict[int, Summary] = {}

    def measure(self, statuses: Sequence[Status], part: Part) -> Iterator[tuple[Stamps, Metrics]]:
        """While an XP's metrics hold, they are the same object each time."""
        is_plain = not (self._hook_reads_files or self._takes_history or part.trim or part.best)
        # A hook may do anything, so its result is never kept on disk, nor for an XP that runs.
        may_cache = is_plain and statuses and not self._known
        cache = RowCache(statuses[0].xp.store, self._grid) if may_cache else None

        def look(status: Status) -> tuple[Stamps, Metrics | Ahead]:
            stamps = history_stamp(files := status.xp.files, status.facts.record)
            key, known = self._known.get(status.row) or (None, None)
            is_same = key == _key(status, stamps, part)
            if known and is_same and not (self._hook_reads_files and status.alive):
                return stamps, known
            if status.facts.attempt and status.facts.attempt.unreadable:
                # What was read of it may be wrong, or stop early, so nothing may rank it by that.
                return stamps, Metrics({}, _supervisors_remark(status))
            if is_plain and not (any(stamps) or status.facts.attempt or status.facts.is_copy):
                return stamps, Metrics({"epoch": 0})  # What reading its empty history would give.
            if is_plain and _is_followed(status, stamps):
                return stamps, self._summarized(status)
            if cache and any(stamps) and (values := cache.get(status.xp.sig, stamps, _run(status))):
                return stamps, Metrics(values)
            return stamps, read_ahead(files, stamps)

        looks = overlapped(look, statuses, "Reading histories")
        for status, (stamps, found) in zip(statuses, looks, strict=True):
            if isinstance(found, Ahead):
                is_long = is_plain and _is_long(status, stamps)
                metrics = (
                    self._summarized(status)
                    if is_long
                    else self._whole(status, stamps, found, part)
                )
                if cache and not (metrics.remark or status.state is State.RUNNING):
                    cache.offer(status.xp.sig, stamps, _run(status), metrics.values)
            else:
                metrics = found
            self._known[status.row] = _key(status, stamps, part), metrics
            yield stamps, metrics
        if cache:
            cache.save()

    def progress(self, status: Status) -> Progress:
        """How far an XP that has ended has come."""
        stamps = history_stamp(status.xp.files, status.facts.record)
        if _is_long(status, stamps) and not has_own_history(status.xp):
            return self._summarized(status).progress
        return progress_of(self._read(status, stamps, Ahead()))

    def _summarized(self, status: Status) -> Metrics:
        """An XP that has ended is read afresh, so its result owes nothing to earlier reads."""
        known, is_running = self._summaries.pop(status.row, None), status.state is State.RUNNING
        summary = (is_running and known) or Summary(status.xp.files)
        history, length = summary.read(status)
        if is_running:  # Only now, since Ctrl-C can leave it half updated.
            self._summaries[status.row] = summary
        flaw = _flaw(status, history)
        first: dict[str, Any] = {STEP: None} if history.by_step else {"epoch": length}
        values = {} if flaw and not length else first | latest(history.entries)
        return Metrics(values, flaw, progress=progress_of(history, summary.pushes))

    def _whole(self, status: Status, stamps: Stamps, ahead: Ahead, part: Part) -> Metrics:
        metrics = self._of_a_part(status, history := self._read(status, stamps, ahead), part)
        is_running = status.state is State.RUNNING
        return metrics._replace(progress=progress_of(history)) if is_running else metrics

    def _of_a_part(self, status: Status, history: History, part: Part) -> Metrics:
        (whole, by_step, _), flaw = history, _flaw(status, history)
        entries = part.trim.cut(whole) if part.trim else whole
        if part.best and entries:
            try:
                entries, problem = up_to_best(entries, part.best, part.directions, by_step), ""
            except UsageError as error:
                entries, problem = [], str(error)
            if not entries:
                return Metrics({}, f"it has no best {part.best}", problem)
        try:
            values = {} if flaw and not whole else self._processed(status, entries[:], by_step)
            return Metrics(dict(values), flaw)
        except Exception as error:  # The user's hook: one XP must not cost the whole table.
            if self._has_stages and MAIN in status.xp.config:
                return Metrics(latest(entries), flaw)  # It was written for another main's.
            failure = f"the explorer could not process its history: {summarize(error)}"
            return Metrics({}, failure if whole else flaw)  # Hooks rarely expect an empty one.

    def _processed(
        self, status: Status, entries: list[dict[str, Any]], by_step: bool
    ) -> dict[str, Any]:
        if self._takes_sheep:
            link = status.xp.link  # Explorers that were written for Dora read the history there.
            before, link.history = link.history, entries[:]
            try:
                return self._explorer.process_sheep(Sheep(status), entries)
            finally:
                link.history = before
        if by_step and not self._takes_history:
            return {STEP: None} | latest(entries)  # The step leads, in place of a count.
        return self._explorer.process_history(entries)


def metrics_of(
    statuses: Sequence[Status], explorer: Explorer | None, objective: Objective | None = None
) -> list[dict[str, Any]]:
    """Each XP's metrics by their dotted names, at the entry that the objective asks for."""
    part = Part(None, None, {})
    if objective and objective.at == BEST:
        part = Part(None, objective.metric, {objective.metric: objective.direction})
    measurer = Measurer("", statuses, explorer or Explorer(lambda _: None), history_of)
    return [flatten(metrics.values) for _, metrics in measurer.measure(statuses, part)]


def _is_followed(status: Status, stamps: Stamps) -> bool:
    is_running = status.state is State.RUNNING
    return is_running and bool(stamps[0]) and not dora_wrote_last(status.xp.files, stamps)


def _is_long(status: Status, stamps: Stamps) -> bool:
    is_large = bool(stamps[0] and stamps[0][1] > SMALL_BYTES)
    return is_large and not dora_wrote_last(status.xp.files, stamps)


def _key(status: Status, stamps: Stamps, part: Part) -> object:
    return stamps, status.state, status.alive, _supervisors_remark(status), part


def _flaw(status: Status, history: History) -> str:
    missing = missing_metric(status, history.entries)
    return "; ".join(filter(None, [_supervisors_remark(status), history.flaw, missing]))


def _supervisors_remark(status: Status) -> str:
    """About metrics that it cannot read or find, unless the row's note has that already."""
    attempt = status.facts.attempt
    if not attempt or attempt.cause in status.note:
        return ""
    return attempt.cause if attempt.unreadable or status.state is State.COMPLETED else ""


def _run(status: Status) -> object:
    """What a row's metrics and remark depend on, besides its history."""
    attempt, record = status.facts.attempt, status.facts.record
    races = [(own["rule"]["metric"], own["rule"]["x"]) for own in record.races] if record else []
    return status.state.value, attempt and (attempt.started, attempt.ended), races
