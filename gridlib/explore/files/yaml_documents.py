"""The named documents of YAML files, with their dotted keys nested and their imports merged."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import UsageError, import_extra, unknown
from ...settings.sources import merged
from .foreign import is_wandb_sweep, refuse_foreign
from .source import MAX_DEPTH, MAX_EXPANDED_BYTES, TOO_DEEP, check_depth, located, read_text

MAX_VALUES = 200_000
"""In one file, once its aliases are expanded."""

Tree = dict[str, Any]

_LOOKS_LIKE_A_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+")
_TAG = "tag:yaml.org,2002:"


class Library:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._files: dict[Path, dict[str, Tree]] = {}
        self._resolved: dict[tuple[Path, str], Tree] = {}
        self._line_notes: dict[tuple[Path, str], list[str]] = {}

    def documents(self, path: Path) -> dict[str, Tree]:
        if (real := path.resolve()) not in self._files:
            self._files[real] = self._parse(path)
        return self._files[real]

    def resolve(self, path: Path, name: str, importers: tuple[tuple[Path, str], ...] = ()) -> Tree:
        """The document beats its first import, which beats later ones."""
        key = (path.resolve(), name)
        if key in importers:
            raise UsageError(f"{name} imports itself, by way of this chain.")
        if len(importers) > MAX_DEPTH:
            raise UsageError(TOO_DEEP)
        if key not in self._resolved:
            if importers:
                refuse_foreign(self.documents(path).values())
            if name not in self.documents(path):
                raise unknown("experiment", name, self.documents(path))
            own = dict(self.documents(path)[name])
            self.notes += self._line_notes[key]
            imports = own.pop("import", None) or ""
            if not isinstance(imports, str):
                raise UsageError("import: It must be text, with commas between the names.")
            for item in filter(None, map(str.strip, imports.split(","))):
                file, _, other = item.removeprefix("$").partition(":")
                with located(f"import {item}"):
                    source = path.parent / file if file else path
                    own = merged(self.resolve(source, other or "DEFAULT", (*importers, key)), own)
            self._resolved[key] = own
        return self._resolved[key]

    def _parse(self, path: Path, is_wandbs: bool = False) -> dict[str, Tree]:
        yaml = import_extra("yaml", "yaml")
        documents: dict[str, Tree] = {}
        try:
            loader, sizes, total = yaml.SafeLoader(read_text(path)), dict[int, _Size](), _Size(0, 0)
            while loader.check_node():
                node, notes = loader.get_node(), list[str]()
                total = _sum([total, _inspect(node, sizes, notes, is_wandbs)])
                if total.values > MAX_VALUES or total.characters > MAX_EXPANDED_BYTES:
                    raise UsageError(
                        f"With its aliases it has more than {MAX_VALUES:,} values, or "
                        f"{MAX_EXPANDED_BYTES >> 20} MB of text."
                    )
                if (tree := loader.construct_document(node)) is None:
                    continue
                with located(f"line {node.start_mark.line + 1}"):
                    if not isinstance(tree, dict):
                        raise UsageError("A document must be a mapping.")
                    name = str(tree.get("name", "DEFAULT"))
                    if name in documents:
                        raise UsageError(f"A second document is called {name}. Give it a `name`.")
                    check_depth(documents.setdefault(name, undotted(tree)))
                self._line_notes[path.resolve(), name] = [f"{path}, {note}" for note in notes]
                sizes.clear()
        except UsageError:
            raise
        except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
            message = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
            raise UsageError(f"It is not valid YAML: {message}") from None
        if is_wandb_sweep(documents.values()):
            return documents if is_wandbs else self._parse(path, is_wandbs=True)
        refuse_foreign(documents.values())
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
    own = _Size(1, len(node.value) if node.id == "scalar" else 0)
    sizes[id(node)] = _sum([own, *(_inspect(child, sizes, notes, is_wandbs) for child in children)])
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
