"""One XP's share of a batch."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..code.work_folder import WorkFolder
from ..errors import StoreError
from ..experiment.attempt.claim import HEARTBEAT_S, SILENCE_S, Claim, ClaimRefused, HolderStopping
from ..experiment.attempt.outcome import FINAL, Outcome
from ..experiment.input_paths import sig_of
from ..experiment.needs import paths_left, steps_needed
from ..experiment.resources import SlurmConfig, warning_signal
from ..store.batches import Batch
from ..store.layout import Store
from ..store.xp.record import XPRecord

STALE_READ_S = 60
"""How long NFS may go on showing a file that has been replaced."""


def read_batch(store: Store, token: str) -> Batch:
    batch = store.batch(token).read()
    if batch is None:
        raise StoreError(
            f"{store.batch(token).manifest_file} is missing. Do the nodes share that folder?"
        )
    return batch


def worker_arguments(role: str, store: Store, token: str, *numbers: int) -> list[str]:
    """What follows the interpreter on a worker's command line."""
    return ["-u", "-m", "gridlib.worker", role, str(store.root), token, *map(str, numbers)]


def worker_python_path(batch: Batch) -> str | None:
    """A PYTHONPATH under which a worker finds gridlib, if the interpreter alone would not."""
    home = str(Path(__file__).parents[2])
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if home in batch.sys_path:
        return os.pathsep.join(dict.fromkeys(filter(None, [*paths, home])))
    return None


def tasks_of(store: Store, batch: Batch, indices: Iterable[int]) -> list["Task"]:
    resources = SlurmConfig(**batch.resources)
    return [Task(store, batch, index, resources) for index in indices]


class Task:
    def __init__(self, store: Store, batch: Batch, index: int, resources: SlurmConfig) -> None:
        self.store = store
        self.batch = batch
        self.index = index
        self.sig = batch.sigs[index]
        self.words = batch.argvs[index]
        self.folder = store.xp(self.sig)
        self.resources = resources
        self.warning = warning_signal(resources)

    @functools.cached_property
    def work_folder(self) -> WorkFolder | None:
        if self.batch.snapshot and self.batch.has_work_folders:
            return WorkFolder(self.store, self.folder, self.batch.snapshot)
        return None

    def outcome(self) -> str | None:
        with contextlib.suppress(StoreError):
            attempt = self.folder.last_attempt()
            return attempt.outcome if attempt and attempt.token == self.batch.token else None
        return None

    def is_due(self) -> bool:
        """Whether this batch is still to run the XP, or to go on with it."""
        record = self.folder.record_if_readable()
        is_ours = record and record.token == self.batch.token and not record.cancelled
        return bool(is_ours) and self.outcome() not in FINAL

    def await_record(self) -> None:
        """Let a slow file system catch up with the launcher."""
        deadline = time.monotonic() + STALE_READ_S
        while (record := self.folder.record_if_readable()) and time.monotonic() < deadline:
            is_ours = record.token == self.batch.token
            if (record.token or "") >= self.batch.token and not (is_ours and self._lags(record)):
                return
            time.sleep(1)

    def _lags(self, record: XPRecord) -> bool:
        """Whether a need still looks as if it were running. It had ended before the submit."""
        with contextlib.suppress(StoreError):
            paths = paths_left(self.folder, record)
            needs = map(self.store.xp, set(map(sig_of, paths)).difference(steps_needed(paths)))
            attempts = (need.last_attempt() for need in needs if not need.dora_job_file())
            return any(not (attempt and attempt.outcome) for attempt in attempts)
        return False

    def claim(self, job_id: str, gpus: float) -> Claim | None:
        deadline = time.monotonic() + SILENCE_S + HEARTBEAT_S
        while True:
            try:
                return _JobClaim(self, job_id, gpus).if_ready()
            except ClaimRefused as refusal:
                if not isinstance(refusal, HolderStopping) or time.monotonic() > deadline:
                    print(f"gridlib: nothing to do. {refusal}", file=sys.stderr)
                    return None
            time.sleep(0.5)


class _JobClaim(Claim):
    """It also looks after the XP's work folder."""

    def __init__(self, task: Task, job_id: str, gpus: float) -> None:
        batch = task.batch
        code = {"commit": batch.commit, "patch": batch.patch, "snapshot": batch.snapshot}
        super().__init__(task.folder, batch.token, job_id=job_id, gpus=gpus, **code)
        self._work_folder = task.work_folder

    def if_ready(self) -> Claim | None:
        """None if something stands in the program's way. The attempt has then failed."""
        cause = self.lacking or self.prepare_folder()
        if self._work_folder and not cause:
            try:
                self._work_folder.lay_out()
            except (OSError, StoreError) as error:
                cause = f"its work folder cannot be made: {error}"
            cause = cause or self._work_folder.why_spoilt()
        if not cause:
            return self
        self.finish(Outcome.FAILED, cause=cause)
        return None

    def finish(self, outcome: Outcome, **details: Any) -> None:
        if self._work_folder and not self.displaced():
            if outcome is Outcome.COMPLETED and (cause := self._work_folder.why_spoilt()):
                outcome = Outcome.FAILED
                details["cause"] = cause
            with contextlib.suppress(OSError):  # The next attempt tries again.
                self._work_folder.shrink()
        super().finish(outcome, **details)
