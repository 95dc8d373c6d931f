"""The one way to launch: as batches, so that no crash can lose a job or let one run twice.

The order is the guarantee: the manifest, then each XP's record with the batch's token, and only
then the scheduler. A job runs its XP only while the record still has its token.
"""

import dataclasses
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence

from ...backends.base import QueueFull, TryAgain
from ...errors import SchedulerError
from ...experiment.resources import SlurmConfig, describe
from ...experiment.state import State
from ...status.reader import with_batch
from ...status.status import Facts, Status
from ...status.workspace import Workspace
from ...store.batches import Batch, new_token
from ...store.overlap import each
from ...store.xp.record import XPRecord
from ..observe.users import this_user
from ..plan.plan import launched_record, why_resumed
from .guard import Guard
from .prepare import Group, most_xps

RETRY_PAUSES_S = (1, 3, 9)


class Submitter:
    """It serves one pass, under the store's lock."""

    def __init__(self, workspace: Workspace, guard: Guard) -> None:
        self._workspace, self._guard = workspace, guard
        self._store = workspace.store
        self._records: dict[str, XPRecord] = {}
        """Those that were written, by signature."""
        self._batches: dict[str | None, Batch] = {}
        self._previous: Batch | None = None
        self.refusals: list[str] = []
        self.is_full = False
        """Whether the site has refused a batch for lack of room."""

    def submit(self, groups: Sequence[Group]) -> None:
        held = []
        for bundle, backend, resources, launches in groups:
            size = most_xps(backend, resources)
            self._previous = obstacle = None
            for chunk in (launches[i : i + size] for i in range(0, len(launches), size)):
                batch = bundle.manifest([launch.command for launch in chunk], resources)
                batch.held = chunk[0].is_held
                if obstacle:  # Recorded all the same, so that these XPs count as waiting.
                    batch.held, batch.refusal = obstacle.held, obstacle.refusal
                bundle.store(batch)
                self._batches[batch.token] = batch
                new = [launched_record(launch, batch.token, i) for i, launch in enumerate(chunk)]
                self._write(batch.sigs, new, [launch.status.facts.record for launch in chunk])
                if not (obstacle or batch.held):
                    obstacle = self._hand_over(batch, batch.sigs, len(chunk), fresh=True)
            held += [obstacle.refusal] if obstacle and obstacle.held else []
        if held:
            self._workspace.say(f"The site takes no more jobs for now, so some wait: {held[0]}")

    def top_up(self, waiting: Sequence[Status]) -> None:
        """Submit XPs of one batch that no scheduler has, with its code and resources."""
        batch, backend = waiting[0].facts.batch, waiting[0].facts.backend
        assert batch and backend
        self._batches[batch.token] = batch
        if self._previous and self._previous.resources != batch.resources:
            self._previous = None
        self._records |= {s.xp.sig: s.facts.record for s in waiting if s.facts.record}
        size = most_xps(backend, SlurmConfig(**batch.resources))
        self._hand_over(batch, [status.xp.sig for status in waiting], size, fresh=False)

    def hold(self, paused: Sequence[Status]) -> None:
        """Give paused XPs a batch that is yet to be submitted, with their code and resources."""
        by_batch = defaultdict(list)
        for status in paused:
            record, batch, attempt = status.facts.record, status.facts.batch, status.facts.attempt
            assert record and batch and attempt
            self._batches[batch.token], why = batch, why_resumed(status)
            self._records[record.sig] = dataclasses.replace(record, after=attempt.number, why=why)
            by_batch[batch.token].append(record.sig)
        for sigs in by_batch.values():
            self._split_off(sigs, held=True)

    def status_after(self, before: Status) -> Status:
        """It follows from what was submitted, so no query is needed."""
        if not (record := self._records.get(before.xp.sig)):
            return before
        xp, row, batch = before.xp, before.row, self._batches[record.token]
        facts = Facts(record, attempt=before.facts.attempt, log=before.facts.log)
        facts = with_batch(self._workspace, facts, batch, record.index)
        if batch.refusal or not batch.job_id:
            return Status(xp, row, facts, State.WAITING, batch.refusal)
        return Status(xp, row, facts, State.PENDING, alive=True, seen_alive=time.time())

    def _hand_over(self, source: Batch, sigs: list[str], size: int, fresh: bool) -> Batch | None:
        """Submit `size` at a time, and fewer if need be. Returns the batch that was not taken."""
        backend, resources = (
            self._workspace.backends[source.backend],
            SlurmConfig(**source.resources),
        )
        pauses, batch = list(RETRY_PAUSES_S), source
        while sigs and size:
            # Each try has its own token, which makes a late landing of an earlier one harmless.
            batch = source if fresh else self._split_off(sigs[:size])
            fresh = False
            try:
                receipt = backend.submit(batch, resources, self._previous)
            except SchedulerError as error:
                batch.held = isinstance(error, QueueFull)
                batch.refusal = " ".join(str(error).split())
                self._store.batch(batch.token).write(batch)
                if batch.held:
                    self.is_full = True
                    self._guard.reserve(batch)
                    size = (batch.job_of(len(batch.sigs) - 1) + 1) // 2 * batch.per_job
                elif isinstance(error, TryAgain) and pauses:
                    time.sleep(pauses.pop(0))
                else:
                    asked = f" with {describe(resources)}" if describe(resources) else ""
                    self.refusals.append(f"XPs{asked} could not be submitted:\n{error}")
                    break
            else:
                self._workspace.say(receipt)
                self._previous, sigs = batch, sigs[size:]
        return batch if sigs else None

    def _split_off(self, sigs: list[str], held: bool = False) -> Batch:
        """Move XPs from the batches that they are in, which are all alike, to a new one."""
        records = [self._records[sig] for sig in sigs]
        first = self._batches[records[0].token]
        argvs = [self._batches[record.token].argvs[record.index] for record in records]
        batch = dataclasses.replace(first, token=new_token(), sigs=sigs, argvs=argvs)
        batch.created, batch.held, batch.refusal = time.time(), held, ""
        batch.job_id = None
        batch.user = this_user()  # The job is theirs who submits it, and is looked for as such.
        batch.uid = os.getuid()
        old, new = self._store.batch(first.token), self._store.batch(batch.token)
        new.write(batch)
        self._batches[batch.token] = batch
        if batch.main is None:
            new.share_main(old)
        moved = [dataclasses.replace(r, token=batch.token, index=i) for i, r in enumerate(records)]
        self._write(sigs, moved, records)
        if first.held and first.sigs == sigs:  # A long watch would pile these up.
            shutil.rmtree(old.path)
        return batch

    def _write(
        self, sigs: Sequence[str], records: Sequence[XPRecord], before: Sequence[XPRecord | None]
    ) -> None:
        """In any order. All are written before the scheduler is called."""
        changes = list(zip(sigs, records, before, strict=True))
        each(lambda own: self._store.xp(own[0]).write_record(*own[1:]), changes, "Submitting")
        self._records.update(zip(sigs, records, strict=True))
