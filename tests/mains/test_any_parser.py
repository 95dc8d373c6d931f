"""Generated parsers. argparse itself says what a command line means."""

import argparse
import enum
import json
from pathlib import Path

import pytest
from hypothesis import assume, given, settings, strategies as st

from gridlib import UsageError, argparse_main

from ..support.declaring import received, signatures

pytestmark = pytest.mark.usefixtures("here")


class Pairs(argparse.Action):
    def __call__(self, parser, namespace, values, option_string=None):
        setattr(namespace, self.dest, dict(value.split("=", 1) for value in values))


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


def numbers(text):
    return [int(part) for part in text.split(",")]


def yes_or_no(text):
    return {"yes": True, "no": False}[text]


INTS = st.integers(-3, 3).map(str)
FLOATS = st.sampled_from(["0.5", "1", "-2.5", "1e-05", "inf"])
WORDS = st.sampled_from(["a", "b c", "é", "1", "None", "x=y", "a,b", "[1]", "fit"])
TEXTS = WORDS | st.sampled_from(["", "-x", "--y z", " "])


def one(texts):
    return texts.map(lambda text: [f"--@={text}"])


def several(texts, least=1, most=3):
    return st.lists(texts, min_size=least, max_size=most).map(lambda own: ["--@", *own])


def repeated(uses):
    return st.lists(uses, min_size=1, max_size=3).map(lambda own: [w for use in own for w in use])


def flags(*names):
    return st.sampled_from(names).map(lambda name: [name])


# Each kind's flags with their options, and the words that use it. `@` stands for its name.
KINDS = {
    "int": ({"--@": {"type": int, "default": 1}}, one(INTS)),
    "float": ({"--@": {"type": float, "default": 0.5}}, one(FLOATS | st.just("-1e-05"))),
    "default as text": ({"--@": {"type": float, "default": "0.5"}}, one(FLOATS)),
    "text": ({"--@": {"default": "a"}}, one(TEXTS)),
    "no default": ({"--@": {}}, one(TEXTS)),
    "path": ({"--@": {"type": Path, "default": Path("a")}}, one(WORDS)),
    "choice": ({"--@": {"type": int, "choices": [1, 2]}}, one(st.sampled_from("12"))),
    "enum": ({"--@": {"type": Size, "default": Size.SMALL}}, one(st.sampled_from("sl"))),
    "naive bool": ({"--@": {"type": bool, "default": True}}, one(st.sampled_from(["", "x"]))),
    "own bool": ({"--@": {"type": yes_or_no}}, one(st.sampled_from(["yes", "no"]))),
    "commas": ({"--@": {"type": numbers}}, one(st.lists(INTS, min_size=1).map(",".join))),
    "json": ({"--@": {"type": json.loads}}, one(st.sampled_from(['{"a": [1]}', '"a"', "1"]))),
    "plus": ({"--@": {"nargs": "+", "type": int, "default": [1]}}, several(INTS)),
    "star": ({"--@": {"nargs": "*", "default": ["a"]}}, several(WORDS, least=0)),
    "two": ({"--@": {"nargs": 2, "type": float}}, several(FLOATS, 2, 2)),
    "optional": ({"--@": {"nargs": "?", "const": True, "default": False}}, several(WORDS, 0, 1)),
    "on": ({"--@": {"action": "store_true"}}, flags("--@")),
    "off": ({"--no-@": {"action": "store_false", "dest": "@"}}, flags("--no-@")),
    "off by its own name": ({"--@": {"action": "store_false"}}, flags("--@")),
    "on and off": (
        {
            "--@": {"action": "store_true", "default": None},
            "--skip-@": {"action": "store_false", "dest": "@", "default": None},
        },
        repeated(flags("--@", "--skip-@")),
    ),
    "negatable": (
        {"--@": {"action": argparse.BooleanOptionalAction, "default": True}},
        flags("--@", "--no-@"),
    ),
    "constants": (
        {
            "--half-@": {"action": "store_const", "const": "fp16", "dest": "@"},
            "--full-@": {"action": "store_const", "const": 32, "dest": "@"},
        },
        flags("--half-@", "--full-@"),
    ),
    "value or off": (
        {
            "--@": {"type": float, "default": 0.5},
            "--no-@": {"action": "store_const", "const": None, "dest": "@"},
        },
        one(FLOATS) | flags("--no-@"),
    ),
    "count": ({"--@": {"action": "count", "default": 0}}, repeated(flags("--@"))),
    "append": ({"--@": {"action": "append"}}, repeated(one(TEXTS))),
    "append to a default": ({"--@": {"action": "append", "default": ["a"]}}, repeated(one(WORDS))),
    "append lists": (
        {"--@": {"action": "append", "nargs": "+", "type": int}},
        repeated(several(INTS)),
    ),
    "extend": ({"--@": {"action": "extend", "nargs": "+"}}, repeated(several(WORDS))),
    "append constants": (
        {
            "--x-@": {"action": "append_const", "const": "x", "dest": "@"},
            "--y-@": {"action": "append_const", "const": 2, "dest": "@"},
        },
        repeated(flags("--x-@", "--y-@")),
    ),
    "pairs": (
        {"--@": {"action": Pairs, "nargs": "*", "default": {}}},
        several(st.sampled_from(["a=1", "b=x y", "c=="]), least=0),
    ),
}
KIND_NAMES = st.sampled_from(list(KINDS))
ORDERS = st.permutations(["lr", "batch_size", "b", "model", "seed", "tag"])
SHAPES = st.sampled_from(["options", "positional", "positionals", "commands"])
ANY_VALUE = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([0.5, -1e-5, 2.0]) | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


