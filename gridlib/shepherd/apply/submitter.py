"""The one way to launch: as batches, so that no crash can lose a job or let one run twice.

The order is the guarantee: the manifest, then each XP's record with the batch's token, and only
then the scheduler. A job runs its XP only while the record still has its token.
"""

import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...backends.base import QueueFull, TryAgain
from ...errors import SchedulerError
from ...experiment.resources import SlurmConfig, describe
from ...experiment.state import State
from ...status.reader import with_batch
from ...status.status import Facts, Status
from ...status.workspace import Workspace
from ...store.batches import Batch
from ...store.overlap import each
from ...store.xp.record import XPRecord
from ..observe.drift import updated_record
from ..plan.changes import Launch
from ..plan.rules import why_resumed
from .bundle import batch_like
from .guard import GuardKeeper
from .prepare import Group, most_xps

RETRY_PAUSES_S = (1, 3, 9)


class Submitter:
    """It serves one pass, under the store's lock."""

    def __init__(self, workspace: Workspace, guard: GuardKeeper) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._guard = guard
        self._records: dict[str, XPRecord] = {}
        """The present ones, by signature."""
        self._batches: dict[str | None, Batch] = {}
        self._previous: Batch | None = None
        self.refusals: list[str] = []
        self.is_full = False
        """Whether the site has refused a batch for lack of room."""

    def launch(self, groups: Sequence[Group]) -> None:
        refused = [self._launch_group(group) for group in groups]
        kept_out = [batch.refusal for batch in refused if batch and batch.held]
        if kept_out:
            self._workspace.say(f"The site takes no more jobs for now, so some wait: {kept_out[0]}")

    def hold(self, halted: Sequence[Status]) -> None:
        """Give XPs a batch that is yet to be submitted, with the code and resources they had."""
        groups = self._by_batch(halted)
        for status in halted:
            assert status.facts.attempt
            record = self._records[status.xp.sig]
            after = status.facts.attempt.number
            self._records[record.sig] = replace(record, after=after, why=why_resumed(status))
        for sigs in groups:
            self._split_off(sigs, held=True)

    def release(self, held: Sequence[Status]) -> None:
        """Submit XPs that no scheduler has, with the code and resources of their batches."""
        for sigs in self._by_batch(held):
            if not self.is_full:
                self._submit(sigs)
        if held and self.is_full and not self._previous and self._guard.has_the_only_place():
            self.is_full = False
            with self._guard.giving_way():
                self._submit([held[0].xp.sig])

    def status_after(self, before: Status) -> Status:
        """It follows from what was submitted, so no query is needed."""
        record = self._records.get(before.xp.sig)
        if not record:
            return before
        batch = self._batches[record.token]
        facts = Facts(record, attempt=before.facts.attempt, log=before.facts.log)
        facts = with_batch(self._workspace, facts, batch, record.index)
        if batch.refusal or not batch.job_id or record is before.facts.record:
            return Status(before.xp, before.row, facts, State.WAITING, batch.refusal)
        now = time.time()
        return Status(before.xp, before.row, facts, State.PENDING, alive=True, seen_alive=now)

    def _launch_group(self, group: Group) -> Batch | None:
        """Returns the batch that was not taken. Later ones are only recorded, and so wait."""
        size = most_xps(group.backend, group.resources)
        self._previous = refused = None
        for start in range(0, len(group.launches), size):
            launches = group.launches[start : start + size]
            batch = group.manifest(launches)
            records = [_launched(launch, batch.token, i) for i, launch in enumerate(launches)]
            batch.argvs = [record.argv for record in records]
            batch.held = refused.held if refused else launches[0].is_held
            batch.refusal = refused.refusal if refused else ""
            folder = self._store.batch(batch.token)
            folder.write(batch)
            if group.bundle.pickle:
                folder.write_main(*group.bundle.pickle)
            self._hand_to(batch, records, [launch.status.facts.record for launch in launches])
            if not (refused or batch.held):
                refused = self._submit(batch.sigs, fresh=batch)
        return refused

    def _by_batch(self, statuses: Sequence[Status]) -> list[list[str]]:
        sigs = defaultdict(list)
        for status in statuses:
            record = status.facts.record
            assert record and status.facts.batch
            self._records[record.sig] = record
            self._batches[record.token] = status.facts.batch
            sigs[record.token].append(record.sig)
        return list(sigs.values())

    def _submit(self, sigs: list[str], fresh: Batch | None = None) -> Batch | None:
        """In as few batches as the site takes. Returns the one that was not taken."""
        like = self._batches[self._records[sigs[0]].token]
        resources = SlurmConfig(**like.resources)
        size = most_xps(self._workspace.backends[like.backend], resources)
        pauses_s = list(RETRY_PAUSES_S)
        while sigs:
            # Each try has its own token, which makes a late landing of an earlier one harmless.
            batch = fresh or self._split_off(sigs[:size])
            fresh = None
            error = self._try(batch, resources)
            if not error:
                sigs = sigs[size:]
            elif isinstance(error, QueueFull):
                self.is_full = True
                self._guard.reserve(batch)
                jobs = batch.job_of(len(batch.sigs) - 1) + 1
                size = jobs // 2 * batch.per_job
                if not size:
                    return batch
            elif isinstance(error, TryAgain) and pauses_s:
                time.sleep(pauses_s.pop(0))
            else:
                xps = f"XPs with {describe(resources)}" if describe(resources) else "XPs"
                self.refusals.append(f"{xps} could not be submitted:\n{error}")
                return batch
        return None

    def _try(self, batch: Batch, resources: SlurmConfig) -> SchedulerError | None:
        is_alike = self._previous and self._previous.resources == batch.resources
        after = self._previous if is_alike else None
        try:
            receipt = self._workspace.backends[batch.backend].submit(batch, resources, after)
        except SchedulerError as error:
            batch.held = isinstance(error, QueueFull)
            batch.refusal = " ".join(str(error).split())
            self._store.batch(batch.token).write(batch)
            return error
        self._workspace.say(receipt)
        self._previous = batch
        return None

    def _split_off(self, sigs: list[str], held: bool = False) -> Batch:
        """Move XPs from the batches that they are in, which are all alike, to a new one."""
        records = [self._records[sig] for sig in sigs]
        first = self._batches[records[0].token]
        argvs = [self._batches[record.token].argvs[record.index] for record in records]
        batch = batch_like(first, sigs=sigs, argvs=argvs, held=held)
        old_folder = self._store.batch(first.token)
        folder = self._store.batch(batch.token)
        folder.write(batch)
        if batch.main is None:
            folder.share_main(old_folder)
        moved = [replace(record, token=batch.token, index=i) for i, record in enumerate(records)]
        self._hand_to(batch, moved, records)
        if first.held and first.sigs == sigs:  # A long watch would pile these up.
            shutil.rmtree(old_folder.path)
        return batch

    def _hand_to(
        self, batch: Batch, records: list[XPRecord], old: Sequence[XPRecord | None]
    ) -> None:
        """Write the records, in any order. The scheduler is called only after the last."""

        def write(index: int) -> None:
            self._store.xp(records[index].sig).write_record(records[index], old[index])

        each(write, range(len(records)), "Submitting")
        self._batches[batch.token] = batch
        self._records |= {record.sig: record for record in records}


