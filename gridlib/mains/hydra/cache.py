"""Remembering what a Hydra config resolves to, for as long as all that Hydra read stays the same.

A later launch asks Hydra's questions again. If one answer cannot be noted, nothing is kept.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

import hydra
import omegaconf
from omegaconf.basecontainer import BaseContainer

from ... import __version__
from ...experiment.core import Later
from ...store.caches.values import CacheFile
from ..delivery import Resolved
from .footprint import Footprint, digest
from .resolvers import OF_A_RUN, Call, intercepted

MAX_KEPT = 20_000
_ANSWERS = "answers"
_PURE_RESOLVERS = ("oc.select", "oc.create", "oc.decode", "oc.dict.keys", "oc.dict.values")


class ResolvedCache:
    def __init__(self, subject: object, key: object) -> None:
        """There is one file for each `subject`. `key` is what else the results depend on."""
        versions = __version__, hydra.__version__, omegaconf.__version__
        whole_key = digest((key, versions, sorted(BaseContainer._resolvers)))
        self._file = CacheFile("hydra", subject, whole_key)
        self.footprint = Footprint(self._file.entries.pop(_ANSWERS, {}))
        if not self.footprint.surely_holds():
            self.footprint = Footprint()
            self._file.entries.clear()

    def resolved(self, argv: Sequence[str], resolve: Callable[[], Resolved]) -> Resolved:
        known = self._file.entries.get(digest(argv))
        if known:
            return Resolved(Later(lambda: resolve().cfg), *json.loads(known))
        # Those of a run are left to the job, so their values are never in a config.
        names = BaseContainer._resolvers.keys() - {*_PURE_RESOLVERS, *OF_A_RUN}
        with intercepted(names, self._noted):
            resolved = resolve()
        self._file.put(digest(argv), json.dumps(resolved[1:]))  # All but its `cfg`.
        return resolved

    def save(self) -> None:
        # A file may have been edited meanwhile.
        if self._file.has_grown and self.footprint.surely_holds():
            self._file.put(_ANSWERS, self.footprint.answers)
            self._file.save(MAX_KEPT)

    def _noted(self, call: Call) -> Any:
        self.footprint.note(call.resolver, str(call.values[0]) if call.values else "")
        return call.resolve()
