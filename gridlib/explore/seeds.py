"""The parameter that gridlib varies to run a config again on other seeds."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.describing import described
from ..experiment.tags import REPETITION
from ..metrics.names import matching, the_one


def seed_key(call: str, xp: Experiment, over: Any) -> str:
    """The key in the XP's config that `over` names. `launcher.<call>` will give it other values."""
    if not (isinstance(over, str) and over):
        raise UsageError(f'launcher.{call} takes one name as `over`, such as "seed", not {over!r}.')
    if over == "repetition":
        return REPETITION
    if not matching(over, xp.config):
        raise _no_such_seed(call, xp, over)
    key = the_one(over, xp.config, "parameter")
    if key in xp.excluded:
        raise UsageError(
            f"launcher.{call} cannot vary {key}: the main {xp.stage} excludes it from signatures, "
            'so all seeds would be one XP. Take it out of `exclude`, or give over="repetition".'
        )
    return key


def seed_text(value: object) -> str:
    """A program may keep its seed as text, or as a float."""
    return str(value).removesuffix(".0")


@dataclass
class SeedIndex:
    """An explorer's XPs by their config. It takes in each XP once, however often it is asked."""

    key: str
    size: int = 0
    _by_config: dict[str, list[Experiment]] = field(default_factory=dict)

    def take_in(self, new: Iterable[Experiment]) -> None:
        for xp in new:
            self._by_config.setdefault(self._config_of(xp), []).append(xp)
            self.size += 1

    def seeds_of(self, xp: Experiment) -> list[Experiment]:
        return self._by_config.get(self._config_of(xp), [])

    def _config_of(self, xp: Experiment) -> str:
        """A value that is computed, perhaps from the seed, counts as it is written."""
        typed = {key: value for key, value in xp.delta if key not in (self.key, REPETITION)}
        return json.dumps(typed | xp.interpolations, sort_keys=True)


def _no_such_seed(call: str, xp: Experiment, over: str) -> UsageError:
    (told,) = described([xp])
    of_inputs = matching(over, told.config)
    if of_inputs:
        return UsageError(
            f"launcher.{call} cannot vary {of_inputs[0]}, which belongs to an earlier stage than "
            f"{xp.stage}. Give it that stage's XPs, and choose by a metric that they push."
        )
    names = ", ".join(key for key in xp.config if not key.startswith("@")) or "no parameter"
    return UsageError(
        f"launcher.{call} needs a parameter for the seed, and these XPs have no {over}. They have: "
        f"{names}. Name it with over=; give it to the XPs, if they run a command; or give "
        'over="repetition", if each run seeds itself.'
    )
