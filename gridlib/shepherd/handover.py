"""What a launch or a cancel leaves for unattended passes: the grid's Agenda."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace

from ..explore.declaration import Declaration
from ..status.needs import needs_of
from ..status.refresh import refresh_to_act
from ..status.status import Status, stored
from ..status.workspace import Workspace
from ..store.agenda import Agenda, AgendaFolder
from ..store.batches import PICKLE_MODE, Batch, new_token
from ..store.files import replace_file
from ..worker.task import worker_python_path
from . import agenda as index
from .advancing import Advance
from .apply.cancel import cancel
from .apply.guard import Guard
from .apply.prepare import Prepared
from .observe.users import this_user
from .plan.plan import Plan
from .request import LAUNCHES, NO_GRID, Action

BEYOND_PATTERNS = (
    "Rows that wait for a winner have no signature yet, so no pattern cancels them. Take them out "
    "of the explorer and launch again, or cancel the whole grid."
)


class Handover:
    """It serves one pass, under the store's lock. A grid in which nothing waits has no agenda."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace, self._plan = workspace, plan
        self._folder = workspace.store.agenda(plan.source.grid or NO_GRID)
        self._old = self._folder.read_if_whole()
        # Another user's guard runs no pass for this one.
        own = self._old if self._old and self._old.launch.get("uid") == os.getuid() else None
        self.guard = Guard(workspace, self._folder.name, own.guard if own else None)
        source, has_grid = plan.source, plan.source.grid is not None
        self._outlook = source.outlook if isinstance(source, Declaration) and has_grid else None
        self._on_finish = workspace.settings.on_finish if has_grid else None
        self._waits = any(launch.is_held for launch in plan.launch)
        self._waits |= bool(self._outlook and not self._outlook.is_decided)
        launched = {launch.status.xp.sig for launch in plan.launch}
        self._has_pauses = bool(plan.standings and plan.standings.needs_passes(launched))
        self._waits |= self._has_pauses

    def stop(self) -> None:
        """Before the XPs are cancelled, since their ends start passes."""
        if self._old and self._folder.is_open():
            self._folder.close()
            self._old.is_cancelled, self._old.guard = True, None
            self._folder.write(self._old)
            self.guard.dismiss()

    def reserve(self, prepared: Prepared) -> None:
        """Before XPs are submitted, so that the site has room for the guard."""
        if prepared.groups and (self._waits or self._on_finish):
            bundle, _, resources, _ = prepared.groups[0]
            self.guard.reserve(bundle.manifest([], resources))

    def leave(self, prepared: Prepared, statuses: Sequence[Status], is_full: bool) -> bool:
        """After they are submitted. True if a pass is due at once."""
        plan, folder, agenda = self._plan, self._folder, self._old or Agenda()
        action, outlook = plan.request.action, self._outlook
        if action is Action.CANCEL and agenda.rows and folder.is_open():
            self._workspace.say(BEYOND_PATTERNS)
        is_read_only = not (self._workspace.is_locked or plan.launch)
        if is_read_only or action not in (*LAUNCHES, Action.ADD):
            return False
        if outlook:
            vars(agenda).update(vars(outlook), other_keys=agenda.other_keys)
            agenda.superseded = plan.superseded
        agenda.has_pauses = self._has_pauses
        if action is Action.ADD:
            agenda.guard, agenda.is_full = self.guard.token, is_full
            agenda.to_retry = sorted(set(agenda.to_retry).difference(plan.request.only or ()))
            folder.write(agenda)
            return False
        is_alive = any(status.alive for status in statuses)
        goes_on = self._waits or is_full or folder.is_open()
        goes_on |= bool(is_alive and (self._old or self._on_finish))
        if not (self._old or goes_on or prepared.explorer):
            return False
        was_going = folder.is_open() and not self.guard.was_cancelled()
        if agenda.is_cancelled or self.guard.was_cancelled():
            self._drop_held(agenda)
        if outlook or not agenda.launch:
            self._note_launch(agenda, prepared, statuses)
        if outlook and (goes_on or not plan.request.patterns):
            self._note_choice_of_xps(agenda, was_going)
        agenda.errors, agenda.idle, agenda.is_cancelled = {}, 0, False
        if goes_on and agenda.launch:
            return self._go_on(agenda, statuses, is_full)
        folder.close()  # Nothing is under way, so there are only notes to keep.
        folder.write(agenda)
        return False

    def _go_on(self, agenda: Agenda, statuses: Sequence[Status], is_full: bool) -> bool:
        folder = self._folder
        agenda.is_indexed, agenda.is_full, agenda.guard = False, is_full, self.guard.token
        agenda.is_finished &= not (self._plan.launch or any(s.alive for s in statuses))
        if not self._outlook:  # These may be in no grid.
            agenda.held |= {s.xp.sig: ["", []] for s in statuses if s.is_unsubmitted}
        folder.write(agenda)
        open_agenda(folder, agenda)
        advance = Advance(self._workspace, folder, agenda, self.guard)
        # One that waits only for room has no job, so it cannot change while we hold the lock.
        advance.observe_all(s for s in statuses if s.is_unsubmitted and not needs_of(s))
        advance.keep_guard()
        folder.write(agenda)
        if error := agenda.errors.get("guard"):
            self._workspace.say(error)
        is_due = index.must_explore(agenda) or (index.ready(agenda) and not is_full)
        return bool(is_due or agenda.paused or not index.has_work(agenda))

    def _drop_held(self, agenda: Agenda) -> None:
        """`scancel` cannot reach XPs that have no job. They start once a launch chooses them."""
        workspace = self._workspace
        sigs = agenda.held.keys() - {status.xp.sig for status in self._plan.chosen}
        sigs -= workspace.store.holders(sigs, self._folder.name).keys()
        statuses = refresh_to_act(workspace, [stored(workspace.store, sig) for sig in sigs])
        cancel(workspace, [], [s for s in statuses if s.is_unsubmitted and not s.is_done])

    def _note_choice_of_xps(self, agenda: Agenda, was_going: bool) -> None:
        """XPs outside a launch's patterns are left alone, so an earlier launch's still count."""
        plan = self._plan
        patterns = [] if plan.chooses_again else list(map(str, plan.request.patterns))
        if not was_going:
            agenda.patterns = []
        goes_for_later_xps = plan.chooses_again or plan.request.may_choose_later_xps
        if goes_for_later_xps and patterns not in agenda.patterns:
            agenda.patterns.append(patterns)
        agenda.left_out = plan.left_out
        agenda.to_retry = sorted({*plan.to_retry, *(agenda.to_retry if was_going else ())})

    def _note_launch(self, agenda: Agenda, prepared: Prepared, statuses: Sequence[Status]) -> None:
        source, settings = self._plan.source, self._workspace.settings
        if prepared.groups:
            launch = prepared.groups[0].bundle.manifest([], prepared.groups[0].resources)
        elif prepared.bundles and isinstance(source, Declaration):
            resources = source.program.resources(settings, source.asked)
            launch = prepared.bundles[0].manifest([], resources)
        elif like := next((s.facts.batch for s in statuses if s.alive and s.facts.batch), None):
            launch = replace(like, sigs=[], argvs=[], user=this_user(), uid=os.getuid())
        elif agenda.launch:
            launch = replace(Batch.of(dict(agenda.launch)), user=this_user(), uid=os.getuid())
        else:
            return
        launch.token = new_token()  # It stops a pass that is in the middle of the former explorer.
        agenda.launch, agenda.python = launch.as_dict(), sys.executable
        agenda.root, own = str(settings.root), ("root", "remote", "overridden")
        agenda.settings = {key: value for key, value in vars(settings).items() if key not in own}
        agenda.settings["on_finish"] = self._on_finish
        agenda.asked = dict(source.asked) if isinstance(source, Declaration) else {}
        self._folder.path.mkdir(parents=True, exist_ok=True)
        replace_file(self._folder.explorer_file, prepared.explorer or b"", mode=PICKLE_MODE)


def open_agenda(folder: AgendaFolder, agenda: Agenda) -> None:
    """Its passes will have this process's environment."""
    path = worker_python_path(Batch.of(dict(agenda.launch)))
    folder.open(os.environ | ({"PYTHONPATH": path} if path else {}))
