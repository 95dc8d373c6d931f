"""Reading the `.wandb` file in which W&B records a run, as it grows.

It holds protobuf records in the blocks of a LevelDB log. The few fields that matter are decoded
here, since only the program's interpreter is sure to have `wandb`.
"""

import contextlib
import json
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

Key = tuple[str, ...]
"""The names that lead to a value in nested dicts."""

_FILE_HEADER_BYTES = 7
_BLOCK_BYTES = 32768
_CHUNK_HEADER = struct.Struct("<IHB")
"""The checksum, the length and the kind."""
_KINDS_THAT_END_A_RECORD = (1, 4)

# The numbers of fields in wandb_internal.proto.
_HISTORY, _SUMMARY, _EXIT = 2, 3, 18
_ITEMS, _REMOVED_ITEMS = 1, 2
_KEY, _NESTED_KEY, _VALUE_JSON = 1, 2, 16

# Protobuf's wire types.
_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


class RunRecord(NamedTuple):
    row: dict[Key, Any]
    summary: dict[Key, Any]
    """What has changed in it. None for what was removed."""
    is_end: bool
    """Whether the run was finished in order, so that its file is whole."""


class RunFile:
    def __init__(self, path: str) -> None:
        self._path = path
        self._offset = _FILE_HEADER_BYTES
        self._unfinished = b""
        """The chunks so far, of a record that spans blocks."""

    def new_records(self) -> Iterator[RunRecord]:
        for record in map(_fields, self._new_messages()):
            history = _fields(b"".join(record[_HISTORY]))
            summary = _fields(b"".join(record[_SUMMARY]))
            changes = summary[_ITEMS] + summary[_REMOVED_ITEMS]
            yield RunRecord(_values(history[_ITEMS]), _values(changes), bool(record[_EXIT]))

    def _new_messages(self) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError), open(self._path, "rb") as file:
            end = file.seek(0, os.SEEK_END)
            while self._offset + _CHUNK_HEADER.size <= end:
                file.seek(self._offset)
                _, length, kind = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
                if file.tell() + length > end:
                    return
                self._unfinished += file.read(length)
                self._offset = file.tell()
                room = -self._offset % _BLOCK_BYTES
                if room < _CHUNK_HEADER.size:  # The end of such a block is left empty.
                    self._offset += room
                if kind in _KINDS_THAT_END_A_RECORD:
                    yield self._unfinished
                    self._unfinished = b""


def _values(items: list[bytes]) -> dict[Key, Any]:
    values = {}
    for item in map(_fields, items):
        key = tuple(name.decode() for name in item[_NESTED_KEY] or item[_KEY])
        values[key] = json.loads(b"".join(item[_VALUE_JSON]) or b"null")
    return values


def _fields(message: bytes) -> defaultdict[int, list[bytes]]:
    """A protobuf message's texts and inner messages, by their field's number."""
    fields = defaultdict(list)
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        number, wire_type = divmod(tag, 8)
        if wire_type == _LENGTH_PREFIXED:
            length, position = _varint(message, position)
            fields[number].append(message[position : position + length])
            position += length
        elif wire_type == _VARINT:
            _, position = _varint(message, position)
        else:
            position += _FIXED_BYTES[wire_type]
    return fields


def _varint(message: bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    number = shift = 0
    while True:
        byte = message[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
        shift += 7
