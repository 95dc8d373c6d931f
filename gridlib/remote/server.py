"""The cluster's end of a connection. It serves one request, and ends with the connection."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import __version__
from ..code.trees import Inbox
from ..errors import GridlibError
from ..monitor.desk import Desk
from ..monitor.rows import Board
from ..monitor.table_options import TableOptions
from ..monitor.views import View
from ..progress import drawn_by
from ..settings import receive_settings
from ..store.locks import exclusive
from .boards import BoardWriter
from .line import Line
from .receiving import receive_code
from .wire import PROTOCOL, Message


class Session(View):
    """A request, and the view through which its work reaches the other end."""

    def __init__(self, line: Line, request: Message, top: Path) -> None:
        self.line, self.request, self.top = line, request, top
        self.code_lock = contextlib.ExitStack()
        """Keeps another launch's code away until this one has taken its snapshot."""
        self._writer = BoardWriter(request.get("with_histories", False))
        self._has_bar = False

    def ask(self, text: str) -> bool:
        return bool(self.line.ask("ask", text=text))

    def say(self, message: str) -> None:
        self.line.send("say", text=message)

    def progress(self, label: str, done: int, total: int) -> None:
        if label or self._has_bar:
            self._has_bar = bool(label)
            self.line.send("progress", label=label, done=done, total=total)

    def show(self, board: Board) -> None:
        self.send_board(board, "show")

    def finish(self, board: Board) -> None:
        self.send_board(board, "finish")

    def check_dashboard(self, options: TableOptions) -> None:
        """It is the other end that draws."""

    def open_dashboard(self, desk: Desk) -> None:
        self.send_board(desk.board, "dashboard")
        while call := self.line.receive()["value"]:
            with self.reporting_errors():
                value = getattr(desk, call[0])(*call[1:])
                if call[0] == "refresh":
                    self.send_board(desk.board, "keep")
                self.line.send("result", value=value)

    def send_board(self, board: Board, action: str) -> None:
        self.code_lock.close()
        if self.line.interrupted:  # That may have cost either end a message, so all is sent again.
            self._writer = BoardWriter(self.request.get("with_histories", False))
        self.line.send("board", action=action, **self._writer.changes(board))

    @contextlib.contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (GridlibError, OSError) as error:
            self.line.send("error", kind=type(error).__name__, text=str(error))

    def enter_project(self) -> None:
        request, inbox = self.request, Inbox(self.top)
        root, cwd = (Path(os.path.normpath(self.top / request[key])) for key in ("root", "cwd"))
        receive_settings(root, request["settings"])
        sys.argv = request["command_line"]
        if request["code"]:
            inbox.create()
            self.code_lock.enter_context(exclusive(inbox.lock_file, self.top, self.say))
            shutil.rmtree(inbox.incoming, ignore_errors=True)
            inbox.create()
            receive_code(
                self.top,
                request["code"],
                lambda paths, digests: self.line.ask(
                    "want", paths=paths, digests=digests, to=str(inbox.incoming)
                ),
            )
            cwd.mkdir(parents=True, exist_ok=True)
        os.chdir(cwd if cwd.is_dir() else self.top)


def serve(
    mark: str,
    top: Path,
    handlers: Mapping[str, Callable[[Session], Any]],
    explain: Callable[[Exception], str],
) -> None:
    """`explain` words an error, and prints the traceback if that is the user's."""
    line = Line(mark)
    line.send("hello", protocol=PROTOCOL, version=__version__, rsync=shutil.which("rsync"))
    try:
        session = Session(line, line.receive(), top.resolve())
        with session.code_lock, drawn_by(session.progress):
            session.enter_project()
            value = handlers[session.request["call"]](session)
        sys.stdout.flush()
        line.send("result", value=value)
    except KeyboardInterrupt:
        line.send("error", kind="KeyboardInterrupt")
    except SystemExit as exit:
        line.send("error", kind="", text=f"The code exited on the cluster: {exit.code}")
    except Exception as error:
        kinds = (
            kind.__name__ for kind in type(error).__mro__ if kind.__module__.endswith("errors")
        )
        line.send(
            "error",
            kind=next(kinds, ""),
            text=explain(error) or f"The code raised {type(error).__name__} on the cluster.",
        )
    while True:  # The other end may still need the login, for rsync.
        with contextlib.suppress(KeyboardInterrupt):
            line.receive()
