"""Records as earlier releases wrote them."""

import json

import pytest

from gridlib.store.xp.attempts import Attempt


@pytest.mark.parametrize(
    ("keys", "is_requeue"),
    [
        ({"why": "requeued after: time limit"}, True),
        ({"why": "retry after: requeued too often"}, False),
        ({}, False),
        ({"why": "any other words", "is_requeue": True}, True),
    ],
)
def test_whether_an_attempt_is_a_requeue(tmp_path, keys, is_requeue):
    start = {"version": 1, "number": 2, "host": "a", "pid": 1, "started": 0, "python": "3.11"}
    (tmp_path / "2.json").write_text(json.dumps(start | keys))
    assert Attempt.read(tmp_path / "2.json").is_requeue is is_requeue
