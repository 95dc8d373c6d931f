"""Bringing a record of gridlib 0.1 up to today's rules, by which arguments become a config.

Its `config` tells what the program was given, and today's main tells what its `argv` declares.
Where the two differ and the rules are not known to be the cause, the record keeps its value. The
next launch then sees drift, and the user decides.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from ...errors import StoreError
from ..layout import Store
from ..xp.folder import XPFolder
from ..xp.record import RULES, XPRecord

MISRUN = ["@misrun", True]
"""In the delta of an XP that ran with other values than were declared. No config has that delta."""

_FOLDER = re.compile(r"(?<![${])\{folder\}")
_DESCRIPTION = re.compile("<.*>")
"""What a record has in the place of a value that JSON cannot hold."""


class Account(Protocol):
    """What today's main makes of some arguments."""

    delta: list[list[Any]]
    config: dict[str, Any]
    interpolations: dict[str, Any]
    excluded: frozenset[str]


Read = Callable[[list[str]], Account | None]
"""It returns None for arguments that the main refuses."""


def migrated(record: XPRecord, folder: XPFolder, today: Account, read: Read) -> XPRecord:
    """`today` is for the record's own arguments. Nothing is written."""
    passed_on = _finished_defaults(record, today, read)
    if _has_run_by_old_rules(folder) and _got_other_values(record, today, passed_on, read):
        return replace(record, delta=[*record.delta, MISRUN], rules=RULES)

    retold = [key for key in today.config if key in passed_on or _is_retold(record, today, key)]
    config = record.config | {key: today.config[key] for key in retold}
    written = {key: today.interpolations[key] for key in retold if key in today.interpolations}
    record = replace(record, config=config, interpolations=record.interpolations | written)
    # 0.1 took a 1 for a default of 1.0. Such an XP stays the default's.
    stored = _inputs(record)
    present = _inputs(today)
    ran_as_declared = all(_same(stored[k], present[k]) for k, _ in today.delta if k in stored)
    return replace(record, delta=today.delta if ran_as_declared else record.delta, rules=RULES)


def store_migrated(store: Store, records: Iterable[XPRecord]) -> None:
    """Each stands alone, and one that is not written is migrated again when it is next met."""
    for record in records:
        with contextlib.suppress(PermissionError):  # It is in a teammate's folder.
            store.xp(record.sig).write_record(record, record)


def _has_run_by_old_rules(folder: XPFolder) -> bool:
    """A job that was still queued at the upgrade has run by today's."""
    try:
        first = folder.read_attempt(1)
    except StoreError:
        return True
    return first is not None and first.rules < RULES


def _finished_defaults(record: XPRecord, today: Account, read: Read) -> dict[str, Any]:
    """The values that a config class had computed for its default instance.

    0.1 passed those to the constructor, as if they were the defaults of the fields.
    """
    stored = _inputs(record)
    present = _inputs(today)
    differing = [key for key in stored if key in present and not _same(stored[key], present[key])]
    if not differing:
        return {}
    outer_words = [word for word in record.argv if "." not in word.partition("=")[0]]
    default = read([]) or read(outer_words) or today  # Some parameters may be required.
    return {
        key: stored[key]
        for key in differing
        if _is_computed_by_a_class(default, key) and _same(stored[key], default.config[key])
    }


def _got_other_values(
    record: XPRecord, today: Account, passed_on: Mapping[str, Any], read: Read
) -> bool:
    counted = [key for key in record.config if key not in today.excluded and key != "@command"]
    if any(_was_passed_raw(record, today, key) for key in counted):
        return True
    if not passed_on:
        return False
    # A class may leave its own result as it is, or scale it a second time. Only a trial tells.
    passed_words = [f"{key}={value!r}" for key, value in passed_on.items()]
    before = read(record.argv)
    as_it_ran = read([*record.argv, *passed_words])
    after = read(record.argv)
    if not (before and as_it_ran and after):
        return any(not _same(value, today.config[key]) for key, value in passed_on.items())
    # A value that changes from one build to the next, such as the time, tells nothing.
    steady = [key for key in counted if _same(before.config.get(key), after.config.get(key))]
    return any(not _same(before.config.get(key), as_it_ran.config.get(key)) for key in steady)


def _was_passed_raw(record: XPRecord, today: Account, key: str) -> bool:
    """0.1 did not fill in `{folder}`, unwrap pydantic's `Field`, or build a class from a value."""
    value = record.config[key]
    if _FOLDER.search(str(value)) or value == "<FieldInfo>":
        return True
    if key not in dict(record.delta) or "@command" in record.config:
        return False
    if isinstance(value, dict) and isinstance(today.config.get(key), list):  # A named tuple.
        return True
    return _has_fields(today.config, key) and not _has_fields(record.config, key)


def _is_retold(record: XPRecord, today: Account, key: str) -> bool:
    """Whether the program gets the same as it did, and only the account of that is another."""
    if key not in record.config or key in record.interpolations:
        return False
    if "@command" in record.config:  # It got the very same words.
        return _same(dict(record.delta), dict(today.delta))
    stored = record.config[key]
    present = today.interpolations.get(key, today.config[key])
    if _DESCRIPTION.fullmatch(str(stored)):
        return not _DESCRIPTION.fullmatch(str(present))
    return _is_computed_by_a_class(today, key) and _same(stored, present)


def _is_computed_by_a_class(account: Account, key: str) -> bool:
    """Hydra's interpolations are computed too, but 0.1 knew those."""
    return key in account.interpolations and "${" not in str(account.interpolations[key])


def _inputs(account: XPRecord | Account) -> dict[str, Any]:
    return account.config | account.interpolations


def _has_fields(config: Mapping[str, Any], key: str) -> bool:
    return any(name.startswith(f"{key}.") for name in config)


def _same(left: Any, right: Any) -> bool:
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)
