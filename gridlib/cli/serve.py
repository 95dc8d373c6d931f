"""`python -m gridlib.cli.serve MARK FOLDER`: what ssh starts on a cluster."""

import sys
from pathlib import Path

from ..remote.cluster.listing import serve_listing
from ..remote.cluster.server import Session, serve
from ..remote.notebook import serve_run_grid
from . import explain
from .commands import command_module
from .console import Console
from .flags.parser import Flags


class RemoteConsole(Console):
    def __init__(self, flags: Flags, session: Session) -> None:
        super().__init__(flags)
        self.view = self._session = session
        self.interactive = session.request["interactive"]
        self.resume = session.request.get("resume")

    def ask(self, text: str) -> bool:
        return self._session.ask(text)


def serve_command(session: Session) -> int:
    flags = Flags(**session.request["flags"])
    return command_module(flags.command).run(flags, RemoteConsole(flags, session)) or 0


if __name__ == "__main__":
    handlers = {"command": serve_command, "run_grid": serve_run_grid, "list": serve_listing}
    serve(sys.argv[1], Path(sys.argv[2]), handlers, explain)
