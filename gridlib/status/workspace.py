"""A store, with the settings and the backends that a command uses it with."""

import contextlib
import os
from collections.abc import Callable, Iterator

from ..backends.base import Backend
from ..backends.local.backend import LocalBackend
from ..backends.slurm.backend import SlurmBackend
from ..settings import Settings
from ..store.dora import DoraJobs
from ..store.layout import Store
from ..store.locks import locked


class Workspace:
    def __init__(
        self, store: Store, settings: Settings, say: Callable[[str], None] = lambda _: None
    ) -> None:
        self.store = store
        self.settings = settings
        self.say = say
        self.dora_jobs = DoraJobs(store)
        self.backends: dict[str, Backend] = {
            kind.name: kind(store, settings) for kind in (SlurmBackend, LocalBackend)
        }
        self.is_locked = False

    def chosen_backend(self) -> Backend:
        """Where new jobs go. A cluster that does not answer is an error, not a reason to go on."""
        chosen = self.backends.get(self.settings.backend)
        return chosen or next(one for one in self.backends.values() if one.is_configured())

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """It may be taken again inside. A read-only store needs none, since nothing can change."""
        root = self.store.root
        if self.is_locked or (root.exists() and not os.access(root, os.W_OK)):
            yield
            return
        with locked(self.store, self.say):
            self.is_locked = True
            try:
                yield
            finally:
                self.is_locked = False
