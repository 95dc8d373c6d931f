"""The parameter that gridlib varies to run a config again on other seeds."""

from typing import Any

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.inputs import described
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
