"""Which files continue one another, and what their metrics are called."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from ...store.xp.attempts import Followed
from ...store.xp.history import STEP
from .event_file import EventFile
from .parts import Part, Span, Spans
from .rows import COUNTERS, LABELS, Row, is_as_far, metrics_of, renamed

_TIME = re.compile(r"\d{6}|\d\d[-_.:]\d\d[-_.:]\d\d")
_PHASE = re.compile(rf"(?:{'|'.join(LABELS)})[-_=]?\d\d?(?!\d)|pre[-_]?train|fine[-_]?tun")


@dataclass(eq=False)
class Track:
    """The metrics of one writer, through all the files that it has begun."""

    source: PurePath
    """Of its latest file."""
    names: dict[str, str] = field(default_factory=dict)
    """Each metric's name in the history, by its name in the files."""
    parts: list[Part] = field(default_factory=list)
    """Those of this attempt."""

    def named(self, row: Row) -> Row:
        """Empty if none of its metrics has a name."""
        kept = {k: v for k, v in row.items() if k in self.names or k.lower() in COUNTERS}
        is_left_out = not self.names or (len(kept) < len(row) and not metrics_of(kept))
        return {} if is_left_out else renamed(kept, self.names)

    def restarts(self) -> list[bool]:
        """For each of its parts, whether that may repeat the steps of what came before."""
        later = [_goes_back(part, before) for before, part in itertools.pairwise(self.parts)]
        return [True, *later]


@dataclass(frozen=True)
class Past:
    """What earlier attempts have left."""

    names: Mapping[PurePath, Mapping[str, str]]
    """Those of each track, by its source."""
    spans: Spans
    """Of the history."""
    has_completed: bool


def names_in(record: Followed) -> dict[PurePath, dict[str, str]]:
    names: dict[PurePath, dict[str, str]] = defaultdict(dict)
    for stored, source in record.sources.items():
        names[PurePath(source)][record.renamed.get(stored, stored)] = stored
    return dict(names)


def note_names(tracks: list[Track], record: Followed) -> None:
    record.sources = {}
    record.renamed = {}
    for track in tracks:
        for name, stored in track.names.items():
            record.sources[stored] = str(track.source)
            if name != stored:
                record.renamed[stored] = name


def tracks_of(parts: Sequence[Part], past: Past, ignored: Collection[str]) -> list[Track]:
    """`parts` are in the order in which they began. Metrics that are `ignored` get no name."""
    earlier = {source: Track(source, dict(names)) for source, names in past.names.items()}
    tracks = list(earlier.values())
    continued = {part.file.source for part in parts} & earlier.keys()
    by_source = dict(earlier)
    taken = {name for track in tracks for name in track.names.values()}
    for part in parts:
        source = _source_of(part, by_source)
        track = by_source.get(source) or _predecessor(part, tracks, continued, past)
        if not track:
            track = Track(source)
            tracks.append(track)
        by_source[source] = track
        track.source = source
        track.parts.append(part)
        for name in part.spans.names:
            if name not in track.names and name not in ignored:
                track.names[name] = f"{source}.{name}" if name in taken else name
                taken.add(track.names[name])
    return tracks


def _source_of(part: Part, known: Mapping[PurePath, Track]) -> PurePath:
    """Beside `log.csv`, the file `log.json` is known by its whole name."""
    file = part.file
    is_taken = file.source in known and known[file.source].parts
    if file.name in known or (is_taken and not isinstance(file, EventFile)):
        return file.name
    return file.source


def _predecessor(
    part: Part, tracks: list[Track], continued: Collection[PurePath], past: Past
) -> Track | None:
    """Many programs begin a new file or folder each time that they start."""
    source = part.file.source
    tracks = [track for track in tracks if _phase_of(track.source) == _phase_of(source)]
    sharing = [track for track in tracks if track.names.keys() & part.spans.names]
    for track in reversed(sharing):
        is_named_by_time = _TIME.search(str(source)) and is_alike(track.source, source)
        if track.parts and is_named_by_time and _is_a_later_start(part, track.parts[-1]):
            return track
    likenesses: list[Callable[[Track], bool]] = [
        lambda track: track.source.name == source.name and is_alike(track.source, source),
        lambda track: is_alike(track.source, source),
        lambda track: track in sharing and is_alike(track.source.name, source.name),
        lambda track: track in sharing and _takes_up(part, track, past),
    ]
    for is_like in likenesses:
        alike = list(filter(is_like, sharing or tracks))
        if any(track.source in continued for track in alike):
            return None  # The numbers in their names tell folds or seeds apart, not starts.
        idle = [track for track in alike if not track.parts]
        if idle and _starts_later(_pairs(part, idle[-1], past)):
            return idle[-1]
        if alike:
            return idle[0] if idle else None
    return None


