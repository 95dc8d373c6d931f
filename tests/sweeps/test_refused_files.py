"""Files that would be launched as something else than they mean, or would fill the memory."""

import pytest

from gridlib import UsageError, command_main, run_grid, sweep

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def declare(here):
    def declare(name, text):
        (here / name).write_text(text)
        return run_grid(command_main("fit"), sweep.read(name), "g", dry_run=True, silent=True)

    return declare


@pytest.mark.parametrize(
    ("name", "text", "tool"),
    [
        ("a.yaml", "name: A\n---\nname: B\nparameters: {lr: {distribution: uniform}}", "Weights"),
        ("a.json", '{"method": "bayes", "parameters": {"lr": {"min": 0, "max": 1}}}', "Weights"),
        ("a.yaml", "name: A\nrepetitions: 2\nparams: {depth: 1}\nlist: {lr: [1, 2]}", "cw2"),
        ("a.yaml", "name: SLURM\ntime: 60\n---\nname: A\ngrid: {lr: [1]}", "cw2"),
        ("a.yaml", "seml: {executable: fit.py}\ngrid: {lr: {type: choice}}", "seml"),
        ("a.yaml", "defaults: [_self_, {model: small}]\nlr: 1", "Hydra"),
        ("a.yaml", "pong: {run: PPO, config: {lr: {grid_search: [1]}}}", "Ray Tune"),
        ("a.yaml", "lr: {_type: choice, _value: [1, 2]}", "NNI"),
        ("a.yaml", "train: {main: fit, flags: {lr: [1, 2]}}", "Guild"),
        ("a.json", '{"lr": {"grid_search": [1, 2]}}', "Ray Tune"),
    ],
)
def test_another_tools_file_is_refused_by_name(declare, name, text, tool):
    with pytest.raises(UsageError, match=f"{name}.*It looks like an? {tool}"):
        declare(name, text)


def test_parameters_that_only_share_a_name_with_those_are_launched(declare):
    assert (
        len(declare("a.yaml", "name: A\nmethod: ppo\nparameters: {n: 7}\ngrid: {lr: [1, 2]}")) == 2
    )
    assert len(declare("a.json", '{"method": ["a", "b"], "path": "x", "repetitions": 3}')) == 2


LONG = "x" * 200_000
NUMBERS = list(range(2000))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", f"name: A\ns: &s {LONG}\nl: [{'*s, ' * 20_000}]"),
        ("a.yaml", f"name: A\ns: {LONG}\nt: '{'{config[s]}' * 20_000}'"),
        ("a.yaml", f"name: A\ns: {LONG}\ngrid: {{n: {NUMBERS}}}"),
        ("a.json", f'{{"s": "{LONG}", "n": {NUMBERS}}}'),
    ],
    ids=["aliases", "placeholders", "the runs of a YAML file", "the runs of a JSON file"],
)
def test_text_that_expands_past_the_limit_is_refused(declare, name, text):
    with pytest.raises(UsageError, match="10 MB of text"):
        declare(name, text)
