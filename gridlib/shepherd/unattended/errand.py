"""The passes that one ending job calls for.

They only add. Any can be killed at any moment, since the XPs' own records decide what is submitted.
"""

import contextlib
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from ...errors import GridlibError, UsageError
from ...experiment.attempt.claim import this_host
from ...experiment.attempt.waking import FAILED, REFUSED
from ...secrets import hidden_in_message
from ...settings import Settings
from ...status.workspace import Workspace
from ...store.agenda import Agenda, GuardTrial, Origin, Trouble
from ...store.layout import Store
from ...text import summarize
from ..agenda import forgets_a_choice, has_work, must_explore
from ..declare.declare import NOT_REPEATABLE
from ..passes import run_pass
from ..request import Action, Request, Selection
from .explorer import StoredExplorer
from .on_finish import run_on_finish

LAST_HOPE_PAUSES_S = (2, 5, 10)
"""With no job and no guard left, a pass waits so long for ending jobs to make room."""
GUARD_PATIENCE_S = 600
"""If the explorer has been left to the guard for so long, a job with GPUs runs it after all."""
TRIES = 3
"""How often the explorer runs for the same choices."""
_PLAIN = Request(Action.ADVANCE)


class Errand:
    """It serves one launch. Once another has replaced that, it only submits what is due."""

    def __init__(self, store: Store, grid: str, origin: Origin) -> None:
        settings = Settings(Path(origin.root), **origin.settings)
        self._workspace = Workspace(store, settings, _log)
        self._grid = grid
        self._folder = store.agenda(grid)
        self._token = origin.launch.token
        self._explorer = StoredExplorer(self._workspace, grid)
        self._tries = Counter[str]()

    def run_briefly(self, begin: Callable[[], None]) -> bool:
        """For a job that holds GPUs: it neither runs an explorer nor waits for one.

        `begin` is called before the marks are read. Returns whether nothing is left for `run`.
        """
        agenda = None
        with self._keeping_errors(Trouble.PASS, "A pass"), self._workspace.lock():
            begin()
            agenda = self._advance(Request(Action.ADVANCE, spares_gpus=True))
        if not agenda:  # Another launch may have replaced ours, and its marks are gone now.
            return False
        if must_explore(agenda):
            return bool(agenda.called_at)
        return has_work(agenda) and not _waits_for_room_alone(agenda)

    def run(self, is_whole: bool, guard: str | None) -> int:
        """Returns the process's exit status."""
        with self._keeping_errors(Trouble.PASS, "A pass"):
            agenda = self._advance(Request(Action.ADVANCE, is_whole=is_whole, guard=guard))
            if guard and agenda and self._passes_trial(agenda):
                agenda = self._advance(Request(Action.ADVANCE, has_explored=self._token))
            while agenda and must_explore(agenda):
                with self._keeping_errors(Trouble.EXPLORER, "The explorer"):
                    self._add(agenda)
                agenda = self._advance()
            for pause_s in LAST_HOPE_PAUSES_S:
                if agenda and _waits_for_room_alone(agenda):
                    time.sleep(pause_s)
                    agenda = self._advance()
            if agenda and not has_work(agenda):
                with self._keeping_errors(Trouble.ON_FINISH, "`on_finish`"):
                    self._finish()
            return REFUSED if agenda and Trouble.SUBMIT in agenda.errors else 0
        return FAILED

    def _advance(self, request: Request = _PLAIN) -> Agenda | None:
        return self._if_ours(run_pass(self._workspace, Selection(self._grid), request).agenda)

    def _passes_trial(self, agenda: Agenda) -> bool:
        """Whether the guard was called to try the explorer, and can run it."""
        if agenda.guard_trial != GuardTrial.CALLED:
            return False
        try:
            self._explorer.declare(agenda)
        except (Exception, SystemExit) as error:
            _log(f"The guard cannot run the explorer, so jobs with GPUs do: {summarize(error)}")
            return False
        return True

    def _add(self, agenda: Agenda) -> None:
        question = repr([agenda.outlook.choices, agenda.outlook.searches])
        self._tries[question] += 1
        if self._tries[question] > TRIES:
            raise UsageError(
                f"After {TRIES} runs, `best()` has still chosen no winner. Launch again."
            )
        declaration = self._explorer.declare(agenda)
        if forgets_a_choice(agenda.outlook, declaration.outlook):
            raise UsageError(NOT_REPEATABLE)  # It would wait for new candidates for ever.
        with self._workspace.lock():
            if self._folder.is_open() and self._if_ours(self._folder.read()):
                run_pass(self._workspace, declaration, Request(Action.ADD))

    def _finish(self) -> None:
        with self._workspace.lock():
            agenda = self._folder.is_open() and self._if_ours(self._folder.read())
            if not agenda or has_work(agenda):
                return
            run_pass(self._workspace, Selection(self._grid), Request(Action.FINISH))
        command = self._workspace.settings.on_finish
        if command and not agenda.is_finished:
            run_on_finish(self._workspace, self._grid, command, agenda.origin.launch.cwd)

    def _if_ours(self, agenda: Agenda | None) -> Agenda | None:
        return agenda if agenda and agenda.origin.launch.token == self._token else None

    @contextlib.contextmanager
    def _keeping_errors(self, trouble: Trouble, subject: str) -> Iterator[None]:
        """The table shows them. No Plan can hold this change, since its pass has failed."""
        try:
            yield
        except (Exception, SystemExit) as error:
            print(hidden_in_message(traceback.format_exc()), end="", file=sys.stderr)
            cause = summarize(error)
            if isinstance(error, GridlibError):
                cause = hidden_in_message(" ".join(str(error).split()))
            text = f"{subject} failed on {this_host()}: {cause} (see {self._folder.log_file})"
            with self._workspace.lock():
                agenda = self._if_ours(self._folder.read())
                if agenda:
                    self._folder.write(agenda.with_error(trouble, text))


def may_leave_it_to_the_guard(agenda: Agenda) -> bool:
    is_overdue = agenda.called_at and time.time() - agenda.called_at > GUARD_PATIENCE_S
    has_passed = agenda.guard_trial == GuardTrial.PASSED
    return has_passed and not (is_overdue or agenda.outlook.is_decided)


def _waits_for_room_alone(agenda: Agenda) -> bool:
    return bool(agenda.is_full and agenda.xps.held and not (agenda.xps.queued or agenda.guard))


def _log(text: str) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), text, flush=True)
