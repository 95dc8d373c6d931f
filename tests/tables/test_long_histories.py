"""A history that is followed piece by piece shows what it would show if it were read whole."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, strategies as st

from gridlib import Explorer, function_main, get_xp
from gridlib.experiment.state import State
from gridlib.experiment.xp import experiment_of
from gridlib.status.status import Facts, Status
from gridlib.store.xp import history
from gridlib.tables.assemble.builder import TableBuilder
from gridlib.tables.measure.long_histories import MOST_POINTS, Sketch
from gridlib.tables.options import TableOptions

from ..support.terminal import Terminal

KEYS = st.sampled_from("abc")
VALUES = st.recursive(st.integers(0, 9) | st.none(), lambda inner: st.dictionaries(KEYS, inner))
LINES = st.dictionaries(KEYS, VALUES).map(lambda entry: json.dumps(entry) + "\n")
TEXT = st.lists(LINES | st.sampled_from(["{", "}", "\n", "7\n", '{"a": 1}']), max_size=8).map(
    "".join
)


class Whole(Explorer):
    """Having a hook, it is given every entry."""

    def process_history(self, entries):
        return super().process_history(entries)


def test_after_any_appends_and_replacements(here):
    main = function_main(lambda: None)
    xp = experiment_of(main.init_xp(main.get_xp([])))
    statuses = [Status(xp, state=State.RUNNING)]

    def shown(builder):
        (row,) = builder.table(statuses, TableOptions()).rows
        return repr(row.metrics), row.remarks

    @given(st.lists(st.tuples(st.booleans(), TEXT), max_size=8), st.integers(1, 99))
    def check(changes, piece_bytes):
        follower = TableBuilder("g", statuses)
        for appends, text in [(False, ""), *changes]:
            with open(xp.files.history_file if appends else here / "next", "a") as file:
                file.write(text)
            if not appends:
                os.replace(here / "next", xp.files.history_file)
            with mock.patch.object(history, "PIECE_BYTES", piece_bytes):
                assert shown(follower) == shown(TableBuilder("g", statuses, Whole(print)))

    check()


def test_a_refresh_parses_only_what_was_added(here):
    main = function_main(lambda: None)
    xp = experiment_of(main.init_xp(main.get_xp([])))
    xp.link.update_history({"loss": n} for n in range(50_000))
    builder = TableBuilder("g", statuses := [Status(xp, state=State.RUNNING)])
    builder.table(statuses, TableOptions())
    xp.link.push_metrics({"acc": 1})
    with mock.patch("jiter.from_json", side_effect=lambda text, **_: json.loads(text)) as parse:
        (row,) = builder.table(statuses, TableOptions()).rows
    assert row.metrics == {"epoch": 50_001, "loss": 49_999, "acc": 1}
    assert sum(len(call.args[0]) for call in parse.call_args_list) < 20


def test_rows_that_get_other_numbers_keep_their_own_metrics(here):
    main = function_main(lambda x=0: None)
    xps = [experiment_of(main.init_xp(main.get_xp([f"x={x}"]))) for x in (1, 2)]
    for xp in xps:
        xp.link.push_metrics({"x": xp.config["x"]})
    before, after = (
        [Status(xp, row, state=State.RUNNING) for row, xp in enumerate(xps, first)]
        for first in (1, 0)
    )
    (builder := TableBuilder("g", before)).table(before, TableOptions())
    assert [row.metrics["x"] for row in builder.table(after, TableOptions()).rows] == [1, 2]


@pytest.mark.parametrize(
    "step", ["tables.measure.long_histories.latest", "tables.assemble.builder.spent_by"]
)
def test_the_table_after_ctrl_c_is_whole(here, step):
    main = function_main(lambda: get_xp().link.update_history({"n": n} for n in range(99)))
    main([])
    xp = experiment_of(main.get_xp([]))
    facts = Facts(attempt=xp.files.last_attempt())
    builder = TableBuilder("g", statuses := [Status(xp, 0, facts, State.RUNNING)])
    with mock.patch(f"gridlib.{step}", side_effect=KeyboardInterrupt):  # noqa: SIM117
        with pytest.raises(KeyboardInterrupt):
            builder.table(statuses, TableOptions())
    (row,) = builder.table(statuses, TableOptions()).rows
    assert row.metrics == {"epoch": 99, "n": 98} and row.elapsed_s


def test_a_rewrite_in_place_is_noticed_although_the_last_line_stays(here):
    main = function_main(lambda: None)
    xp = experiment_of(main.init_xp(main.get_xp([])))
    builder = TableBuilder("g", statuses := [Status(xp, state=State.RUNNING)])
    for text in ('{"a": 5}\n{"b": 1}\n', '{"a": 7}\n{"b": 1}\n{}\n'):
        Path(xp.files.history_file).write_text(text)
        (row,) = builder.table(statuses, TableOptions()).rows
    assert row.metrics["a"] == 7


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=5))
def test_a_sketch_is_evenly_spaced_and_has_both_ends(sizes):
    sketch, seen = Sketch(), 0
    for size in sizes:
        sketch.add([{"a": {"b": n}, "note": "text"} for n in range(seen, seen + size)])
        sketch.add([0.5])  # A hook may give anything.
        seen += size
    *body, last = sketch.values("a.b")
    assert sketch.names() == ["a.b"] and last == seen - 1 and len(body) <= MOST_POINTS
    assert len(body) >= min(seen, MOST_POINTS) // 2 - 1
    assert body == [n * (body[1] if body[1:] else 0) for n in range(len(body))]


def test_thousands_of_metrics_fit_a_screen_and_none_is_lost_in_print(local):
    local.edit('{"valid": {"loss": lr + x}}', '{f"m{n}": n + 0.5 for n in range(3000)}')
    local.grid("launcher(); launcher(x=1, mode='wait')")
    terminal = Terminal(local, "grid", "g")
    assert "m0" in terminal.await_text("2,99") and "more columns" in terminal.text
    local.open()
    assert terminal.await_exit() == 0
    assert all(f" m{n}" in terminal.raw for n in range(3000))
