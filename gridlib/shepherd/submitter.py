"""Turning launches into batches, so that no crash can lose a job or let one run twice.

The order is the guarantee: the manifest, then each XP's record with the batch's token, and only
then the scheduler. A job runs its XP only while the record still has its token.
"""

import dataclasses
import shutil
import time
from collections.abc import Callable, Sequence

from ..backends.base import Backend, QueueFull, TryAgain
from ..errors import SchedulerError
from ..experiment.resources import SlurmConfig, describe, fingerprint
from ..store.layout import Store
from ..store.records import Batch
from .drift import updated_record
from .planner import Launch
from .shipping import Shipment
from .wording import count

RETRY_PAUSES_S = (1, 3, 9)


def group_launches(launches: Sequence[Launch]) -> list[list[Launch]]:
    """XPs with equal resources share an array."""
    groups: dict[tuple[str, int], list[Launch]] = {}
    for launch in launches:
        groups.setdefault((fingerprint(launch.slurm), launch.wanted.array), []).append(launch)
    return list(groups.values())


class Submitter:
    def __init__(
        self, store: Store, backend: Backend, shipment: Shipment, say: Callable[[str], None]
    ) -> None:
        self._store = store
        self.backend = backend
        self.shipment = shipment
        self._say = say
        self.refusals: list[str] = []
        self.held_back: list[Launch] = []
        """Launches that the site's limit on jobs left no room for."""

    def preview(self, launches: Sequence[Launch]) -> tuple[list[str], list[str]]:
        """Notes and scripts. Raises for whatever can be seen to fail before anything is changed."""
        notes, scripts = [], []
        for group in group_launches(launches):
            batch = self._manifest(group[: self.backend.max_batch_size()])
            more_notes, script = self.backend.preview(batch, group[0].slurm)
            notes += more_notes
            scripts += [script] if script else []
        return list(dict.fromkeys(notes)), scripts

    def submit(self, launches: Sequence[Launch], room: int | None = None) -> None:
        """`room` is a guess at how many jobs the site still takes."""
        for group in group_launches(launches):
            left = self._submit_group(group, min(room or len(group), self.backend.max_batch_size()))
            for launch in left:
                self._point(launch, None, 0)

    def _submit_group(self, todo: list[Launch], size: int) -> list[Launch]:
        """Returns the launches that no batch stands for."""
        slurm, pauses = todo[0].slurm, list(RETRY_PAUSES_S)
        previous: Batch | None = None
        while todo and size:
            chunk = todo[:size]
            batch = self._manifest(chunk)
            self.shipment.store(batch)
            for index, launch in enumerate(chunk):
                self._point(launch, batch.token, index)
            try:
                self.backend.submit(batch, slurm, previous)
            except QueueFull:
                shutil.rmtree(self._store.batch(batch.token).path)
                size = len(chunk) // 2
            except SchedulerError as error:
                if isinstance(error, TryAgain) and pauses:
                    time.sleep(pauses.pop(0))
                    continue
                self._note_refusal(batch, len(todo), slurm, str(error))
                return todo[size:]
            else:
                self._say(self._receipt(batch))
                previous, todo = batch, todo[size:]
        self.held_back += todo
        return todo

    def _manifest(self, launches: Sequence[Launch]) -> Batch:
        sigs = [launch.wanted.sheep.xp.sig for launch in launches]
        return self.shipment.manifest(self.backend.name, sigs, launches[0].slurm)

    def _point(self, launch: Launch, token: str | None, index: int) -> None:
        sheep = launch.wanted.sheep
        xp, old = sheep.xp, sheep._record
        base = updated_record(xp, old, has_run=bool(sheep._attempt or (old and old.asked)))
        record = dataclasses.replace(
            base,
            argv=xp.argv,
            config=base.config | xp.config,
            token=token,
            index=index,
            after=sheep._attempt.number if sheep._attempt else 0,
            redo=launch.redo,
            asked=fingerprint(launch.wanted.slurm),
            grown=launch.grown,
            why=launch.why,
            cancelled=None,
            dropped=False,
        )
        if record != old:
            xp._files.write_record(record, old)
            sheep._record = record

    def _note_refusal(self, batch: Batch, total: int, slurm: SlurmConfig, message: str) -> None:
        batch.refusal = f"refused: {message.splitlines()[0]}"
        self._store.batch(batch.token).write(batch)
        asked = f" with {describe(slurm)}" if describe(slurm) else ""
        self.refusals.append(f"{count(total)}{asked} could not be submitted:\n{message}")

    def _receipt(self, batch: Batch) -> str:
        if batch.backend == "local":
            return f"Queued {count(len(batch.sigs))} on this machine (backend: local)."
        return f"Submitted {count(len(batch.sigs))} as job array {batch.job_id} (backend: slurm)."
