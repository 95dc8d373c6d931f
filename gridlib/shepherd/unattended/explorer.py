"""Running the explorer that a launch has stored, in that launch's code."""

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
from ..declare.declare import Premises, declare


class StoredExplorer:
    def __init__(self, workspace: Workspace, grid: str) -> None:
        self._workspace = workspace
        self._grid = grid
        self._has_entered_its_code = False

    def declare(self, agenda: Agenda) -> Declaration:
        environment = dict(os.environ)
        try:
            return self._declare(agenda)
        finally:
            os.environ.clear()  # Jobs inherit it, and they enter their code themselves.
            os.environ.update(environment)

    def _declare(self, agenda: Agenda) -> Declaration:
        store = self._workspace.store
        settings = self._workspace.settings
        origin = agenda.origin
        data = store.agenda(self._grid).explorer_file.read_bytes()
        if not data:
            raise UsageError(
                "The store has no copy of this grid's explorer. Launch the grid again."
            )
        if not self._has_entered_its_code:
            enter_code(store, origin.launch)
            self._has_entered_its_code = True
        receive_settings(settings.root, dict(origin.settings))
        for preload in origin.launch.preloads:
            pkgutil.resolve_name(preload)()
        main, explorer = unpickled(data)
        program = Program(main)
        program.pin(store)
        may_propose = [] in agenda.scope.patterns
        proposals = None if may_propose else store.read_proposals(self._grid)
        premises = Premises({*agenda.xps.held, *agenda.xps.queued}, proposals=proposals)
        declaration = declare(program, explorer, self._grid, origin.asked, settings, premises)
        outlook = declaration.outlook
        if outlook.searches and not may_propose:
            outlook.searches = []
            outlook.notes.append("A search goes on only after a launch without patterns.")
            for race in declaration.races:
                race.to_come = 0
        return declaration
