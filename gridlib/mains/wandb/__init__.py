"""Mains that call their program as an agent of a W&B sweep would, with no account."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import UsageError, import_extra, unknown
from ...experiment.attempt.distrib_spec import get_distrib_spec
from ...experiment.core import Experiment
from ...experiment.environment import reads_the_environment
from ...experiment.placeholders import with_folder
from ...experiment.resources import ACTIVATED
from ...experiment.tags import PARAMS
from ...experiment.values import nest
from ...secrets import MARK, file_mode, mark_of, secrets_in
from ...store.files import replace_file
from ..command import CommandMain
from ..command.subprogram import Scraper
from ..delivery import Resolved
from .recording import recorded

USUAL_COMMAND = ("${env}", "${interpreter}", "${program}", "${args}")

_MACRO = re.compile(r"\$\{(envvar:)?([^{}]*)\}")
_OF_ONE_WORD = ("env", "interpreter", "program", "args_json", "args_json_file")
_SPELLINGS = {
    "${args}": ["--{key}={value}"],
    "${args_no_hyphens}": ["{key}={value}"],
    "${args_no_equals}": ["--{key}", "{value}"],
    "${args_append_hydra}": ["+{key}={value}"],
    "${args_override_hydra}": ["++{key}={value}"],
    "${args_no_boolean_flags}": ["--{key}={value}"],
}


class WandbCommand(CommandMain):
    """A command whose `wandb.config` has the parameters, and whose `wandb.log` is the history."""

    def __init__(
        self,
        command: str | Sequence[str],
        style: str,
        scraper: Scraper,
        groups: Collection[str],
        env: Mapping[str, str],
    ) -> None:
        """The parameters below each of `groups` reach the program together, as one dict."""
        super().__init__(command, style, scraper, None, (), None, None)
        self._groups = sorted(groups)
        self._env = dict(env)

    def _invoke(self, xp: Experiment) -> None:
        with recorded(_notes_file(xp), xp, self._scraper.patterns):
            super()._invoke(xp)

    def _call(self, xp: Experiment, config: Path) -> tuple[list[str], dict[str, str]]:
        words, env = super()._call(xp, config)
        return words, env | self._as_an_agent(xp, config)

    def _as_an_agent(self, xp: Experiment, config: Path) -> dict[str, str]:
        """Write the file that `wandb.config` is read from, and return the program's variables."""
        yaml = import_extra("yaml", "yaml")  # JSON would not do: YAML reads its 1e-05 as text.
        params = self._params(xp)
        params_file = config.with_suffix(".yaml")
        text = yaml.safe_dump({key: {"value": value} for key, value in params.items()})
        replace_file(params_file, text.encode(), mode=file_mode(params))
        if xp.secrets:  # W&B saves the config and the command line there.
            (xp.folder / "wandb").mkdir(mode=0o700, exist_ok=True)
        defaults = {
            "WANDB_MODE": "offline",
            "WANDB_DIR": str(xp.folder),
            "WANDB_SWEEP_ID": "gridlib",
            "WANDB_X_TRANSACTION_LOG_FLUSH_INTERVAL": "0.1",
            **self._env,
        }
        paths = [str(Path(__file__).with_name("shim")), os.environ.get("PYTHONPATH")]
        return {name: os.environ.get(name, value) for name, value in defaults.items()} | {
            "WANDB_SWEEP_PARAM_PATH": str(params_file),
            "GRIDLIB_WANDB_NOTES": str(_notes_file(xp)),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }

    def _params(self, xp: Experiment) -> dict[str, Any]:
        params = with_folder(xp.tags.get(PARAMS, {}), str(xp.folder))
        grouped = {k: v for k, v in params.items() if k.partition(".")[0] in self._groups}
        return {k: v for k, v in params.items() if k not in grouped} | nest(grouped)


class WandbMain(WandbCommand):
    """The `command` of a sweep file, with its macros."""

    def __init__(
        self,
        command: Sequence[str],
        scraper: Scraper,
        groups: Collection[str],
        env: Mapping[str, str],
    ) -> None:
        for word in set(command).difference(_SPELLINGS):
            for of_a_variable, name in _MACRO.findall(word):
                if not of_a_variable and name not in _OF_ONE_WORD:
                    raise unknown("macro", name, [*_OF_ONE_WORD, *(m[2:-1] for m in _SPELLINGS)])
        super().__init__(["{config}"], "--key=value", scraper, groups, env)
        self._command = list(command)

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        resolved = super()._resolve(argv, tags)
        name = resolved.config["@command"]
        match self._command:
            case ["${env}", "${interpreter}", program, "${args}"]:
                name = program
        if self._groups:
            name += f" with {', '.join(self._groups)} nested"
        named = {"@command": f"W&B: {name}"}
        delta = [list(item) for item in (dict(resolved.delta) | named).items()]
        config = resolved.config | named
        written = {}
        # A variable is compared as a default is, so that old results never stand for a new value.
        for variable in _users_variables(self._command):
            key = f"@envvar:{variable}"
            config[key] = written[key] = f"${{env:{variable}}}"  # If not set, it is the job's.
            if variable in os.environ:  # Its value may be private.
                config[key] = MARK.sub(r"a value with the digest \1", mark_of(os.environ[variable]))
        return Resolved(resolved.cfg, config, delta, written)

    def _call(self, xp: Experiment, config: Path) -> tuple[list[str], dict[str, str]]:
        params = self._params(xp)
        replace_file(config, json.dumps(params).encode(), mode=file_mode(params))
        env = self._as_an_agent(xp, config)
        variables = os.environ | env
        values = {
            "env": "/usr/bin/env",
            "interpreter": os.environ.get(ACTIVATED) or sys.executable,
            "args_json": json.dumps(params),
            "args_json_file": str(config),
        }

        def expanded(macro: re.Match[str]) -> str:
            if not macro[1]:
                return values[macro[2]]
            if macro[2] not in variables:
                raise UsageError(f"The command has {macro[0]}, and that variable is not set.")
            return variables[macro[2]]

        words = []
        for word in self._command:
            if word in _SPELLINGS:
                words += [part for item in params.items() for part in _spelt(word, *item)]
            else:
                words.append(_MACRO.sub(expanded, word))
        return words, env


def _spelt(macro: str, key: str, value: Any) -> list[str]:
    if macro == "${args_no_boolean_flags}" and isinstance(value, bool):
        return [f"--{key}"] if value else []
    return [word.format(key=key, value=value) for word in _SPELLINGS[macro]]


def _users_variables(command: Sequence[str]) -> Iterator[str]:
    """Those of the command that may change a result."""
    for name in re.findall(r"\$\{envvar:([^{}]*)\}", " ".join(command)):
        is_set_for_the_job = name in ("PATH", "PYTHONPATH") or name.startswith("WANDB_")
        is_secret = secrets_in({name: os.environ.get(name)})
        if reads_the_environment(f"${{env:{name}}}") and not (is_set_for_the_job or is_secret):
            yield name


def _notes_file(xp: Experiment) -> Path:
    return xp.files.wandb_notes_file(xp.files.last_attempt_number(), get_distrib_spec().rank)
