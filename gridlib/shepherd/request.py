"""What a pass is asked to do, and to which XPs."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import UsageError, refuse_text, refuse_unknown
from ..experiment.state import parse_states
from ..explore.patterns import OLD_CODE
from ..status.status import Status
from ..text import as_list

ON_DRIFT = ("rerun", "keep")


@dataclass
class SubmitRules:
    """Which XPs that were launched before are launched again.

    Attributes:
        retry: Those that failed, were lost or were cancelled.
        update: Pending ones whose resources have changed in the grid.
        replace: Pending and running ones, after cancelling them.
        replace_done: Completed ones. Their folders stay, so programs resume from them.
    """

    retry: bool = False
    update: bool = False
    replace: bool = False
    replace_done: bool = False


class Action(enum.Enum):
    LAUNCH = "submit what is missing, and drop what the grid no longer declares"
    CLEAR = "move the folders to the trash, and launch afresh"
    INIT = "only create the folders"
    SET_ASIDE = "move the folders to the trash"
    CANCEL = "cancel"
    CANCEL_OWN = "cancel what no other grid holds, and no other user has launched"
    ARCHIVE = "cancel what no other grid holds, and hide the grid"
    RELEASE = "submit held XPs as they were recorded"
    ADVANCE = "submit what has come due, and let halted XPs go on"
    ADD = "submit what the explorer has declared since the launch"
    FINISH = "close an agenda of which nothing is left"
    REOPEN = "open an agenda that was closed"
    CARRY_ON = "the same, since another grid has retried what had blocked this one"


CANCELS = (Action.CANCEL, Action.CANCEL_OWN, Action.ARCHIVE)
LAUNCHES = (Action.LAUNCH, Action.CLEAR)
UNATTENDED = (Action.ADVANCE, Action.ADD, Action.FINISH, Action.REOPEN, Action.CARRY_ON)
NO_GRID = "xp"
"""What stands for a grid in the job name and the agenda of an XP that is in none."""


class Selection(NamedTuple):
    """XPs from the store, which a pass takes in place of an explorer's Declaration."""

    grid: str | None
    statuses: Sequence[Status] = ()


@dataclass(frozen=True)
class Request:
    action: Action
    rules: SubmitRules = field(default_factory=SubmitRules)
    patterns: Sequence[str | int] = ()
    states: frozenset[str] = frozenset()
    on_drift: str | None = None
    yes: bool = False
    """Whether it may drop, cancel or repeat other users' XPs without asking."""
    stamp: str | None = None
    """The folder in the trash that XPs move to. By default it is named by the time."""
    only: frozenset[str] | None = None
    """Signatures that choose the XPs, in place of the patterns."""
    to_retry: frozenset[str] = frozenset()
    """Signatures of XPs for which the rules are those of --retry."""

    # These are set when the explorer must run again within a pass. See passes.py.
    unfinished: frozenset[str] = frozenset()
    """XPs that it must not take for finished, since the pass launches them."""
    spared: frozenset[str] = frozenset()
    """XPs that no race of the grid's may halt."""
    chooses_again: bool = False
    """Whether a grid that was launched whole gets a `best` anew, whatever the patterns are."""

    # These are for `ADVANCE`.
    is_whole: bool = False
    """Whether to observe every XP, and not only those that have left a mark."""
    guard: str | None = None
    """The token of the guard in whose job the pass runs."""
    has_explored: str | None = None
    """The token of the launch whose explorer this guard has just run, as its trial."""
    spares_gpus: bool = False
    """Whether the guard is to run the explorer, if that is due."""
    room: int | None = None
    """How many XPs to try, if the site was full. By default one more than have ended."""

    @property
    def launches(self) -> bool:
        return self.action in (*LAUNCHES, Action.ADD)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.patterns or self.states)

    @property
    def undoes_work(self) -> bool:
        """Whether the XPs that it chooses lose their jobs or their results."""
        replaces = self.rules.replace or self.rules.replace_done or self.rules.update
        return replaces or self.action in (*CANCELS, Action.CLEAR) or self.on_drift == "rerun"


def request_for(action: Action, options: Mapping[str, Any]) -> Request:
    """From a user's keywords. It passes over those that are not about the pass."""
    refuse_text(options, [*vars(SubmitRules()), "old_code", "yes"])
    on_drift = options.get("on_drift")
    refuse_unknown("on_drift choice", [] if on_drift is None else [str(on_drift)], ON_DRIFT)
    patterns = listed_patterns(options.get("patterns"))
    if options.get("old_code"):
        patterns.append(OLD_CODE)
    states = parse_states(as_list(options.get("state")))
    if options.get("state") is not None and not states:
        raise UsageError("The state is empty. To choose XPs in any state, give none.")
    rules = SubmitRules(*(options.get(name, False) for name in vars(SubmitRules())))
    return Request(action, rules, patterns, states, on_drift, bool(options.get("yes")))


def listed_patterns(patterns: Any) -> list[Any]:
    """As a list, since a generator would be empty the second time, and so choose all."""
    if isinstance(patterns, Mapping):
        raise UsageError(f'Patterns are text, as in ["seed=1"], not a dict: {patterns}.')
    if isinstance(patterns, str | int):
        return [patterns]
    return [] if patterns is None else list(patterns)


def refuse_empty_choice(request: Request, options: Mapping[str, Any]) -> None:
    """A list that was worked out, such as the rows that diverged, may happen to be empty."""
    is_empty = all(pattern == OLD_CODE for pattern in request.patterns)
    if options.get("patterns") is not None and request.undoes_work and is_empty:
        raise UsageError(
            "`patterns` is empty, so every XP would be chosen. If that is meant, pass "
            "`patterns or None`."
        )
