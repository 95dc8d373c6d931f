"""Retrying XPs from their manifests, without importing the user's code."""

import dataclasses
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..code.snapshots import snapshot_files, take_snapshot
from ..code.trees import find_repository
from ..errors import SchedulerError
from ..experiment.resources import SlurmConfig, options_of, with_options
from ..experiment.state import State
from ..store.layout import new_token
from ..store.records import Batch
from .farm import Farm
from .planner import more_resources
from .sheep import Sheep
from .submitter import Submitter

_RETRIABLE = (State.FAILED, State.LOST, State.CANCELLED)


def is_retriable(sheep: Sheep) -> bool:
    return (
        sheep._state in _RETRIABLE and bool(sheep._batch and sheep._record) and not sheep._foreign
    )


def retry(farm: Farm, sheeps: Sequence[Sheep]) -> int:
    """With the resources that each had, and the code as it is now. Returns how many were due."""
    with farm.lock():
        farm.observe_to_act(sheeps, thorough=True)
        due = [sheep for sheep in sheeps if is_retriable(sheep)]
        farm.await_gone([sheep for sheep in due if sheep._alive])
        groups = defaultdict(list)
        for sheep in filter(is_retriable, due):
            groups[sheep._batch and sheep._batch.token, sheep._limit].append(sheep)
        submitter = Submitter(farm)
        for group in groups.values():
            submitter.top_up(_renewed(farm, group), group, room=len(group))
    if submitter.refusals:
        raise SchedulerError("\n".join(submitter.refusals))
    return len(due)


def _renewed(farm: Farm, sheeps: Sequence[Sheep]) -> Batch:
    """A held batch like their last one, which their records now point to."""
    old, store = sheeps[0]._batch, farm.store
    records = [sheep._record for sheep in sheeps if sheep._record]
    assert old
    more = more_resources(SlurmConfig(**old.resources), sheeps[0]._limit)
    code: dict[str, Any] = {}
    if old.repository and (repository := find_repository(Path(old.repository), store)):
        code = repository.provenance()
        if old.snapshot:
            files = snapshot_files(store, repository)
            code["snapshot"] = take_snapshot(store, repository.root, files, old.snapshot_commands)
    batch = dataclasses.replace(
        old,
        token=new_token(),
        created=time.time(),
        uid=os.getuid(),
        sigs=[record.sig for record in records],
        argvs=[record.argv for record in records],
        resources=options_of(with_options(SlurmConfig(**old.resources), more)),
        job_id=None,
        held=True,
        **code,
    )
    store.batch(batch.token).write(batch)
    if old.main is None:
        os.link(store.batch(old.token).main_file, store.batch(batch.token).main_file)
    for index, (sheep, record) in enumerate(zip(sheeps, records, strict=True)):
        sheep._record = dataclasses.replace(
            record,
            token=batch.token,
            index=index,
            after=sheep._attempt.number if sheep._attempt else 0,
            grown=record.grown | more,
            kept={},
            began_with=record.kept | record.began_with,
            why=f"retry after: {sheep.note or sheep._state.value}",
            cancelled=None,
            dropped=False,
        )
        sheep.xp._files.write_record(sheep._record, record)
    return batch
