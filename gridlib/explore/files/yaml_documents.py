"""The named documents of YAML files, with their dotted keys nested and their imports merged.

A file must show its format by that format's own keys. Else the sweep of any other tool would be
launched as one run, with its keys as the program's arguments.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import UsageError, import_extra, refuse_unknown, unknown
from ...settings.sources import merged
from .source import MAX_DEPTH, MAX_EXPANDED_BYTES, TOO_DEEP, check_depth, located, read_text

MAX_VALUES = 200_000
"""In one file, once its aliases are expanded."""

Tree = dict[str, Any]

_LOOKS_LIKE_A_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+")
_TAG = "tag:yaml.org,2002:"
_WANDB_METHODS = ("grid", "random", "bayes")
_WANDB_KEYS = (
    *("program", "command", "method", "metric", "parameters", "run_cap", "early_terminate"),
    *("entity", "project", "name", "description", "apiVersion", "kind"),
)
_WAY_OUT = "If it is a YAML sweep of gridlib's, add the line `scheduler: {reps_per_version: 1}`."


class _Document(NamedTuple):
    tree: Tree
    notes: list[str]
    """Of likely slips."""


class Library:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._files: dict[Path, dict[str, _Document]] = {}
        self._resolved: dict[tuple[Path, str], Tree] = {}

    def documents(self, path: Path) -> dict[str, Tree]:
        real_path = path.resolve()
        if real_path not in self._files:
            documents = _parse(path, is_wandbs=False)
            if is_wandb_sweep([document.tree for document in documents.values()]):
                documents = _parse(path, is_wandbs=True)
            self._files[real_path] = documents
        return {name: document.tree for name, document in self._files[real_path].items()}

    def resolve(self, path: Path, name: str, importers: tuple[tuple[Path, str], ...] = ()) -> Tree:
        """The document beats its first import, which beats later ones."""
        key = (path.resolve(), name)
        if key in importers:
            raise UsageError(f"{name} imports itself, by way of this chain.")
        if key in self._resolved:
            return self._resolved[key]
        documents = self.documents(path)
        if importers and is_wandb_sweep(documents.values()):
            raise UsageError("It is a Weights & Biases sweep, which can only be launched.")
        refuse_unknown("experiment", [name], documents)
        self.notes += self._files[path.resolve()][name].notes
        tree = dict(documents[name])
        imports = tree.pop("import", None) or ""
        if not isinstance(imports, str):
            raise UsageError("import: It must be text, with commas between the names.")
        for item in filter(None, map(str.strip, imports.split(","))):
            file, _, base = item.removeprefix("$").partition(":")
            with located(f"import {item}"):
                source = path.parent / file if file else path
                tree = merged(self.resolve(source, base or "DEFAULT", (*importers, key)), tree)
        self._resolved[key] = tree
        return tree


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


def _parse(path: Path, is_wandbs: bool) -> dict[str, _Document]:
    yaml = import_extra("yaml", "yaml")
    documents: dict[str, _Document] = {}
    try:
        loader = yaml.SafeLoader(read_text(path))
        roots = []
        while loader.check_node():
            roots.append(loader.get_node())
        _nodes_in(roots)  # The limits are for the whole file.
        for root in roots:
            notes = [f"{path}, {slip}" for slip in _slips_in(root, is_wandbs)]
            tree = loader.construct_document(root)
            if tree is None:
                continue
            with located(f"line {root.start_mark.line + 1}"):
                if not isinstance(tree, dict):
                    raise UsageError("A document must be a mapping.")
                name = str(tree.get("name", "DEFAULT"))
                if name in documents:
                    raise UsageError(f"A second document is called {name}. Give it a `name`.")
                documents[name] = _Document(_undotted(tree), notes)
                check_depth(documents[name].tree)
    except UsageError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        message = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise UsageError(f"It is not valid YAML: {message}") from None
    return documents


def _nodes_in(roots: list[Any]) -> list[Any]:
    """A node counts once for each alias that leads to it."""
    nodes = list(roots)
    characters = 0
    for node in nodes:
        if node.id == "scalar":
            characters += len(node.value)
        else:
            nodes += node.value if node.id == "sequence" else itertools.chain(*node.value)
        if len(nodes) > MAX_VALUES or characters > MAX_EXPANDED_BYTES:
            raise UsageError(
                f"With its aliases it has more than {MAX_VALUES:,} values, or "
                f"{MAX_EXPANDED_BYTES >> 20} MB of text."
            )
    return sorted(set(nodes), key=lambda node: node.start_mark.index)


def _slips_in(root: Any, is_wandbs: bool) -> Iterator[str]:
    """On the way, it gives each value a type that a parameter can have."""
    for node in _nodes_in([root]):
        line = f"line {node.start_mark.line + 1}"
        if node.tag in (f"{_TAG}timestamp", f"{_TAG}value"):
            node.tag = f"{_TAG}str"
        if node.tag in (f"{_TAG}binary", f"{_TAG}set"):
            raise UsageError(f"{line}: Parameters cannot be bytes or sets.")
        is_bare_text = node.id == "scalar" and not node.style and node.tag == f"{_TAG}str"
        if node.id == "mapping":
            keys = Counter(k.value for k, _ in node.value if k.id == "scalar" and k.value != "<<")
            doubles = [key for key in keys if keys[key] > 1]
            yield from (f"{line}: {key} is given twice, and the last counts." for key in doubles)
        elif is_bare_text and _LOOKS_LIKE_A_NUMBER.fullmatch(node.value):
            if is_wandbs:  # Its files are full of 1e-4.
                node.tag = f"{_TAG}float"
            else:
                yield f"{line}: YAML reads {node.value} as text. A number is written as 1.0e-3 is."


def _undotted(tree: dict[Any, Any]) -> Tree:
    nested: Tree = {}
    for key, value in tree.items():
        name, *parts = key.split(".") if isinstance(key, str) else [key]
        if len(parts) > MAX_DEPTH:
            raise UsageError(TOO_DEEP)
        item = {".".join(parts): value} if parts else value
        if isinstance(item, dict) and name != "parameters":
            item = _undotted(item)
        nested |= merged({name: nested.get(name)}, {name: item})
    return nested
