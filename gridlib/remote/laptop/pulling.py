"""Copying a grid's results into the local store. Nothing that the cluster says is trusted.

Records are written here, from checked values. Manifests and pickles never come, so a copy can
neither start a job nor name a path.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from ...errors import RemoteError, StoreError, UsageError
from ...experiment.attempt.claim import is_a_copy
from ...experiment.core import SIG_LENGTH, digest_of, stored_xp
from ...experiment.identity import same_config
from ...experiment.state import State
from ...progress import tracked
from ...ranking.objective import MAX, objective_of
from ...settings import Settings
from ...shepherd.lookup import existing_store, stored_name
from ...store.caches.locator import remember_store
from ...store.files import list_folder, stamp
from ...store.grids import GridRecord
from ...store.layout import Store
from ...store.locks import locked
from ...store.trash import new_stamp, set_aside
from ...store.xp.folder import XPFolder
from ...store.xp.record import XPRecord
from ...text import count, size_text, some
from ...views.view import View
from ..wire import Message
from . import rsync
from .client import Client
from .copies import Copy, Files, checked_copy, checked_sig


def pull(
    settings: Settings,
    view: View,
    name: str,
    patterns: Sequence[str],
    globs: Sequence[str],
    first_store: Callable[[], Store] | None = None,
) -> tuple[Store, str]:
    """Returns the local store, and the grid's name. `first_store` is asked if there is none yet."""
    if not settings.remote:
        raise UsageError("A pull needs a cluster that has a `host`. Name one with --cluster.")
    try:
        store = existing_store(settings)
    except UsageError:
        store = first_store() if first_store else Store(settings.store_dir())
    name, client = stored_name(store, name), Client(settings, view)
    request = {"call": "list", "name": name, "patterns": patterns, "globs": globs}
    taker = _Pull(client, store, view, name)
    client.call(request | {"have": taker.have}, lambda: True, taker.take)
    if globs and not taker.has_matches:
        view.say(f"No file matches {' or '.join(globs)}.")
    remember_store(settings, store.root)
    return store, name