def _launched(launch: Launch, token: str, index: int) -> XPRecord:
    """The record that gives an XP to a batch. `launch.status` is from after any cancel."""
    facts = launch.status.facts
    record = _with_present_config(launch)
    return replace(
        record,
        dora_job=facts.dora.ids[0] if facts.dora else record.dora_job,
        exports_history=record.exports_history or bool(facts.dora),
        kept={},
        began_with=record.kept | record.began_with,
        token=token,
        index=index,
        after=facts.attempt.number if facts.attempt else 0,
        redo=launch.redo,
        asked=launch.asked,
        grown=dict(launch.grown),
        why=launch.why,
        cancelled=None,
        dropped=False,
        pulled=None,
        needs=list(launch.needs),
        input_paths=list(launch.paths),
        races=record.races if launch.races is None else launch.races,
    )


def _with_present_config(launch: Launch) -> XPRecord:
    xp = launch.status.xp
    facts = launch.status.facts
    if facts.record and launch.like:
        return facts.record
    has_run = facts.attempt or facts.dora or (facts.record and facts.record.dora_job)
    if not (facts.record and has_run):
        return xp.new_record(ran_in_dora=bool(facts.dora))
    record = updated_record(xp, facts.record)
    config = record.config | xp.config
    return replace(record, argv=xp.words, config=config, interpolations=xp.interpolations)
