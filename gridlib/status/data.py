"""Whether the data files of completed XPs still hold what those have read."""

import functools
import os
from pathlib import Path

from ..code.versions import project_root
from ..experiment.config_files import config_digest
from ..experiment.state import State
from ..store.caches.digests import data_digest, has_size
from ..store.files import stamp
from ..store.xp.attempts import CHANGED, OF_A_CONFIG
from .status import Status
from .workspace import Workspace


class DataChecker:
    """It serves one refresh, and looks at each file once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._has_changed = functools.cache(self._differs)
        self._digest = functools.cache(functools.partial(data_digest, workspace.store))

    def checked(self, statuses: list[Status]) -> list[Status]:
        """Their `stale` is then the files that have changed."""
        return [self._checked(status) if _has_data(status) else status for status in statuses]

    def _checked(self, status: Status) -> Status:
        record = status.facts.record
        attempt = status.facts.attempt
        assert attempt
        if record and record.pulled and status.facts.is_copy:  # Its files are the cluster's.
            return status._replace(stale=record.pulled.get("changed", ()))
        kept = tuple(map(os.path.normpath, record.kept)) if record else ()
        changed = [
            path
            for path, digest in attempt.data.items()
            if self._has_changed(attempt.project, path, digest)
            and not (digest.startswith(OF_A_CONFIG) and path.endswith(kept))
        ]
        return status._replace(stale=changed)

    @functools.cached_property
    def _root(self) -> Path:
        return project_root(self._workspace.settings.root)

    def _differs(self, project: str, path: str, digest: str) -> bool:
        """A clone has its own copy. A file that is gone, or is only on a node, cannot tell."""
        if digest == CHANGED:
            return True
        places = (os.path.join(root, path) for root in (self._root, project))
        file = next(filter(os.path.isfile, places), None)
        found = stamp(file) if file else None
        if not (file and found):
            return False
        if digest.startswith(OF_A_CONFIG):
            return OF_A_CONFIG + str(config_digest(file, found)) != digest
        return not has_size(digest, found[1]) or self._digest(file) not in (None, digest)


def _has_data(status: Status) -> bool:
    attempt = status.facts.attempt
    return bool(attempt and attempt.data and status.state is State.COMPLETED)


def changed_files(status: Status) -> list[str]:
    """The part of its `stale` that is no XP."""
    attempt = status.facts.attempt
    return [name for name in status.stale if attempt and name not in attempt.inputs]
