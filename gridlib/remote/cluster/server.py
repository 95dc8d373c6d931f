"""The cluster's end of a connection. It serves one request, and ends with the connection."""

import contextlib
import functools
import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ... import __version__
from ...code.trees import Inbox
from ...collector import few_collections
from ...errors import GridlibError, kind_of
from ...progress import drawn_by
from ...settings import receive_settings
from ...store.locks import exclusive
from ...tables.options import TableOptions
from ...tables.table import Table
from ...views.controls import Controls
from ...views.export import strict_json
from ...views.view import View
from ..tables import encode_table
from ..wire import PROTOCOL, Message
from .receiving import receive_code
from .streams import StandardStreams


class Session(View):
    """A request, and the view through which its work reaches the other end."""

    def __init__(self, channel: StandardStreams, request: Message, top: Path) -> None:
        self.channel = channel
        self.request = request
        self.top = top
        self.code_lock = contextlib.ExitStack()
        """Keeps another launch's code away until this one has taken its snapshot."""
        self._sent: Table | None = None

    def ask(self, text: str) -> bool:
        return bool(self.channel.ask("ask", text=text))

    def say(self, message: str) -> None:
        self.channel.send("say", text=message)

    def report(self, fields: Mapping[str, Any]) -> None:
        self.channel.send("report", fields=json.loads(strict_json(fields)))

    def progress(self, label: str, done: int, total: int) -> None:
        self.channel.send("progress", label=label, done=done, total=total)

    def show(self, table: Table) -> None:
        self.send_table(table, "show")

    def finish(self, table: Table) -> None:
        self.send_table(table, "finish")

    def check_dashboard(self, options: TableOptions) -> None:
        """It is the other end that draws."""

    def open_dashboard(self, controls: Controls) -> None:
        self.send_table(controls.table, "dashboard")
        for method, *arguments in iter(self.channel.replies.get, None):
            try:
                value = getattr(controls, method)(*arguments)
                if method == "refresh":
                    self.send_table(controls.table, "keep")
                self.channel.send("result", value=value)
            except (GridlibError, OSError) as error:
                self.channel.send("error", kind=kind_of(error), text=str(error))

    def send_table(self, table: Table, action: str) -> None:
        self.code_lock.close()
        # An interrupt may have cost either end a message, so after one all rows are sent again.
        before = None if self.channel.interrupted else self._sent
        self._sent = table
        self.channel.send("table", action=action, table=encode_table(table, before))

    def enter_project(self) -> None:
        request = self.request
        cwd = Path(os.path.normpath(self.top / request["cwd"]))
        receive_settings(Path(os.path.normpath(self.top / request["root"])), request["settings"])
        sys.argv = request["command_line"]
        if request["code"]:
            inbox = Inbox(self.top)
            inbox.create()
            self.code_lock.enter_context(exclusive(inbox.lock_file, self.top, self.say))
            shutil.rmtree(inbox.incoming, ignore_errors=True)
            inbox.incoming.mkdir()
            want = functools.partial(self.channel.ask, "want", to=str(inbox.incoming))
            receive_code(self.top, request["code"], want)
            cwd.mkdir(parents=True, exist_ok=True)
        os.chdir(cwd if cwd.is_dir() else self.top)


def serve(
    mark: str,
    top: Path,
    handlers: Mapping[str, Callable[[Session], Any]],
    explain: Callable[[Exception], str],
) -> None:
    """`explain` words an error, and prints the traceback if that is the user's."""
    channel = StandardStreams(mark)
    channel.send("hello", protocol=PROTOCOL, version=__version__, rsync=shutil.which("rsync"))
    try:
        session = Session(channel, channel.replies.get(), top.resolve())
        with session.code_lock, few_collections(), drawn_by(session.progress):
            session.enter_project()
            value = handlers[session.request["call"]](session)
        sys.stdout.flush()
        channel.send("result", value=value)
    except KeyboardInterrupt:
        channel.send("error", kind="interrupted")
    except SystemExit as exit:
        channel.send("error", kind="code", text=f"The code exited on the cluster: {exit.code}")
    except Exception as error:
        if text := explain(error):
            channel.send("error", kind=kind_of(error), text=text)
        else:
            text = f"The code raised {type(error).__name__} on the cluster."
            channel.send("error", kind="code", text=text)
    while True:  # The other end may still need the login, for rsync.
        with contextlib.suppress(KeyboardInterrupt):
            channel.replies.get()
