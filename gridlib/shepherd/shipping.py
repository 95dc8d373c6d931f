"""How a main and its code get to their jobs."""

import getpass
import os
import site
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..code.git import Repository
from ..code.snapshots import snapshot_files, snapshot_tree, take_snapshot
from ..code.trees import SentTree, find_repository
from ..errors import UsageError
from ..experiment.claim import this_host
from ..experiment.resources import SlurmConfig, options_of
from ..experiment.xp import XP
from ..mains.base import Main
from ..settings import JOB_PRELOADS, Settings, launch_dir
from ..store.layout import Store, new_token
from ..store.records import Batch

MAX_PICKLE_BYTES = 1 << 30


class Shipment:
    """All that the batches of one launch share. Making it checks everything and writes nothing."""

    def __init__(
        self, main: Main, store: Store, settings: Settings, grid: str, fallback: str = "off"
    ) -> None:
        """`fallback` is the policy for a main that asks for no snapshot."""
        self._store = store
        self._settings = settings
        self._grid = grid
        self._reference = importable_name(main, main._function)
        self._pickle = None if self._reference else _pickled(main)
        self._repository = find_repository(launch_dir(), store)
        self._rule = main._code_rule()
        self._files: list[str] | None = None
        self._code: dict[str, Any] = {}
        self.notes: list[str] = []
        self.sweep_files: list[str] = []
        policy = settings.code or (fallback if self._rule.policy == "off" else self._rule.policy)
        if policy == "off" and isinstance(self._repository, SentTree):
            policy = "snapshot"  # The next launch from afar would change the code under its jobs.
        if self._repository and policy != "off":
            _check_policy(
                self._repository, policy, self._rule.grids_may_change and not settings.code
            )
            self._files = snapshot_files(store, self._repository)
        elif main._function.__module__ != "__main__" and policy != "off":
            self.notes.append(
                "Outside git there is no snapshot: edits reach jobs until they start."
            )

    def freeze_code(self) -> None:
        if repository := self._repository:
            self._code = {"repository": str(repository.root), **repository.provenance()}
            if self._files is not None:
                self._code["snapshot"] = take_snapshot(
                    self._store, repository.root, self._files, self._rule.commands
                )

    @property
    def snapshot(self) -> str | None:
        return self._code.get("snapshot")

    def working_folder(self) -> Path:
        if not (self._repository and self.snapshot):
            return launch_dir()
        root = self._repository.root
        return snapshot_tree(self._store, self.snapshot, root) / launch_dir().relative_to(root)

    def manifest(self, backend: str, xps: Sequence[XP], slurm: SlurmConfig) -> Batch:
        return Batch(
            token=new_token(),
            backend=backend,
            grid=self._grid,
            sweep_files=self.sweep_files,
            sigs=[xp.sig for xp in xps],
            argvs=[xp._words for xp in xps],
            resources=options_of(slurm),
            main=self._reference,
            preloads=sorted(JOB_PRELOADS),
            cwd=str(launch_dir()),
            sys_path=project_paths(),
            command_line=sys.argv,
            user=_user_name(),
            uid=os.getuid(),
            host=this_host(),
            created=time.time(),
            snapshot_commands=list(self._rule.commands),
            trackers=self._settings.trackers,
            workers=self._settings.workers,
            **self._code,
        )

    def store(self, batch: Batch) -> None:
        folder = self._store.batch(batch.token)
        folder.write(batch)
        if self._pickle:
            folder.main_file.write_bytes(self._pickle)


def importable_name(wrapper: object, function: object) -> str | None:
    """`module:name`, if the module of `function` holds what wraps it."""
    name = getattr(function, "__module__", "")
    module = sys.modules.get(name)
    if name == "__main__" or not getattr(module, "__file__", None):
        return None
    return next((f"{name}:{key}" for key, value in vars(module).items() if value is wrapper), None)


def _pickled(main: Main) -> bytes:
    import cloudpickle

    try:
        data: bytes = cloudpickle.dumps(main)
    except Exception as error:
        raise UsageError(
            f"The main {main._name} cannot be sent to a job: {error}. It uses a global that "
            "cannot be pickled. Create that inside the function, or move the main to a module."
        ) from None
    if len(data) > MAX_PICKLE_BYTES:
        raise UsageError(
            f"The main {main._name} uses globals of {len(data) >> 20} MB, more than the "
            f"{MAX_PICKLE_BYTES >> 20} MB that are sent to a job. Load data inside the function."
        )
    return data


def project_paths() -> list[str]:
    """`sys.path`, less what belongs to this interpreter: a job may use another one."""
    library = os.path.dirname(os.__file__)
    own = (
        os.path.join(os.path.dirname(library), "python3"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
    paths = (os.path.abspath(path) for path in sys.path)
    return list(dict.fromkeys(p for p in paths if not p.startswith(own) and os.path.exists(p)))


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def _check_policy(repository: Repository, policy: str, grids_may_change: bool) -> None:
    changed = repository.changed() if policy in ("clean", "pushed") else []
    if changed := [p for p in changed if not (grids_may_change and "grids" in Path(p).parts)]:
        raise UsageError(
            f'The policy code = "{policy}" refuses uncommitted changes, and {repository.root} has '
            f"some: {', '.join(changed[:10])}{', …' if changed[10:] else ''}. "
            "Commit them, or pass --code snapshot."
        )
    if policy == "pushed" and not repository.is_pushed():
        raise UsageError(
            f'The setting code = "pushed" refuses commit {(repository.commit or "")[:10]}, which '
            "no remote branch has. Push it first."
        )
