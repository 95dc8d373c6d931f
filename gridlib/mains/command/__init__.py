"""A main that is any program, which need not know of gridlib."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import UsageError, unknown
from ...experiment.attempt.distrib_spec import get_distrib_spec
from ...experiment.core import Experiment
from ...experiment.placeholders import fill, in_this_job, with_folder
from ...experiment.resources import SlurmConfig
from ...experiment.tags import PARAMS, join_words, split_words
from ...experiment.values import nest
from ...secrets import file_mode
from ...store.files import replace_file
from ..base import Main
from ..delivery import Argument, Spelling, carried
from ..kind import Resolved
from .launchers import launcher_variables, starts_ranks, traps_signals
from .subprogram import Scraper, run_subprogram
from .words import STYLES, left_out, names_in_words, read, spell

# shlex's own comments would also cut `a=b#c`.
_COMMENT = re.compile(r"""('[^']*'|"(?:[^"\\]|\\.)*"|\\.)|(?<!\S)#.*""")
_OF_A_SHELL = ("|", "||", "&&", ";", "&", ">", ">>", "<", "2>&1")


class CommandMain(Main):
    _cure = "Give it as a parameter both times, or use the style --no-key."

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

    def _spell(self, arguments: Sequence[Argument]) -> Spelling:
        """Words stay, since a program may take a flag several times. A parameter is spelt once."""
        params: dict[str, Any] = {}
        declared: dict[str, Any] = {}
        parts: list[str | list[str]] = []
        for argument in arguments:
            if isinstance(argument, str):
                parts.append(words := _split(argument))
                said = read(words)[1]
                for key in [key for key in params if said.keys() & names_in_words(key)]:
                    params[key] = said.get(names_in_words(key)[0], False)
            else:
                key, value = argument[0], carried(*argument)
                if self._style == "--no-key" and isinstance(value, bool):
                    parts = [_without_flags(key, part) for part in parts]
                if key not in params or params[key] is not declared[key]:
                    parts = [*(part for part in parts if part != key), key]
                params[key] = declared[key] = value
        spelt = (spell(p, declared[p], self._style) if type(p) is str else p for p in parts)
        argv = [word for part in spelt for word in part]
        if any("\0" in word for word in argv):
            raise UsageError("A command line cannot hold a NUL character.")
        last = {key: value for key, value in declared.items() if value is params[key]}
        return Spelling(join_words(argv, {PARAMS: params} if params else {}), last)

    def _received(self, xp: Experiment, key: str) -> Any:
        """No word can take back an earlier one, so a value that is left out may not count."""
        value = xp.config[key]
        if spell(key, value, self._style) or "{args}" not in self._command:
            return value
        return read(xp.argv)[1].get(names_in_words(key)[0], value)

    def _refuse_unclear(self, xp: Experiment) -> None:
        for key, value in left_out(xp).items():
            if self._style == "--flag" or (value is None and self._style == "--no-key"):
                continue
            name = key.lstrip("-")
            lines = [
                f"{key}={value} would be left out of the command line, and the program may have "
                "another default. Choose a style (in Python, the one in brackets):",
                f'  --style flag    ("--flag")       leave it out: the default is {value}',
                f'  --style equals  ("--key=value")  pass --{name}={json.dumps(value)}',
            ]
            if value is False and self._style != "--no-key":
                lines.append(f'  --style no-key  ("--no-key")     pass --no-{name}')
            raise UsageError("\n".join(lines))

    def _in_folder(self, xp: Experiment, folder: str) -> tuple[list[str], dict[str, Any]]:
        return join_words(with_folder(xp.argv, folder), with_folder(xp.tags, folder)), {}

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        exact, loose = read(argv)
        params = tags.get(PARAMS, {})
        command = {"@command": shlex.join(self._command).removesuffix(" '{args}'")}
        # A file, unlike a command line, tells "1" from 1 and false from nothing.
        hashed = command | exact | (params if self._reads_file else {})
        delta = [[key, hashed[key]] for key in sorted(hashed)]
        return Resolved(nest(loose | params), command | loose | params, delta)

    def _arguments_of(self, xp: Experiment) -> list[Argument]:
        params: list[Argument] = list(xp.tags.get(PARAMS, {}).items())
        is_all = split_words(self._spell(params).argv)[0] == xp.argv
        return params if is_all else [shlex.join(xp.argv)]

    def _resource_options(self) -> dict[str, Any]:
        options = {"one_task_per_node": True} if starts_ranks(self._command) else {}
        return options | super()._resource_options()

    def _command_of(self, xp: Experiment) -> list[str]:
        return [*self._command, *xp.argv]

    def _invoke(self, xp: Experiment) -> None:
        files, rank = xp.files, get_distrib_spec().rank
        number = files.last_attempt_number()
        words, env = self._call(xp, files.config_file(number))
        if is_launcher := starts_ranks(words):
            env |= launcher_variables(words)
        needs_sigterm = is_launcher and not traps_signals(words)
        metrics = files.metrics_file(number, rank)
        run_subprogram(words, env, xp.link, metrics, self._scraper, needs_sigterm)

    def _call(self, xp: Experiment, config: Path) -> tuple[list[str], dict[str, str]]:
        """The command's words, and what it adds to the environment."""
        if self._reads_file:
            replace_file(config, json.dumps(xp.cfg, indent=2).encode(), mode=file_mode(xp.cfg))
        job = in_this_job()
        job_id = "LOCAL" if job["job_id"] == "LOCAL" else f"{job['job_id']}_{job['task_id']}"
        known = {"folder": str(xp.folder), "sig": xp.sig, "job_id": job_id, "config": str(config)}
        words = [xp.argv if word == "{args}" else [fill(word, known)] for word in self._command]
        return [word for part in words for word in part], {}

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
    name: str | None = None,
    metrics_from: str | Sequence[str] = (),
) -> Main:
    """A main that runs `command` with each XP's parameters as its arguments.

    Args:
        command: It may place `{args}`, `{folder}`, `{sig}`, `{job_id}` and `{config}`.
        style: `"--key value"`, which refuses False and None; `"--flag"`, which leaves them out;
            `"--no-key"`, which passes False as that flag; `"--key=value"`; or `"key=value"`.
        scrape: For each metric's name, a regular expression that finds it in the output. The
            program may instead append JSON lines to the file that `GRIDLIB_METRICS` names.
    """
    return CommandMain(
        command, style, Scraper(scrape or {}), dir, exclude, slurm, name, metrics_from
    )


def _without_flags(key: str, part: str | list[str]) -> str | list[str]:
    """Or `--amp --no-amp` and its reverse would share a signature."""
    flags = [f"--{name}" for name in names_in_words(key)]
    return part if isinstance(part, str) else [word for word in part if word not in flags]


def _split(text: str) -> list[str]:
    try:
        joined = text.replace("\r\n", "\n").replace("\\\n", "")
        return shlex.split(_COMMENT.sub(lambda match: match[1] or "", joined))
    except ValueError as error:
        raise UsageError(f"{text!r} cannot be split as a shell would: {error}.") from None
