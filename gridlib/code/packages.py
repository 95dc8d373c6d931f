"""Which installed packages a program uses, and their versions.

`importlib.metadata` takes seconds to tell whose a module is. The names of a folder's `.dist-info`
folders tell most of that at once.
"""

import contextlib
import functools
import os
import re
import shutil
import site
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..store.files import list_folder, read_file

_METADATA = re.compile(r"([\w.]+)-([^-]+)(-py[\d.]+)?\.(dist|egg)-info")
_SEPARATORS = re.compile(r"[-_.]+")
_GRIDLIBS_OWN = {"argcomplete", "cloudpickle", "filelock", "jiter", "psutil", "rich", "submitit"}
_GRIDLIBS_OWN |= {"tomli", "treetable", "typing-extensions"}


class Package(NamedTuple):
    name: str
    version: str
    metadata: str


class PackageFinder:
    """It lists each folder once, and so misses what is installed later."""

    def __init__(self) -> None:
        self._installed = functools.cache(_installed_in)

    def owner_of(self, module: str, file: str) -> Package | None:
        """For a module outside the project. Those within a package need not be asked about."""
        parent = module.rpartition(".")[0]
        is_within = parent and file_of(sys.modules[parent])
        if is_within or module.startswith("_") or module in sys.stdlib_module_names:
            return None
        depth = module.count(".") + os.path.basename(file).startswith("__init__.")
        folder = Path(file).parents[depth]
        beside = self._installed(str(folder))
        name = _normalised(module)
        if name in beside:
            return beside[name]
        lister = _lister(beside.values(), module, str(Path(file).relative_to(folder)))
        if lister:
            return lister
        # An editable install has its code elsewhere.
        sites = (self._installed(folder) for folder in site.getsitepackages())
        return next((packages[name] for packages in sites if name in packages), None)


def packages_of_command(program: str) -> dict[str, str]:
    """What a command imports cannot be seen, so these are all of its Python's."""
    for path in filter(None, map(shutil.which, (program, "python", "python3"))):
        folders = list(Path(path).absolute().parents[1].glob("lib/python3*/site-packages"))
        if folders:
            installed = (_installed_in(str(folder)).values() for folder in folders)
            return {package.name: package.version for some in installed for package in some}
    return {}


def differing_packages(
    before: Mapping[str, str], now: Mapping[str, str]
) -> dict[str, tuple[str | None, str | None]]:
    """With their two versions. Which of its own gridlib imports depends on how a run starts."""
    one_sided = (before.keys() ^ now.keys()) - _GRIDLIBS_OWN
    changed = {name for name in before.keys() & now.keys() if before[name] != now[name]}
    return {name: (before.get(name), now.get(name)) for name in sorted(one_sided | changed)}


def project_paths() -> list[str]:
    """`sys.path`, less what belongs to this interpreter: a job may use another one."""
    library = Path(os.__file__).parents[1]
    its = (f"{library}/python3", *site.getsitepackages(), site.getusersitepackages())
    paths = (os.path.abspath(path) for path in sys.path)
    return list(dict.fromkeys(p for p in paths if not p.startswith(its) and os.path.exists(p)))


def file_of(module: object) -> Any:
    """Its `__file__`, or None. Any other way to that would make a lazy module import itself."""
    return object.__getattribute__(module, "__dict__").get("__file__")


def _installed_in(folder: str) -> dict[str, Package]:
    packages = {}
    for match in filter(None, map(_METADATA.fullmatch, sorted(list_folder(folder)))):
        name = _normalised(match[1])
        packages[name] = Package(name, match[2], f"{folder}/{match[0]}")
    return packages


def _normalised(name: str) -> str:
    return _SEPARATORS.sub("-", name).lower()


def _lister(packages: Iterable[Package], module: str, file: str) -> Package | None:
    """The lists of files come to megabytes, so `pyyaml` is the first to be asked about `yaml`."""
    name = _normalised(module)
    likeliest_first = sorted(packages, key=lambda package: name not in package.name)
    return next((package for package in likeliest_first if _lists(package, module, file)), None)


def _lists(package: Package, module: str, file: str) -> bool:
    with contextlib.suppress(OSError):
        if package.metadata.endswith(".dist-info"):
            return f"\n{file},".encode() in b"\n" + read_file(f"{package.metadata}/RECORD")
        return module.encode() in read_file(f"{package.metadata}/top_level.txt").split()
    return False
