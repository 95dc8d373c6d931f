"""Recognising the files of other tools, whose keys would otherwise become a program's arguments."""

from collections.abc import Collection, Mapping
from typing import Any

from ...errors import UsageError

_TELLTALE_KEYS = {
    "a Weights & Biases sweep": [
        {"parameters", "method"},
        {"parameters", "program"},
        {"parameters", "metric"},
        {"parameters", "command"},
    ],
    "a cw2 file": [
        {"params", "repetitions"},
        {"path", "repetitions"},
        {"params", "list"},
        {"params", "grid", "path"},
        {"list", "repetitions"},
        {"list", "path"},
        {"import_path"},
        {"import_exp"},
        {"reps_per_job"},
        {"reps_in_parallel"},
    ],
    "a seml file": [{"seml"}],
    "an NNI file": [{"searchSpace"}, {"searchSpaceFile"}, {"trialCommand"}],
    "a Determined file": [{"hyperparameters", "searcher"}],
    "an Azure ML sweep": [{"search_space", "sampling_algorithm"}],
    "a Kubernetes or Katib file": [{"apiVersion", "kind"}],
}
_BLOCKS = ("parameters", "params", "list", "hyperparameters", "seml")
"""With a plain value, these are only parameters that have such a name."""
_OWN_KEYS = ("import", "runner")


def refuse_foreign(documents: Collection[Mapping[Any, Any]]) -> None:
    """A file's documents are taken together, since cw2 spreads an experiment over several."""
    is_ours = any(key in document for document in documents for key in _OWN_KEYS)
    if not is_ours and (tool := _tool_of(documents)):
        raise UsageError(
            f"It looks like {tool}, which gridlib does not read. Write the sweep as a grid, or "
            "in one of gridlib's formats: see docs/yaml.md and docs/json.md."
        )


def _tool_of(documents: Collection[Mapping[Any, Any]]) -> str | None:
    found = {
        key: value
        for document in documents
        for key, value in document.items()
        if key not in _BLOCKS or isinstance(value, dict)
    }
    for tool, telltales in _TELLTALE_KEYS.items():
        if telltale := next((keys for keys in telltales if keys <= found.keys()), None):
            return f"{tool} (it has {' and '.join(sorted(telltale))})"
    if any(_has(spec, "values", "value", "distribution") for spec in _values(found, "parameters")):
        return "a Weights & Biases sweep (its parameters have values or a distribution)"
    if "SLURM" in [document.get("name") for document in documents]:
        return "a cw2 file (it has a document called SLURM)"
    if (axes := _values(found, "list")) and all(isinstance(axis, list | dict) for axis in axes):
        return "a cw2 file (it has a block called list)"
    defaults = found["defaults"] if isinstance(found.get("defaults"), list) else []
    if _has(found.get("hydra"), "sweeper") or any(d == "_self_" or _has(d) for d in defaults):
        return "a Hydra config (it has a defaults list or a sweeper)"
    if any(
        _has(spec, "grid_search") for key in found for spec in (found[key], *_values(found, key))
    ):
        return "a Ray Tune file (it has grid_search)"
    return None


def _values(tree: Mapping[Any, Any], key: str) -> list[Any]:
    return list(tree[key].values()) if isinstance(tree.get(key), dict) else []


def _has(value: Any, *keys: str) -> bool:
    """Whether it is a mapping, with one of `keys` if any are named."""
    return isinstance(value, dict) and (not keys or any(key in value for key in keys))
