"""Which of a grid's logs is a search's own.

A search has no name, so it is known by its seed and its TRAITS. If those have changed, a new log
begins with a copy of what fits from the nearest log that no nearer search claims.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ...explore.declaration import Search
from ...search.limits import Limits
from ...search.sampler_state import fingerprint_of
from ...search.space import Range, as_stored, example_of
from ...store.layout import Store
from ...store.searches import Log, Proposals
from .known_trials import KnownTrial, fitting_trials, trial_at

TRAITS = ("objective", "race", "key", "seeds", "sampler", "limits")
"""The earlier ones tell more of whether a search has come from another."""

Likeness = tuple[bool, ...]
"""Which of the TRAITS a search has in common with a log."""
SAME = (True,) * len(TRAITS)


class LogFinder:
    """It serves one run of an explorer."""

    def __init__(self, proposals: Proposals, store: Store, bars: Mapping[int, Likeness]) -> None:
        """`bars` are the claims of an earlier run. No search that is less like a log copies it."""
        self._proposals = proposals
        self._logs = proposals.searches
        self._store = store
        self._bars = bars
        self.claims: dict[int, Likeness] = {}
        """By a log's place, the likeness of the search that has taken or copied it."""
        self.is_contested = False
        """Whether a search has copied a log that is rather a later one's."""

    def find(self, search: Search) -> tuple[Log, list[KnownTrial]]:
        """Its log, and those of the log's trials that still fit."""
        traits = _traits_of(search)
        place, trials = self._own(search, traits)
        is_new = place == len(self._logs)
        if is_new:
            self._logs.append({"seed": search.seed, **traits, "trials": []})
        log = self._logs[place]
        self._claim(place, SAME)
        if log.get("is_replaced") or not traits.keys() <= log.keys():
            self._proposals.is_changed = True
        log |= traits
        if log.pop("is_replaced", False) or is_new:
            trials += self._inherit(log, trials, search)
        return log, trials

    def _own(self, search: Search, traits: Log) -> tuple[int, list[KnownTrial]]:
        """Equal searches share a log, unless gridlib 0.2 has given each its own."""

        def order(place: int) -> tuple[bool, ...]:
            log = self._logs[place]
            return not log["trials"], self.claims.get(place) == SAME, "objective" not in log

        alike = [place for place in self._places(search) if self._likeness(place, traits) == SAME]
        for place in sorted(alike, key=order):
            trials = fitting_trials(self._logs[place], search, self._store)
            if trials or not self._logs[place]["trials"]:
                return place, trials
        return len(self._logs), []

    def _inherit(self, log: Log, had: list[KnownTrial], search: Search) -> list[KnownTrial]:
        """Returns the trials that it has added to the log."""
        places = [place for place in self._places(search) if self._may_copy(place, log)]
        fitting = {at: fitting_trials(self._logs[at], search, self._store) for at in places}

        def nearness(place: int) -> tuple[Likeness, int]:
            return self._likeness(place, log), min(len(fitting[place]), search.most_trials)

        place = max(filter(fitting.get, places), key=nearness, default=None)
        if place is None:
            return []
        old = self._logs[place]
        self._claim(place, self._likeness(place, log))
        old["is_replaced"] = self._proposals.is_changed = True
        if "state" in old and old["sampler"] == log["sampler"]:
            log["state"] = old["state"]
        if len(fitting[place]) == len(old["trials"]) and _stays_ended(old, log, search):
            log["limit_reached"] = old["limit_reached"]
        digests = {trial.digest for trial in had}
        added = [trial for trial in fitting[place] if trial.digest not in digests]
        log["trials"] += [trial.as_logged(search) for trial in added]
        return added

    def _may_copy(self, place: int, traits: Log) -> bool:
        likeness = self._likeness(place, traits)
        if place in self.claims:
            return likeness > self.claims[place]
        return likeness >= self._bars.get(place, ()) and not self._logs[place].get("is_replaced")

    def _claim(self, place: int, likeness: Likeness) -> None:
        self.is_contested |= self.claims.get(place, likeness) < likeness
        self.claims[place] = likeness

    def _places(self, search: Search) -> list[int]:
        return [place for place, log in enumerate(self._logs) if log["seed"] == search.seed]

    def _likeness(self, place: int, traits: Log) -> Likeness:
        """A log of gridlib 0.2 has only its key."""
        return tuple(self._logs[place].get(name, traits[name]) == traits[name] for name in TRAITS)


def _traits_of(search: Search) -> dict[str, Any]:
    objective = search.objective
    traits = {
        "objective": [objective.metric, objective.direction, objective.at],
        "race": search.race and search.race.terms.as_stored(),
        "key": _key_of(search),
        "seeds": search.seeds,
        "sampler": fingerprint_of(search.sampler),
        "limits": search.limits._asdict(),
    }
    return dict(as_stored(traits))


def _key_of(search: Search) -> str:
    """Of its axes and the XP of one point, which tells its main and its bound parameters."""
    example = example_of(search.space)
    axes = [
        (name, repr(axis) if isinstance(axis, Range) else callable(axis) or as_stored(axis))
        for name, axis in sorted(example.axes.items())
    ]
    text = json.dumps([trial_at(example, search).digest, axes])
    return hashlib.sha1(text.encode()).hexdigest()


def _stays_ended(old: Log, new: Log, search: Search) -> bool:
    name = old.get("limit_reached")
    if not name or old["objective"] != new["objective"]:
        return False
    return not search.limits.is_raised(name, Limits(**old["limits"]), search.objective)
