"""Keeping the files' part of a history equal to what the files say."""

import dataclasses
import itertools
import json
from collections.abc import Collection

from ...experiment.attempt.resuming import Entry
from ...experiment.values import flatten
from ...store.xp.attempts import Followed
from ...store.xp.folder import XPFolder
from ...store.xp.history import STEP, read_history, rewrites_of
from ...store.xp.history_writer import HistoryWriter
from .file import MetricFile
from .replay import Replay, as_row, entries_of, replayed
from .rows import Spans, metrics_of
from .tracks import note_tracks, take_out_clashes, tracks_in, tracks_of


class Copier:
    """It serves one attempt. The program may push metrics of its own to the same history."""

    def __init__(self, folder: XPFolder, record: Followed, broke_off: bool) -> None:
        """`broke_off` is whether the attempt before has not completed."""
        self._folder = folder
        self._writer = HistoryWriter(folder)
        self._record = record
        self._inherited = read_history(folder).entries
        self._past = Spans(map(as_row, self._inherited))
        self._earlier_tracks = tracks_in(record, self._past, broke_off)
        self._files: list[MetricFile] = []
        """Those that add to this attempt, in the order in which they began."""
        self._looks = 0
        self._plan: object = None
        """While this stays the same, new rows need only be appended."""
        self._rewrites = rewrites_of(folder)
        self._copied: set[int] = set()
        """A hash of each entry that has ever come from the files."""
        self._abandoned = 0
        self.problem = ""

    def copy(self, files: Collection[MetricFile], has_a_trainer: bool) -> None:
        self._looks += 1
        known = set(self._files)
        new_rows = {file: file.take_new_rows(self._looks) for file in files}
        for file in files:
            if file not in known and (file.rows or file.purges_from is not None):
                self._insert_in_order(file)
        ignored = self._trainers_names() if has_a_trainer else set()
        tracks = tracks_of(self._files, self._earlier_tracks, ignored)
        self.problem = take_out_clashes(tracks)
        outlines = [file.outline() for file in self._files]
        plan = outlines, [(track.names, track.files, track.restarts()) for track in tracks]
        is_intact = rewrites_of(self._folder) == self._rewrites
        has_only_grown = plan == self._plan and is_intact
        self._plan = None  # After a failed write, the next look writes everything again.
        if has_only_grown:
            batches = [list(map(t.named, new_rows[file])) for t in tracks for file in t.files]
            self._append(entries_of(batches))
        elif self._files or (tracks and not is_intact):
            self._write_anew(replayed(tracks, self._inherited))
        self._plan = plan
        note_tracks(tracks, self._record)

    def _insert_in_order(self, file: MetricFile) -> None:
        place = len(self._files)
        while place and file.began_before(self._files[place - 1]):
            place -= 1
        self._files.insert(place, file)

    def _trainers_names(self) -> set[str]:
        """An attached trainer pushes its metrics, and its loggers write them to files as well."""
        entries = read_history(self._folder).entries
        pushed = (entry for entry in entries if _hash(entry) not in self._copied)
        names = {name for entry in pushed for name in flatten(entry)}
        for file in self._files:
            if "train/epoch" in file.spans.names:  # Transformers' logger renames them all.
                names.update(file.spans.names)
        return names.difference(*(track.names.values() for track in self._earlier_tracks))

    def _append(self, entries: list[Entry]) -> None:
        if entries:
            self._copied.update(map(_hash, entries))
            with self._writer.locked():
                self._writer.append(*entries)

    def _write_anew(self, replay: Replay) -> None:
        self._copied.update(map(_hash, replay.claimed + replay.entries))
        with self._writer.locked():
            entries = self._with_pushes(replay)
            self._writer.set(entries)
            self._rewrites = rewrites_of(self._folder)
            self._note_state(replay, has_pushes=len(entries) > len(replay.entries))
        self._abandoned = len(replay.abandoned)

    def _with_pushes(self, replay: Replay) -> list[Entry]:
        """The program's own entries keep their places among the copied ones."""
        stored = read_history(self._folder).entries
        after_the_cut = self._after_the_cut(replay, stored)
        copied = iter(replay.entries)
        entries: list[Entry] = []
        for position, entry in enumerate(stored):
            if _hash(entry) in self._copied:
                entries += itertools.islice(copied, 1)
            elif position not in after_the_cut or (STEP in entry and metrics_of(entry)):
                entries.append(entry)
        return [*entries, *copied]

    def _after_the_cut(self, replay: Replay, stored: list[Entry]) -> range:
        """An entry that has no step to resume by goes with the abandoned ones around it."""
        end = len(self._inherited)
        if stored[:end] != self._inherited:
            return range(0)
        return range(next((n for n in replay.abandoned if STEP in self._inherited[n]), end), end)

    def _note_state(self, replay: Replay, has_pushes: bool) -> None:
        stored = self._folder.read_history_state()
        state = dataclasses.replace(stored)
        abandoned = len(replay.abandoned) - self._abandoned
        state.repeated += abandoned
        state.inherited = max(0, state.inherited - abandoned)
        if any(STEP in entry for entry in replay.entries):
            spans = [self._past, *(file.spans for file in self._files)]
            state.has_steps = not any(span.counts_within_epochs for span in spans)
        attempt = self._folder.last_attempt()
        if attempt and abandoned and not any(STEP in entry for entry in self._inherited):
            state.lost = state.lost + abandoned if attempt.is_requeue else 0
        if attempt and not has_pushes:  # So the program's first push has nothing to replace.
            state = dataclasses.replace(state, attempt=attempt.started, written=True, inherited=0)
        if state != stored:
            state.write(self._folder.history_state_file)


def _hash(entry: Entry) -> int:
    """In any order of its keys."""
    return hash(json.dumps(entry, sort_keys=True))
