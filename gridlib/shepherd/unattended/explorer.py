"""Step 1 on a node: running the explorer that a launch has stored, in that launch's code."""

import os
import pkgutil

from ...errors import UsageError
from ...explore.declaration import Declaration
from ...mains.program import Program
from ...settings import receive_settings
from ...status.workspace import Workspace
from ...store.agenda import Agenda
from ...store.migrations.pickles import unpickled
from ...worker.submitted_code import enter_code
from ..agenda import forgets_a_choice
from ..declare.declare import NOT_REPEATABLE, Premises, declare


class StoredExplorer:
    def __init__(self, workspace: Workspace, grid: str) -> None:
        self._store = workspace.store
        self._settings = workspace.settings
        self._grid = grid
        self._has_entered_its_code = False

    def declare(self, agenda: Agenda) -> Declaration:
        environment = dict(os.environ)
        try:
            declaration = self._run(agenda)
        finally:
            os.environ.clear()  # Jobs inherit it, and they enter their code themselves.
            os.environ.update(environment)
        if forgets_a_choice(agenda.outlook, declaration.outlook):
            raise UsageError(NOT_REPEATABLE)  # It would wait for new candidates for ever.
        if declaration.outlook.searches and not _may_propose(agenda):
            declaration.outlook.searches = []
            declaration.outlook.notes.append(
                "A search goes on only after a launch without patterns."
            )
            for race in declaration.races:
                race.to_come = 0
        return declaration

    def _run(self, agenda: Agenda) -> Declaration:
        origin = agenda.origin
        data = self._store.agenda(self._grid).explorer_file.read_bytes()
        if not data:
            raise UsageError(
                "The store has no copy of this grid's explorer. Launch the grid again."
            )
        if not self._has_entered_its_code:
            enter_code(self._store, origin.launch)
            self._has_entered_its_code = True
        receive_settings(self._settings.root, dict(origin.settings))
        for preload in origin.launch.preloads:
            pkgutil.resolve_name(preload)()
        main, explorer = unpickled(data)
        program = Program(main)
        program.pin(self._store)
        premises = Premises(unfinished={*agenda.xps.held, *agenda.xps.queued})
        if not _may_propose(agenda):
            premises = premises._replace(proposals=self._store.read_proposals(self._grid))
        return declare(program, explorer, self._grid, origin.asked, self._settings, premises)


def _may_propose(agenda: Agenda) -> bool:
    return any(not patterns for patterns in agenda.scope.patterns)
