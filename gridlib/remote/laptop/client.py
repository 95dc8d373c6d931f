"""Asking a cluster to do something, showing what it says, and calling again if the line drops."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from ...errors import RemoteError, UsageError, error_of_kind
from ...experiment.state import FAILURES
from ...progress import drawn_by
from ...settings import Settings, launch_dir
from ...tables.table import Table
from ...text import without_escapes
from ...views.view import View
from ..sending import describe_code, project_top, unknown_to_git
from ..tables import decode_table
from ..wire import SILENCE_S, Dropped, Message
from . import rsync
from .connection import connect

LONGEST_PAUSE_S = 60
STEADY_S = 60
"""A connection that has lasted this long starts the count of reconnects afresh."""
PATIENCE_S = 10
"""How long a cluster may be silent after Ctrl-C."""


def prepare_client(
    settings: Settings,
    view: View,
    sends_code: bool = False,
    ask: Callable[[str], bool] = lambda text: False,
) -> "Client":
    _run_first(settings)  # It may push or make some of the code.
    return Client(settings, view, describe_code(settings) if sends_code else {}, ask)


def _run_first(settings: Settings) -> None:
    remote = settings.remote
    assert remote
    for command in remote.before:
        output = None
        with contextlib.suppress(OSError):  # Standard output may be promised to --json.
            output = sys.stderr.fileno()
        done = subprocess.run(command, shell=True, cwd=settings.root, stdout=output)
        if done.returncode:
            raise UsageError(
                f"`{command}` ended with status {done.returncode}, so {remote.host} was not "
                f"called. It is the `before` setting of cluster {remote.name!r}."
            )


class Client:
    def __init__(
        self, settings: Settings, view: View, code: Message, ask: Callable[[str], bool]
    ) -> None:
        """`code` describes what the cluster is to have first."""
        assert settings.remote
        self.remote = settings.remote
        self.code = code
        self.table: Table | None = None
        self.has_printed = False
        self._top = project_top(settings)
        self._settings = settings
        self._view = view
        self._ask = ask
        self._was_interrupted = False

    def call(
        self,
        request: Message,
        repeatable: Callable[[], bool],
        then: Callable[[Any], Any] = lambda result: result,
    ) -> Any:
        """`then` gets the result while the connection is open. A watch is resumed, not repeated."""
        folder = self.remote.project_folder.replace("{project}", self._top.name)
        tries = 0
        while True:
            opened_at = None
            try:
                with connect(self.remote, folder, afresh=tries > 0) as self.channel:
                    opened_at = time.monotonic()
                    self.channel.send("request", value=self._context() | request)
                    with drawn_by(self._view.progress):
                        return then(self.await_result())
            except Dropped as drop:
                if self._was_interrupted:
                    raise KeyboardInterrupt from None
                if not (opened_at or tries):
                    raise RemoteError(str(drop)) from None
                if self._view.dashboard_was_left:
                    raise RemoteError(f"{drop} The jobs go on.") from None
                if opened_at and not (self.table or repeatable()):
                    raise RemoteError(
                        f"{drop}\nThe command may have done a part of its work, so it was not "
                        "repeated. See `gridlib status`. A plain `gridlib grid` completes a launch."
                    ) from None
                was_steady = opened_at and time.monotonic() - opened_at > STEADY_S
                tries = 1 if was_steady else tries + 1
                if tries > self.remote.reconnects:
                    advice = "Any jobs go on. `gridlib status` shows them."
                    raise RemoteError(f"{drop}\n{advice}") from None
                cause = str(drop).partition("\n")[0]
            finally:
                self._view.close()
            pause_s = min(2 ** (tries - 1), LONGEST_PAUSE_S)
            self._view.say(f"{cause} Try {tries} of {self.remote.reconnects} in {pause_s} s.")
            time.sleep(pause_s)

    def await_result(self) -> Any:
        while True:
            try:
                message = self.channel.receive(PATIENCE_S if self._was_interrupted else SILENCE_S)
                if message["type"] in ("result", "error"):
                    break
                self._handle(message)
            except KeyboardInterrupt:
                if self._was_interrupted:
                    raise
                self._was_interrupted = True
                self.channel.send("interrupt")
        if message["type"] == "result":
            return message["value"]
        if message["kind"] == "interrupted":
            raise KeyboardInterrupt
        raise error_of_kind(message["kind"], without_escapes(message["text"]))

    def _handle(self, message: Message) -> None:
        view = self._view
        match message["type"]:
            case "print":
                view.progress("", 0, 0)
                stream = sys.stderr if message["stream"] == 2 else sys.stdout
                print(without_escapes(message["text"]), end="", file=stream, flush=True)
                self.has_printed |= message["stream"] == 1
            case "say":
                view.say(message["text"])
            case "report":
                view.report(message["fields"])
            case "progress":
                view.progress(message["label"], message["done"], message["total"])
            case "table":
                self.table = decode_table(message["table"], self.table)
                self._draw(self.table, message["action"])
            case "ask":
                view.progress("", 0, 0)
                self.channel.send("reply", value=bool(self._ask(message["text"])))
            case "want":
                view.progress("", 0, 0)
                self.channel.send("reply", value=self._send_code(message))

    def _draw(self, table: Table, action: str) -> None:
        if action == "finish":
            self._view.finish(table)
        elif action == "show":
            with drawn_by(None):  # A bar would garble what is drawn in place.
                self._view.show(table)
        elif action == "dashboard":
            with drawn_by(None):
                self._view.open_dashboard(RemoteControls(self))
            self.channel.send("reply", value=None)

    def _context(self) -> Message:
        context: Message = {
            "settings": self.remote.settings,
            "root": os.path.relpath(self._settings.root, self._top),
            "cwd": os.path.relpath(launch_dir(), self._top),
            "command_line": sys.argv,
            "code": self.code,
        }
        if self.table:
            rows = [(row.index, row.sig) for row in self.table.rows]
            failed = [row.sig for row in self.table.rows if row.state in FAILURES]
            context |= {"code": None, "resume": {"rows": rows, "failed": failed}}
        return context

    def _send_code(self, message: Message) -> list[str]:
        if not set(message["paths"]) <= self.code.get("files", {}).keys():
            raise RemoteError(f"{self.remote.host} asks for files that it was not offered.")
        edits = unknown_to_git(self._top, message["digests"])
        if message["paths"] and not edits:
            rsync.send(self.channel, self._top, message["to"], message["paths"])
        return edits


class RemoteControls:
    """A dashboard's `Controls`, each of whose methods is called on the cluster."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def table(self) -> Table:
        assert self._client.table
        return self._client.table

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            self._client.channel.send("reply", value=[method, *arguments])
            return self._client.await_result()

        return call
