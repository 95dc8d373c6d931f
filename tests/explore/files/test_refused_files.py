"""Files that would be launched as something else than they mean, or would fill the memory."""

import json

import pytest

from gridlib import UsageError, command_main, run_grid, sweep

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def declare(here):
    def declare(name, text):
        (here / name.partition(":")[0]).write_text(text)
        return run_grid(command_main("fit"), sweep.read(name), "g", dry_run=True, silent=True)

    return declare


NO_FORMAT = "no format that gridlib reads"
WANDB = '{"method": "grid", "parameters": {"lr": {"values": [1, 2]}}}'


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "name: A\n---\nname: B\nparameters: {lr: {distribution: uniform}}", "Weights"),
        ("a.json", '{"method": "bayes", "parameters": {"lr": {"min": 0, "max": 1}}}', "'lr'"),
        ("a.yaml", "name: A\nrepetitions: 2\nparams: {depth: 1}\nlist: {lr: [1, 2]}", NO_FORMAT),
        ("a.yaml", "name: A\nimport_path: ../base.yml", "cw2"),
        ("a.yaml", "name: SLURM\ntime: 60\n---\nname: A\ngrid: {lr: [1]}", "cw2"),
        (
            "a.yaml",
            "seml: {executable: fit.py}\ngrid: {lr: {type: choice}}",
            "lr.type: It must be a list",
        ),
        ("a.yaml", "defaults: [_self_, {model: small}]\nlr: 1", NO_FORMAT),
        ("a.yaml", "pong: {run: PPO, config: {lr: {grid_search: [1]}}}", NO_FORMAT),
        ("a.yaml", "lr: {_type: choice, _value: [1, 2]}", NO_FORMAT),
        ("a.yaml", "train: {main: fit, flags: {lr: [1, 2]}}", NO_FORMAT),
        ("a.json", '{"lr": {"grid_search": [1, 2]}}', "Unknown field 'grid_search'"),
        ("a.yaml", f"sweep_config: {WANDB}", "Weights.*`sweep_config`"),
        (
            "a.yaml",
            f"lr: 1\nwandb: {{sweeps: [{WANDB}]}}\ngrid: {{n: [1]}}",
            "wandb: sweeps: It is no option",
        ),
        ("a.yaml", "s: {parameters: {a: {parameters: {b: {values: [1]}}}}}", "Weights.*`s`"),
        ("a.json", f'{{"sweep": {WANDB}}}', "sweep: Unknown field 'method'"),
        ("a.yaml", "name: A\npath: out\nrepetitions: 2\ngrid: {lr: [1]}", "cw2"),
        ("a.yaml", "name: A\npath: out\nparams: {lr: 1}\ngrid: {lr: [1]}", "cw2"),
        ("a.yaml", "kind: operation\nmatrix: {kind: grid}\ncomponent: {run: {}}", NO_FORMAT),
        ("a.yaml", "apiVersion: kubeflow.org/v1beta1\nkind: Experiment\nspec: {}", NO_FORMAT),
        ("a.yaml", "sampling_algorithm: grid\nsearch_space: {lr: {type: choice}}", NO_FORMAT),
        ("a.yaml", "searcher: {name: grid}\nhyperparameters: {lr: 1}", NO_FORMAT),
        (
            "a.json",
            '{"parameters": [{"name": "x", "type": "range", "bounds": [0, 1]}]}',
            "parameters: If these objects",
        ),
    ],
)
def test_another_tools_file_is_refused(declare, name, text, cause):
    with pytest.raises(UsageError, match=f"{name}.*{cause}"):
        declare(name, text)


@pytest.mark.parametrize(("name", "form"), [("optim", "%s"), ("parameters", '{"values": %s}')])
def test_objects_may_be_an_axis(declare, name, form):
    axis = form % '[{"lr": 1}, {"lr": 2}]'
    sheeps = declare("a.json", f'{{"{name}": {axis}}}')
    assert [sheep.xp.config[name] for sheep in sheeps] == [{"lr": 1}, {"lr": 2}]


def test_a_document_that_is_chosen_by_name_needs_no_other_key_of_the_format(declare):
    text = "name: A\nmodel: {depth: 2}\n---\nname: B\n"
    (sheep,) = declare("a.yaml:A", text)
    assert sheep.xp.config["model.depth"] == 2
    with pytest.raises(UsageError, match="must be one document"):
        declare("a.yaml:B", "name: A\n---\nname: B\nmethod: grid\nparameters: {lr: {}}")


def test_parameters_that_only_share_a_name_with_those_are_launched(declare):
    assert (
        len(declare("a.yaml", "name: A\nmethod: ppo\nparameters: {n: 7}\ngrid: {lr: [1, 2]}")) == 2
    )
    assert len(declare("a.json", '{"method": ["a", "b"], "path": "x", "repetitions": 3}')) == 2


TELLING_NAMES = """kind component matrix method parameters program command metric search_space
sampling_algorithm searcher hyperparameters algorithm spec target environment search jobs apiVersion
params path repetitions iterations list seml studySpec searchSpace trialCommand defaults hydra main
flags grid_search""".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "value", ["grid", 3, ["grid", "random"], {"key": "k", "values": ["grid", "random"]}]
)
def test_a_json_sweep_may_have_arguments_of_any_name(declare, value):
    for names in [TELLING_NAMES[start : start + 4] for start in range(len(TELLING_NAMES))]:
        text = json.dumps(dict.fromkeys(names, value) | {"method": "grid"})
        assert declare("a.json", text)[0].xp.config.keys() >= {*names}


@pytest.mark.parametrize("value", ["random", 3, ["a", "b"], {"n": 7}])
def test_a_yaml_sweep_may_have_parameters_of_any_name(declare, value):
    config = {"name": "A", "lr": 1} | dict.fromkeys(TELLING_NAMES, value)
    axes = {name: [1, 2] for name in ("lr", "grid_search")}
    assert len(declare("a.yaml", json.dumps(config | {"grid": axes}))) == 4
    assert len(declare("a.yaml", json.dumps(config | {"grid": {"seed": [1, 2]}}))) == 2


@pytest.mark.parametrize(
    "text",
    [
        "kind: prune\ncomponent: encoder\nmatrix: dense",
        "search_space: darts\nsampling_algorithm: top_k",
        "augment: {method: random, parameters: {turn: {min: 0, max: 9}}}\ngrid: {lr: [1]}",
        "method: random\nparameters: {cut: {min: 0, max: 1}}\ngrid: {lr: [1]}",
        "svm: {grid_search: [1, 2]}\nscheduler: {repetitions: 1}",
        "name: A\nimport_path: models.resnet",
    ],
)
def test_a_yaml_file_of_one_run_may_have_them_too(declare, text):
    assert len(declare("a.yaml", text)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "method: random\nparameters: {n: 7}\nlr: 1",
        "method: random_forest\nparameters: {clip: {min: 0, max: 1}}",
        "command: train\nparameters: {depth: 2}",
        "name: A\npath: data\nparams: {depth: 2}\niterations: 9",
        "model: {grid_search: true}",
        "lr: 1\nprior: {parameters: {w: {distribution: normal, std: 1}}}",
    ],
)
def test_other_nested_values_need_the_line_that_the_error_gives(declare, text):
    with pytest.raises(UsageError, match="add the line") as refusal:
        declare("a.yaml", text)
    line = str(refusal.value).split("`")[-2]
    assert len(declare("a.yaml", f"{text}\n{line}")) == 1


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
