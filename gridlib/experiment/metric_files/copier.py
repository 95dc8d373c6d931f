"""Keeping the files' part of a history equal to what the files say."""

import heapq
import itertools
import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePath

from ...store.history import STEP, read_history, rewrites_of, step_of
from ...store.layout import XPFolder
from ...store.records import Followed
from ..resuming import Entry
from ..values import flatten, nest
from .file import MetricFile
from .parts import Part, Spans
from .restarts import abandoned_by, repeated_opening
from .revising import Revision, append_copied, revise
from .rows import COUNTERS, Row, joined_by_step, metrics_of, renamed
from .tracks import Past, Track, clashes, goes_back, tracks_of, write_together


@dataclass(eq=False)
class _Placed:
    """A row under its names in the history. What a later start abandons is taken out of it."""

    row: Row
    look: int = 0
    """The look that found it, or 0 if it is of an earlier attempt."""


class Copier:
    """It serves one attempt. The program may push metrics of its own to the same history."""

    def __init__(self, folder: XPFolder, record: Followed, has_completed: bool) -> None:
        """`has_completed` tells of the attempt before."""
        self._folder = folder
        self._record = record
        self._inherited = read_history(folder).entries
        self._past = Past(_names_in(record), Spans(), has_completed)
        for entry in self._inherited:
            self._past.spans.add(_as_row(entry))
        self._parts: dict[MetricFile, Part] = {}
        self._look = 0
        self._plan: object = None
        self._rewrites = rewrites_of(folder)
        self._copied: set[int] = set()
        """A hash of each entry that has ever been the files'."""
        self._abandoned = 0
        self.problem = ""

    def copy(self, files: Iterable[MetricFile], ignored: Collection[str] = ()) -> list[Track]:
        self._look += 1
        for file in files:
            if file not in self._parts and (file.rows or file.purges_from is not None):
                self._parts[file] = Part(file)
        gained = {part: part.take(self._look) for part in self._parts.values()}
        tracks = tracks_of(list(gained), self._past, ignored)
        self.problem = next((clash for track in tracks for clash in clashes(track)), "")
        plan = [(track.names, track.parts, _restarts(track)) for track in tracks]
        is_intact = rewrites_of(self._folder) == self._rewrites
        only_grew = plan == self._plan and is_intact and None not in gained.values()
        self._plan = None  # After a failed write, the next look writes everything again.
        if only_grew:
            batches = [
                [_named(row, track) for row in gained[part] or ()]
                for track in tracks
                for part in track.parts
            ]
            append_copied(self._folder, self._entries(batches))
        elif gained or (not is_intact and self._past.names):
            self._write_anew(tracks)
        self._plan = plan
        _note_names(tracks, self._record)
        return tracks

    def pushed_names(self) -> set[str]:
        """Those of the metrics that the program has pushed itself."""
        entries = read_history(self._folder).entries
        pushed = (entry for entry in entries if _hash(entry) not in self._copied)
        names = {name for entry in pushed for name in flatten(entry)}
        return names.difference(*(names.values() for names in self._past.names.values()))

    def _entries(self, batches: list[list[Row]]) -> list[Entry]:
        """Of one look. Each batch is a file's."""
        rows = heapq.merge(*batches, key=lambda row: row.get(STEP, 0))
        entries = [nest(row) for row in joined_by_step(filter(metrics_of, rows))]
        self._copied.update(map(_hash, entries))
        return entries

    def _write_anew(self, tracks: list[Track]) -> None:
        inherited = [_Placed(_as_row(entry)) for entry in self._inherited]
        by_look: dict[int, list[list[Row]]] = defaultdict(list)
        for track in tracks:
            placed = self._replay(track, inherited)
            for look, group in itertools.groupby(placed, key=lambda placed: placed.look):
                by_look[look].append([placed.row for placed in group])
        names = {name for track in tracks for name in track.names.values()}
        entries, abandoned = [], []
        for position, (entry, left) in enumerate(zip(self._inherited, inherited, strict=True)):
            if not names.isdisjoint(flatten(entry)):
                self._copied.add(_hash(entry))
                if left.row == _as_row(entry):
                    entries.append(entry)
                elif metrics_of(left.row):
                    entries += self._entries([[left.row]])
                else:
                    abandoned.append(position)
        for look in sorted(by_look):
            entries += self._entries(by_look[look])
        self._rewrites = revise(
            self._folder, lambda stored: self._revision(stored, entries, abandoned)
        )
        self._abandoned = len(abandoned)

    def _replay(self, track: Track, inherited: list[_Placed]) -> list[_Placed]:
        """The rows of a track's files, each of which may abandon some of those before it."""
        names = set(track.names.values())
        earlier = [placed for placed in inherited if not names.isdisjoint(placed.row)]
        added: list[_Placed] = []
        steps = zip(track.parts, [None, *track.parts], _restarts(track), strict=False)
        for part, before, restarts in steps:
            file, repeated = part.file, 0
            rows = [_named(row, track) for row in file.rows]
            if file.purges_from is not None:
                is_beside = before and write_together(before, part)
                for placed in earlier if is_beside else earlier + added:
                    if placed.row.get(STEP, -1) >= file.purges_from:
                        _take_out(placed, names)
            if restarts:
                repeated = self._restart(file, rows, earlier + added, names)
            added += list(map(_Placed, rows, part.looks))[repeated:]
        return added

    def _restart(
        self, file: MetricFile, rows: list[Row], earlier: list[_Placed], names: set[str]
    ) -> int:
        """Returns how many of the first rows are left out, as the history has them."""
        foreign = {name for placed in earlier for name in metrics_of(placed.row)} - names
        old = [{k: v for k, v in placed.row.items() if k not in foreign} for placed in earlier]
        repeated = repeated_opening(rows, old)
        may_be_fresh = self._past.has_completed or not file.is_continued
        abandoned = abandoned_by(rows[repeated:], old, may_be_fresh, file.is_continued)
        for placed in earlier[abandoned.cut :]:
            _take_out(placed, names)
        for position, name in abandoned.values:
            _take_out(earlier[position], {name})
        return repeated_opening(rows[:repeated], [placed.row for placed in earlier])

    def _revision(self, stored: list[Entry], copied: list[Entry], abandoned: list[int]) -> Revision:
        """The program's own entries keep their places among the copied ones."""
        cut = [n for n in abandoned if STEP in self._inherited[n]][:1]
        is_untouched = stored[: len(self._inherited)] == self._inherited
        stale = range(cut[0], len(self._inherited)) if cut and is_untouched else range(0)
        entries: list[Entry] = []
        remaining = iter(copied)
        has_pushes = False
        for position, entry in enumerate(stored):
            if _hash(entry) in self._copied:
                entries += itertools.islice(remaining, 1)
            elif STEP in entry or position not in stale:  # Without a step, it goes with the others.
                entries.append(entry)
                has_pushes = True
        entries += remaining
        spans = [self._past.spans, *(part.spans for part in self._parts.values())]
        has_steps = None
        if any(STEP in entry for entry in copied):
            has_steps = not any(span.counts_within_epochs for span in spans)
        return Revision(entries, has_steps, has_pushes, len(abandoned) - self._abandoned)


