"""`attach`: one line that makes a trainer part of its XP."""

import re
from collections.abc import Container, Iterable
from typing import TypeVar

from ..errors import UsageError
from ..experiment.attempt.publishing import LAST_STEP, checked_step
from ..experiment.xp import is_xp

Trainer = TypeVar("Trainer")


def attach(trainer: Trainer, name: str = "", *, publish: int | Iterable[int] = ()) -> Trainer:
    """Make a `Trainer` of Lightning or of Transformers part of the running XP, and return it.

    Its metrics reach the XP's history, and its checkpoints go to the XP's folder. A time limit or
    a race's verdict stops it between two steps, and the next attempt goes on from there. Outside
    an XP nothing changes.

    Args:
        name: Tells its checkpoints from those of the XP's other trainers, if it has several.
        publish: The steps at which to publish its checkpoint, or how many steps lie between them.
    """
    if not re.fullmatch(r"(\w[\w.=-]*)?", name):
        raise UsageError(f"{name!r} cannot name a trainer. Use letters, digits and _.=-")
    steps = _steps_to_publish(publish)
    libraries = {kind.__module__.partition(".")[0] for kind in type(trainer).__mro__}
    if "transformers" in libraries and hasattr(trainer, "add_callback"):
        from .transformers import attach_to
    elif libraries & {"lightning", "pytorch_lightning"} and hasattr(trainer, "fit_loop"):
        from .lightning import attach_to
    else:
        raise UsageError(
            f"attach takes a Trainer of Lightning or Transformers, not a {type(trainer).__name__}. "
            "In a loop of your own, use get_xp().link.push_metrics and on_checkpoint."
        )
    if is_xp() and not getattr(trainer, "is_attached_to_xp", False):
        attach_to(trainer, name, steps)
        vars(trainer)["is_attached_to_xp"] = True
    return trainer


def _steps_to_publish(publish: int | Iterable[int]) -> Container[int]:
    if isinstance(publish, Iterable) and not isinstance(publish, str):
        return frozenset(map(checked_step, publish))
    every = checked_step(publish)
    return range(every, LAST_STEP, every) if every else ()
