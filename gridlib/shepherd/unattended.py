"""An unattended pass: `python -m gridlib.shepherd.unattended STORE GRID`, as `waking` starts it.

It only adds. It can be killed at any moment, since the XPs' own records decide what it submits.
"""

import argparse
import contextlib
import json
import os
import pkgutil
import subprocess
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..collector import spare_objects
from ..errors import GridlibError, UsageError
from ..experiment.attempt.claim import this_host
from ..experiment.attempt.waking import FAILED, REFUSED
from ..experiment.identity import Registry
from ..explore.declaration import Declaration
from ..mains.program import Program
from ..secrets import hidden_in_message
from ..settings import Settings, receive_settings
from ..status.refresh import refresh_to_show
from ..status.workspace import Workspace
from ..store.agenda import Agenda, AgendaFolder
from ..store.batches import Batch
from ..store.layout import Store
from ..store.locks import exclusive, release
from ..store.migrations.pickles import unpickled
from ..tables.outlook import later_rows, outlook_of
from ..tables.selection import select_xps
from ..tables.table import counts
from ..text import count, summarize
from ..worker.submitted_code import enter_code
from . import agenda as index
from .advancing import IDLE_GUARDS, Advance
from .apply.guard import Guard
from .lookup import stored_grid

LAST_HOPE_PAUSES_S = (2, 5, 10)
"""With no job and no guard left, a pass waits so long for ending jobs to make room."""
TRIES = 3
"""How often a pass runs the explorer for the same choices."""
KILLED = (
    "The explorer was killed each time that it ran on a node, or the disk was full. Launch the "
    "grid again. The `guard` setting can give it more memory or time."
)


