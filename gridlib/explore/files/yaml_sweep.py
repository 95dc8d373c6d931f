"""A YAML experiment: its versions, their repetitions, their labels and their placeholders."""

from __future__ import annotations

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...errors import UsageError
from ...experiment.placeholders import IN_A_SHELL, PLACEHOLDER, fill, substitute
from ...experiment.tags import CONTEXT, REPETITION, SWEEP
from ...experiment.values import flatten, plain
from ...mains.command import CommandMain
from ...mains.runners import RunnerMain
from ...metrics.trackers import refuse_secrets
from ...settings.sources import merged
from .. import helpers
from ..launcher import Launcher
from .source import Allowance, located
from .yaml_documents import Tree
from .yaml_slurm import LOGS, resources_of, schedule_of

_BLOCKS = ("grid", "ablative", "slurm", "scheduler", "wandb")
_ONLY_FOR_RUNNERS = ("name", "runner", "vars")

KeyPath = tuple[str, ...]


class YamlExperiment:
    def __init__(self, document: Tree) -> None:
        self.document = document
        with located("wandb"):
            _check_tracker(document.get("wandb") or {})
        with located("grid"):
            grid = helpers.product(self._axes("grid"))
        with located("ablative"):
            changes = helpers.ablation(self._axes("ablative"))[1:]
        helpers.check_size(len(grid) * (1 + len(changes)))
        self._versions = [[point] for point in grid]
        self._versions += [[point, change] for point in grid for change in changes]
        with located("scheduler"):
            self._runs, self._packing = schedule_of(document.get("scheduler"), len(self._versions))
            helpers.check_size(self._runs)

    def declare(self, launcher: Launcher) -> None:
        versions = len(self._versions)
        if self._runs < versions:
            note = f"{self._runs} repetitions leave out some of the {versions} versions."
            launcher._declaration.notes.append(note)
        is_for_a_runner = isinstance(launcher._declaration.program.main, RunnerMain)
        seen: Counter[str] = Counter()
        for run in range(self._runs):
            config, label = self._version(run % versions)
            given = {key: value for key, value in config.items() if key not in _BLOCKS}
            context = {}
            if not is_for_a_runner:
                context = {key: given.pop(key) for key in _ONLY_FOR_RUNNERS if key in given}
            params = _leaves(given)
            allowance = Allowance(self._runs)
            allowance.spend([params, context, label])
            known = {"delta_desc": label, "run_id": run}
            frozen = functools.partial(_frozen, config, known, allowance)
            late = {}
            for key, value in params.items():
                filled = frozen(key, value)
                if filled is not value and (filled != value or _is_late(filled)):
                    late[key] = filled
            sweep = {"label": label, "late": late, "wandb": frozen("wandb", config.get("wandb"))}
            tags = {SWEEP: sweep, CONTEXT: flatten(context)}
            identity = json.dumps(plain([params, context]), sort_keys=True)
            self._launcher(launcher, config)(params, tags, {REPETITION: seen[identity]})
            seen[identity] += 1

    def _version(self, number: int) -> tuple[Tree, str]:
        """Its config and its label."""
        config = self.document
        labels = []
        for point in self._versions[number]:
            for key, value in point.items():
                config = merged(config, _tree(json.loads(key), value))
                labels.append(_label(json.loads(key), value))
        return config, "_".join(labels) or "BASE"

    def _launcher(self, launcher: Launcher, config: Tree) -> Launcher:
        declaration = launcher._declaration
        block = config.get("slurm")
        with located("slurm"):
            options = resources_of(_frozen(config, {}, Allowance(self._runs), "slurm", block))
            if block and not block.keys().isdisjoint(LOGS):
                declaration.notes.append(
                    f"{' and '.join(LOGS)} are ignored: each XP has its own log."
                )
            if not isinstance(declaration.program.main, CommandMain):  # It has a rule of its own.
                options["one_task_per_node"] = True
            options["setup"] = [*launcher._binding.resources.setup, *options["setup"]]
            return launcher.slurm(**options, **self._packing).slurm_(**declaration.asked)

    def _axes(self, block: str) -> dict[str, Any]:
        """By their paths as JSON, since a key below `parameters` may itself have dots."""
        tree = self.document.get(block) or {}
        if not isinstance(tree, dict):
            raise UsageError("It must be a mapping.")
        if "scheduler" in tree:
            raise UsageError("scheduler: It is one for all versions, and cannot be swept.")
        axes = dict(_list_leaves(tree, ()))
        for path, values in axes.items():
            if not (isinstance(values, list) and values):
                raise UsageError(
                    f"{'.'.join(map(str, path))}: It must be a list of values, not {values!r}."
                )
        return {json.dumps(path): values for path, values in axes.items()}


def _check_tracker(options: Any) -> None:
    if not isinstance(options, dict):
        raise UsageError("It must be a mapping.")
    refuse_secrets(options)
    for key, value in options.items():
        items = value if isinstance(value, list) else [value]
        if key not in ("config", "settings") and any(isinstance(item, dict) for item in items):
            raise UsageError(f"{key}: It is no option of wandb.init. A sweep needs its own file.")


def _list_leaves(tree: dict[Any, Any], path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _list_leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _tree(path: list[str], value: Any) -> Tree:
    return {path[0]: _tree(path[1:], value) if path[1:] else value}


def _label(path: list[str], value: Any) -> str:
    initials = "".join(word[:1] for word in str(path[-1]).split("_"))
    return "".join(f"{str(parent)[:3]}." for parent in path[:-1]) + f"{initials}{value}"


def _leaves(tree: Tree, prefix: str = "") -> dict[str, Any]:
    """By dotted name. A mapping whose own keys have dots, or are not text, stays whole."""
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        is_tree = isinstance(value, dict) and all(type(k) is str and "." not in k for k in value)
        if is_tree and value:
            leaves |= _leaves(value, f"{prefix}{key}.")
        else:
            leaves[f"{prefix}{key}"] = value
    return leaves


def _frozen(
    config: Tree, known: dict[str, Any], allowance: Allowance, key: str, value: Any, depth: int = 0
) -> Any:
    """With all that the config decides filled in. What only a job knows is left for it."""

    def look_up(match: re.Match[str]) -> str:
        if not match[1].startswith("config["):
            with located(key):
                allowance.spend(fill(match[0], known))
            return match[0]
        found: Any = config
        try:
            for part in re.findall(r"\[([^\]]*)\]", match[1]):
                found = found[int(part)] if isinstance(found, list) else found[part]
            text = format(_frozen(config, known, allowance, key, found, depth + 1), match[2] or "")
        except UsageError:
            raise
        except (LookupError, TypeError, ValueError):
            raise UsageError(f"{key}: The config has nothing that fits {match[0]}.") from None
        with located(key):
            allowance.spend(text or " ")
        return text

    if depth > 8:
        raise UsageError(f"{key}: Its placeholders lead back to themselves, or too far.")
    if not PLACEHOLDER.search(str(value)):
        return value
    try:
        return fill(substitute(plain(value), look_up), known)
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"{key}: {error}.") from None


def _is_late(value: Any) -> bool:
    return any(name in IN_A_SHELL for name, _ in PLACEHOLDER.findall(str(value)))
