"""Finding a store, its grids and its XPs by name, without the user's code."""

import contextlib
from collections.abc import Sequence

from ..errors import StoreError, UsageError, unknown
from ..settings import Settings
from ..status.status import Status, stored
from ..store.caches.locator import recall_store
from ..store.dora import DoraJobs
from ..store.layout import Store
from ..store.overlap import overlapped
from ..tables.selection import select_xps


def existing_store(settings: Settings) -> Store:
    """The project's store, found without importing its main."""
    root = settings.store_dir()
    if "dir" not in settings.overridden:
        # A main may have chosen another, and the project may be a folder further up.
        recalled = (recall_store(f, settings) for f in (settings.root, *settings.root.parents))
        here = root if Store(root).xps.is_dir() else None
        root = next(recalled) or here or next(filter(None, recalled), root)
    store = Store(root)
    if not store.xps.is_dir():
        raise UsageError(f"There is no store at {root}. Launch a grid first, or give --dir.")
    return store


def stored_grid(
    store: Store, name: str, patterns: Sequence[str] = (), to_cancel: bool = False
) -> list[Status]:
    """Those of a grid's XPs that match. They are not observed yet."""
    name = stored_name(store, name)
    if name not in store.grid_names():
        raise unknown("grid", name, store.grid_names())
    rows = list(store.grid(name).rows().items())
    statuses = {s.row: s for s in overlapped(lambda pair: stored(store, *pair), rows, "Reading")}
    xps = {row: status.xp for row, status in statuses.items()}
    refusal = ""
    if to_cancel and patterns and store.grid(name).read().has_hook:
        refusal = (
            f"A pattern names no parameter of {name}. Its explorer computes its metrics, so to "
            f"cancel by one, use: gridlib grid {name} PATTERN --cancel"
        )
    return [statuses[row] for row in select_xps(xps, patterns, None, refusal, to_cancel)]


def stored_name(store: Store, word: str) -> str:
    """A sweep's grid may be named by its file."""
    if word in store.grid_names():
        return word
    from ..explore.files.reading import grid_name, is_sweep_file

    return grid_name([word]) if is_sweep_file(word) else word


def sigs_named(store: Store, name: str) -> list[str]:
    """The signatures that `name` stands for: one, the start of one, or a job id."""
    if not name.replace("_", "").isalnum():
        return []
    if store.xp(name).path.is_dir():
        return [name]
    return sigs_of_job(store, name) or [sig for sig in store.sigs() if sig.startswith(name)]


def sigs_of_job(store: Store, job_id: str) -> list[str]:
    array, _, job = job_id.partition("_")
    for token in reversed(store.tokens()):
        with contextlib.suppress(StoreError):
            batch = store.batch(token).read()
            if batch and batch.job_id == array:
                return [s for i, s in enumerate(batch.sigs) if job in ("", str(batch.job_of(i)))]
    sig = DoraJobs(store).sig_of(job_id) if job_id[:1].isdecimal() else None
    return [sig] if sig else []
