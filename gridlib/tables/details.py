"""One XP's whole story, as plain data."""

import contextlib
from typing import Any

from ..errors import StoreError
from ..secrets import hidden
from ..status.status import Status
from ..store.batches import Batch
from ..store.files import read_tail
from ..store.layout import Store
from ..store.xp.annotations import annotations_of
from ..store.xp.attempts import Attempt
from ..store.xp.checkpoints import published_steps
from .assemble.cost import used_by
from .row import Row


def details_of(status: Status, row: Row) -> dict[str, Any]:
    store = status.xp.store
    files = status.xp.files
    record = status.facts.record
    data: dict[str, Any] = row.as_json() | {"tracker": read_tail(files.tracker_file)}
    del data["index"]
    data["grids"] = store.holders([row.sig]).get(row.sig, [])
    data["annotations"] = [annotation.as_dict() for annotation in annotations_of(files)]
    data["histories_set_aside"] = files.histories_set_aside()
    data["checkpoints"] = published_steps(files)
    data["pruned"] = files.pruned_files()
    data["work_folder"] = None
    with contextlib.suppress(StoreError):
        if files.work_record_file.exists():  # Otherwise the program has saved nothing there.
            data["work_folder"] = store.work_folder(files)
    data["attempts"] = []
    for number in range(1, files.last_attempt_number() + 1):
        with contextlib.suppress(StoreError):
            if attempt := files.read_attempt(number):
                sources = files.read_sources(number)
                told = attempt.as_dict() | _code(store, attempt)
                told["log"] = files.log_file(number, attempt.rank)
                told["usage"] = used_by([attempt])
                told["packages"] = sources.packages if sources else {}
                data["attempts"].append(told)
    if record and record.pulled:
        data["pulled_from"] = record.pulled["cluster"]
    batch = None
    with contextlib.suppress(StoreError):
        if record and record.token and (batch := store.batch(record.token).read()):
            shown = ("backend", "resources", "user", "host", "created", "command_line", "commit")
            data["launch"] = {key: getattr(batch, key) for key in shown} | _code(store, batch)
    secrets = status.xp.secrets | (batch.secrets() if batch else frozenset())
    return dict(hidden(data, secrets))


def _code(store: Store, record: Attempt | Batch) -> dict[str, Any]:
    return {
        "patch": record.patch and store.patch_file(record.patch),
        "snapshot": record.snapshot and store.snapshots / record.snapshot,
    }
