"""Telling our YAML sweeps from W&B's, and from the files of tools that we do not read.

A file must show its format by that format's own keys. Else the sweep of any other tool would be
launched as one run, with its keys as the program's arguments.
"""

from collections.abc import Collection, Mapping
from typing import Any

from ...errors import UsageError, unknown

Tree = dict[str, Any]
_WANDB_METHODS = ("grid", "random", "bayes")
_WANDB_KEYS = (
    *("program", "command", "method", "metric", "parameters", "run_cap", "early_terminate"),
    *("entity", "project", "name", "description", "apiVersion", "kind"),
)
_WAY_OUT = "If it is a YAML sweep of gridlib's, add the line `scheduler: {reps_per_version: 1}`."


def is_wandb_sweep(documents: Collection[Tree]) -> bool:
    return len(documents) == 1 and not _fault_as_wandbs(documents)


def experiments_of(documents: Mapping[str, Tree], chosen: list[str]) -> list[str]:
    """The names of those to launch. Raises UsageError unless the file is a YAML sweep."""
    trees = documents.values()
    if not _has_any(trees, {"import": str, "runner": str, "scheduler": dict}):
        if _is_valid_cw2(trees):
            raise UsageError(f"It may be a cw2 file, whose keys have other meanings. {_WAY_OUT}")
        values = (value for tree in trees for key, value in tree.items() if key != "slurm")
        is_one_plain_run = not any(isinstance(value, dict | list) for value in values)
        # Other tools' files have a `name` too, but only this format's are launched as FILE:NAME.
        is_named = chosen and not any(is_wandb_sweep([tree]) for tree in trees)
        if not (is_one_plain_run or is_named or _has_any(trees, {"grid": dict, "ablative": dict})):
            raise UsageError(
                "It is in no format that gridlib reads: see docs/sweeps.md. If it is a Weights & "
                f"Biases sweep: {_fault_as_wandbs(trees)} {_WAY_OUT}"
            )
    if not documents:
        raise UsageError("It has no document.")
    if len(documents) > 1 and not chosen:
        raise UsageError(f"Name one of its experiments after a colon: {', '.join(documents)}")
    return chosen or list(documents)


def _fault_as_wandbs(documents: Collection[Tree]) -> str:
    for document in documents:
        for key in document:
            if key not in _WANDB_KEYS:
                return f"gridlib cannot honour `{key}` at the top of one."
        if document.get("method", "grid") not in _WANDB_METHODS:
            return str(unknown("method", str(document["method"]), _WANDB_METHODS))
    if len(documents) > 1 or any({"method", "parameters"} - tree.keys() for tree in documents):
        return "It must be one document, with a `method` and `parameters`."
    return ""


def _is_valid_cw2(documents: Collection[Tree]) -> bool:
    """cw2 has named documents with `grid` and `ablative` too, so a file can be valid in both."""
    names = [document.get("name") for document in documents]
    has_runs = _has_any(documents, {"repetitions": int, "params": dict, "list": dict})
    has_experiment = any(names) and _has_any(documents, {"path": str}) and has_runs
    imports = (str(document.get("import_path")) for document in documents)
    return has_experiment or "SLURM" in names or any(i.endswith((".yml", ".yaml")) for i in imports)


def _has_any(documents: Collection[Tree], types: Mapping[str, type]) -> bool:
    values = ((document.get(key), types[key]) for document in documents for key in types)
    return any(value and isinstance(value, wanted) for value, wanted in values)
