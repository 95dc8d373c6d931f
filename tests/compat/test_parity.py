"""Signatures against the real Dora, over seeded, generated configs and overrides."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
import yaml

DORA = ("-m", "dora")
PROJECTS, CASES = (40, 40) if os.environ.get("FULL_PARITY") else (1, 16)
KEYS = ["a", "b", "lr", "optim", "Zeta", "n_fft", "x1"]
SCALARS = [0, 1, 1.0, 2, 2.0, True, False, None, -3, 1e-5, 1e20, "", "x", "a b", "1", "a,b", "/p/q"]
GROUPS = {"dset": "abc", "model": "ab", "model/lm": "ab", "extra": "ab"}


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.keys = []

    def value(self, depth=0):
        roll = self.random.random()
        if roll < 0.12:
            return self.random.choice(["${n}", "${word}/x", "${hidden}"])
        if roll < 0.3 and depth < 2:
            return [self.value(depth + 1) for _ in range(self.random.randrange(3))]
        if roll < 0.36 and depth < 2:
            return {key: self.value(depth + 1) for key in self.random.sample(KEYS, 2)}
        return self.random.choice(SCALARS)

    def tree(self, prefix, depth=0):
        tree = {}
        for key in self.random.sample(KEYS, self.random.randint(2, 4)):
            nested = depth < 2 and self.random.random() < 0.35
            tree[key] = self.tree(f"{prefix}{key}.", depth + 1) if nested else self.value()
            self.keys += [] if nested else [prefix + key]
        return tree

    def files(self):
        config = self.tree("") | {"n": 1, "word": "w", "hidden": 1}
        config["dora"] = {"exclude": ["hidden", "optim.*", self.random.choice(self.keys)]}
        config["slurm"] = {"time": 5}
        config["defaults"] = ["_self_", {"dset": "a"}, {"model": "a"}, {"model/lm": "a"}]
        self.keys += ["n", "n", "word", "hidden", "slurm.time"]
        files = {"config.yaml": yaml.safe_dump(config, sort_keys=False)}
        for group, choices in GROUPS.items():
            prefix = group.replace("/", ".") + "."
            shared = self.tree(prefix, 1) if group != "extra" else {}
            for choice in choices:
                at_top = group == "extra"
                tree = shared | {f"own_{choice}": self.value()} | ({"n": 7} if at_top else {})
                header = "# @package _global_\n" * at_top
                files[f"{group}/{choice}.yaml"] = header + yaml.safe_dump(tree, sort_keys=False)
        return files

    def argument(self):
        roll, pick = self.random.random(), self.random.choice
        if roll < 0.25:
            group = pick(list(GROUPS))
            key, choice = "+extra" if group == "extra" else group, pick(GROUPS[group])
            return pick([f"{key}={choice}", {key: choice}])
        if roll < 0.4:
            return {f"{pick(['+', '++'])}{pick(['new', 'new.k', 'dset.more'])}": self.value()}
        if roll < 0.5:
            return f"{pick(self.keys)}={pick(['1', '2.0', 'true', 'null', 'text', '[1,2]'])}"
        key = pick(self.keys)
        return {key: pick(SCALARS) if key in ("n", "word", "hidden") else self.value()}

    def case(self):
        return [self.argument() for _ in range(self.random.randrange(6))]


@pytest.mark.usefixtures("peers")
@pytest.mark.parametrize("seed", range(PROJECTS))
def test_signatures_names_and_arguments_equal_doras(local, seed):
    generator = Generator(seed)
    for name, text in generator.files().items():
        local.write(f"conf/{name}", text)
    cases = [generator.case() for _ in range(CASES)]
    local.write("cases.json", json.dumps(cases))
    shutil.copy(Path(__file__).with_name("signatures.py"), local.root)
    theirs, ours = (
        [
            json.loads(line)
            for line in local.run(tool, program=["signatures.py"]).stdout.splitlines()
        ]
        for tool in ("dora", "gridlib")
    )
    compared = [row for row in zip(cases, theirs, ours, strict=True) if row[1]]
    print(f"compared {len(compared)}")
    assert len(compared) > CASES / 2
    assert [row for row in compared if row[1] != row[2]] == []