def _restarts(track: Track) -> list[bool]:
    """For each of its files, whether it may repeat the steps of what came before."""
    later = [goes_back(part, before) for before, part in itertools.pairwise(track.parts)]
    return [True, *later]


def _named(row: Row, track: Track) -> Row:
    kept = {k: v for k, v in row.items() if k in track.names or k.lower() in COUNTERS}
    return renamed(kept, track.names)


def _take_out(placed: _Placed, names: Collection[str]) -> None:
    placed.row = {name: value for name, value in placed.row.items() if name not in names}


def _as_row(entry: Entry) -> Row:
    row = flatten(entry)
    if step_of(row) is None:
        row.pop(STEP, None)
    return row


def _hash(entry: Entry) -> int:
    return hash(json.dumps(entry))


def _names_in(record: Followed) -> dict[PurePath, dict[str, str]]:
    names: dict[PurePath, dict[str, str]] = defaultdict(dict)
    for stored, source in record.sources.items():
        names[PurePath(source)][record.renamed.get(stored, stored)] = stored
    return dict(names)


def _note_names(tracks: list[Track], record: Followed) -> None:
    record.sources, record.renamed = {}, {}
    for track in tracks:
        for name, stored in track.names.items():
            record.sources[stored] = str(track.source)
            if name != stored:
                record.renamed[stored] = name
