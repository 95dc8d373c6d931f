"""The rules of docs/architecture.md, checked on the source. Lazy and typing imports count too."""

import ast
import functools
import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import gridlib

PACKAGE = Path(gridlib.__file__).parent
ORDER = """errors progress collector secrets text settings store code experiment metrics ranking
stopping search keywords mains explore worker backends status tables shepherd views watch remote api
integrations sweep distrib compat cli __main__""".split()  # noqa: SIM905

OPEN_TO_ALL = ("backends", "slurm", "variables")
SLURMS_WORDS = re.compile(
    r"\bSlurm\b|\bSLURM_|\bSBATCH|\b(sbatch|srun|squeue|sacct|scancel|scontrol|sinfo|slurmstepd)\b"
    r"|OUT_OF_MEMORY|NODE_FAIL|PREEMPTED|COMPLETING"
)
USERS_WORDS = {
    "experiment/resources": "the names of SlurmConfig's options",
    "explore/files": "the keys of other tools' sweep files",
    "mains/command/launchers": "users' own scripts",
    "store/batches": "the name of a file",
    "cli/flags": "the help on flags",
}


@pytest.fixture(scope="module")
def trees():
    return {
        file.relative_to(PACKAGE).with_suffix("").parts: ast.parse(file.read_text())
        for file in PACKAGE.rglob("*.py")
        if file != PACKAGE / "__init__.py"
    }


@functools.cache
def nodes_of(tree):
    return list(ast.walk(tree))


def imports(trees, parts):
    """The module and the name of each import from gridlib, in the module `parts`."""
    for node in nodes_of(trees[parts]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*parts[: -node.level], *(node.module.split(".") if node.module else ()))
            for name in {alias.name for alias in node.names} - {"__version__"}:
                places = [(*base, name), (*base, name, "__init__"), base, (*base, "__init__")]
                yield next(place for place in places if place in trees), name


def test_a_package_imports_only_from_those_before_it(trees):
    wrong = [
        (parts, other)
        for parts in trees
        for other, _ in imports(trees, parts)
        if ORDER.index(other[0]) > ORDER.index(parts[0]) and other != OPEN_TO_ALL
    ]
    assert wrong == []
    assert list(imports(trees, OPEN_TO_ALL)) == []


def slurms_words(trees):
    """Where code outside Slurm's backend has its words in a text. Docstrings may explain it."""
    found = []
    for parts, tree in trees.items():
        path = "/".join(parts)
        if path.startswith("backends/slurm"):
            continue
        pattern = re.compile("SLURM_") if path.startswith(tuple(USERS_WORDS)) else SLURMS_WORDS
        docstrings = {node.value for node in nodes_of(tree) if isinstance(node, ast.Expr)}
        for node in nodes_of(tree):
            is_text = isinstance(node, ast.Constant) and node not in docstrings
            if is_text and pattern.search(str(node.value)):
                found.append(f"{path}.py:{node.lineno} {node.value}")
    return found


def test_only_its_backend_knows_slurm(trees):
    assert slurms_words(trees) == []
    importers = {
        "/".join(parts)
        for parts in trees
        for other, _ in imports(trees, parts)
        if other[:2] == ("backends", "slurm") != parts[:2] and other != OPEN_TO_ALL
    }
    assert importers == {"status/workspace", "distrib"}


def test_that_check_finds_such_words(trees):
    code = '"""Like squeue."""; run("squeue"); environ[f"SLURM_{name}"]'
    assert len(slurms_words({("status", "prying"): ast.parse(code)})) == 2


def test_no_imports_form_a_circle(trees):
    graph = {parts: {other for other, _ in imports(trees, parts)} for parts in trees}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(trees)


def test_a_class_name_has_one_meaning(trees):
    nodes = (node for tree in trees.values() for node in tree.body)
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_the_tests_mirror_the_tree():
    tests = Path(__file__).parent
    folders = {file.parent.relative_to(tests) for file in tests.rglob("test_*.py")}
    assert [folder for folder in folders if not (PACKAGE / folder).is_dir()] == [Path("promises")]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def is_self(node):
    return ast.unparse(node) in ("self", "cls", "super()")


def private_uses(trees):
    """Where a package uses a `_` attribute that only the classes of other packages have."""
    homes = defaultdict(set)
    for parts, tree in trees.items():
        for node in nodes_of(tree):
            if isinstance(node, ast.ClassDef):
                for member in node.body:
                    targets = getattr(member, "targets", [getattr(member, "target", member)])
                    for target in targets:
                        homes[getattr(target, "id", getattr(target, "name", ""))].add(parts[0])
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                homes[node.attr] |= {parts[0]} if is_self(node.value) else set()
    return [
        f"{'/'.join(parts)}.py:{node.lineno} {ast.unparse(node)}"
        for parts, tree in trees.items()
        for node in nodes_of(tree)
        if isinstance(node, ast.Attribute) and is_private(node.attr) and not is_self(node.value)
        if homes[node.attr] and parts[0] not in homes[node.attr]
    ]


def test_no_package_touches_anothers_private_names(trees):
    assert private_uses(trees) == []
    imported = [(parts, *item) for parts in trees for item in imports(trees, parts)]
    assert [item for item in imported if is_private(item[2]) and item[0][0] != item[1][0]] == []


def test_that_check_finds_such_a_use(trees):
    prying = {("cli", "prying"): ast.parse("sheep._status, xp._inner.sig, main._function")}
    assert len(private_uses(trees | prying)) == 3


def test_importing_gridlib_loads_no_dependency(local):
    code = "import sys; from gridlib import function_main, get_xp; print(*sys.modules)"
    loaded = set(local.python(code, cold=True).stdout.split())
    assert not loaded & {"submitit", "rich", "filelock", "cloudpickle", "jiter", "numpy", "torch"}
