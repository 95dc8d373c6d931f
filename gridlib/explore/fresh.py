"""Which XPs are fresh: those on seeds that choose nothing, and the stages that follow them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.input_paths import sig_of
from ..store.layout import Store

FRESH_SEEDS = range(1_900_001, 1_910_001)
"""No grid counts its seeds up to these, and a thousand times one of them still fits in 31 bits."""


@dataclass
class Freshness:
    """It serves one run of an explorer."""

    store: Store
    keys: set[str] = field(default_factory=set)
    """The parameters that `replicate` has given fresh seeds."""
    by_sig: dict[str, bool] = field(default_factory=dict)

    def reserve_seeds(self, key: str, declared: Iterable[Experiment]) -> None:
        if key in self.keys:
            return
        for xp in declared:
            if _has_fresh_seed(xp, key) and not xp.is_fresh:
                raise UsageError(
                    f"XP {xp.name} has a seed that is kept for launcher.replicate. Give it one "
                    f"outside {FRESH_SEEDS[0]} to {FRESH_SEEDS[-1]}, or declare it with replicate."
                )
        self.keys.add(key)

    def mark(self, xp: Experiment) -> None:
        sigs = [*xp.inputs, *map(sig_of, xp.input_paths)]
        xp.is_fresh = any(map(self._is_fresh, sigs))
        if self.keys and not xp.is_fresh:
            named = re.findall("[0-9a-f]{8,}", " ".join(xp.argv))  # As in `continue_from=xp.sig`.
            follows = any(map(self.by_sig.get, named))
            xp.is_fresh = follows or any(_has_fresh_seed(xp, key) for key in self.keys)
        if xp.is_fresh:
            self.by_sig[xp.sig] = True

    def _is_fresh(self, sig: str) -> bool:
        """An input may be of another grid, so that only its record tells."""
        if sig not in self.by_sig:
            record = self.store.xp(sig).record_if_readable()
            self.by_sig[sig] = bool(record and record.is_fresh)
        return self.by_sig[sig]


def _has_fresh_seed(xp: Experiment, key: str) -> bool:
    """A program may keep its seed as text, or as a float."""
    text = str(xp.config.get(key)).removesuffix(".0")
    return text.isdecimal() and int(text) in FRESH_SEEDS
