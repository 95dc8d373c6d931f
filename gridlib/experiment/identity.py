"""Which folder of the store is this XP's, and whether what ran there is still the same thing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..errors import StoreError
from ..store.layout import Store
from ..store.records import XPRecord
from .earlier import corrected, is_earlier, rebuilt, was_misrun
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
        self.misrun: set[str] = set()
        """Signatures that were passed over, since their XPs ran with wrong values."""

    def settle(self, xp: XP) -> None:
        """Set `xp.sig`: the alias that it was given before, or the shortest that is free or its."""
        alias = self._aliases.get(xp._digest)
        if alias and self._alias_holds(xp, alias):
            self.assign(xp, alias)
        else:
            sig = next(self.candidates(xp))
            self.assign(xp, sig if self.record(sig) else self._former_sig(xp) or sig)

    def candidates(self, xp: XP) -> Iterator[str]:
        for length in range(SIG_LENGTH, len(xp._digest) + 1, 4):
            sig = xp._digest[:length]
            if self._owner(xp, sig) in (None, xp._digest):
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

    def _owner(self, xp: XP, sig: str) -> str | None:
        """The digest of the XP whose folder this is. None if it is free, and "" if nobody's."""
        record = self.record(sig)
        recorded = digest_of(record.delta) if record else None
        if sig in self._taken or (record and not is_earlier(record)):
            return self._taken.get(sig, recorded)
        if record and was_misrun(xp, record):
            self.misrun.add(sig)
            return ""
        # Under earlier rules, or Dora's, only the arguments tell which XP it is today.
        words = record.argv if record else None
        with contextlib.suppress(StoreError):
            words = words if record else self._store.xp(sig).read_argv()
        if words is None or not (stored := rebuilt(xp, words)):
            return recorded
        if sig == self._sig_by_earlier_rules(stored):
            return stored._digest
        return recorded or (stored._digest if stored._digest.startswith(sig) else None)

    def _former_sig(self, xp: XP) -> str | None:
        sig = self._sig_by_earlier_rules(xp)
        return sig if sig and self._owner(xp, sig) == xp._digest else None

    def _sig_by_earlier_rules(self, xp: XP) -> str | None:
        digest = xp._former and digest_of(xp._former.delta)
        return self._aliases.get(digest, digest[:SIG_LENGTH]) if digest else None

    def _alias_holds(self, xp: XP, alias: str) -> bool:
        record = self.record(alias)
        if self._taken.get(alias, xp._digest) != xp._digest:
            return False
        return record is None or self._owner(xp, alias) == xp._digest or same_config(xp, record)


def drifted_values(xp: XP, record: XPRecord) -> dict[str, tuple[Any, Any]]:
    """The stored and the present value of each key that no longer means what it meant."""
    record = corrected(xp, record)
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
    # A command has no defaults, and what its words leave out can be anything.
    is_other_command = "@command" in xp.config and digest_of(record.delta) != xp._digest
    if is_other_command or not (record.config and known_to_both):
        return False
    return not (drifted_values(xp, record) or was_misrun(xp, record))


def _has(config: dict[str, Any], key: str) -> bool:
    return key in config or any(name.startswith(f"{key}.") for name in config)


def _same_main(stored: str, present: str) -> bool:
    # A script's name depends on the folder that it is run from.
    return f".{stored}".endswith(f".{present}") or f".{present}".endswith(f".{stored}")
