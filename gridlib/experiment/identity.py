"""Which folder of the store is this XP's, and whether what ran there is still the same thing."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..secrets import MARK, hidden, may_name_other_things, secrets_in
from ..store.layout import Store
from ..store.migrations.rules import MISRUN, migrated
from ..store.xp.record import RULES, XPRecord
from .core import SIG_LENGTH, Experiment, digest_of
from .environment import reads_the_environment, variable_of
from .tags import MAIN

MAIN_KEY = "(main)"


class Registry:
    """Gives XPs their signatures. Two configs never get the same one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._aliases = store.read_aliases()
        self._taken: dict[str, str] = {}
        """The digest that has got each signature."""
        self._records: dict[str, XPRecord | None] = {}
        self._stored_argv = functools.cache(lambda sig: store.xp(sig).argv_if_readable())
        self._latest: Experiment | None = None
        """The last XP that was settled, of a main without a name. It reads earlier records."""
        self.new_aliases: dict[str, str] = {}
        """To be stored along with the XPs, so that they keep the signatures that they got."""
        self.migrated: dict[str, XPRecord] = {}
        """To be stored in the place of the earlier records that were met, by signature."""

    def read_ahead(self, xp: Experiment) -> None:
        """Read what `settle` is likely to need. Several threads may do so at once."""
        sig = self._usual_sig(xp.digest)
        if not self._stored_record(sig):
            self._stored_argv(sig)

    def settle(self, xp: Experiment) -> None:
        """Set `xp.sig`: the alias that it was given before, or the shortest that is free or its."""
        if MAIN not in xp.config:
            self._latest = xp
        sig = self._aliases.get(xp.digest)
        if not (sig and self._alias_holds(xp, sig)):
            sig = next(self.candidates(xp))
            sig_in_dora = not self.record(sig) and self._sig_in_dora(xp)
            if sig_in_dora and self._holder(xp, sig_in_dora) == xp.digest:
                sig = sig_in_dora
        self.assign(xp, sig)

    def look_among(self, xps: Sequence[Experiment], sigs: Iterable[str]) -> None:
        """Give each XP without a record the one of these folders that has its delta, if any has."""
        homeless = {xp.digest: xp for xp in xps if not self.record(xp.sig)}
        if not homeless:
            return
        for sig in sorted(set(sigs).difference(xp.sig for xp in xps)):
            record = self.record(sig)
            xp = record and homeless.pop(digest_of(record.delta), None)
            if xp:
                self.assign(xp, sig)

    def candidates(self, xp: Experiment) -> Iterator[str]:
        for length in range(SIG_LENGTH, len(xp.digest) + 1, 4):
            sig = xp.digest[:length]
            if self._holder(xp, sig) in (None, xp.digest):
                yield sig

    def assign(self, xp: Experiment, sig: str) -> None:
        xp.sig = sig
        self._taken[sig] = xp.digest
        self.new_aliases.pop(xp.digest, None)
        if sig != self._usual_sig(xp.digest):
            self.new_aliases[xp.digest] = sig

    def record(self, sig: str) -> XPRecord | None:
        stored = self._stored_record(sig)
        if not (stored and self._latest):
            return stored
        record = up_to_date(stored, self._latest)
        if record is not stored:
            self._records[sig] = self.migrated[sig] = record
        return record

    @property
    def misrun(self) -> list[str]:
        """The folders that were passed over, since their XPs ran with wrong values."""
        records = filter(None, self._records.values())
        return sorted(record.sig for record in records if MISRUN in record.delta)

    def _usual_sig(self, digest: str) -> str:
        return self._aliases.get(digest, digest[:SIG_LENGTH])

    def _sig_in_dora(self, xp: Experiment) -> str | None:
        if xp.delta_in_dora is None:
            return None
        return self._usual_sig(digest_of(xp.delta_in_dora))

    def _stored_record(self, sig: str) -> XPRecord | None:
        if sig not in self._records:
            self._records[sig] = self._store.xp(sig).record_if_readable()
        return self._records[sig]

    def _holder(self, xp: Experiment, sig: str) -> str | None:
        """The digest of the XP whose folder this is. None if it is free."""
        if sig in self._taken:
            return self._taken[sig]
        record = self.record(sig)
        if record:
            digest = digest_of(record.delta)
            # Another user's record has marks in the place of its secrets.
            if digest != xp.digest and digest == digest_of(xp.without_secrets().delta):
                return xp.digest
            return digest
        # A folder of Dora's has no record. It is that of the XP that its arguments give today.
        words = self._stored_argv(sig)
        stored = None if words is None else _xp_of(words, xp)
        if stored and (stored.digest.startswith(sig) or sig == self._sig_in_dora(stored)):
            return stored.digest
        return None

    def _alias_holds(self, xp: Experiment, alias: str) -> bool:
        record = self.record(alias)
        if self._taken.get(alias, xp.digest) != xp.digest:
            return False
        return record is None or self._holder(xp, alias) == xp.digest or same_config(xp, record)


