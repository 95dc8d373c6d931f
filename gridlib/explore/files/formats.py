"""Which of the two YAML formats a file is in.

It must show that by the format's own keys. Else the sweep of any other tool would be launched as
one run, with its keys as the program's arguments.
"""

from collections.abc import Collection, Mapping
from typing import Any

from ...errors import UsageError, unknown

WANDB_METHODS = ("grid", "random", "bayes")
WANDB_KEYS = (
    *("program", "command", "method", "metric", "parameters", "run_cap", "early_terminate"),
    *("entity", "project", "name", "description", "apiVersion", "kind"),
)
_OUR_KEYS = {"import": str, "runner": str, "scheduler": dict}
_AXES = {"grid": dict, "ablative": dict}
_WAY_OUT = "If it is a YAML sweep of gridlib's, add the line `scheduler: {reps_per_version: 1}`."

Documents = Collection[Mapping[str, Any]]


def is_wandb_sweep(documents: Documents) -> bool:
    if len(documents) != 1:
        return False
    (document,) = documents
    is_whole = "parameters" in document and document.get("method") in WANDB_METHODS
    return is_whole and all(key in WANDB_KEYS for key in document)


def check_is_a_yaml_sweep(documents: Documents, is_chosen_by_name: bool) -> None:
    """Other tools' files have a `name` too, but only this format's are launched as FILE:NAME."""
    if _has_any(documents, _OUR_KEYS):
        return
    if _is_valid_cw2(documents):
        raise UsageError(f"It may be a cw2 file, whose keys have other meanings. {_WAY_OUT}")
    values = (value for document in documents for key, value in document.items() if key != "slurm")
    is_one_plain_run = not any(isinstance(value, dict | list) for value in values)
    has_wandbs = any(is_wandb_sweep([document]) for document in documents)
    if is_one_plain_run or _has_any(documents, _AXES) or (is_chosen_by_name and not has_wandbs):
        return
    raise UsageError(
        "It is in no format that gridlib reads: see docs/sweeps.md. If it is a Weights & Biases "
        f"sweep: {_fault_as_wandbs(documents)} {_WAY_OUT}"
    )


def _fault_as_wandbs(documents: Documents) -> str:
    for document in documents:
        for key in document:
            if key not in WANDB_KEYS:
                return f"gridlib cannot honour `{key}` at the top of one."
        if document.get("method", "grid") not in WANDB_METHODS:
            return str(unknown("method", str(document["method"]), WANDB_METHODS))
    return "It must be one document, with a `method` and `parameters`."


def _is_valid_cw2(documents: Documents) -> bool:
    """cw2 has named documents with `grid` and `ablative` too, so a file can be valid in both."""
    names = [document.get("name") for document in documents]
    has_runs = _has_any(documents, {"repetitions": int, "params": dict, "list": dict})
    has_experiment = any(names) and _has_any(documents, {"path": str}) and has_runs
    imports = (str(document.get("import_path")) for document in documents)
    return has_experiment or "SLURM" in names or any(i.endswith((".yml", ".yaml")) for i in imports)


def _has_any(documents: Documents, types: Mapping[str, type]) -> bool:
    values = ((document.get(key), types[key]) for document in documents for key in types)
    return any(value and isinstance(value, wanted) for value, wanted in values)
