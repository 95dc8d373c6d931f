"""What step 2 gives step 3."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...explore.declaration import Declaration
from ...settings import Settings
from ...status.guard import Guard
from ...status.status import Status
from ...store.agenda import Agenda
from ...store.batches import Batch
from ...store.grids import GridRecord
from ...store.xp.record import XPRecord
from ..agenda import must_explore
from ..races.review import Review
from ..races.standings import Standings
from ..request import Request


class Observation(NamedTuple):
    grid: str | None
    request: Request
    settings: Settings
    declaration: Declaration | None = None
    """None if the XPs are a Selection."""

    chosen: Sequence[Status] = ()
    """The XPs that the request is about. For an unattended pass, those that have come due."""
    undeclared: Sequence[Status] = ()
    """Those that the grid holds, and that its explorer no longer declares."""
    to_clear: Sequence[Status] = ()
    """Undeclared ones that a clear takes along."""
    needs: Sequence[Status] = ()
    """The XPs that chosen ones need, and that are not chosen themselves."""
    records: Mapping[str, XPRecord] = {}
    """By signature, the records of declared XPs as today's main would write them."""
    aliases: Mapping[str, str] = {}
    """Signatures that are new, and are not the first 8 digits of their digest."""
    outdated: frozenset[str] = frozenset()
    """The folders that ran with other defaults, and that the user has chosen to run afresh."""
    migrated: Mapping[str, XPRecord] = {}
    """To store in the place of earlier releases' records. The statuses have them already."""
    misrun: Sequence[str] = ()
    """The folders that gridlib 0.1 ran with wrong values, which were passed over."""
    lack_a_file: frozenset[str] = frozenset()
    """The chosen XPs that are given a file of another XP's, which is not there."""
    tags: Mapping[str, Sequence[str]] = {}
    """Those of the tagged XPs whose folders may be set aside."""
    out_of_scope: int = 0
    """How many new XPs an unattended pass leaves out, since the launch's patterns do."""

    # The grid, and what earlier passes have left to later ones.
    links: frozenset[str] = frozenset()
    order: GridRecord = GridRecord([])
    agenda: Agenda | None = None
    """For an unattended pass, its index is up to date with the XPs that were observed."""
    is_open: bool = False
    guard: Guard = Guard()
    marks: Sequence[Path] = ()
    """Those that ending XPs have left, and that this pass has seen to."""
    stranded: Sequence[Status] = ()
    """If all of the grid's jobs were cancelled: its held XPs that are not chosen now."""
    standings: Standings | None = None
    """If the pass launches, and a race is involved."""
    review: Review = Review()
    """What an unattended pass has found in the grid's races."""

    # Who else has a stake in the XPs that the pass might stop, drop or repeat.
    holders: Mapping[str, Sequence[str]] = {}
    """The other grids that hold an XP, by signature."""
    of_others: Mapping[str, Batch] = {}
    """The last batch of each XP that another user has launched."""
    me: str = ""
    """The present user, as `name:uid`."""

    @property
    def anothers_agenda(self) -> Agenda | None:
        """The grid's, if it is of another user's launch and still goes on."""
        if self.grid is None or not (self.agenda and self.is_open):
            return None
        launch = self.agenda.origin.launch
        return None if f"{launch.user}:{launch.uid}" == self.me else self.agenda

    @property
    def may_start_xps(self) -> bool:
        """For an unattended pass: whether it, or one that it leads to, might submit some."""
        has_verdicts = self.review.go_on or self.review.halts
        can_explore = self.agenda and must_explore(self.agenda)
        return bool(self.request.is_whole or self.chosen or has_verdicts or can_explore)
