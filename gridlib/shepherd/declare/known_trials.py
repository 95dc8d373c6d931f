"""The points whose XPs a search knows: those of a log that still fit, and the grid's others."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import UsageError
from ...experiment.core import Experiment
from ...explore.declaration import Declaration, Search
from ...search.given import given_point
from ...search.space import Point, as_stored, point_at
from ...status.status import stored
from ...store.layout import Store
from ...store.searches import Log

PROBES = 5
"""A log is of another search once so many of its points give other XPs, and none gives its own."""
NOTES = ("unrounded", "memo", "skipped")


class KnownTrial(NamedTuple):
    point: Point
    xps: Sequence[Experiment]
    """One for each of the search's seeds."""
    notes: Mapping[str, Any] = {}
    is_exact: bool = True
    """False for a trial of gridlib 0.2, which rounded even the values that a sampler was given."""

    @property
    def digest(self) -> str:
        return self.xps[0].digest

    def as_logged(self, search: Search) -> dict[str, Any]:
        entry = {
            "sig": self.xps[0].sig,
            "digest": self.digest,
            "params": as_stored(self.point.params),
            "is_exact": self.is_exact,
        }
        if search.seeds[0]:
            entry["seed"] = as_stored(search.seeds[0])
            entry["other_sigs"] = [xp.sig for xp in self.xps[1:]]
        return entry | dict(self.notes)


def trial_at(point: Point, search: Search) -> KnownTrial:
    return KnownTrial(point, [search.build({**point.values, **seed}) for seed in search.seeds])


def sigs_of(trials: Iterable[KnownTrial]) -> list[str]:
    return [xp.sig for trial in trials for xp in trial.xps]


def fitting_trials(log: Log, search: Search, store: Store) -> list[KnownTrial]:
    """Those that lie in the search's space, and whose point gives the XP that it gave then."""
    trials: dict[str, KnownTrial] = {}
    misses = 0
    for entry in log["trials"]:
        point = _logged_point(entry, search, store)
        if not point:
            continue
        trial = trial_at(point, search)
        if entry["digest"] == trial.digest or _fits_on_its_seed(entry, point, search):
            notes = {name: entry[name] for name in NOTES if name in entry}
            trial = trial._replace(notes=notes, is_exact=entry.get("is_exact", False))
            trials.setdefault(trial.digest, trial)
            continue
        misses += 1
        if misses == PROBES and not trials:
            break
    return list(trials.values())


def _logged_point(entry: Mapping[str, Any], search: Search, store: Store) -> Point | None:
    sampler = search.sampler if entry.get("is_exact") else None
    point = given_point(search.space, sampler, entry["params"])
    if point:
        return point
    # The space may have a new axis, on which the XP's default lies.
    record = store.xp(entry["sig"]).record_if_readable()
    values = _by_any_spelling(record.config) | entry["params"] if record else {}
    return given_point(search.space, sampler, values)


def _fits_on_its_seed(entry: Mapping[str, Any], point: Point, search: Search) -> bool:
    """The search may have had other seeds, or none."""
    with contextlib.suppress(UsageError):  # Another main need not have that parameter.
        xp = search.build({**point.values, **entry.get("seed", {})})
        return bool(xp.digest == entry["digest"])
    return False


def others_in_the_space(
    declaration: Declaration, search: Search, trials: Sequence[KnownTrial]
) -> Iterator[KnownTrial]:
    """The grid's configs that have all of the search's seeds, and that no search has proposed."""
    xps = _chosen_by_the_user(declaration)
    for digest in sorted(xps.keys() - {trial.digest for trial in trials}):
        # The space's function was not written for the values of just any XP.
        with contextlib.suppress(Exception):
            values = _by_any_spelling(dict(xps[digest].delta) | xps[digest].config)
            point = point_at(search.space, values)
            other = point and trial_at(point, search)
            if other and other.digest == digest and all(xp.digest in xps for xp in other.xps):
                yield other


def _chosen_by_the_user(declaration: Declaration) -> dict[str, Experiment]:
    """By digest. What the explorer declares after the search is known from the grid's links."""
    store = declaration.store
    proposed = {sig for sigs, _ in declaration.searches for sig in sigs}
    xps = {digest: item.xp for digest, item in declaration.xps.items()}
    xps = {digest: xp for digest, xp in xps.items() if xp.sig not in proposed}
    for log in declaration.proposals.searches if declaration.proposals else ():
        for entry in log["trials"]:
            proposed.update([entry["sig"], *entry.get("other_sigs", ())])
    links = store.grid(declaration.grid).links() if declaration.grid else set()
    for sig in sorted(links - proposed):
        xp = stored(store, sig).xp
        xps.setdefault(xp.digest, xp)
    return {digest: xp for digest, xp in xps.items() if not xp.is_fresh}


def _by_any_spelling(config: Mapping[str, Any]) -> dict[str, Any]:
    """An axis may be named like a flag: `--batch-size`, where the config has `batch_size`."""
    flags = {key.replace("_", "-"): value for key, value in config.items()}
    return {f"--{key}": value for key, value in flags.items()} | flags | dict(config)