class _Pull:
    def __init__(self, client: Client, store: Store, view: View, name: str) -> None:
        self._client, self._store, self._view = client, store, view
        self._grid = store.grid(name)
        self._cluster = client.remote.name
        self._sizes: list[int] = []
        self.has_matches = False
        self.have = {sig: paths for sig in self._grid.links() if (paths := self._extras(sig))}
        """Further files of earlier pulls. They are kept up to date, or they would mislead."""

    def take(self, listing: Message) -> None:
        store, grid = self._store, self._grid
        try:
            order = [checked_sig(sig) for sig in listing["order"]]
            objectives = [_checked_objective(entry) for entry in listing["objectives"]]
            offered = [checked_copy(entry, self._cluster) for entry in listing["xps"]]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise RemoteError(f"The cluster's listing is refused: {error}") from None
        self.has_matches = any(copy.more for copy in offered)
        with locked(store, self._view.say):
            now = new_stamp()
            copies = [c for c in tracked(offered, "Comparing") if self._make_way(c, now)]
            self._link(order, offered, copies)
            sigs = list(dict.fromkeys([*order, *grid.rows()]))
            grid.write(GridRecord(sigs, objectives=objectives, other_keys=grid.read().other_keys))
        self._fetch(listing["from"], {copy.record.sig: copy.results for copy in copies})
        with locked(store, self._view.say):
            for copy in tracked(copies, "Recording"):
                folder = store.xp(copy.record.sig)
                if (old := folder.read_record()) and old != copy.record and is_a_copy(folder, old):
                    folder.write_record(copy.record, old)
        self._fetch(listing["from"], {copy.record.sig: copy.more for copy in copies})
        self._view.say(
            f"Pulled {count(len(copies))} of {grid.name} into {store.root}: "
            f"{count(len(self._sizes), 'file')} new or changed, {size_text(sum(self._sizes))}."
        )
        if spared := sorted({c.record.sig for c in offered} - {c.record.sig for c in copies}):
            self._view.say(
                f"Kept what is here already for {count(len(spared))}: {some(spared)}. "
                "To have both, pull into another store with --dir."
            )

    def _make_way(self, copy: Copy, now: str) -> bool:
        """Whether the XP may be copied. If so, it shows no result until all of it has come."""
        folder, new = self._store.xp(copy.record.sig), copy.record.pulled or {}
        try:
            old = folder.read_record()
        except StoreError:
            return False
        if not _is_replaceable(folder, old, copy.record):
            return False
        before = (old and old.pulled) or {}
        if before and before["born"] not in (None, new["born"]):  # It was cleared there since.
            set_aside(self._store, copy.record.sig, self._store.trash, now)
            old, before = None, {}
        if any(before.get(key) != new[key] for key in ("state", "attempts")):
            note = f"its pull from {self._cluster} is not finished"
            unsure = new | {"state": State.UNKNOWN.value, "note": note}
            record = dataclasses.replace(copy.record, pulled=unsure if copy.results else new)
            folder.write_record(record, old)
        return True

    def _link(self, order: list[str], offered: list[Copy], copies: list[Copy]) -> None:
        store, grid = self._store, self._grid
        taken = {copy.record.sig for copy in copies}
        twins = [c for c in offered if c.record.sig in taken or _has_twin(store, c.record)]
        grid.link({copy.record.sig for copy in twins} - grid.links())
        gone = grid.links().difference(order)
        grid.unlink(sig for sig in gone if self._pulled(sig).get("cluster") == self._cluster)
        digests = {digest_of(copy.record.delta): copy.record.sig for copy in copies}
        aliases = {
            digest: sig
            for digest, sig in digests.items()
            if sig != digest[:SIG_LENGTH] and not _has_delta(store.xp(digest[:SIG_LENGTH]), digest)
        }
        store.add_aliases(aliases and aliases | store.read_aliases())

    def _pulled(self, sig: str) -> Message:
        """What its record says of the pull, if the XP is a copy."""
        record = (folder := self._store.xp(sig)).record_if_readable()
        return record.pulled if record and record.pulled and is_a_copy(folder, record) else {}

    def _extras(self, sig: str) -> list[str]:
        paths = self._pulled(sig).get("files", ())
        return [path for path in paths if (self._store.xp(sig).path / path).exists()]

    def _fetch(self, there: str, files: Mapping[str, Files]) -> None:
        sizes = {
            f"{sig}/{path}": size
            for sig, own in files.items()
            for path, (size, modified) in own.items()
            if _size_and_time(f"{self._store.xps}/{sig}/{path}") != (size, modified)
        }
        if sizes:
            rsync.fetch(self._client.channel, self._store.xps, there, [*sizes], sum(sizes.values()))
            self._sizes += sizes.values()


def _checked_objective(entry: Message) -> Message:
    keywords = {"maximize": entry["direction"] == MAX, "over": entry["over"], "at": entry["at"]}
    objective = objective_of(str(entry["call"]), entry["metric"], keywords)
    return objective.as_stored() | {"needs_hook": bool(entry.get("needs_hook"))}


def _is_replaceable(folder: XPFolder, old: XPRecord | None, new: XPRecord) -> bool:
    if folder.path.is_symlink() or (old and digest_of(old.delta) != digest_of(new.delta)):
        return False
    if old and old.pulled and new.pulled:
        elsewhere = old.pulled["cluster"] != new.pulled["cluster"]
        return is_a_copy(folder, old) and not (elsewhere and old.pulled["state"] == "completed")
    return not (list_folder(folder.path) or (old and old.asked))


def _has_twin(store: Store, record: XPRecord) -> bool:
    """Whether the XP that is here under that signature has the same config."""
    own = store.xp(record.sig).record_if_readable()
    return bool(own and same_config(stored_xp(store, record.sig, record), own))


def _has_delta(folder: XPFolder, digest: str) -> bool:
    return bool((record := folder.record_if_readable()) and digest_of(record.delta) == digest)


def _size_and_time(path: str) -> tuple[int, int] | None:
    return (found[1], found[2] // 10**9) if (found := stamp(path)) else None