def add_arguments(parser, kinds):
    for name, kind in kinds.items():
        for flag, options in KINDS[kind][0].items():
            dest = {"dest": name} if "dest" in options else {}
            parser.add_argument(flag.replace("@", name.replace("_", "-")), **options | dest)


def draw_words(draw, kinds):
    used = draw(st.lists(st.sampled_from(tuple(kinds)), unique=True))
    return [
        word.replace("@", name.replace("_", "-"))
        for name in used
        for word in draw(KINDS[kinds[name]][1])
    ]


def draw_program(draw):
    """A parser, and a function that draws its lines. Hypothesis is slow to check a new strategy."""
    names = draw(ORDERS)
    top, fit, test = (
        {name: draw(KIND_NAMES) for name in own} for own in (names[:3], names[3:5], names[4:])
    )
    parser = argparse.ArgumentParser()
    add_arguments(parser, top)
    shape = draw(SHAPES)
    commands = {"fit": fit, "test": test}
    if shape == "commands":
        parser.add_argument("--end", action="store_true")  # Without it a list takes the command.
        subparsers = parser.add_subparsers(dest="command", required=True)
        for command, kinds in commands.items():
            add_arguments(subparsers.add_parser(command), kinds)
    elif shape != "options":
        parser.add_argument("data", nargs="+" if shape == "positionals" else None)

    def draw_line():
        options = draw_words(draw, top)
        if shape == "options":
            return options
        if shape == "commands":
            command = draw(st.sampled_from(tuple(commands)))
            return [*options, "--end", command, *draw_words(draw, commands[command])]
        return draw(st.lists(WORDS, min_size=1, max_size=1 + (shape == "positionals"))) + options

    return parser, draw_line


def exactly(values):
    return repr(sorted(values.items()))


def values_of(args):
    return vars(args)


def main_of(parser):
    return argparse_main(parser)(values_of)


@settings(max_examples=300)
@given(st.data())
def test_whatever_the_parser_can_produce_is_a_keyword_and_the_last_one_wins(data):
    parser, draw_line = draw_program(data.draw)
    earlier, line = draw_line(), draw_line()
    replaced, wanted = vars(parser.parse_args(earlier)), vars(parser.parse_args(line))
    assume(replaced.get("command") == wanted.get("command"))
    bound = data.draw(st.sampled_from([[], earlier, replaced]))
    assert exactly(received(main_of(parser), bound, wanted)) == exactly(wanted)


@settings(max_examples=300)
@given(st.data())
def test_any_other_value_arrives_or_is_refused(data):
    parser, draw_line = draw_program(data.draw)
    line = draw_line()
    before = vars(parser.parse_args(line))
    key, value = data.draw(st.sampled_from(sorted(before))), data.draw(ANY_VALUE)
    assume(key != "command")
    try:
        got = received(main_of(parser), line, {key: value})
    except UsageError:
        return
    if got[key] != value:  # Then it was taken for what a user would type.
        flag = "--" + key.replace("_", "-")
        items = [str(item) for item in (value if isinstance(value, list) else [value])]
        assert not {"None", "True", "False"} & set(items) or "None" in repr(value).split("'")
        assert got[key] in typed_values(parser, line, key, flag, items)
    assert exactly(got | {key: None}) == exactly(before | {key: None})


def typed_values(parser, line, key, flag, items):
    """What the parser makes of the items, after a line that does not set `key`."""
    if key == "data":
        return [items, items[0]]
    actions = [action for action in all_actions(parser, line) if action.dest == key]
    alone = argparse.ArgumentParser()
    alone._add_action(actions[0])
    found = []
    for words in ([flag, *items], [f"{flag}={item}" for item in items]):
        try:
            found.append(getattr(alone.parse_args(words), key))
        except (SystemExit, LookupError, ValueError):
            continue
    return found


def all_actions(parser, line):
    command = vars(parser.parse_args(line)).get("command")
    inner = parser._actions[-1].choices[command]._actions if command else []
    return [*parser._actions, *inner]


@settings(max_examples=150)
@given(st.data())
def test_two_command_lines_are_one_xp_only_if_the_program_gets_the_same(data):
    parser, draw_line = draw_program(data.draw)
    points = [draw_line() for _ in range(data.draw(st.integers(2, 4)))]
    values = [vars(parser.parse_args(line)) for line in points]
    sigs = signatures(main_of(parser), [*points, *values])
    assert sigs[: len(points)] == sigs[len(points) :]
    for sig, own in zip(sigs, values, strict=False):
        assert sig and (sig == sigs[0]) == (own == values[0])
