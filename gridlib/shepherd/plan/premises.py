"""Whether a plan undoes what its explorer was told, so that the explorer must run again."""

from dataclasses import replace

from ...explore.declaration import Declaration
from ..observe.observation import Observation
from ..request import Request
from .changes import Plan
from .links import left_out


def request_to_declare_again(plan: Plan, seen: Observation, source: Declaration) -> Request | None:
    """None if the plan stands."""
    request = seen.request
    if source.present_sigs() != source.used_sigs:  # Drift has moved an XP that it has named.
        return request
    if not _undoes_a_result(plan, source):
        return None
    # What followed the `best` may be the reason why one of its stopped candidates goes on.
    ended = {launch.sig for launch in plan.launch if launch.status.is_done}
    spared = plan.standings.spared & ended if plan.standings else frozenset()
    return replace(
        request,
        only=frozenset(status.xp.sig for status in plan.chosen).union(request.only or ()),
        spared=request.spared | spared,
        unfinished=request.unfinished | plan.launched,
        chooses_again=not left_out(plan, seen),
    )


def _undoes_a_result(plan: Plan, source: Declaration) -> bool:
    """Whether it launches an XP that a `best` or a sampler has taken for finished."""
    made = [choice for choice in source.outlook.choices if choice.is_made]
    candidates = {sig for choice in made for sig in choice.candidates}
    trials = {sig for sigs, _ in source.searches for sig in sigs} - plan.request.unfinished
    return any(
        launch.sig in candidates or (launch.status.is_done and launch.sig in trials)
        for launch in plan.launch
    )
