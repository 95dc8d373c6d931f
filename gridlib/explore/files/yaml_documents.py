"""The named documents of YAML files, with their dotted keys nested and their imports merged."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import UsageError, import_extra, unknown
from ...settings.sources import merged
from .formats import is_wandb_sweep
from .source import MAX_DEPTH, MAX_EXPANDED_BYTES, TOO_DEEP, check_depth, located, read_text

MAX_VALUES = 200_000
"""In one file, once its aliases are expanded."""

Tree = dict[str, Any]

_LOOKS_LIKE_A_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+")
_TAG = "tag:yaml.org,2002:"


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
        key = (path.resolve(), name)
        if key in importers:
            raise UsageError(f"{name} imports itself, by way of this chain.")
        if len(importers) > MAX_DEPTH:
            raise UsageError(TOO_DEEP)
        if key not in self._resolved:
            documents = self.documents(path)
            if importers and is_wandb_sweep(documents.values()):
                raise UsageError("It is a Weights & Biases sweep, which can only be launched.")
            if name not in documents:
                raise unknown("experiment", name, documents)
            self.notes += self._files[path.resolve()][name].notes
            self._resolved[key] = self._with_imports(documents[name], path, (*importers, key))
        return self._resolved[key]

    def _with_imports(self, tree: Tree, path: Path, chain: tuple[tuple[Path, str], ...]) -> Tree:
        """The document beats its first import, which beats later ones."""
        tree = dict(tree)
        imports = tree.pop("import", None) or ""
        if not isinstance(imports, str):
            raise UsageError("import: It must be text, with commas between the names.")
        for item in filter(None, map(str.strip, imports.split(","))):
            file, _, name = item.removeprefix("$").partition(":")
            with located(f"import {item}"):
                source = path.parent / file if file else path
                tree = merged(self.resolve(source, name or "DEFAULT", chain), tree)
        return tree


def _parse(path: Path, is_wandbs: bool) -> dict[str, _Document]:
    yaml = import_extra("yaml", "yaml")
    text = read_text(path)
    documents: dict[str, _Document] = {}
    total = _Size(0, 0)
    try:
        loader = yaml.SafeLoader(text)
        while loader.check_node():
            node = loader.get_node()
            notes: list[str] = []
            total = _sum([total, _inspect(node, {}, notes, is_wandbs)])
            if total.values > MAX_VALUES or total.characters > MAX_EXPANDED_BYTES:
                raise UsageError(
                    f"With its aliases it has more than {MAX_VALUES:,} values, or "
                    f"{MAX_EXPANDED_BYTES >> 20} MB of text."
                )
            tree = loader.construct_document(node)
            if tree is None:
                continue
            with located(f"line {node.start_mark.line + 1}"):
                if not isinstance(tree, dict):
                    raise UsageError("A document must be a mapping.")
                name = str(tree.get("name", "DEFAULT"))
                if name in documents:
                    raise UsageError(f"A second document is called {name}. Give it a `name`.")
                documents[name] = _Document(undotted(tree), [f"{path}, {note}" for note in notes])
                check_depth(documents[name].tree)
    except UsageError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        message = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise UsageError(f"It is not valid YAML: {message}") from None
    return documents


class _Size(NamedTuple):
    values: int
    characters: int


def _sum(sizes: list[_Size]) -> _Size:
    return _Size(*map(sum, zip(*sizes, strict=True)))


def _inspect(node: Any, sizes: dict[int, _Size], notes: list[str], is_wandbs: bool) -> _Size:
    """How much a node stands for, without expanding it. Notes likely slips on the way."""
    if id(node) in sizes:
        return sizes[id(node)]
    line = f"line {node.start_mark.line + 1}"
    sizes[id(node)] = _Size(MAX_VALUES, 0)  # Stays if the node contains itself.
    children = node.value if node.id == "sequence" else []
    if node.tag in (f"{_TAG}timestamp", f"{_TAG}value"):
        node.tag = f"{_TAG}str"
    if node.tag in (f"{_TAG}binary", f"{_TAG}set"):
        raise UsageError(f"{line}: Parameters cannot be bytes or sets.")
    is_bare_text = node.id == "scalar" and not node.style and node.tag == f"{_TAG}str"
    if node.id == "mapping":
        children = [child for pair in node.value for child in pair]
        keys = Counter(k.value for k, _ in node.value if k.id == "scalar" and k.value != "<<")
        notes += [f"{line}: {k} is given twice, and the last counts." for k in keys if keys[k] > 1]
    elif is_bare_text and _LOOKS_LIKE_A_NUMBER.fullmatch(node.value):
        if is_wandbs:  # Its files are full of 1e-4.
            node.tag = f"{_TAG}float"
        else:
            slip = f"YAML reads {node.value} as text. A number is written as 1.0e-3 is."
            notes.append(f"{line}: {slip}")
    itself = _Size(1, len(node.value) if node.id == "scalar" else 0)
    inner = [_inspect(child, sizes, notes, is_wandbs) for child in children]
    sizes[id(node)] = _sum([itself, *inner])
    return sizes[id(node)]


def undotted(tree: dict[Any, Any]) -> Tree:
    nested: Tree = {}
    for key, value in tree.items():
        first, *rest = key.split(".") if isinstance(key, str) else [key]
        if len(rest) > MAX_DEPTH:
            raise UsageError(TOO_DEEP)
        if rest:
            tail = {".".join(rest): value}
            item = tail if first == "parameters" else undotted(tail)
        else:
            item = undotted(value) if isinstance(value, dict) and first != "parameters" else value
        both = isinstance(item, dict) and isinstance(nested.get(first), dict)
        nested[first] = merged(nested[first], item) if both else item
    return nested
