import ast
from pathlib import Path

import gridlib

PACKAGE = Path(gridlib.__file__).parent
ORDER = [
    "errors",
    "progress",
    "settings",
    "store",
    "code",
    "experiment",
    "mains",
    "explore",
    "worker",
]
ORDER += ["backends", "shepherd", "monitor", "options", "gridrun", "remote", "api"]
ORDER += ["sweep", "distrib", "compat", "cli", "__main__"]


def test_a_package_imports_only_from_those_before_it():
    wrong = []
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                for imported in {name.partition(".")[0] for name in names} - {"__version__"}:
                    wrong += [(file, imported)] * (ORDER.index(imported) > ORDER.index(parts[0]))
    assert wrong == []


def test_importing_gridlib_loads_no_dependency(local):
    code = "import sys; from gridlib import function_main, get_xp; print(*sys.modules)"
    loaded = set(local.python(code).stdout.split())
    assert not loaded & {"submitit", "rich", "filelock", "cloudpickle", "jiter", "numpy", "torch"}
