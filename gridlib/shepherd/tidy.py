"""Freeing what no grid holds, and taking back what was set aside."""

import contextlib
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ..code.snapshots import written_by_jobs
from ..errors import StoreError
from ..experiment.state import State
from ..store.files import disk_usage, list_folder
from ..store.layout import Store, XPFolder
from ..store.trash import SetAside, list_set_aside, new_stamp, put_back, set_aside
from .farm import Farm
from .planner import is_cancellable

KINDS = ("xps", "trash", "drifted", "snapshots", "batches")


class Garbage(NamedTuple):
    kind: str
    path: Path
    size: int
    detail: str = ""


def find_garbage(farm: Farm, kinds: Collection[str]) -> tuple[list[Garbage], list[str]]:
    """What can go, and notes on what is spared although no grid holds it."""
    store, notes = farm.store, []
    found: list[tuple[str, Path, str]] = []
    # A folder that neither tool has run anything in is the user's own.
    sigs = [s for s in store.sigs() if store.xp(s).record_stamp() or store.xp(s).dora_job_file()]
    held = store.holders(sigs)
    loose = [farm.stored_sheep(sig) for sig in sigs if sig not in held and "xps" in kinds]
    farm.observe_to_act(loose, thorough=True)
    for sheep in loose:
        if is_cancellable(sheep) or sheep._state is State.UNREADABLE:
            notes.append(f"Sparing XP {sheep.xp.sig}, which is {sheep._state.value}.")
        else:
            found.append(("xps", sheep.xp.folder, f"{sheep._state.value} {sheep.xp.name}"))
    folders = [store.xp(sig).path for sig in sigs]
    for kind, place in (("trash", store.trash), ("drifted", store.drifted)):
        entries = [entry.path for entry in list_set_aside(place)]
        found += [(kind, path, "") for path in entries if kind in kinds]
        folders += entries
    going = {path for _, path, _ in found}
    try:
        tokens, snapshots = _in_use(store, [XPFolder(f) for f in folders if f not in going])
    except StoreError as error:
        notes.append(f"Sparing all snapshots and batches, since {error}")
    else:
        unused = set(store.tokens()) - tokens if "batches" in kinds else set()
        found += [("batches", store.batch(token).path, "") for token in sorted(unused)]
        unused = set(list_folder(store.snapshots)) - snapshots if "snapshots" in kinds else set()
        for name in sorted(unused):
            if written := written_by_jobs(store, name):
                notes.append(f"Sparing snapshot {name}, where a job has saved {written[0]}.")
            else:
                found.append(("snapshots", store.snapshots / name, ""))
    return [Garbage(kind, path, disk_usage(path), detail) for kind, path, detail in found], notes


def remove_garbage(farm: Farm, kinds: Collection[str], approved: Collection[Path]) -> list[Garbage]:
    """Remove those of `approved` that are still garbage once the store is locked."""
    with farm.lock():
        garbage = find_garbage(farm, kinds)[0]
        if not {item.path for item in garbage} <= set(approved):
            raise StoreError("The store changed while you were deciding. Run it again.")
        for item in garbage:
            # A half-removed folder must never be taken for an XP or a snapshot.
            doomed = item.path.rename(item.path.with_name(f".removing-{item.path.name}"))
            doomed.unlink() if doomed.is_symlink() else shutil.rmtree(doomed)
            if item.kind in ("trash", "drifted"):
                with contextlib.suppress(OSError):
                    item.path.parent.rmdir()
    return garbage


def restore(farm: Farm, entries: Sequence[SetAside]) -> list[str]:
    """Put folders back. What has taken their place is cancelled, and goes to the trash."""
    store, stamp = farm.store, new_stamp()
    with farm.lock():
        in_the_way = [farm.stored_sheep(e.sig) for e in entries if store.xp(e.sig).path.exists()]
        farm.observe_to_act(in_the_way, thorough=True)
        under_way = [sheep for sheep in in_the_way if is_cancellable(sheep)]
        farm.cancel(under_way, dropped=True)
        farm.await_gone(under_way)
        for entry in entries:
            set_aside(store, entry.sig, store.trash, stamp)
            put_back(store, entry)
    return [sheep.xp.sig for sheep in in_the_way]


def _in_use(store: Store, folders: Sequence[XPFolder]) -> tuple[set[str], set[str | None]]:
    tokens, snapshots = set(), set()
    for folder in folders:
        attempts = map(folder.read_attempt, range(1, folder.last_attempt_number() + 1))
        tokens |= {item.token for item in (folder.read_record(), *attempts) if item and item.token}
    for token in tokens:
        batch = store.batch(token).read()
        snapshots.add(batch.snapshot if batch else None)
    return tokens, snapshots
