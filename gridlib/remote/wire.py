"""The messages that the two ends exchange: one JSON object a line."""

import json
from collections.abc import Mapping
from typing import Any

from ..experiment.values import plain

PROTOCOL = 2
PING_S = 5
SILENCE_S = 45
"""Either end gives up after this long without a word. The cluster's so frees its locks."""

Message = dict[str, Any]


class Dropped(Exception):
    """The connection is gone, and another may succeed."""


def encode(kind: str, mark: str = "", /, **fields: Any) -> bytes:
    """`mark` tells the message from whatever else a login shell prints."""
    return f"\n{mark}{json.dumps({'type': kind, **fields})}\n".encode()


def as_data(value: Any) -> Any:
    """What an explorer's hook returns, as plain data. What has no such form becomes its text."""
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items()}
    try:
        return plain(value)
    except TypeError:
        return str(value)
