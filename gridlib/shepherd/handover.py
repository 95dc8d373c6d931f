"""What a launch or a cancel leaves for unattended passes: the grid's Agenda."""

import os
import sys
from collections.abc import Sequence

from ..explore.declaration import Declaration
from ..results.status import Status
from ..store.files import replace_file
from ..store.layout import AgendaFolder
from ..store.records import Agenda, Batch, Outlook
from ..worker.task import worker_python_path
from . import agenda as index
from .advancing import Advance
from .guard import Guard
from .plan import Plan
from .prepare import Prepared
from .request import LAUNCHES, NO_GRID, Action
from .workspace import Workspace


class Handover:
    """It serves one pass, under the store's lock. A grid in which nothing waits has no agenda."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace, self._plan = workspace, plan
        self._folder = workspace.store.agenda(plan.source.grid or NO_GRID)
        self._old = self._folder.read_if_whole()
        self.guard = Guard(workspace, self._folder.name, self._old.guard if self._old else None)

    def stop(self) -> None:
        """Before the XPs are cancelled, since their ends start passes."""
        if self._old and self._folder.is_open():
            self._folder.close()
            self._old.is_cancelled, self._old.guard = True, None
            self._folder.write(self._old)
            self.guard.dismiss()

    def reserve(self, prepared: Prepared) -> None:
        """Before XPs are submitted, so that the site has room for the guard."""
        source = self._plan.source
        choices = source.outlook.choices if isinstance(source, Declaration) else []
        waits = any(launch.is_held for launch in self._plan.launch)
        waits |= not all(choice.is_made for choice in choices)
        if prepared.groups and (waits or self._workspace.settings.on_finish):
            bundle, _, slurm, _ = prepared.groups[0]
            self.guard.reserve(bundle.manifest([], slurm))

    def leave(self, prepared: Prepared, statuses: Sequence[Status], is_full: bool) -> bool:
        """After they are submitted. True if a pass is due at once."""
        plan, folder, old = self._plan, self._folder, self._old
        source, was_open = plan.source, folder.is_open()
        if plan.request.action is Action.ADD and old and isinstance(source, Declaration):
            vars(old).update(vars(source.outlook), other_keys=old.other_keys)
            old.guard, old.is_full = self.guard.token, is_full
            folder.write(old)
        if plan.request.action not in LAUNCHES:
            return False
        is_explored = isinstance(source, Declaration) and source.grid is not None
        outlook = source.outlook if is_explored and isinstance(source, Declaration) else None
        waits = is_full or any(launch.is_held for launch in plan.launch)
        must_report = self._workspace.settings.on_finish and any(s.alive for s in statuses)
        if not (old or waits or must_report or (outlook and outlook != Outlook())):
            return False
        agenda = old or Agenda()
        if outlook:
            vars(agenda).update(vars(outlook), other_keys=agenda.other_keys)
            self._note_choice_of_xps(agenda, was_open)
        if prepared.bundles and (outlook or not agenda.launch):
            self._note_launch(agenda, prepared)
        if not agenda.launch:  # Nothing was launched, so there are only notes to keep.
            folder.write(agenda)
            return False
        agenda.is_indexed, agenda.is_cancelled, agenda.is_full = False, False, is_full
        agenda.is_finished &= not plan.launch
        agenda.held |= {
            s.xp.sig: ["", []] for s in statuses if s.is_unsubmitted and not is_explored
        }
        agenda.errors, agenda.idle = {}, 0
        self.guard.was_cancelled()
        agenda.guard = self.guard.token
        folder.write(agenda)
        if prepared.bundles or not was_open:
            open_agenda(folder, agenda)
        advance = Advance(self._workspace, folder, agenda, self.guard)
        advance.observe_all()
        advance.keep_guard()
        folder.write(agenda)
        if error := agenda.errors.get("guard"):
            self._workspace.say(error)
        is_due = index.must_explore(agenda) or (index.ready(agenda) and not is_full)
        return bool(is_due or not index.has_work(agenda))

    def _note_choice_of_xps(self, agenda: Agenda, was_open: bool) -> None:
        """XPs outside a launch's patterns are left alone, so an earlier launch's still count."""
        patterns, plan = list(map(str, self._plan.request.patterns)), self._plan
        earlier = [own for own in agenda.patterns if was_open and own != patterns]
        agenda.patterns, agenda.left_out = [*earlier, patterns], plan.left_out
        agenda.to_retry = sorted({*plan.to_retry, *(agenda.to_retry if was_open else ())})

    def _note_launch(self, agenda: Agenda, prepared: Prepared) -> None:
        source, settings = self._plan.source, self._workspace.settings
        if prepared.groups:
            bundle, _, slurm, _ = prepared.groups[0]
        else:
            assert isinstance(source, Declaration)
            bundle, slurm = prepared.bundles[0], source.program.resources(settings, source.asked)
        agenda.launch, agenda.python = bundle.manifest([], slurm).as_dict(), sys.executable
        agenda.root, own = str(settings.root), ("root", "remote", "overridden")
        agenda.settings = {key: value for key, value in vars(settings).items() if key not in own}
        agenda.asked = dict(source.asked) if isinstance(source, Declaration) else {}
        self._folder.path.mkdir(parents=True, exist_ok=True)
        replace_file(self._folder.explorer_file, prepared.explorer or b"")


def open_agenda(folder: AgendaFolder, agenda: Agenda) -> None:
    """Its passes will have this process's environment."""
    path = worker_python_path(Batch.of(dict(agenda.launch)))
    folder.open(os.environ | ({"PYTHONPATH": path} if path else {}))
