"""Generated dataclasses and pydantic models. Their own constructors say what a config means."""

import dataclasses
import enum
import functools
import itertools
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pydantic
import pytest
from hypothesis import given, settings, strategies as st

from gridlib import UsageError, function_main

from ..support.declaring import received, signatures

pytestmark = pytest.mark.usefixtures("here")


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


TEXTS = st.sampled_from(["", "a", "1", "None", "a b", "[1]", "x=y", "é", "C0"])
PLAIN = [
    (int, st.integers(-2, 2)),
    (float, st.sampled_from([0.5, 1.0, -1e-5])),
    (bool, st.booleans()),
    (str, TEXTS),
    (str | None, st.none() | TEXTS),
    (int | str, st.integers(0, 1) | TEXTS),
    (Path, st.sampled_from(["a", "1", "a b/c"]).map(Path)),
    (Size, st.sampled_from(Size)),
    (Literal["a", 1], st.sampled_from(["a", 1])),
    (list[int], st.lists(st.integers(0, 2), max_size=2)),
    (tuple[int, str], st.tuples(st.integers(0, 1), TEXTS)),
    (dict[str, int], st.dictionaries(TEXTS, st.integers(0, 1), max_size=1)),
]
PLAIN_FIELDS = st.sampled_from(PLAIN)
FIELD_NAMES = st.lists(st.sampled_from(["a", "b_c", "d"]), unique=True)
SHAPES = st.sampled_from(["plain", "nested", "optional", "list", "dict", "either"])
KEYS = st.sets(st.sampled_from("xy"))
LENGTHS = st.integers(0, 2)
SCALES = st.integers(1, 3)
COIN = st.booleans()


class Call(NamedTuple):
    """A call of a config class, which is yet to be made."""

    kind: Any
    arguments: dict


def made(value):
    if isinstance(value, Call):
        return value.kind(**{name: made(own) for name, own in value.arguments.items()})
    if isinstance(value, list):
        return [made(item) for item in value]
    return {k: made(v) for k, v in value.items()} if isinstance(value, dict) else value


def dotted(value, key):
    """As keywords: each class by its name, and then its fields."""
    if isinstance(value, Call):
        yield from [(key, value.kind.__name__)] if key else []
        for name, own in value.arguments.items():
            yield from dotted(own, f"{key}.{name}".lstrip("."))
        return
    items = dict(enumerate(value)) if isinstance(value, list) else value
    if isinstance(items, dict) and any(isinstance(item, Call) for item in items.values()):
        names = {place: item.kind.__name__ for place, item in items.items()}
        yield key, list(names.values()) if isinstance(value, list) else names
        for place, item in items.items():
            yield from list(dotted(item, f"{key}.{place}"))[1:]
    else:
        yield key, value


def double_the_scale(self):
    object.__setattr__(self, "scale", self.scale * 2)


def field_of(draw, names, flavour, depth):
    """A type, and a function that draws its values. Hypothesis is slow to check a new strategy."""
    shape = draw(SHAPES) if depth < 2 else "plain"
    if shape == "plain":
        hint, values = draw(PLAIN_FIELDS)
        return hint, lambda: draw(values)
    kind, call = draw_class(draw, names, flavour, depth + 1)
    if shape == "either":
        other, other_call = draw_class(draw, names, flavour, depth + 1)
        return kind | other, lambda: other_call() if draw(COIN) else call()
    return {
        "nested": (kind, call),
        "optional": (kind | None, lambda: call() if draw(COIN) else None),
        "list": (list[kind], lambda: [call() for _ in range(draw(LENGTHS))]),
        # Equal dicts are one XP, so the program gets their keys in one order.
        "dict": (dict[str, kind], lambda: {key: call() for key in sorted(draw(KEYS))}),
    }[shape]


