"""What a search already has: its logged trials, and the grid's other XPs in its space."""

import contextlib
import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...experiment.core import Experiment
from ...explore.declaration import Declaration, Search
from ...search.given import given_by
from ...search.space import Point, Range, as_stored, example_of, point_at
from ...status.status import stored

PROBES = 5
"""A log is of another search once so many of its points give other XPs, and none gives its own."""

Log = dict[str, Any]


class KnownTrial(NamedTuple):
    point: Point
    xp: Experiment
    memo: Mapping[str, Any] = {}
    is_exact: bool = True
    """False for a trial of gridlib 0.2, which rounded even the values that a sampler was given."""

    def as_logged(self) -> dict[str, Any]:
        entry = {
            "sig": self.xp.sig,
            "digest": self.xp.digest,
            "params": as_stored(self.point.params),
            "is_exact": self.is_exact,
        }
        return entry | ({"memo": self.memo} if self.memo else {})


def log_of(
    declaration: Declaration, search: Search, logs: list[Log], taken: Collection[int]
) -> tuple[int, list[KnownTrial]]:
    """The place of the search's log in `logs`, and those of its trials that still fit.

    A search has no name, so it is known by its seed, its axes and the XP of one point. If those
    have changed, a new log begins with a copy of what fits from the nearest other one.
    """
    example = example_of(search.space)
    axes = [
        (name, repr(axis) if isinstance(axis, Range) else callable(axis) or as_stored(axis))
        for name, axis in sorted(example.axes.items())
    ]
    key = hashlib.sha1(json.dumps([search.build(example.values).digest, axes]).encode()).hexdigest()
    free = [i for i, log in enumerate(logs) if log["seed"] == search.seed and i not in taken]
    alike = [place for place in free if logs[place]["key"] == key]
    # Searches that differ only in what their samplers fix have one key.
    for place in sorted(alike, key=lambda place: not logs[place]["trials"]):
        trials = _fitting(declaration, search, logs[place])
        if trials or not logs[place]["trials"]:
            return place, trials
    fits = (_fitting(declaration, search, logs[place]) for place in reversed(free))
    trials = max(fits, key=len, default=[])
    logs.append({"seed": search.seed, "key": key, "trials": [own.as_logged() for own in trials]})
    return len(logs) - 1, trials


def _fitting(declaration: Declaration, search: Search, log: Log) -> list[KnownTrial]:
    given = given_by(search.sampler)
    trials, misses = list[KnownTrial](), 0
    for entry in log["trials"]:
        is_exact = entry.get("is_exact", False)
        find = given.point_at if is_exact else point_at
        if not (point := find(search.space, entry["params"])):
            # The space may have a new axis, on which the XP's default lies.
            record = declaration.store.xp(entry["sig"]).record_if_readable()
            values = _by_any_spelling(record.config) | entry["params"] if record else {}
            point = find(search.space, values)
        if point and (xp := search.build(point.values)).digest == entry["digest"]:
            declaration.settle(xp)
            trials.append(KnownTrial(point, xp, entry.get("memo", {}), is_exact))
        elif point and not trials and (misses := misses + 1) == PROBES:
            break
    return trials


def others_in_the_space(
    declaration: Declaration, search: Search, trials: Sequence[KnownTrial]
) -> Iterator[KnownTrial]:
    store, xps = declaration.store, {digest: own.xp for digest, own in declaration.xps.items()}
    links = store.grid(declaration.grid).links() if declaration.grid else set()
    for sig in sorted(links.difference(trial.xp.sig for trial in trials)):
        xps.setdefault((xp := stored(store, sig).xp).digest, xp)
    for digest in sorted(xps.keys() - {trial.xp.digest for trial in trials}):
        # The space's function was not written for the values of just any XP.
        with contextlib.suppress(Exception):
            values = _by_any_spelling(dict(xps[digest].delta) | xps[digest].config)
            point = point_at(search.space, values)
            if point and (own := search.build(point.values)).digest == digest:
                declaration.settle(own)
                yield KnownTrial(point, own)


def _by_any_spelling(config: Mapping[str, Any]) -> dict[str, Any]:
    """An axis may be named like a flag: `--batch-size`, where the config has `batch_size`."""
    flags = {key.replace("_", "-"): value for key, value in config.items()}
    return {f"--{key}": value for key, value in flags.items()} | flags | dict(config)
