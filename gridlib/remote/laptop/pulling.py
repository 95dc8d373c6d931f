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
from ...store.grids import GridFolder, GridRecord
from ...store.layout import Store
from ...store.locks import locked
from ...store.trash import new_stamp, set_aside
from ...store.xp.folder import XPFolder
from ...store.xp.record import XPRecord
from ...text import count, size_text, some
from ...views.view import View
from ..wire import Message
from . import rsync
from .client import Client, prepare_client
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
    name = stored_name(store, name)
    client = prepare_client(settings, view)
    taker = _Pull(client, store, view, store.grid(name), globs)
    request = {"name": name, "patterns": patterns, "globs": globs, "have": taker.further_files()}
    client.call({"call": "list", **request}, lambda: True, taker.take)
    remember_store(settings, store.root)
    return store, name


@dataclasses.dataclass
class _Pull:
    client: Client
    store: Store
    view: View
    grid: GridFolder
    globs: Sequence[str]
    sizes: list[int] = dataclasses.field(default_factory=list)
    """Of the files that have come."""

    def further_files(self) -> dict[str, list[str]]:
        """Those of earlier pulls. They are kept up to date, or they would mislead."""
        files: dict[str, list[str]] = {}
        for sig in self.grid.links():
            for path in self._pulled(sig).get("files", ()):
                if (self.store.xp(sig).path / path).exists():
                    files.setdefault(sig, []).append(path)
        return files

    def take(self, listing: Message) -> None:
        try:
            order = [checked_sig(sig) for sig in listing["order"]]
            objectives = [_checked_objective(entry) for entry in listing["objectives"]]
            offered = [checked_copy(entry, self.client.remote.name) for entry in listing["xps"]]
            said = _checked_verdicts(listing)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise RemoteError(f"The cluster's listing is refused: {error}") from None
        grid = self.grid
        with locked(self.store, self.view.say):
            now = new_stamp()
            copies = {c.sig: c for c in tracked(offered, "Comparing") if self._make_way(c, now)}
            self._link(order, offered, copies)
            sigs = list(dict.fromkeys([*order, *grid.rows()]))
            before = grid.read()
            not_offered = set(before.pulled.get("overrun", ())).difference(c.sig for c in offered)
            said["overrun"] += sorted(not_offered)
            grid.write(
                GridRecord(sigs, objectives=objectives, pulled=said, other_keys=before.other_keys)
            )
        self._fetch(listing["from"], {sig: copy.results for sig, copy in copies.items()})
        with locked(self.store, self.view.say):
            for copy in tracked(copies.values(), "Recording"):
                folder = self.store.xp(copy.sig)
                old = folder.read_record()
                if old and old != copy.record and is_a_copy(folder, old):
                    folder.write_record(copy.record, old)
        self._fetch(listing["from"], {sig: copy.more for sig, copy in copies.items()})
        self.view.say(
            f"Pulled {count(len(copies))} of {grid.name} into {self.store.root}: "
            f"{count(len(self.sizes), 'file')} new or changed, {size_text(sum(self.sizes))}."
        )
        spared = sorted({copy.sig for copy in offered} - copies.keys())
        pulled = {"pulled": list(copies), "kept": spared, "bytes": sum(self.sizes)}
        self.view.report({"grid": grid.name, "store": self.store.root} | pulled)
        if spared:
            self.view.say(
                f"Kept what is here already for {count(len(spared))}: {some(spared)}. "
                "To have both, pull into another store with --dir."
            )
        if self.globs and not any(copy.more for copy in offered):
            self.view.say(f"No file matches {' or '.join(self.globs)}.")

    def _make_way(self, copy: Copy, now: str) -> bool:
        """Whether the XP may be copied. If so, it shows no result until all of it has come."""
        folder = self.store.xp(copy.sig)
        try:
            old = folder.read_record()
        except StoreError:
            return False
        if not _is_replaceable(folder, old, copy.record):
            return False
        new = copy.record.pulled or {}
        before = (old and old.pulled) or {}
        was_cleared_there = before.get("born") not in (None, new["born"])
        if was_cleared_there:
            set_aside(self.store, copy.sig, self.store.trash, now)
            old = None
        if was_cleared_there or any(before.get(key) != new[key] for key in ("state", "attempts")):
            if copy.results:
                note = f"its pull from {new['cluster']} is not finished"
                new = new | {"state": State.UNKNOWN.value, "note": note}
            folder.write_record(dataclasses.replace(copy.record, pulled=new), old)
        return True

    def _link(self, order: list[str], offered: list[Copy], copies: dict[str, Copy]) -> None:
        store = self.store
        cluster = self.client.remote.name
        twins = {c.sig for c in offered if c.sig in copies or _has_twin(store, c.record)}
        self.grid.link(twins - self.grid.links())
        gone = self.grid.links().difference(order)
        self.grid.unlink(sig for sig in gone if self._pulled(sig).get("cluster") == cluster)
        aliases = {}
        for sig, copy in copies.items():
            digest = digest_of(copy.record.delta)
            if sig != digest[:SIG_LENGTH]:
                holder = store.xp(digest[:SIG_LENGTH]).record_if_readable()
                if not holder or digest_of(holder.delta) != digest:
                    aliases[digest] = sig
        store.add_aliases(aliases and aliases | store.read_aliases())

    def _pulled(self, sig: str) -> Message:
        """What its record says of the pull, if the XP is a copy."""
        folder = self.store.xp(sig)
        record = folder.record_if_readable()
        return record.pulled if record and record.pulled and is_a_copy(folder, record) else {}

    def _fetch(self, there: str, files: Mapping[str, Files]) -> None:
        sizes = {}
        for sig in files:
            for path, (size, modified_s) in files[sig].items():
                here = stamp(f"{self.store.xps}/{sig}/{path}")
                if not here or (here[1], here[2] // 10**9) != (size, modified_s):
                    sizes[f"{sig}/{path}"] = size
        if sizes:
            rsync.fetch(self.client.channel, self.store.xps, there, [*sizes], sum(sizes.values()))
            self.sizes += sizes.values()


def _checked_objective(entry: Message) -> Message:
    keywords = {"maximize": entry["direction"] == MAX, "over": entry["over"], "at": entry["at"]}
    objective = objective_of(str(entry["call"]), entry["metric"], keywords)
    beaten = [checked_sig(sig) for sig in entry["beaten"]]
    return objective.as_stored() | {"needs_hook": bool(entry["needs_hook"]), "beaten": beaten}


def _checked_verdicts(listing: Message) -> Message:
    """Without them, an XP that may not win on the cluster could win here."""
    return {
        "superseded": list(map(checked_sig, listing["superseded"])),
        "overrun": list(map(checked_sig, listing["overrun"])),
        "choices": [list(map(checked_sig, sigs)) for sigs in listing["choices"]],
        "checks": list(map(str, listing["checks"])),
    }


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