class Pass:
    def __init__(self, store: Store, folder: AgendaFolder, agenda: Agenda) -> None:
        self._folder, self._launch = folder, Batch.of(dict(agenda.launch))
        settings = Settings(Path(agenda.root), **agenda.settings)
        self._has_entered = False
        self._workspace = Workspace(store, settings, _log)

    def run(self, is_whole: bool, guard: str | None) -> int:
        agenda, tries = self._advance(is_whole, guard), Counter[str]()
        while agenda and index.must_explore(agenda):
            tries[state := repr([agenda.choices, agenda.searches])] += 1
            with self.keeping_errors("explorer"):
                if tries[state] > TRIES:
                    raise UsageError(
                        f"After {TRIES} runs, `best()` has still chosen no winner. Launch again."
                    )
                self._explore(agenda)
            agenda = self._advance()
        for pause_s in LAST_HOPE_PAUSES_S:
            if agenda and agenda.is_full and agenda.held and not (agenda.queued or agenda.guard):
                time.sleep(pause_s)
                agenda = self._advance()
        with self.keeping_errors("on_finish"):
            self._finish()
        return REFUSED if agenda and "submit" in agenda.errors else 0

    @contextlib.contextmanager
    def keeping_errors(self, part: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            print(hidden_in_message(traceback.format_exc()), end="", file=sys.stderr)
            cause = (
                hidden_in_message(" ".join(str(error).split()))
                if isinstance(error, GridlibError)
                else summarize(error)
            )
            who = {"explorer": "The explorer", "on_finish": "`on_finish`"}.get(part, "A pass")
            with self._current() as agenda:
                if agenda:
                    where = f"on {this_host()}: {cause} (see {self._folder.log_file})"
                    agenda.errors[part] = f"{who} failed {where}"

    @contextlib.contextmanager
    def _current(self) -> Iterator[Agenda | None]:
        """The agenda, to change under the lock. None once a later launch has replaced it."""
        with self._workspace.lock():
            agenda = self._folder.read()
            if not agenda or agenda.launch["token"] != self._launch.token:
                yield None
                return
            yield agenda
            self._folder.write(agenda)

    def _advance(self, is_whole: bool = False, own_job: str | None = None) -> Agenda | None:
        folder = self._folder
        with self._workspace.lock():
            if not (folder.is_open() and (agenda := folder.read())):
                return None
            is_guard, marks = bool(own_job and own_job == agenda.guard), folder.marks()
            guard = Guard(self._workspace, folder.name, None if is_guard else agenda.guard)
            advance = Advance(self._workspace, folder, agenda, guard)
            keeps_dying = own_job and agenda.idle > IDLE_GUARDS and index.must_explore(agenda)
            if is_whole or not agenda.is_indexed:
                advance.observe_all()
            else:
                advance.observe(set(marks.values()))
            agenda.errors.pop("pass", None)
            if keeps_dying:
                agenda.errors["explorer"] = KILLED
            elif is_whole:
                agenda.errors.pop("explorer", None)
            if is_whole or index.must_explore(agenda):
                advance.is_cancelled()
            if not agenda.is_cancelled:
                advance.decide_races()
                advance.submit(room=len(marks) + 1)
            is_busy = marks or any(token for _, token in agenda.queued.values())
            agenda.idle = 0 if is_busy else agenda.idle + is_guard
            advance.keep_guard()
            folder.write(agenda)
            for mark in marks:
                mark.unlink(missing_ok=True)
            if agenda.is_cancelled:
                folder.close()
            is_ours = agenda.launch["token"] == self._launch.token
            return agenda if is_ours and not agenda.is_cancelled else None

    def _explore(self, agenda: Agenda) -> None:
        from .declare.declare import NOT_REPEATABLE
        from .passes import run_pass
        from .request import Action, Request

        declaration = self._declare(agenda)
        if index.forgets_a_choice(agenda.choices, declaration.outlook.choices):
            raise UsageError(NOT_REPEATABLE)  # It would wait for new candidates for ever.
        with self._workspace.lock():
            with self._current() as now:
                if not (now and self._folder.is_open()):
                    return
                only, now.is_indexed = _chosen(declaration, now), False
            retry = frozenset(filter(self._is_from_before, only.intersection(now.to_retry)))
            request = Request(Action.ADD, only=only, to_retry=retry, code=self._launch)
            run_pass(self._workspace, declaration, request)

    def _is_from_before(self, sig: str) -> bool:
        """False if a pass that was killed has retried it already. Tokens sort by age."""
        record = self._workspace.store.xp(sig).record_if_readable()
        return not record or (record.token or "") < self._launch.token

    def _declare(self, agenda: Agenda) -> Declaration:
        from .declare.declare import declare

        store, settings = self._workspace.store, self._workspace.settings
        environment = dict(os.environ)
        if not (data := self._folder.explorer_file.read_bytes()):
            raise UsageError(
                "The store has no copy of this grid's explorer. Launch the grid again."
            )
        try:
            if not self._has_entered:
                enter_code(store, self._launch)
                self._has_entered = True
            receive_settings(settings.root, dict(agenda.settings))
            for preload in self._launch.preloads:
                pkgutil.resolve_name(preload)()
            main, explorer = unpickled(data)
            (program := Program(main)).pin(store)
            grid, unfinished = self._folder.name, {*agenda.held, *agenda.queued}
            log = None if [] in agenda.patterns else store.read_proposals(grid)
            found = declare(program, explorer, grid, agenda.asked, settings, unfinished, {}, log)
        finally:
            os.environ.clear()  # Jobs inherit it, and they enter their code themselves.
            os.environ.update(environment)
        if log and found.outlook.searches:
            found.outlook.searches = []
            found.outlook.notes.append("A search goes on only after a launch without patterns.")
            for race in found.races:
                race.to_come = 0
        return found

    def _finish(self) -> None:
        """Close the agenda if nothing is left of it."""
        with self._workspace.lock():
            with self._current() as agenda:
                if not agenda or not self._folder.is_open() or index.has_work(agenda):
                    return
                must_tell, agenda.is_finished = not agenda.is_finished, True
            self._folder.close()
        if must_tell and (command := self._workspace.settings.on_finish):
            summary = json.dumps(self._summary(agenda)) + "\n"
            subprocess.run(
                command, shell=True, input=summary.encode(), cwd=self._launch.cwd, check=True
            )

    def _summary(self, agenda: Agenda) -> dict[str, object]:
        store, name = self._workspace.store, self._folder.name
        xps = stored_grid(store, name) if name in store.grid_names() else []
        statuses, _ = refresh_to_show(self._workspace, xps)
        later = later_rows(outlook_of(store, name), 0)
        return {
            "grid": name,
            "store": str(store.root),
            "states": counts([*statuses, *later]),
            "problems": [*agenda.problems, *agenda.errors.values()],
            "xps": [
                {"sig": s.xp.sig, "name": s.xp.name, "state": s.state.value, "note": s.note}
                for s in statuses
            ],
        }


def _chosen(declaration: Declaration, agenda: Agenda) -> frozenset[str]:
    """What the launch would have chosen, had it been declared then."""
    from .observe.observe import settled

    xps = {s.row: s.xp for s in settled(declaration, Registry(declaration.store))}
    sigs = set(agenda.to_retry).intersection(xp.sig for xp in xps.values())
    for patterns in agenda.patterns:
        with contextlib.suppress(UsageError):  # The XPs that had its key may not be declared.
            sigs.update(xps[row].sig for row in select_xps(xps, patterns, declaration.explorer))
    sigs.difference_update(agenda.left_out)
    if new := [s.sig for s in xps.values() if not (s.sig in sigs or s.files.path.exists())]:
        note = f"The launch's patterns leave out {count(len(new))}. For those, launch again."
        declaration.outlook.notes.append(note)
    return frozenset(sigs)


def _log(text: str) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), text, flush=True)


def _main() -> int:
    spare_objects()
    parser = argparse.ArgumentParser()
    parser.add_argument("store", type=Path)
    parser.add_argument("grid")
    parser.add_argument(
        "--whole", action="store_true", help="observe every XP, not only marked ones"
    )
    parser.add_argument("--guard", help="the token of the guard whose job this is")
    parser.add_argument("--lock", type=int, help="the descriptor that holds `next_lock`")
    flags = parser.parse_args()
    folder = (store := Store(flags.store)).agenda(flags.grid)
    with exclusive(folder.pass_lock, folder.path, lambda _: None):
        if flags.lock:  # An XP that ends from now on needs another pass.
            release(flags.lock)
        if folder.is_open() and (agenda := folder.read()):
            work = Pass(store, folder, agenda)
            with work.keeping_errors("pass"):
                return work.run(flags.whole, flags.guard)
            return FAILED
    return 0


if __name__ == "__main__":
    sys.exit(_main())
