"""The messages that the two ends exchange: one JSON object a line."""

import contextlib
import json
import os
import queue
import select
import threading
from collections import deque
from collections.abc import Mapping
from typing import IO, Any

from ..experiment.values import plain

PROTOCOL = 4
PING_S = 5
SILENCE_S = 45
"""Either end gives up after this long without a word. The cluster's so frees its locks."""

Message = dict[str, Any]


class Dropped(Exception):
    """The connection is gone, and another may succeed."""


class Channel:
    """One end of a connection. `mark` tells a message from whatever else a login shell prints."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], mark: str, peer: str) -> None:
        self.mark = mark
        self.peer = peer
        self._incoming = incoming
        self._lines: deque[bytearray] = deque()
        self._unfinished = bytearray()
        self._outbox: queue.Queue[str | None] = queue.Queue(maxsize=4)
        threading.Thread(target=self._speak, args=[outgoing], daemon=True).start()

    def send(self, kind: str, /, **fields: Any) -> None:
        self._outbox.put(f"\n{self.mark}{json.dumps({'type': kind, **fields})}\n")

    def receive(self, patience_s: float | None = None) -> Message:
        with contextlib.suppress(EOFError, ValueError):
            while True:
                line = self._next_line(patience_s)
                if line.startswith(self.mark.encode()):
                    return dict(json.loads(line[len(self.mark) :]))
        raise Dropped(f"The connection to {self.peer} dropped.")

    def _next_line(self, patience_s: float | None) -> bytearray:
        poll = select.poll()
        poll.register(self._incoming, select.POLLIN)
        while not self._lines:
            is_ready = poll.poll(patience_s and 1000 * patience_s)
            data = is_ready and os.read(self._incoming.fileno(), 1 << 16)
            if not data:
                raise EOFError
            self._unfinished += data
            if b"\n" in data:
                *lines, self._unfinished = self._unfinished.split(b"\n")
                self._lines += lines
        return self._lines.popleft()

    def _speak(self, outgoing: IO[bytes]) -> None:
        """In a thread, where no interrupt can cut a message in two. None in the outbox ends it."""
        while True:
            try:
                text = self._outbox.get(timeout=PING_S)
            except queue.Empty:
                text = "\n"  # A sign of life.
            if text is None:
                break
            data = memoryview(text.encode())
            with contextlib.suppress(OSError):  # Receiving reports the end.
                while data:
                    data = data[os.write(outgoing.fileno(), data) :]
        outgoing.close()


def as_data(value: Any) -> Any:
    """What an explorer's hook returns, as plain data. What has no such form becomes its text."""
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items()}
    try:
        return plain(value)
    except TypeError:
        return str(value)
