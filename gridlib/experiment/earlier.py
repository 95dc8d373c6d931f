"""XPs that gridlib 0.1 made, whose rules for signatures and values were in places other ones.

Such an XP keeps its folder if its program got what was declared. If not, it is nobody's.
"""

import contextlib
import dataclasses

from ..errors import GridlibError
from ..store.records import RULES, XPRecord
from .placeholders import names_the_folder
from .values import same
from .xp import XP, digest_of


def is_earlier(record: XPRecord) -> bool:
    return record.rules < RULES


def rebuilt(xp: XP, words: list[str]) -> XP | None:
    """The XP that stored arguments give today, by the main of `xp`."""
    if words == xp._words:
        return xp
    with contextlib.suppress(GridlibError):
        other: XP | None = xp._owner and xp._owner._build(words, xp._store)
        return other
    return None


def was_misrun(xp: XP, record: XPRecord) -> bool:
    """Whether the record's XP ran with something else than its arguments declare."""
    if not (is_earlier(record) and xp._owner and (stored := rebuilt(xp, record.argv))):
        return False
    counted = {key: value for key, value in stored.config.items() if key not in stored._excluded}
    if not (names_the_folder(counted) or (stored._former and stored._former.was_misrun())):
        return False
    with contextlib.suppress(GridlibError):
        first = xp._store.xp(record.sig).read_attempt(1)
        return bool(first and first.rules < RULES)  # A job that was still queued runs rightly.
    return True


def corrected(xp: XP, record: XPRecord) -> XPRecord:
    """The record, with today's account of the values that have not changed since it was written."""
    former = xp._former.config if is_earlier(record) and xp._former else {}
    if is_earlier(record) and "@command" in xp.config and digest_of(record.delta) == xp._digest:
        former = record.config  # The words are the same. Only the reading of them may differ.
    shared = former.keys() & record.config.keys() & xp.config.keys()
    if not (keys := [key for key in shared if same(former[key], record.config[key])]):
        return record
    return dataclasses.replace(
        record,
        config=record.config | {key: xp.config[key] for key in keys},
        interpolations=record.interpolations
        | {key: xp._interpolations[key] for key in keys if key in xp._interpolations},
    )
