import contextlib
import json

import pytest
from hypothesis import given, strategies as st

from gridlib import UsageError, command_main, run_grid, sweep


@pytest.fixture
def lines(here):
    def lines(text):
        (here / "s.json").write_bytes(
            (text if isinstance(text, str) else json.dumps(text)).encode()
        )
        main = command_main("x", style="--flag")
        sheeps = run_grid(main, sweep.read("s.json"), "g", dry_run=True, silent=True)
        return [" ".join(sheep.xp.argv) for sheep in sheeps]

    return lines


def test_the_order_of_arguments_and_of_runs(lines):
    spec = {
        "w": {"key": "z", "values": [1, 2]},
        "b": {"key": "z", "dist": "log2", "start": 3, "stop": 4, "num": 2, "dtype": "int"},
        "on": [True, False],
        "k": {"key": "a", "dist": "ln", "start": 0, "stop": 9, "num": 1},
        "data": "é",
    }
    assert lines(spec) == [
        "--data é --on --k 1.0 --b 8 --w 1",
        "--data é --on --k 1.0 --b 16 --w 2",
        "--data é --k 1.0 --b 8 --w 1",
        "--data é --k 1.0 --b 16 --w 2",
    ]


def test_one_hot_goes_by_file_order_among_all_members(lines):
    hot = {"key": "k", "one_hot_sweep": True}
    spec = {"z": hot, "m": {"key": "k", "values": [1, 2, 3]}, "a": hot}
    assert lines(spec) == ["--m 1 --z", "--m 2", "--a --m 3"]


def test_values_that_truncate_alike_are_one_xp(lines):
    spec = {"n": {"dist": "lin", "start": 0, "stop": 1, "num": 4.0, "dtype": "int"}}
    assert lines(spec) == ["--n 0", "--n 1"]


def test_a_file_as_windows_saves_it(lines):
    assert lines('\ufeff{\r\n"a": ["é"]\r\n}\r\n') == ["--a é"]


RANGE = {"dist": "lin", "start": 0, "stop": 1, "num": 1000}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1, "a": 2}', "a: It is given twice"),
        ('{"a": [1,]}', "line 1 column"),
        ("", "not valid JSON"),
        ([1], "one object"),
        ({"a": {"bool": True}}, "a: .*older format"),
        ({"a": []}, "a: .*no value"),
        ({"a": RANGE | {"dist": "loge"}}, "a: Unknown dist"),
        ({"a": RANGE | {"nun": 2}}, "Did you mean 'num'"),
        ({"a": RANGE | {"num": 0}}, "a: A count"),
        ({"a": RANGE | {"dist": "log", "stop": 1000}}, "a: .*exponents"),
        (
            {"a": {"key": "k", "values": [1]}, "b": {"key": "k", "values": [1, 2]}},
            "key 'k'.*b has 2",
        ),
        (dict.fromkeys("abc", RANGE), "1,000,000,000 runs"),
        ({"a": RANGE | {"num": 10**12, "key": "k"}}, "at most"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param(" " * (2 << 20), "larger than 1 MB", id="large"),
    ],
)
def test_what_is_wrong_is_told_with_its_file_and_key(lines, text, message):
    with pytest.raises(UsageError, match=rf"^s\.json: .*{message}"):
        lines(text)


def test_any_json_is_read_or_refused(lines):
    words = st.sampled_from(
        ["key", "values", "dist", "start", "stop", "num", "dtype", "one_hot_sweep"]
    )
    leaves = st.sampled_from([None, True, 0, 2, -1.5, 1e308, "lin", "log", "int", "", "-x", "a=b"])
    values = st.recursive(leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(words, v))
    ranges = st.fixed_dictionaries(dict.fromkeys(["dist", "start", "stop", "num"], leaves))

    @given(st.dictionaries(st.text("ab.-= ", max_size=3), values | ranges, max_size=3))
    def check(spec):
        with contextlib.suppress(UsageError):
            assert lines(spec)

    check()
