import argparse

import pytest

from gridlib import UsageError, argparse_main, get_xp, run_grid

from .test_function import declared

pytestmark = pytest.mark.usefixtures("here")

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("-b", "--batch-size", type=int, default=3)
parser.add_argument("--flag", action="store_true")
parser.add_argument("--no-cuda", dest="cuda", action="store_false")
parser.add_argument("--amp", action=argparse.BooleanOptionalAction, default=True)
parser.add_argument("--naive", type=bool, default=True)
parser.add_argument("--name", default="x")
parser.add_argument("--l", nargs="+", type=int, default=[1])
parser.add_argument("--tag", action="append")
parser.add_argument("--workers", type=int, default=1)


@argparse_main(parser, exclude=["workers"])
def main():
    return get_xp().cfg


@pytest.mark.parametrize(
    ("params", "sig", "name"),
    [
        ({"lr": 0.2, "workers": 3}, "7a0cf6b5", "lr=0.2"),
        ({"l": (1, 2)}, "6ec759a8", "l=[1, 2]"),
        (
            {"flag": True, "batch_size": 10, "name": "abc/defghij"},
            "fbe7e83d",
            "batch_size=10 flag name=abc/defghij",
        ),
    ],
)
def test_signatures_and_names_are_those_that_dora_gives(params, sig, name):
    xp = declared(main, params)
    assert (xp.sig, xp.name) == (sig, name)


@pytest.mark.parametrize(
    "params",
    [
        {"cuda": False, "amp": False, "naive": False},
        {"name": "--a b,é", "lr": -1e-5},
        {"name": "", "lr": float("inf")},
        {"l": [-1, 2], "tag": ["a b", "c"]},
    ],
)
def test_values_arrive_as_given(params):
    assert vars(main(params)).items() >= params.items()


def test_false_undoes_a_bound_flag():
    assert declared(main, {"flag": True}, flag=False).argv == []
    assert declared(main, no_cuda=True).cfg.cuda is False


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"name": None}, "'name' would reach the program as 'None'"),
        ({"name": [1]}, "'name' would reach"),
        ({"flag": 3}, "'flag' is a switch"),
        ({"batch": 1}, "Did you mean 'batch_size'"),
        ({"lr": "fast"}, "--lr: invalid float"),
        ("--lrr=1", "Did you mean '--lr'"),
    ],
)
def test_what_would_be_mangled_is_refused(params, message):
    with pytest.raises(UsageError, match=message):
        declared(main, params)


def test_a_parser_that_no_module_holds_reaches_its_job():
    own = argparse.ArgumentParser()
    own.add_argument("task")
    own.add_argument("--n", type=int, default=1)

    @argparse_main(own)
    def train(args):
        get_xp().link.push_metrics(vars(args))

    (sheep,) = run_grid(train, lambda launcher: launcher(n=2, task="a"), "g", silent=True)
    assert sheep.xp.link.load() == [{"task": "a", "n": 2}]


def test_a_remainder_swallows_no_option():
    own = argparse.ArgumentParser()
    own.add_argument("--lr", type=float, default=0.1)
    own.add_argument("--steps", type=int, nargs="+")
    own.add_argument("opts", nargs=argparse.REMAINDER)
    train = argparse_main(own)(lambda: None)
    params = {"opts": ["A.B", "3"], "lr": 0.5, "steps": [1, 2]}
    assert vars(declared(train, params).cfg) == params
    assert vars(declared(train, ["A.B", "3"], lr=0.5, steps=[1, 2]).cfg) == params


def test_a_string_of_several_words():
    assert declared(main, "--lr 0.4 --name 'a b'").name == "lr=0.4 name=a b"


def test_a_script_that_parses_its_arguments_when_imported(local):
    local.write(
        "lab/train.py",
        """
        import argparse, gridlib
        parser = argparse.ArgumentParser()
        parser.add_argument("--lr", type=float, default=0.1)
        args = parser.parse_args()

        @gridlib.argparse_main(parser)
        def main():
            gridlib.get_xp().link.push_metrics({"top": args.lr, "inner": parser.parse_args().lr})
        """,
    )
    local.grid("for lr in (0.2, 0.3): launcher(lr=lr)")
    local.run("run", "--lr", 0.2)
    metrics = [row["metrics"] for row in local.finish()]
    assert [(own["top"], own["inner"]) for own in metrics] == [(0.2, 0.2), (0.3, 0.3)]
