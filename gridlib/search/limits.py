"""What ends a search before it has its number of trials."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import UsageError
from ..ranking.objective import Objective
from ..ranking.rank import best_position
from ..ranking.statistics import number_in
from ..text import count


class Limits(NamedTuple):
    gpu_hours: float | None = None
    target: float | None = None
    patience: int | None = None

    def reached(self, objective: Objective, means: Sequence[float | None], spent: float) -> str:
        """The name of the limit that ends the search, if one does. `spent` is in GPU hours.

        `means` are those of the trials that have a verdict, in the order in which they ended.
        One that has crashed or was stopped has None.
        """
        best = best_position(means, objective)
        if best is None:  # Those that have diverged count. Crashes alone stop it in another way.
            since = sum(value is not None for value in means)
        elif self.target is not None and _is_as_good(means[best], self.target, objective):
            return "target"
        else:
            since = len(means[best + 1 :])
        if self.patience and since >= self.patience:
            return "patience"
        return "gpu_hours" if self.gpu_hours and spent >= self.gpu_hours else ""

    def is_raised(self, name: str, before: "Limits", objective: Objective) -> bool:
        """Whether this limit lets a search go on that it has ended `before`."""
        old = getattr(before, name)
        new = getattr(self, name)
        if new is None:
            return True
        return not _is_as_good(old, new, objective) if name == "target" else bool(new > old)

    def why_ended(self, name: str) -> str:
        if name == "target":
            return f"it has reached target={self.target:g}"
        if name == "patience":
            return f"{count(self.patience or 0, 'trial')} in a row brought no gain (patience)"
        return f"it has spent gpu_hours={self.gpu_hours:g}"


NO_LIMITS = Limits()


def checked_limits(gpu_hours: Any, target: Any, patience: Any) -> Limits:
    limits = Limits(number_in(gpu_hours), number_in(target), patience)
    if gpu_hours is not None and not 0 < (limits.gpu_hours or 0) < math.inf:
        raise UsageError(f"`gpu_hours` must be a number above 0, such as 100, not {gpu_hours!r}.")
    if target is not None and (limits.target is None or not math.isfinite(limits.target)):
        raise UsageError(f"`target` must be a value of the metric, such as 0.1, not {target!r}.")
    if patience is not None and (type(patience) is not int or patience < 1):
        raise UsageError(f"`patience` must be a number of trials, such as 20, not {patience!r}.")
    return limits


def _is_as_good(value: float | None, other: float, objective: Objective) -> bool:
    return best_position([value, other], objective) == 0