def draw_class(draw, names, flavour, depth=0):
    """A class, and a function that draws calls of it. Each call gives every field."""
    fields = {"scale": (int, lambda: draw(SCALES))}
    fields |= {name: field_of(draw, names, flavour, depth) for name in draw(FIELD_NAMES)}
    factories = {name: functools.partial(made, value()) for name, (_, value) in fields.items()}
    name, scales = f"C{next(names)}", flavour.startswith("scaling")
    if flavour.endswith("model"):
        doubling = pydantic.field_validator("scale")(lambda cls, scale: scale * 2)
        kind = pydantic.create_model(
            name,
            __config__={"validate_default": scales},
            __validators__={"doubling": doubling} if scales else {},
            **{k: (fields[k][0], pydantic.Field(default_factory=factories[k])) for k in fields},
        )
    else:
        kind = dataclasses.make_dataclass(
            name,
            [(k, fields[k][0], dataclasses.field(default_factory=factories[k])) for k in fields],
            namespace={"__post_init__": double_the_scale} if scales else {},
            frozen=draw(COIN),
        )
    return kind, lambda: Call(kind, {name: value() for name, (_, value) in fields.items()})


FLAVOURS = pytest.mark.parametrize(
    "flavour", ["dataclass", "scaling dataclass", "model", "scaling model"]
)


def main_of(kind):
    def train(cfg: kind):
        return cfg

    return function_main(train)


@FLAVOURS
@settings(max_examples=40)
@given(data=st.data())
def test_the_program_gets_what_the_constructors_would_make(flavour, data):
    kind, draw_call = draw_class(data.draw, itertools.count(), flavour)
    main, call = main_of(kind), draw_call()
    assert repr(received(main)) == repr(kind())
    assert repr(received(main, dict(dotted(call, "")))) == repr(made(call))


@FLAVOURS
@settings(max_examples=40)
@given(data=st.data())
def test_instances_arrive_equal_or_are_refused_and_the_last_one_wins(flavour, data):
    kind, draw_call = draw_class(data.draw, itertools.count(), flavour)
    earlier, call = draw_call(), draw_call()
    try:
        got = received(main_of(kind), made(earlier.arguments), made(call.arguments))
    except UsageError as error:
        assert flavour.startswith("scaling") and "does not tell" in str(error)
    else:
        assert repr(got) == repr(made(call))


@FLAVOURS
@settings(max_examples=40)
@given(data=st.data())
def test_two_configs_are_one_xp_only_if_the_program_gets_the_same(flavour, data):
    kind, draw_call = draw_class(data.draw, itertools.count(), flavour)
    points = [draw_call() for _ in range(data.draw(st.integers(2, 4)))]
    sigs = signatures(main_of(kind), [dict(dotted(call, "")) for call in points])
    for sig, call in zip(sigs, points, strict=True):
        assert sig and (sig == sigs[0]) == (made(call) == made(points[0]))


@settings(max_examples=200)
@given(data=st.data())
def test_a_value_of_any_type_arrives_or_is_refused_by_name(data):
    flavour = data.draw(st.sampled_from(["dataclass", "model"]))
    hint, values = data.draw(PLAIN_FIELDS)
    default = data.draw(values)
    field = dataclasses.field(default_factory=lambda: default)
    kind = dataclasses.make_dataclass("Config", [("value", hint, field)])
    kind = pydantic.dataclasses.dataclass(kind) if flavour == "model" else kind
    value = data.draw(st.one_of([values for _, values in PLAIN]))
    try:
        got = received(main_of(kind), value=value).value
    except UsageError as error:
        assert "value" in str(error)
    else:
        wanted = Path(value) if isinstance(got, Path) else value  # Empty text is the path ".".
        assert as_typed(got) == as_typed(wanted)


def as_typed(value):
    """A path may arrive as its text, a list as a tuple, and the other way round."""
    if isinstance(value, list | tuple):
        return [as_typed(item) for item in value]
    return str(value) if isinstance(value, Path) else value
