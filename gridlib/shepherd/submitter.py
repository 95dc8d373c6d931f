"""Turning launches into batches, so that no crash can lose a job or let one run twice.

The order is the guarantee: the manifest, then each XP's record with the batch's token, and only
then the scheduler. A job runs its XP only while the record still has its token.
"""

import dataclasses
import itertools
import os
import shutil
import time
from collections.abc import Sequence

from ..backends.base import Backend, QueueFull, TryAgain
from ..errors import SchedulerError
from ..experiment.resources import SlurmConfig, describe, fingerprint
from ..progress import report
from ..settings import NO_CLUSTER
from ..store.layout import new_token
from ..store.records import Batch, XPRecord
from .drift import updated_record
from .farm import Farm
from .planner import Launch
from .sheep import Sheep
from .shipping import Shipment
from .wording import count

RETRY_PAUSES_S = (1, 3, 9)


def group_launches(launches: Sequence[Launch]) -> list[list[Launch]]:
    """XPs with equal resources share an array."""
    groups: dict[tuple[str, int], list[Launch]] = {}
    for _, run in itertools.groupby(launches, lambda launch: (launch.slurm, launch.wanted.array)):
        alike = list(run)
        groups.setdefault((fingerprint(alike[0].slurm), alike[0].wanted.array), []).extend(alike)
    return list(groups.values())


