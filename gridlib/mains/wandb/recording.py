"""Copying what a program gives to W&B into its XP's history."""

import contextlib
import functools
import heapq
import json
import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...experiment.attempt.checkpoint import before_dying
from ...experiment.attempt.link import note_unreadable, push_from_command
from ...experiment.core import Experiment
from ...experiment.values import flatten
from ...store.xp.history import read_history
from .run import Numbers, WandbRun, below, nested
from .run_file import Key

POLL_S = 0.2
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": lambda values: sum(values) / len(values),
    "first": lambda values: values[0],
}


@contextlib.contextmanager
def recorded(notes: Path, xp: Experiment, scraped: Collection[str]) -> Iterator[None]:
    """Around the program, whose runs leave `notes`. The `scraped` metrics would count twice."""
    notes.parent.mkdir(exist_ok=True)
    notes.write_bytes(b"")
    recorder = _RunCopier(notes, xp, scraped)
    has_ended = threading.Event()

    def follow() -> None:
        while not has_ended.wait(POLL_S):
            recorder.copy()

    def finish(succeeded: bool = False) -> None:
        if not has_ended.is_set():
            has_ended.set()
            following.result()
            recorder.finish(succeeded)
            notes.unlink(missing_ok=True)

    with ThreadPoolExecutor(1) as threads:
        following = threads.submit(follow)
        try:
            before_dying(finish)
            yield
            finish(succeeded=True)
        finally:
            finish()


class _RunCopier:
    def __init__(self, notes: Path, xp: Experiment, scraped: Collection[str]) -> None:
        self._notes = notes
        self._xp = xp
        self._scraped = scraped
        self._offset = 0
        self._earlier_files = _run_files(xp)
        self._runs: dict[str, WandbRun] = {}
        """By their files, in the order in which they began."""
        self._last: Numbers = {}
        """Each metric's latest value in the history."""
        self._pushes = Counter[Key]()

    def copy(self) -> None:
        self._read_notes()
        for run in self._runs.values():
            if run.rank == 0:  # The others' files are needed at the end, if ever.
                run.read_file()
        self._read_notes()  # Every row that is read must have had its call noted.
        self._copy_rows(rank=0, is_last_look=False)

    def finish(self, succeeded: bool) -> None:
        self._read_notes()
        if not self._runs:
            self._find_a_silent_run()
        # Some programs log only on their last rank.
        for rank in sorted({run.rank for run in self._runs.values()}):
            for run in self._groups(rank):
                run.read_file()
            self._copy_rows(rank, is_last_look=True)
            self._copy_summaries(rank, succeeded)
            if self._last:
                return

    def _find_a_silent_run(self) -> None:
        """A program leaves no notes if a script has replaced its PYTHONPATH."""
        paths = _run_files(self._xp) - self._earlier_files
        if len(paths) <= 1:
            self._runs = {path: WandbRun(path) for path in paths}
        elif not self._flat_history():
            note_unreadable(
                self._xp.link,
                f"its {len(paths)} W&B runs cannot be told apart, since PYTHONPATH was replaced. "
                "Add to it instead, as in PYTHONPATH=.:$PYTHONPATH",
            )

    def _read_notes(self) -> None:
        with self._notes.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                self._take(json.loads(line))

    def _take(self, note: Mapping[str, Any]) -> None:
        run = self._runs.setdefault(note["path"], WandbRun(note["path"]))
        earlier_ids = (Path(path).name for path in self._earlier_files)  # The id names the file.
        if note.get("may_resume") and Path(note["path"]).name in earlier_ids:
            self._xp.link.load()  # So the history goes on from its end, as W&B's does.
        run.rank = max(run.rank, note["rank"])  # torch knows it only while the group exists.
        run.last_note = self._offset
        run.is_aside = bool(note["is_aside"])
        if "log" in note and run.rank == 0:
            run.expect_log(**note["log"])
        for key, value in note.get("summary", ()):
            run.expect_in_summary(tuple(key), value)

    def _copy_rows(self, rank: int, is_last_look: bool) -> None:
        streams = [run.rows(group, is_last_look) for run, group in self._groups(rank).items()]
        for row in heapq.merge(*streams, key=lambda row: row.time):
            self._push(row.numbers)

    def _copy_summaries(self, rank: int, succeeded: bool) -> None:
        """As one last entry, with what the history does not say already."""
        summary: Numbers = {}
        groups = self._groups(rank)
        for run in sorted(groups, key=lambda run: run.last_note):
            for key in below(groups[run], run.last):
                summary.pop(key, None)
            summary |= below(groups[run], run.summary())
        history = functools.cache(self._flat_history)
        entry: Numbers = {}
        for key, value in summary.items():
            if key[:-1] in self._last:  # Such as accuracy.max, which must not displace accuracy.
                beside = (*key[:-2], ".".join(key[-2:]))
                entry[beside] = self._over_all_attempts(key, value, history())
            elif succeeded or key not in self._last:
                # Were there a further attempt, a logged metric would have an iteration too many.
                entry[key] = value
        self._push(entry)

    def _over_all_attempts(self, key: Key, value: float, history: list[dict[str, Any]]) -> float:
        """W&B's `value`, such as a metric's max, is only of what this attempt has logged."""
        metric = key[:-1]
        name = ".".join(metric)
        values = [entry[name] for entry in history if isinstance(entry.get(name), int | float)]
        if key[-1] not in _AGGREGATES or len(values) <= self._pushes[metric]:
            return value
        return math.nan if any(map(math.isnan, values)) else _AGGREGATES[key[-1]](values)

    def _flat_history(self) -> list[dict[str, Any]]:
        return list(map(flatten, read_history(self._xp.files).entries))

    def _groups(self, rank: int) -> dict[WandbRun, Key]:
        """For each run of the rank, what its metrics go below. It parts runs that log together."""
        runs = [run for run in self._runs.values() if run.rank == rank]
        has_a_first = not all(run.is_aside for run in runs)  # It may have been another rank's.
        groups: dict[WandbRun, Key] = dict.fromkeys(runs, ())
        for number, run in enumerate(runs, start=1):
            if run.is_aside and (has_a_first or number > 1):
                groups[run] = (f"run{number}",)
        return groups

    def _push(self, numbers: Numbers) -> None:
        kept = {key: numbers[key] for key in numbers if ".".join(key) not in self._scraped}
        if kept:
            self._last |= kept
            self._pushes.update(kept.keys())
            push_from_command(self._xp.link, nested(kept))


def _run_files(xp: Experiment) -> set[str]:
    """Without those of gridlib's own tracker, which are named after the XP."""
    paths = xp.folder.glob("wandb/*run-*/*.wandb")
    return {str(path) for path in paths if xp.sig not in path.name}
