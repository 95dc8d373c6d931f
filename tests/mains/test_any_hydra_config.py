"""Generated Hydra configs, with overrides of any shape."""

import copy
import os
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings, strategies as st
from omegaconf import OmegaConf

from gridlib import UsageError, hydra_main, run_grid

from ..support.declaring import signatures

pytestmark = pytest.mark.usefixtures("here")

NAMES = st.sampled_from(["a", "b", "c_d"])
TEXTS = st.sampled_from(
    [
        "",
        "a",
        "1",
        "1e-3",
        "null",
        "true",
        "a b",
        "a,b",
        "[1]",
        "{a: 1}",
        "x=y",
        "é",
        "'",
        '"',
        "\\",
    ]
) | st.text("a\\'\" ,:\n\t", max_size=4)
SCALARS = st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([0.5, 2.0, 1e-5]) | TEXTS
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES | TEXTS, inner, max_size=2),
    max_leaves=4,
)
LEAVES = st.sampled_from([None, True, 0, 1, 0.5, "a", [1, 2], []])
TREES = st.dictionaries(NAMES, LEAVES | st.dictionaries(NAMES, LEAVES, min_size=1), min_size=1)
VARIABLE = "hydra.job.env_set.GENERATED"


def main_of(tree):
    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    (folder / "config.yaml").write_text(yaml.safe_dump(tree))

    @hydra_main("config", folder, version_base="1.2", dir=folder / "outputs")
    def main(cfg):
        return OmegaConf.to_container(cfg), os.environ.get("GENERATED")

    return main


def keys_of(tree):
    inner = [f"{k}.{name}" for k, own in tree.items() if isinstance(own, dict) for name in own]
    return [*tree, *inner]


def merged(old, new):
    """Hydra merges a dict into a dict, and replaces anything else."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new


def expected(tree, key, value):
    if key == f"+{VARIABLE}":
        return tree, value
    parent = tree = copy.deepcopy(tree)
    *path, name = key.lstrip("+~").split(".")
    for part in path:
        parent = parent[part]
    if key.startswith("~"):
        del parent[name]
    else:
        parent[name] = merged(parent.get(name), value)
    return tree, None


def overrides(tree, values):
    keys = st.sampled_from(keys_of(tree))
    return st.one_of(
        st.tuples(keys | keys.map("++{}".format) | st.just("+new"), values),
        st.tuples(keys.map("~{}".format), st.none()),
        st.tuples(st.just(f"+{VARIABLE}"), st.sampled_from(["a", "b c", "1"])),
    )


@settings(max_examples=12)
@given(st.data())
def test_the_program_gets_the_value_or_a_container_is_refused(data):
    tree = data.draw(TREES)
    points = data.draw(st.lists(overrides(tree, VALUES), min_size=15, max_size=15))
    main, accepted = main_of(tree), []

    def explorer(launcher):
        for key, value in points:
            try:
                accepted.append((launcher.get_xp({key: value}), expected(tree, key, value)))
            except UsageError:
                is_a_null = key[0] == "~" and "None" in repr(tree)  # Hydra cannot remove one.
                assert is_a_null or isinstance(value, dict | list)

    run_grid(main, explorer, "g", dry_run=True, silent=True)
    for xp, (wanted, _) in accepted:
        assert repr(in_order(OmegaConf.to_container(xp.cfg))) == repr(in_order(wanted))
    for xp, wanted in accepted[-1:]:  # A run takes Hydra a fifth of a second.
        assert repr(in_order(main(xp.argv))) == repr(in_order(wanted))


def in_order(value):
    if isinstance(value, dict):
        return {key: in_order(value[key]) for key in sorted(value)}
    return list(map(in_order, value)) if isinstance(value, list | tuple) else value


@settings(max_examples=12)
@given(st.data())
def test_different_values_never_share_an_xp(data):
    tree = data.draw(TREES)
    points = data.draw(st.lists(overrides(tree, LEAVES | SCALARS), min_size=8, max_size=8))
    sigs = signatures(main_of(tree), [dict([point]) for point in points])
    first = {}
    for sig, point in zip(sigs, points, strict=True):
        assert not sig or expected(tree, *point) == expected(tree, *first.setdefault(sig, point))
