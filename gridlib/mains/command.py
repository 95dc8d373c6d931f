"""A main that is any program, which need not know of gridlib."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UsageError, unknown
from ..experiment.placeholders import fill, in_this_job
from ..experiment.ranks import get_distrib_spec
from ..experiment.resources import SlurmConfig
from ..experiment.tags import PARAMS, join_words
from ..experiment.values import nest, plain
from ..experiment.xp import XP
from ..store.files import replace_file
from .base import Argument, Main, Resolved, uncarriable
from .command_line import STYLES, read, spell
from .subprogram import Scraper, run_subprogram

# shlex's own comments would also cut `a=b#c`.
_COMMENT = re.compile(r"""('[^']*'|"(?:[^"\\]|\\.)*"|\\.)|(?<!\S)#.*""")
_OF_A_SHELL = ("|", "||", "&&", ";", "&", ">", ">>", "<", "2>&1")


class CommandMain(Main):
    def __init__(
        self, command: str | Sequence[str], style: str, scraper: Scraper, *options: Any
    ) -> None:
        super().__init__(command_main, *options)
        self._command = _split(command) if isinstance(command, str) else list(map(str, command))
        if not self._command or not set(self._command).isdisjoint(_OF_A_SHELL):
            raise UsageError(
                f"The command {command!r} must be one program with its arguments, since no shell "
                "runs it. Put anything more in a script."
            )
        if style not in STYLES:
            raise unknown("style", style, STYLES)
        self._style = style
        self._scraper = scraper
        self._reads_file = any("{config}" in word for word in self._command)
        if not self._reads_file and "{args}" not in self._command:
            self._command.append("{args}")
        if any("{args}" in word and word != "{args}" for word in self._command):
            raise UsageError("{args} must be a word of its own in the command.")

    def _to_argv(self, arguments: Sequence[Argument]) -> list[str]:
        params = {}
        for key, value in (argument for argument in arguments if not isinstance(argument, str)):
            try:
                params[key] = plain(value)
            except TypeError as error:
                raise uncarriable(key, error) from None
        argv, unspelt = [], dict(params)
        for argument in arguments:
            if isinstance(argument, str):
                argv += _split(argument)
            elif argument[0] in unspelt:
                argv += spell(argument[0], unspelt.pop(argument[0]), self._style)
        if any("\0" in word for word in argv):
            raise UsageError("A command line cannot hold a NUL character.")
        return join_words(argv, {PARAMS: params} if params else {})

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        exact, loose = read(argv)
        params = tags.get(PARAMS, {})
        command = {"@command": shlex.join(self._command).removesuffix(" '{args}'")}
        # A file, unlike a command line, tells "1" from 1 and false from nothing.
        hashed = command | exact | (params if self._reads_file else {})
        delta = [[key, hashed[key]] for key in sorted(hashed)]
        return Resolved(nest(loose | params), command | loose | params, delta)

    def _arguments_of(self, xp: XP) -> list[Argument]:
        return list(xp._tags[PARAMS].items()) if PARAMS in xp._tags else [shlex.join(xp.argv)]

    def _invoke(self, xp: XP) -> None:
        files, rank = xp._files, get_distrib_spec().rank
        config = files.config_file(files.last_attempt_number())
        if self._reads_file:
            replace_file(config, json.dumps(xp.cfg, indent=2).encode())
        job = in_this_job()
        job_id = "LOCAL" if job["job_id"] == "LOCAL" else f"{job['job_id']}_{job['task_id']}"
        known = {"folder": str(xp.folder), "sig": xp.sig, "job_id": job_id, "config": str(config)}
        words = [xp.argv if word == "{args}" else [fill(word, known)] for word in self._command]
        metrics = files.metrics_file(files.last_attempt_number(), rank)
        run_subprogram([word for part in words for word in part], xp.link, metrics, self._scraper)

    def _help(self) -> str:
        return f"Runs: {shlex.join(self._command)}"


def command_main(
    command: str | Sequence[str],
    *,
    style: str = "--key value",
    scrape: Mapping[str, str] | None = None,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
) -> Main:
    """A main that runs `command` with each XP's parameters as its arguments.

    Args:
        command: It may place `{args}`, `{folder}`, `{sig}`, `{job_id}` and `{config}`.
        style: `"--key value"`, `"--key=value"` or `"key=value"`.
        scrape: For each metric's name, a regular expression that finds it in the output. The
            program may instead append JSON lines to the file that `GRIDLIB_METRICS` names.
    """
    return CommandMain(command, style, Scraper(scrape or {}), dir, exclude, slurm)


def _split(text: str) -> list[str]:
    try:
        joined = text.replace("\r\n", "\n").replace("\\\n", "")
        return shlex.split(_COMMENT.sub(lambda match: match[1] or "", joined))
    except ValueError as error:
        raise UsageError(f"{text!r} cannot be split as a shell would: {error}.") from None