class Submitter:
    """Works under the store's lock."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        self._store = farm.store
        self._previous: Batch | None = None
        self.refusals: list[str] = []

    def preview(
        self, shipment: Shipment, launches: Sequence[Launch]
    ) -> tuple[list[str], list[str]]:
        """Notes and scripts. Raises for whatever can be seen to fail before anything is changed."""
        backend, notes, scripts = self._farm.backend(), list(shipment.notes), []
        for group in group_launches(launches):
            xps = [launch.wanted.sheep.xp for launch in group[: _most_xps(backend, group[0].slurm)]]
            batch = shipment.manifest(backend.name, xps, group[0].slurm)
            more_notes, script = backend.preview(batch, group[0].slurm)
            notes += more_notes
            scripts += [script] if script else []
        return list(dict.fromkeys(notes)), scripts

    def submit(self, shipment: Shipment, launches: Sequence[Launch]) -> None:
        backend = self._farm.backend()
        held, written = [], itertools.count()
        for group in group_launches(launches):
            size = _most_xps(backend, group[0].slurm)
            self._previous = obstacle = None
            for chunk in (group[start : start + size] for start in range(0, len(group), size)):
                sheeps = [launch.wanted.sheep for launch in chunk]
                batch = shipment.manifest(backend.name, [s.xp for s in sheeps], chunk[0].slurm)
                if obstacle:  # Recorded all the same, so that these XPs count as waiting.
                    batch.held, batch.refusal = obstacle.held, obstacle.refusal
                shipment.store(batch)
                for index, launch in enumerate(chunk):
                    _write(launch.wanted.sheep, _launched(launch, batch.token, index))
                    report("Submitting", next(written), len(launches))
                obstacle = obstacle or self._hand_over(batch, sheeps, len(sheeps), fresh=True)
            held += [obstacle] if obstacle and obstacle.held else []
        if held:
            self._farm.say(f"The site takes no more jobs for now, so some wait: {held[0].refusal}")

    def top_up(self, batch: Batch, sheeps: Sequence[Sheep], room: int) -> None:
        """Submit XPs of a held batch, with the code and resources that their launcher gave them."""
        self._previous = None
        room = min(
            room, _most_xps(self._farm.backends[batch.backend], SlurmConfig(**batch.resources))
        )
        self._hand_over(batch, sheeps, -(-room // batch.per_job) * batch.per_job, fresh=False)

    def _hand_over(
        self, source: Batch, sheeps: Sequence[Sheep], size: int, fresh: bool
    ) -> Batch | None:
        """Submit `size` at a time, and fewer if need be. Returns the batch that was not taken."""
        backend, slurm = self._farm.backends[source.backend], SlurmConfig(**source.resources)
        pauses, batches, batch = list(RETRY_PAUSES_S), {source.token: source}, source
        while sheeps and size:
            # Each try has its own token, which makes a late landing of an earlier one harmless.
            batch = source if fresh else self._split_off(batches, sheeps[:size])
            fresh = False
            try:
                backend.submit(batch, slurm, self._previous)
            except SchedulerError as error:
                batch.held, batch.refusal = (
                    isinstance(error, QueueFull),
                    " ".join(str(error).split()),
                )
                self._store.batch(batch.token).write(batch)
                if batch.held:
                    size = (batch.job_of(len(batch.sigs) - 1) + 1) // 2 * batch.per_job
                elif isinstance(error, TryAgain) and pauses:
                    time.sleep(pauses.pop(0))
                else:
                    asked = f" with {describe(slurm)}" if describe(slurm) else ""
                    self.refusals.append(f"XPs{asked} could not be submitted:\n{error}")
                    break
            else:
                self._farm.say(_receipt(batch, self._farm.settings.cluster))
                self._previous, sheeps = batch, sheeps[size:]
        return batch if sheeps else None

    def _split_off(self, batches: dict[str, Batch], sheeps: Sequence[Sheep]) -> Batch:
        """Move XPs from the batches that they are in, which are all alike, to a new one."""
        records = [sheep._record for sheep in sheeps if sheep._record and sheep._record.token]
        homes = [batches[str(record.token)] for record in records]
        batch = dataclasses.replace(
            homes[0],
            token=new_token(),
            created=time.time(),
            sigs=[record.sig for record in records],
            argvs=[home.argvs[record.index] for home, record in zip(homes, records, strict=True)],
            held=False,
            refusal="",
        )
        old, new = self._store.batch(homes[0].token), self._store.batch(batch.token)
        new.write(batch)
        if batch.main is None:
            os.link(old.main_file, new.main_file)
        for index, (sheep, record) in enumerate(zip(sheeps, records, strict=True)):
            _write(sheep, dataclasses.replace(record, token=batch.token, index=index))
        if homes[0].held and homes[0].sigs == batch.sigs:  # A long watch would pile these up.
            shutil.rmtree(old.path)
        batches[batch.token] = batch
        return batch


def _most_xps(backend: Backend, slurm: SlurmConfig) -> int:
    return backend.max_batch_size() * (slurm.per_job or slurm.parallel or 1)


def _launched(launch: Launch, token: str, index: int) -> XPRecord:
    sheep = launch.wanted.sheep
    record = updated_record(sheep.xp, sheep._record, has_run=sheep._has_begun)
    return dataclasses.replace(
        record,
        argv=sheep.xp._words,
        config=record.config | sheep.xp.config,
        interpolations=sheep.xp._interpolations,
        dora_job=sheep._foreign.ids[0] if sheep._foreign else record.dora_job,
        exports_history=record.exports_history or bool(sheep._foreign),
        kept={},
        began_with=record.kept | record.began_with,
        token=token,
        index=index,
        after=sheep._attempt.number if sheep._attempt else 0,
        redo=launch.redo,
        asked=launch.wanted.asked,
        grown=launch.grown,
        why=launch.why,
        cancelled=None,
        dropped=False,
        pulled=None,
    )


def _write(sheep: Sheep, record: XPRecord) -> None:
    sheep.xp._files.write_record(record, sheep._record)
    sheep._record = record


def _receipt(batch: Batch, cluster: str | None) -> str:
    if batch.backend == "local":
        machine = "this machine" if cluster in (None, NO_CLUSTER) else batch.host
        return f"Queued {count(len(batch.sigs))} on {machine} (backend: local)."
    return f"Submitted {count(len(batch.sigs))} as job array {batch.job_id} (backend: slurm)."