def _phase_of(source: PurePath) -> list[str]:
    return _PHASE.findall(str(source).lower())


def is_alike(left: PurePath | str, right: PurePath | str) -> bool:
    """Whether two paths differ only in numbers, times or random ids."""
    return _words(str(left)) == _words(str(right))


def _words(path: str) -> list[str]:
    unnumbered = re.sub(r"\b([a-z]{3,})\d+\b", r"\1", path.replace("_", " "))
    return [word for word in re.findall(r"\w+", unnumbered) if word.isalpha()]


def _takes_up(part: Part, track: Track, past: Past) -> bool:
    """Whatever its name: it has the columns of a file that broke off, and gets further."""
    if isinstance(part.file, EventFile):
        return True  # TensorBoard's writers name their folders by the time and the host.
    has_the_columns = part.spans.names.keys() == track.names.keys()
    return has_the_columns and not past.has_completed and _ends_later(_pairs(part, track, past))


Pairs = list[tuple[Span, Span]]
"""For each metric that two files share, its span in the earlier one and in the later one."""


def _pairs(part: Part, track: Track, past: Past) -> Pairs:
    spans = past.spans.of
    earlier = {name: spans[stored] for name, stored in track.names.items() if stored in spans}
    return _shared(earlier, part.spans.of)


def _shared(earlier: Mapping[str, Span], later: Mapping[str, Span]) -> Pairs:
    return [(earlier[name], later[name]) for name in later if name in earlier]


def _starts_later(pairs: Pairs) -> bool:
    return any(not is_as_far(old.first, new.first) for old, new in pairs)


def _ends_later(pairs: Pairs) -> bool:
    return any(not is_as_far(old.last, new.last) for old, new in pairs)


def _is_a_later_start(part: Part, before: Part) -> bool:
    """Within one attempt. A fold or a phase would begin at the first step again."""
    pairs = _shared(before.spans.of, part.spans.of)
    return _starts_later(pairs) and _ends_later(pairs) and not write_together(before, part)


def _goes_back(part: Part, before: Part) -> bool:
    """Whether a later start repeats steps of the file before it."""
    pairs = _shared(before.spans.of, part.spans.of)
    overlaps = any(is_as_far(old.last, new.first) for old, new in pairs)
    return overlaps and _is_a_later_start(part, before)


def write_together(earlier: Part, later: Part) -> bool:
    first, second = earlier.file, later.file
    if isinstance(first, EventFile) and isinstance(second, EventFile):
        return second.opened_at < first.written_at
    return False


def take_out_clashes(tracks: list[Track]) -> str:
    """TensorBoard takes a folder for one run, but two writers there may each have a `loss`.

    Such a metric loses its name. Returns the problem, if there is one.
    """
    problem = ""
    for track in tracks:
        last_writers: dict[str, Part] = {}
        for part in track.parts:
            for name in sorted(part.spans.of.keys() & track.names.keys()):
                before = last_writers.get(name)
                last_writers[name] = part
                if before and before.file.source == part.file.source and _clash(name, before, part):
                    del track.names[name]
                    problem = problem or (
                        f"{part.file.source}: {name} comes from two writers, "
                        f"{before.file.name.name} and {part.file.name.name}. Give each writer a "
                        "folder of its own, or a purge_step if it replaces the other"
                    )
    return problem


def _clash(name: str, before: Part, part: Part) -> bool:
    if write_together(before, part):
        return True
    old, new = before.spans.of[name], part.spans.of[name]
    if part.file.purges_from is not None or _is_a_later_start(part, before):
        return False
    # An evaluation after the training has one value, at the last step or at 0.
    return name in part.spans.moving and bool(new.first[STEP] <= old.last[STEP])
