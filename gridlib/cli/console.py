"""Talking to the person at the terminal, or to the program that reads `--json`."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..errors import ConsentNeeded
from ..settings import Settings
from ..text import without_escapes
from .flags.parser import Flags

if TYPE_CHECKING:
    from ..views.view import View


def say(message: str) -> None:
    print(without_escapes(message), flush=True)


class Console:
    """The user of one command. Over SSH, a subclass stands in for them on the cluster."""

    resume: Mapping[str, Any] | None = None
    """The watch to take up, after a dropped connection."""

    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self.interactive = bool(sys.stdin) and sys.stdin.isatty()

    @functools.cached_property
    def settings(self) -> Settings:
        return self._flags.settings()

    def ask(self, text: str) -> bool:
        print(without_escapes(text), file=sys.stderr)
        if not self.interactive:
            raise ConsentNeeded(
                "There is no terminal to ask on, so nothing was done. To agree, add --yes."
            )
        print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def report(self, **fields: Any) -> None:
        """Add to the one object that `--json` prints."""
        if self._flags.json:
            self.view.report(fields)

    def report_error(self, kind: str, message: str) -> None:
        self.report(error={"kind": kind, "message": message})

    def print_report(self) -> None:
        if self._flags.json:
            from ..views.export import strict_json

            print(strict_json(self.view.data))

    @functools.cached_property
    def view(self) -> View:
        from ..views.view import ExportView, terminal_view

        if self._flags.exports:
            return ExportView(self._flags.format)
        return terminal_view(every_refresh=self._flags.interval is not None)


@contextlib.contextmanager
def stdout_reserved(reserved: bool = True) -> Iterator[None]:
    """Send whatever is printed meanwhile, by the user's code or its libraries, to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    if reserved:
        os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr if reserved else sys.stdout):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(real, 1)
        os.close(real)
