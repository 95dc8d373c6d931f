"""Whether a second run of an XP has pushed the same numbers as the first."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError, unknown
from ..experiment.values import flatten
from ..metrics.names import matching

_OF_THE_MACHINE = re.compile(
    r"(?<![a-z])(time|timestamp|walltime|runtime|elapsed|duration|eta|secs?|seconds?|minutes|hours"
    r"|speed|throughput|latency|[fis]ps|mem|memory|pid)(?![a-z])|[_/]m?s$",
    re.IGNORECASE,
)
"""Such metrics differ in every run."""
_OF_A_MODEL = re.compile("loss|acc|error|score|reward|return|surviv|ppl|perplexity", re.IGNORECASE)

Series = dict[str, list[float]]
"""Each metric's values, in their order."""


class Agreement(NamedTuple):
    """Of one metric."""

    name: str
    matches: bool
    before: float
    """Its last value in the first run."""
    now: float | None
    remark: str


def series_of(entries: Iterable[Mapping[str, Any]]) -> Series:
    series = defaultdict(list)
    for entry in entries:
        for name, value in flatten(entry).items():
            if isinstance(value, int | float):
                series[name].append(value)
    return dict(series)


def metrics_to_compare(
    series: Series, words: Sequence[str], ranked_by: Sequence[str] = ()
) -> list[str]:
    """Those that the words name. Without any, all that do not only measure the machine."""
    for word in words:
        if not matching(word, series):
            raise unknown("metric", word, series)
    names = [name for word in words for name in matching(word, series)]
    results = {name for metric in ranked_by for name in matching(metric, series)}
    results.update(filter(_OF_A_MODEL.search, series))
    names = names or [n for n in series if n in results or not _OF_THE_MACHINE.search(n)]
    if not words and set(names) <= {"step", "epoch"}:
        cure = " To compare a time or a speed, name it with --metric." if series else ""
        raise UsageError(f"The XP has pushed no number that could be compared.{cure}")
    return list(dict.fromkeys(names))


def agreement(
    name: str, before: Series, now: Series, tolerance: float, was_resumed: bool
) -> Agreement:
    """A run that `was_resumed` may have lost or repeated its first values, so the last count."""
    old = before[name]
    new = now.get(name)
    if not new:
        return Agreement(name, False, old[-1], None, "not pushed")
    shared = min(len(old), len(new))
    gaps = list(map(_gap, old[-shared:], new[-shared:]))
    is_within = max(gaps) <= tolerance
    if len(old) != len(new) and not was_resumed:
        remark = f"{len(new):,} values, not {len(old):,}"
        return Agreement(name, False, old[-1], new[-1], remark)
    if not any(gaps):
        return Agreement(name, True, old[-1], new[-1], "")
    first = len(new) - shared + next(place for place, gap in enumerate(gaps, 1) if gap)
    size = f"up to {100 * max(gaps):.3g}% apart" if max(gaps) < math.inf else "apart"
    remark = "within tolerance" if is_within else f"{size} from value {first:,}"
    return Agreement(name, is_within, old[-1], new[-1], remark)


def _gap(old: float, new: float) -> float:
    """As a share of the larger one. NaN equals itself."""
    if old == new or repr(old) == repr(new):
        return 0
    if math.inf in (abs(old), abs(new)) or "nan" in (repr(old), repr(new)):
        return math.inf
    return abs(old - new) / max(abs(old), abs(new))
