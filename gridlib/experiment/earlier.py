"""XPs that gridlib 0.1 made, whose rules for signatures and values were in places other ones.

Such an XP keeps its folder if its program got what was declared. If not, it is nobody's.
"""

import contextlib
from dataclasses import replace

from ..errors import GridlibError
from ..store.xp.record import RULES, XPRecord
from .core import Experiment, digest_of
from .placeholders import names_the_folder
from .values import same


def is_earlier(record: XPRecord) -> bool:
    return record.rules < RULES


def rebuilt(xp: Experiment, words: list[str]) -> Experiment | None:
    """The XP that stored arguments give today, by the main of `xp`."""
    if words == xp.words:
        return xp
    with contextlib.suppress(GridlibError):
        return xp.owner.build(words, xp.store) if xp.owner else None
    return None


def was_misrun(xp: Experiment, record: XPRecord) -> bool:
    """Whether the record's XP ran with something else than its arguments declare."""
    if not (is_earlier(record) and xp.owner and (stored := rebuilt(xp, record.argv))):
        return False
    counted = {key: value for key, value in stored.config.items() if key not in stored.excluded}
    if not (names_the_folder(counted) or (stored.former and stored.former.was_misrun())):
        return False
    with contextlib.suppress(GridlibError):
        first = xp.store.xp(record.sig).read_attempt(1)
        return bool(first and first.rules < RULES)  # A job that was still queued runs rightly.
    return True


def corrected(xp: Experiment, record: XPRecord) -> XPRecord:
    """The record, with today's account of the values that have not changed since it was written."""
    former = xp.former.config if is_earlier(record) and xp.former else {}
    if is_earlier(record) and "@command" in xp.config and digest_of(record.delta) == xp.digest:
        former = record.config  # The words are the same. Only the reading of them may differ.
    shared = former.keys() & record.config.keys() & xp.config.keys()
    if not (keys := [key for key in shared if same(former[key], record.config[key])]):
        return record
    config = record.config | {key: xp.config[key] for key in keys}
    written = {key: xp.interpolations[key] for key in keys if key in xp.interpolations}
    return replace(record, config=config, interpolations=record.interpolations | written)
