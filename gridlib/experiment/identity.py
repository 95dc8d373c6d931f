"""Which folder of the store is this XP's, and whether what ran there is still the same thing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..errors import GridlibError, StoreError
from ..store.layout import Store
from ..store.records import XPRecord
from .values import same
from .xp import SIG_LENGTH, XP, digest_of

MAIN_KEY = "(main)"


class Registry:
    """Gives XPs their signatures. Two configs never get the same one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._aliases = store.read_aliases()
        self._taken: dict[str, str] = {}
        self._records: dict[str, XPRecord | None] = {}
        self.new_aliases: dict[str, str] = {}
        """To be stored along with the XPs, so that they keep the signatures that they got."""

    def settle(self, xp: XP) -> None:
        """Set `xp.sig`: the alias that it was given before, or the shortest that is free or its."""
        alias = self._aliases.get(xp._digest)
        if alias and self._alias_holds(xp, alias):
            self.assign(xp, alias)
        else:
            self.assign(xp, next(self.candidates(xp)))

    def candidates(self, xp: XP) -> Iterator[str]:
        for length in range(SIG_LENGTH, len(xp._digest) + 1, 4):
            sig = xp._digest[:length]
            record = self.record(sig)
            owner = self._taken.get(sig) or (
                digest_of(record.delta) if record else self._unrecorded_owner(xp, sig)
            )
            if owner == xp._digest:
                yield sig

    def assign(self, xp: XP, sig: str) -> None:
        xp.sig = sig
        self._taken[sig] = xp._digest
        self.new_aliases.pop(xp._digest, None)
        if sig != self._aliases.get(xp._digest, xp._digest[:SIG_LENGTH]):
            self.new_aliases[xp._digest] = sig

    def record(self, sig: str) -> XPRecord | None:
        if sig not in self._records:
            self._records[sig] = None
            with contextlib.suppress(StoreError):  # Observing the XP reports it.
                self._records[sig] = self._store.xp(sig).read_record()
        return self._records[sig]

    def _unrecorded_owner(self, xp: XP, sig: str) -> str:
        """A folder with only its arguments, as Dora leaves it, may be another config's."""
        with contextlib.suppress(GridlibError):
            argv = self._store.xp(sig).read_argv()
            if xp._owner and argv not in (None, xp._words):
                digest: str = xp._owner._build(argv, self._store)._digest
                return digest if digest.startswith(sig) else xp._digest
        return xp._digest

    def _alias_holds(self, xp: XP, alias: str) -> bool:
        record = self.record(alias)
        if self._taken.get(alias, xp._digest) != xp._digest:
            return False
        return record is None or digest_of(record.delta) == xp._digest or same_config(xp, record)


def drifted_values(xp: XP, record: XPRecord) -> dict[str, tuple[Any, Any]]:
    """The stored and the present value of each key that no longer means what it meant."""
    written, was_written = xp.config | xp._interpolations, record.config | record.interpolations
    drifted = {
        key: (was_written[key], written[key])
        for key, value in xp.config.items()
        if key in record.config
        and key not in xp._excluded
        and not same(record.config[key], value)
        and not same(was_written[key], written[key])
    }
    if record.config and not _same_main(record.main, xp._main):
        drifted[MAIN_KEY] = (record.main, xp._main)
    return drifted


def same_config(xp: XP, record: XPRecord) -> bool:
    """Whether the record describes this very config, whatever the defaults were then."""
    set_on_purpose = [key for key, _ in (*xp.delta, *record.delta)]
    known_to_both = all(_has(xp.config, key) and _has(record.config, key) for key in set_on_purpose)
    return bool(record.config) and known_to_both and not drifted_values(xp, record)


def _has(config: dict[str, Any], key: str) -> bool:
    return key in config or any(name.startswith(f"{key}.") for name in config)


def _same_main(stored: str, present: str) -> bool:
    # A script's name depends on the folder that it is run from.
    return f".{stored}".endswith(f".{present}") or f".{present}".endswith(f".{stored}")
