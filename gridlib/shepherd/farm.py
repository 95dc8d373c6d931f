"""A store together with the backends that run its jobs: all that works without the user's code."""

import contextlib
import dataclasses
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from ..backends.base import Backend
from ..backends.local.backend import LocalBackend
from ..backends.slurm.backend import SlurmBackend
from ..errors import SchedulerError, StoreError, UsageError, unknown
from ..experiment.state import State
from ..experiment.xp import stored_xp
from ..explore.patterns import select
from ..progress import tracked
from ..settings import Settings
from ..store.layout import Store
from ..store.locator import recall_store
from ..store.locks import locked
from ..store.records import Batch
from ..worker.task import tasks_of
from .observer import Observer
from .planner import is_cancellable
from .sheep import Sheep
from .wording import count

STOP_TIMEOUT_S = 600
CANCEL_PATIENCE_S = 15


class Farm:
    def __init__(
        self, store: Store, settings: Settings, say: Callable[[str], None] = lambda _: None
    ) -> None:
        self.store = store
        self.settings = settings
        self.say = say
        self.slurm = SlurmBackend(store, settings.slurm_timeout_s)
        self.backends: dict[str, Backend] = {"local": LocalBackend(store), "slurm": self.slurm}
        self.observer = Observer(store, self.backends, settings.grace_s)

    def backend(self) -> Backend:
        """Where new jobs go. Never the login node of a cluster that merely does not answer."""
        name = self.settings.backend
        if name == "auto":
            name = "slurm" if self.slurm.is_configured() else "local"
        return self.backends[name]

    def lock(self) -> contextlib.AbstractContextManager[None]:
        if self.store.root.exists() and not os.access(self.store.root, os.W_OK):
            return contextlib.nullcontext()  # Nothing can change, and looking must still work.
        return locked(self.store, self.say)

    def stored_sheep(self, sig: str) -> Sheep:
        """A Sheep from the store alone, not yet observed."""
        record, stamp = None, (files := self.store.xp(sig)).record_stamp()
        with contextlib.suppress(StoreError):  # Observing reports it.
            record = files.read_record()
        sheep = Sheep(stored_xp(self.store, sig, record))
        sheep._record, sheep._record_stamp = record, stamp
        if not record and not sheep.xp.folder.exists():
            sheep._set(State.LOST)
            sheep._record_stamp = ()
        return sheep

    def find(self, name: str) -> list[str]:
        """The signatures that `name` stands for: one, the start of one, or a job id."""
        if not name.replace("_", "").isalnum():
            return []
        if self.store.xp(name).path.is_dir():
            return [name]
        return self.sigs_of_job(name) or [sig for sig in self.store.sigs() if sig.startswith(name)]

    def sigs_of_job(self, job_id: str) -> list[str]:
        array, _, index = job_id.partition("_")
        for token in reversed(self.store.tokens()):
            with contextlib.suppress(StoreError):
                batch = self.store.batch(token).read()
                if batch and batch.job_id == array:
                    return [
                        sig
                        for i, sig in enumerate(batch.sigs)
                        if index in ("", str(batch.job_of(i)))
                    ]
        sig = self.observer.dora_jobs.sig_of(job_id) if job_id[:1].isdecimal() else None
        return [sig] if sig else []

    def observe_to_show(self, sheeps: Collection[Sheep]) -> str:
        """Returns a warning if the scheduler does not answer."""
        try:
            self.observer.observe(sheeps, to_show=True)
        except SchedulerError as error:
            return f"Slurm does not answer: {error}"
        return ""

    def observe_to_act(self, sheeps: Collection[Sheep], thorough: bool) -> None:
        try:
            self.observer.observe(sheeps, thorough)
        except SchedulerError as error:
            raise SchedulerError(
                f"Slurm does not say how the jobs are doing, so nothing was changed: {error}"
            ) from None

    def adopt(self, sheeps: Iterable[Sheep]) -> None:
        """Store the ids of jobs whose launcher died before it could."""
        for sheep in sheeps:
            batch = sheep._batch
            if (
                batch
                and not batch.job_id
                and sheep.job_id
                and (sheep._report or sheep._own_attempt)
            ):
                batch.job_id, batch.refusal = sheep.job_id.partition("_")[0], ""
                self.store.batch(batch.token).write(batch)

    def cancel(self, sheeps: Sequence[Sheep], dropped: bool = False) -> None:
        """Under the lock, just after observing. The mark alone keeps a job from running its XP."""
        jobs: dict[str, list[tuple[Batch, str]]] = defaultdict(list)
        for sheep in tracked(sheeps, "Cancelling"):
            if old := sheep._record:
                stays_cancelled = bool(old.cancelled) and not old.dropped
                sheep._record = dataclasses.replace(
                    old, cancelled=time.time(), dropped=dropped and not stays_cancelled
                )
                sheep.xp._files.write_record(sheep._record, old)
            elif number := sheep.xp._files.last_attempt_number():
                sheep.xp._files.stop_file(number).touch()
        by_job = {s._report.job_ids[0]: s for s in sheeps if s._report and s._report.alive}
        for sheep in by_job.values():
            if (batch := sheep._batch) and sheep._report and not self._shares_its_job(sheep, batch):
                jobs[batch.backend] += [(batch, job_id) for job_id in sheep._report.job_ids]
        for name, batch_jobs in jobs.items():
            self.backends[name].cancel(batch_jobs)

    def cancel_now(self, sheeps: Sequence[Sheep]) -> str:
        """The whole of a cancel. Returns what to tell the user."""
        with self.lock():
            self.observe_to_act(sheeps, thorough=True)
            under_way = [sheep for sheep in sheeps if is_cancellable(sheep)]
            self.cancel(under_way)
        self.await_gone(under_way, CANCEL_PATIENCE_S)
        far = sum(sheep._pulled and not sheep.is_done() for sheep in sheeps)
        rest = f" To cancel the {far:,} that were pulled from a cluster, add --cluster." * bool(far)
        return f"Cancelled {count(len(under_way))}.{rest}"

    def archive(self, name: str) -> str:
        """Cancel what no other grid holds, and hide the grid until it is next launched."""
        grid = self.store.grid(name)
        others = self.store.holders(grid.links(), besides=name)
        message = self.cancel_now(
            [self.stored_sheep(s) for s in tracked(grid.links() - others.keys(), "Reading")]
        )
        with self.lock():
            grid.write_order(grid.read_order(), archived=True)
        return f"{message} Archived {name}: its results stay, and `status --all` lists it."

    def stored_name(self, word: str) -> str:
        """A sweep's grid may be named by its file."""
        if word in self.store.grid_names():
            return word
        from ..explore.files.reading import grid_name, is_sweep_file

        return grid_name([word]) if is_sweep_file(word) else word

    def grid_sheeps(self, name: str, patterns: Sequence[str] = ()) -> dict[int, Sheep]:
        """By row, not yet observed."""
        if (name := self.stored_name(name)) not in self.store.grid_names():
            raise unknown("grid", name, self.store.grid_names())
        rows = self.store.grid(name).rows()
        sheeps = {row: self.stored_sheep(sig) for sig, row in tracked(rows.items(), "Reading")}
        if not patterns:
            return sheeps
        chosen = select({row: sheep.xp for row, sheep in sheeps.items()}, patterns)
        return {row: sheeps[row] for row in chosen}

    def _shares_its_job(self, sheep: Sheep, batch: Batch) -> bool:
        """Whether a packed job has other XPs to run. Its pool then stops this one."""
        if batch.per_job == 1 or not sheep._record:
            return False
        indices = batch.indices_of(batch.job_of(sheep._record.index))
        return any(task.is_due() for task in tasks_of(self.store, batch, indices))

    def await_gone(self, sheeps: Sequence[Sheep], patience_s: float | None = None) -> None:
        """Wait until cancelled XPs have no process left, or else for `patience_s` at most."""
        started, pause_s, told = time.monotonic(), 0.05, False
        while sheeps:
            self.observe_to_act(sheeps, thorough=False)
            sheeps = [sheep for sheep in sheeps if sheep._alive]
            waited_s = time.monotonic() - started
            if patience_s is not None and waited_s > patience_s:
                return
            if sheeps and waited_s > STOP_TIMEOUT_S:
                raise SchedulerError(
                    f"Job {sheeps[0].job_id} of XP {sheeps[0].xp.sig} is still there "
                    f"{STOP_TIMEOUT_S // 60} minutes after its cancel. Try again once it is gone."
                )
            if sheeps and waited_s > 2 and not told:
                told = True
                self.say("Waiting for the cancelled jobs to end.")
            if sheeps:
                time.sleep(pause_s := min(pause_s * 2, 2))


def existing_store(settings: Settings) -> Store:
    """The project's store, found without importing its main."""
    root = settings.store_dir()
    if "dir" not in settings.overridden:
        # A main may have chosen another, and the project may be a folder further up.
        recalled = (recall_store(f, settings) for f in (settings.root, *settings.root.parents))
        own = root if Store(root).xps.is_dir() else None
        root = next(recalled) or own or next(filter(None, recalled), root)
    if not (store := Store(root)).xps.is_dir():
        raise UsageError(f"There is no store at {root}. Launch a grid first, or give --dir.")
    return store
