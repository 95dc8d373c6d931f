"""Which files continue one another, and what their metrics are called."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from ...store.xp.attempts import Followed
from ...store.xp.history import STEP
from .event_file import EventFile
from .file import MetricFile
from .rows import LABELS, FileRow, Spans, is_further, metrics_of, only, renamed

_TIME = re.compile(r"\d{6}|\d\d[-_.:]\d\d[-_.:]\d\d")
_PHASE = re.compile(rf"(?:{'|'.join(LABELS)})[-_=]?\d\d?(?!\d)|pre[-_]?train|fine[-_]?tun")


@dataclass(eq=False)
class Track:
    """The metrics of one writer, through all the files that it has begun."""

    source: PurePath
    """Of its latest file."""
    names: dict[str, str] = field(default_factory=dict)
    """Each metric's name in the history, by its name in the files."""
    files: list[MetricFile] = field(default_factory=list)
    """Those of this attempt."""
    past: Spans = field(default_factory=Spans)
    """How far earlier attempts have come."""
    broke_off: bool = True
    """Whether the attempt before has not completed."""

    def named(self, row: FileRow) -> FileRow:
        """Empty if none of its metrics has a name."""
        kept = only(row, self.names)
        is_left_out = not self.names or (len(kept) < len(row) and not metrics_of(kept))
        return {} if is_left_out else renamed(kept, self.names)

    def restarts(self) -> list[MetricFile]:
        """The files that may repeat the steps of what came before."""
        restarts = self.files[:1]
        for old, new in itertools.pairwise(self.files):
            goes_back = new.spans.overlap(old.spans) or new.spans.overlap(self.past)
            if goes_back and _is_a_later_start(new, old):
                restarts.append(new)
        return restarts

    def lanes(self) -> list[int]:
        """A number for each file. Those that share a metric have the same, and keep their order."""
        groups: list[set[str]] = []
        for file in self.files:
            names = set(file.spans.names)
            joined = names.union(*(group for group in groups if group & names))
            groups = [group for group in groups if not group & names] + [joined]
        lanes = {name: lane for lane, group in enumerate(groups) for name in group}
        return [max(map(lanes.__getitem__, file.spans.names), default=-1) for file in self.files]


def tracks_in(record: Followed, history: Spans, broke_off: bool) -> list[Track]:
    """Those of earlier attempts."""
    tracks: dict[str, Track] = {}
    for stored, source in record.sources.items():
        track = tracks.setdefault(source, Track(PurePath(source), broke_off=broke_off))
        name = record.renamed.get(stored, stored)
        track.names[name] = stored
        if stored in history.first:
            track.past.first[name] = history.first[stored]
            track.past.last[name] = history.last[stored]
    return list(tracks.values())


def note_tracks(tracks: list[Track], record: Followed) -> None:
    record.sources = {}
    record.renamed = {}
    for track in tracks:
        for name, stored in track.names.items():
            record.sources[stored] = str(track.source)
            if name != stored:
                record.renamed[stored] = name


def tracks_of(
    files: Sequence[MetricFile], earlier: list[Track], ignored: Collection[str]
) -> list[Track]:
    """`files` are in the order in which they began. Metrics that are `ignored` get no name."""
    tracks = [replace(track, names=dict(track.names), files=[]) for track in earlier]
    by_source = {track.source: track for track in tracks}
    continued = {file.source for file in files} & by_source.keys()
    taken = {name for track in tracks for name in track.names.values()}
    for file in files:
        source = file.source
        is_taken = source in by_source and by_source[source].files
        if file.name in by_source or (is_taken and not isinstance(file, EventFile)):
            source = file.name  # Beside `log.csv`, the file `log.json` goes by its whole name.
        track = by_source.get(source) or _predecessor(file, tracks, continued)
        if not track:
            track = Track(source)
            tracks.append(track)
        by_source[source] = track
        track.source = source
        track.files.append(file)
        for name in file.spans.names:
            if name not in track.names and name not in ignored:
                track.names[name] = f"{source}.{name}" if name in taken else name
                taken.add(track.names[name])
    return tracks


def _predecessor(
    file: MetricFile, tracks: list[Track], continued: Collection[PurePath]
) -> Track | None:
    """Many programs begin a new file or folder each time that they start."""
    source = file.source
    tracks = [track for track in tracks if _phase_of(track.source) == _phase_of(source)]
    sharing = [track for track in tracks if track.names.keys() & file.spans.names]
    alike = [track for track in sharing or tracks if is_alike(track.source, source)]
    if _TIME.search(str(source)):
        for track in reversed(alike):
            if track.files and _is_a_later_start(file, track.files[-1]):
                return track
    closest = (
        [track for track in alike if track.source.name == source.name]
        or alike
        or [track for track in sharing if is_alike(track.source.name, source.name)]
        or [track for track in sharing if _takes_up(file, track)]
    )
    idle = [track for track in closest if not track.files]
    # If one of them goes on, the numbers in their names tell folds or seeds apart, not starts.
    if not idle or any(track.source in continued for track in closest):
        return None
    return idle[-1] if is_further(file.spans.first, idle[-1].past.first) else idle[0]


def _phase_of(source: PurePath) -> list[str]:
    return _PHASE.findall(str(source).lower())


def is_alike(left: PurePath | str, right: PurePath | str) -> bool:
    """Whether two paths differ only in numbers, times or random ids."""
    return _words(str(left)) == _words(str(right))


def _words(path: str) -> list[str]:
    unnumbered = re.sub(r"\b([a-z]{3,})\d+\b", r"\1", path.replace("_", " "))
    return [word for word in re.findall(r"\w+", unnumbered) if word.isalpha()]


def _takes_up(file: MetricFile, track: Track) -> bool:
    """Whatever its name: it has the columns of a file that broke off, and gets further."""
    if isinstance(file, EventFile):
        return True  # TensorBoard's writers name their folders by the time and the host.
    has_the_columns = file.spans.names.keys() == track.names.keys()
    return has_the_columns and track.broke_off and is_further(file.spans.last, track.past.last)


def _is_a_later_start(file: MetricFile, before: MetricFile) -> bool:
    """Within one attempt. A fold or a phase would begin at the first step again."""
    starts_later = is_further(file.spans.first, before.spans.first)
    ends_later = is_further(file.spans.last, before.spans.last)
    return starts_later and ends_later and not file.writes_beside(before)


def take_out_clashes(tracks: list[Track]) -> str:
    """TensorBoard takes a folder for one run, but two writers there may each have a `loss`.

    Such a metric loses its name. Returns the problem, if there is one.
    """
    problem = ""
    for track in tracks:
        last_writers: dict[str, MetricFile] = {}
        for file in track.files:
            for name in sorted(file.spans.first.keys() & track.names.keys()):
                before = last_writers.get(name)
                last_writers[name] = file
                if before and before.source == file.source and _clash(name, before, file):
                    del track.names[name]
                    problem = problem or (
                        f"{file.source}: {name} comes from two writers, {before.name.name} and "
                        f"{file.name.name}. Give each writer a folder of its own, or a purge_step "
                        "if it replaces the other"
                    )
    return problem


def _clash(name: str, before: MetricFile, file: MetricFile) -> bool:
    if file.writes_beside(before):
        return True
    if file.purges_from is not None or _is_a_later_start(file, before):
        return False
    # An evaluation after the training has one value, at the last step or at 0.
    goes_back = file.spans.first[name][STEP] <= before.spans.last[name][STEP]
    return name in file.spans.moving and bool(goes_back)