def up_to_date(record: XPRecord, xp: Experiment) -> XPRecord:
    """The record in today's form, if it is from the main of `xp`. Nothing is written."""
    if record.rules == RULES or not _same_main(record.main, xp.main_name):
        return record
    today = _xp_of(record.argv, xp)
    if today is None:
        return record
    return migrated(record, xp.store.xp(record.sig), today, functools.partial(_built, like=xp))


def _xp_of(words: list[str], like: Experiment) -> Experiment | None:
    return like if words == like.words else _built(words, like)


def _built(words: list[str], like: Experiment) -> Experiment | None:
    """The XP that the main of `like` makes of stored arguments. None if it refuses them."""
    with contextlib.suppress(Exception):  # The user's own classes may refuse them in any way.
        return like.owner.build(words, like.store) if like.owner else None
    return None


def drifted_values(xp: Experiment, record: XPRecord) -> dict[str, tuple[Any, Any]]:
    """The stored and the present value of each key that no longer means what it meant.

    That includes the keys of its `digests`.
    """
    drifted = {}
    for key, value in xp.config.items():
        stored = record.config.get(key, value)
        if key in xp.excluded or _is_unchanged(xp, key, stored, value):
            continue
        was_written = record.interpolations.get(key, stored)
        written = xp.interpolations.get(key, value)
        if not _is_unchanged(xp, key, was_written, written):
            drifted[key] = was_written, written
        elif reads_the_environment(written):
            drifted[key] = stored, value
    for path, digest in xp.digests.items():
        if record.digests.get(path, digest) != digest:
            drifted[path] = record.digests[path], digest
    if record.config and not _same_main(record.main, xp.main_name):
        drifted[MAIN_KEY] = record.main, xp.main_name
    elif record.notebook and _is_another_notebook(record.notebook, xp.notebook):
        drifted[MAIN_KEY] = (
            f"that of {record.notebook.get('file', 'another notebook or script')}",
            f"that of {xp.notebook.get('file', 'this one')}",
        )
    return drifted


def described_change(xp: Experiment, key: str, stored: Any, present: Any) -> str:
    """One of the `drifted_values`, in words."""
    if variable_of(key):
        return f"{variable_of(key)} has another value"
    if key in xp.digests:
        return f"{key} has been edited"
    name = "the main" if key == MAIN_KEY else key
    secrets = secrets_in({key: [stored, present]})
    return f"{name} was {hidden(stored, secrets)!r} and is now {hidden(present, secrets)!r}"


def may_be_an_edit(xp: Experiment, record: XPRecord) -> bool:
    """Whether the two mains may be of one notebook or script, which has been edited."""
    return "origin" in record.notebook | xp.notebook and _same_main(record.main, xp.main_name)


def _is_another_notebook(stored: dict[str, str], present: dict[str, str]) -> bool:
    if not present:
        return False
    if "file" in stored and "file" in present:
        return stored["file"] != present["file"]
    return stored.get("origin") != present.get("origin") and stored["code"] != present["code"]


def _is_unchanged(xp: Experiment, key: str, stored: Any, present: Any) -> bool:
    if repr(stored) == repr(present):
        return True
    if xp.owner and xp.owner.is_same_value(key, stored, present):
        return True
    # A new password, or a teammate's own, changes no result.
    if not xp.secrets or may_name_other_things(key):
        return False
    return _less_secrets(key, stored) == _less_secrets(key, present)


def _less_secrets(key: str, value: Any) -> str:
    return MARK.sub("(hidden)", str(hidden(value, secrets_in({key: value}))))


def same_config(xp: Experiment, record: XPRecord) -> bool:
    """Whether the record describes this very config, whatever the defaults were then."""
    set_on_purpose = [key for key, _ in (*xp.delta, *record.delta)]
    known_to_both = all(_has(xp.config, key) and _has(record.config, key) for key in set_on_purpose)
    # A command has no defaults, and what its words leave out can be anything.
    is_other_command = "@command" in xp.config and digest_of(record.delta) != xp.digest
    if is_other_command or not (record.config and known_to_both):
        return False
    return not drifted_values(xp, record)


def _has(config: dict[str, Any], key: str) -> bool:
    return key in config or any(name.startswith(f"{key}.") for name in config)


def _same_main(stored: str, present: str) -> bool:
    # A script's name depends on the folder that it is run from.
    return f".{stored}".endswith(f".{present}") or f".{present}".endswith(f".{stored}")
