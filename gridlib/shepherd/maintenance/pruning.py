"""Freeing the files of XPs that grids hold, where nothing can need them any more."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...errors import StoreError
from ...experiment.input_paths import sig_of, start_of
from ...experiment.needs import all_paths, paths_left
from ...experiment.state import RETRIABLE, STALE, State
from ...status.refresh import refresh_to_act
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.overlap import overlapped
from ...store.xp.annotations import tags_of
from ...store.xp.saved_files import SavedFile, delete_saved, saved_files
from ..lookup import stored_xps
from .winners import contenders_of, winners_of

_FINISHED = (State.COMPLETED, State.STOPPED)


class Pruning(NamedTuple):
    files: list[SavedFile]
    spared: dict[str, list[SavedFile]]
    """Those that match, and stay, by the reason."""


class Pruner:
    """It observes the whole store once, since any XP may need another's files."""

    def __init__(self, workspace: Workspace, states: Collection[str] = ()) -> None:
        self._store = workspace.store
        self._states = states
        xps = stored_xps(self._store)
        statuses = refresh_to_act(workspace, xps, thorough=True, checks_data=STALE in states)
        self._statuses = {status.xp.sig: status for status in statuses}

    def plan(self, sigs: Sequence[str], globs: Sequence[str]) -> Pruning:
        known = filter(None, map(self._statuses.get, sigs))
        readable = (status for status in known if status.state is not State.UNREADABLE)
        chosen = [status for status in readable if status.is_in(self._states)]
        reasons = self._reasons_to_spare(chosen)
        listing = functools.partial(saved_files, self._store, globs=globs)
        listed = overlapped(listing, [status.xp.sig for status in chosen], "Listing")
        pruning = Pruning([], defaultdict(list))
        for file in itertools.chain.from_iterable(listed):
            reason = reasons.get(file.sig) or reasons.get(start_of(f"{file.sig}/{file.name}"))
            (pruning.spared[reason] if reason else pruning.files).append(file)
        return pruning

    def _reasons_to_spare(self, chosen: Sequence[Status]) -> dict[str, str]:
        """By what is spared: an XP's signature, or the path of one of its checkpoints."""
        # A retry goes on from the files of a failed XP, unless the user has named its state.
        given_up = {s.xp.sig for s in chosen if self._states and s.is_done and s.state in RETRIABLE}
        others = (s for s in self._statuses.values() if s.xp.sig not in given_up)
        unfinished = [s for s in others if not (s.is_done and s.state in _FINISHED)]
        needed = itertools.chain.from_iterable(map(_still_needed, unfinished))
        reasons = dict.fromkeys(needed, "that unfinished XPs need")
        reasons |= {status.xp.sig: "of unfinished XPs" for status in unfinished}
        return reasons | self._kept()

    def _kept(self) -> dict[str, str]:
        """The same for results that matter. A later reason replaces an earlier one."""
        store = self._store
        contenders = set()
        winners = {sig for sig, status in self._statuses.items() if status.is_fresh}
        for grid in store.grid_names():
            statuses = list(filter(None, map(self._statuses.get, store.grid(grid).rows())))
            contenders |= contenders_of(store, grid, statuses, given_up=self._states)
            winners |= winners_of(store, grid, statuses)
        reasons = dict.fromkeys(contenders, "of XPs that may yet win")
        reasons |= dict.fromkeys(winners, "of winners")
        reasons |= dict.fromkeys(self._tagged(), "of tagged XPs")
        inputs = self._inputs_of(list(reasons))
        return dict.fromkeys(inputs, "that winners or tagged XPs have used") | reasons

    def _tagged(self) -> Iterator[str]:
        sigs = list(self._statuses)
        tags = overlapped(tags_of, list(map(self._store.xp, sigs)), "Reading tags")
        return itertools.compress(sigs, tags)

    def _inputs_of(self, sigs: list[str]) -> Iterator[str]:
        """At any depth, since a result is reproduced from those."""
        seen = set(sigs)
        while sigs:
            status = self._statuses.get(sigs.pop())
            if not (status and status.facts.record):
                continue
            for path in (*all_paths(status.facts.record), *status.named_sigs):
                yield start_of(path)
                if sig_of(path) not in seen:
                    seen.add(sig_of(path))
                    sigs.append(sig_of(path))


def _still_needed(status: Status) -> list[str]:
    record = status.facts.record
    paths = paths_left(status.xp.files, record) if record else []
    return [*map(start_of, paths), *status.named_sigs]


def prune(
    workspace: Workspace,
    approved: Sequence[SavedFile],
    globs: Sequence[str],
    states: Collection[str],
) -> None:
    """Under the lock, all of them must still be free to go."""
    by_sig = defaultdict(list)
    for file in approved:
        by_sig[file.sig].append(file)
    with workspace.lock():
        if not set(approved) <= set(Pruner(workspace, states).plan(list(by_sig), globs).files):
            raise StoreError("The store changed while you were deciding. Run it again.")
        for sig, files in by_sig.items():
            delete_saved(workspace.store, sig, files)


class Offer(NamedTuple):
    grid: str
    glob: str
    bytes: int


def offers(workspace: Workspace) -> list[Offer]:
    """What `prune` could free of each grid, by the kind of file. The largest first."""
    store = workspace.store
    files = Pruner(workspace).plan(store.sigs(), ["*"]).files
    holders = store.holders(file.sig for file in files)
    sizes: Counter[tuple[str, str]] = Counter()
    for file in files:
        glob = f"*{file.path.suffix}" if file.path.suffix else file.path.name
        sizes.update({(grid, glob): file.size for grid in holders.get(file.sig, ())})
    return [Offer(*key, size) for key, size in sizes.most_common() if size]
