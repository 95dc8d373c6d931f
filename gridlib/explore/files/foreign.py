"""Recognising the files of other tools, whose keys would otherwise become a program's arguments.

A name alone tells nothing, since a parameter may have any. A tool is known by its files' shape.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...errors import UsageError

Tree = Mapping[Any, Any]

WANDB_METHODS = ("grid", "random", "bayes")
WANDB_KEYS = (
    *("program", "command", "method", "metric", "parameters", "run_cap", "early_terminate"),
    *("entity", "project", "name", "description", "apiVersion", "kind"),
)
_CW2_KEYS = {"name", "path", "repetitions", "iterations", "params", "grid", "list", "ablative"}
_GRIDLIBS_KEYS = ("import", "runner")
_SCHEDULERS_KEYS = {"repetitions", "reps_per_version", "agents_per_job", "reps_per_agent"}
_WAY_OUT = "If it is a YAML file of gridlib's, give one of its documents an `import` or a `runner`."

# In a shape, a type stands for any such value, a tuple for a choice of values, [shape] for a list
# that has such an item, and the key "*" for any key.
_SHAPES: dict[str, list[Any]] = {
    "a cw2 file": [
        {"name": str, "import_exp": str},
        {"name": str, "reps_per_job": int},
        {"name": str, "reps_in_parallel": int},
    ],
    "a seml file": [{"seml": {"executable": str}}, {"seml": dict, "slurm": dict | list}],
    "a Hydra config": [{"hydra": {"sweeper": dict}}, {"defaults": [("_self_",)]}],
}
_SHAPES_WITHOUT_AXES: dict[str, list[Any]] = {
    "a Hydra config": [{"defaults": [{"*": str}]}],
    "an NNI file": [
        {"searchSpace": {"*": dict}},
        {"searchSpaceFile": str, "trialCommand": str},
        {"searchSpacePath": str, "trial": dict},
    ],
    "a Determined file": [{"hyperparameters": dict, "searcher": {"name": str}}],
    "an Azure ML sweep": [{"search_space": {"*": {"type": str}}, "sampling_algorithm": object}],
    "a Comet file": [{"algorithm": str, "parameters": dict, "spec": dict}],
    "a Vertex AI study": [{"studySpec": dict}],
    "a SageMaker tuning job": [{"ParameterRanges": dict}],
    "an Ax or SigOpt file": [
        {"parameters": [{"name": str, "type": str, "bounds": list | dict}]},
        {"parameters": [{"name": str, "type": ("choice",), "values": list}]},
    ],
    "an Amulet file": [
        {"target": dict, "environment": dict, "search": dict},
        {"target": dict, "environment": dict, "jobs": [dict]},
    ],
    "a Polyaxon file": [
        {"kind": ("operation",), "matrix": dict},
        {"kind": ("operation",), "component": dict},
        {"kind": ("component",), "run": dict},
    ],
    "a Kubernetes or Katib file": [{"apiVersion": str, "kind": str, "spec": dict}],
}
"""These tools have no `grid` block, so a file with one is not theirs."""
_SHAPES_AT_ANY_DEPTH: dict[str, Any] = {
    "a Guild file": {"main": str, "flags": dict},
    "an NNI search space": {"_type": str, "_value": list},
    "a Ray Tune file": {"grid_search": list},
}


def is_wandb_sweep(documents: Collection[Tree]) -> bool:
    tree = _together(documents)
    return len(documents) == 1 and not _says_it_is_ours(tree) and _is_wandbs(tree)


def refuse_foreign(documents: Collection[Tree]) -> None:
    tree = _together(documents)
    if _says_it_is_ours(tree):
        return
    if _is_wandbs(tree):
        raise UsageError("It looks like a Weights & Biases sweep. Put it alone in a .yaml file.")
    for place, block in _blocks_in(tree):
        if _is_wandbs(block) and not _is_a_parameter(tree, place, block):
            raise UsageError(
                f"It looks like a Weights & Biases sweep, below the key `{place}`. Put what is "
                f"below that key alone in a .yaml file. {_WAY_OUT}"
            )
    if tool := _tool_of(documents):
        raise UsageError(
            f"It looks like {tool}, which gridlib does not read. Write the sweep as a grid, or "
            f"in one of gridlib's formats: see docs/sweeps.md. {_WAY_OUT}"
        )


def _together(documents: Collection[Tree]) -> Tree:
    """cw2 spreads an experiment over several documents."""
    return {key: value for document in documents for key, value in document.items()}


def _says_it_is_ours(tree: Tree) -> bool:
    has_our_scheduler = not _SCHEDULERS_KEYS.isdisjoint(_mapping(tree, "scheduler"))
    return has_our_scheduler or any(key in tree for key in _GRIDLIBS_KEYS)


def _is_a_parameter(tree: Tree, place: str, block: Tree) -> bool:
    """A block that is built like a W&B sweep may as well configure an augmentation or a prior."""
    if "sweep" in place.lower() or "wandb" in place.lower():
        return False
    if _axes_of(tree):
        return True
    return len(tree) > 1 and not _has_wandbs_method_and_ranges(block)


def _tool_of(documents: Collection[Tree]) -> str | None:
    tree = _together(documents)
    if _is_cw2s(tree) or any(document.get("name") == "SLURM" for document in documents):
        return "a cw2 file"
    if _axes_of(tree):
        return _first_that_fits(tree, _SHAPES)
    for _, block in _blocks_in(tree):
        for tool, shape in _SHAPES_AT_ANY_DEPTH.items():
            if _fits(block, shape):
                return tool
    return _first_that_fits(tree, _SHAPES) or _first_that_fits(tree, _SHAPES_WITHOUT_AXES)


def _first_that_fits(tree: Tree, shapes: Mapping[str, list[Any]]) -> str | None:
    fitting = (tool for tool in shapes if any(_fits(tree, shape) for shape in shapes[tool]))
    return next(fitting, None)


def _is_wandbs(tree: Tree) -> bool:
    """Also if it has a slip, which its reader then names."""
    if _axes_of(tree):
        return False
    if _has_wandbs_method_and_ranges(tree):
        return True
    specs = _mapping(tree, "parameters").values()
    has_method = tree.get("method") in WANDB_METHODS
    has_program = _fits(tree, {"program": str}) or _fits(tree, {"command": list})
    if any(_is_range(spec, {"values", "distribution"}) for spec in specs):
        return True
    if any(map(_is_range, specs)):
        return has_method or has_program or _fits(tree, {"metric": {"name": str}})
    if specs:
        return has_method and all(key in WANDB_KEYS for key in tree)
    # The key `parameters` may be misspelt.
    return has_method and has_program and any(_is_range(block) for _, block in _blocks_in(tree))


def _has_wandbs_method_and_ranges(tree: Tree) -> bool:
    specs = _mapping(tree, "parameters").values()
    return tree.get("method") in WANDB_METHODS and bool(specs) and all(map(_is_range, specs))


def _is_range(
    spec: Any, keys: Collection[str] = ("values", "distribution", "value", "min")
) -> bool:
    """Whether it is what W&B has for a parameter, with one of `keys`."""
    if not isinstance(spec, dict):
        return False
    nested = _mapping(spec, "parameters").values()
    return any(key in spec for key in keys) or any(_is_range(inner, keys) for inner in nested)


def _is_cw2s(tree: Tree) -> bool:
    """cw2 has `grid` too, but its axes are keys of `params`, and not of the document."""
    if str(tree.get("import_path")).endswith((".yml", ".yaml")):
        return True
    axes = _axes_of(tree)
    if any(name in tree for name in axes):
        return False
    has_path = _fits(tree, {"path": str})
    has_params = _fits(tree, {"params": dict})
    has_repetitions = _fits(tree, {"repetitions": int, "name": str})
    varies_params = any(name in _mapping(tree, "params") for name in axes)
    zipped = _mapping(tree, "list").values()
    has_list = bool(zipped) and all(isinstance(axis, list | dict) for axis in zipped)
    signs = sum([has_path, has_params, has_repetitions, varies_params])
    if signs >= 3 or (has_list and signs):
        return True
    return tree.keys() <= _CW2_KEYS and (has_list or (has_repetitions and signs == 2))


def _axes_of(tree: Tree) -> list[Any]:
    return [*_mapping(tree, "grid"), *_mapping(tree, "ablative")]


def _blocks_in(tree: Tree) -> Iterator[tuple[str, Tree]]:
    """Each mapping within it, with its dotted key."""
    for key, value in tree.items():
        for block in value if isinstance(value, list) else [value]:
            if isinstance(block, dict):
                yield str(key), block
                yield from ((f"{key}.{place}", inner) for place, inner in _blocks_in(block))


def _mapping(tree: Tree, key: str) -> Tree:
    value = tree.get(key)
    return value if isinstance(value, dict) else {}


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_has(value, *item) for item in shape.items())
    if isinstance(shape, list):
        return isinstance(value, list) and any(_fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return value in shape
    return isinstance(value, shape)


def _has(tree: Tree, key: str, shape: Any) -> bool:
    return any(_fits(tree[name], shape) for name in tree if key in ("*", name))
