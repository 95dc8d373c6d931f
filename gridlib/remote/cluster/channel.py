"""A connection as the cluster's end has it: standard input and output."""

import contextlib
import io
import json
import os
import queue
import select
import signal
import sys
import threading
from typing import Any

from ..wire import PING_S, SILENCE_S, Message, encode


class Channel:
    """Takes the standard streams for itself, so that no other code can garble a message."""

    def __init__(self, mark: str) -> None:
        self.interrupted = False
        self._mark = mark
        self._input, self._output = os.dup(0), os.dup(1)
        self._replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._outbox: queue.Queue[bytes] = queue.Queue(maxsize=4)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(_Relay(self, stream), "utf-8", "backslashreplace", line_buffering=True)
            for stream in (1, 2)
        )
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for job in (self._listen, self._speak):
            threading.Thread(target=job, daemon=True).start()

    def send(self, kind: str, /, **fields: Any) -> None:
        self._outbox.put(encode(kind, self._mark, **fields))

    def receive(self) -> Message:
        return self._replies.get()

    def ask(self, kind: str, /, **fields: Any) -> Any:
        self.send(kind, **fields)
        return self.receive()["value"]

    def _speak(self) -> None:
        """In a thread, where no interrupt can cut a message in two."""
        with contextlib.suppress(OSError):
            while True:
                try:
                    data = memoryview(self._outbox.get(timeout=PING_S))
                except queue.Empty:
                    data = memoryview(encode("ping", self._mark))
                while data:
                    data = data[os.write(self._output, data) :]
        os._exit(1)

    def _listen(self) -> None:
        parts: list[bytes] = []
        while select.select([self._input], [], [], SILENCE_S)[0]:
            if not (data := os.read(self._input, 1 << 20)):
                break
            *ends, rest = data.split(b"\n")
            for end in ends:
                line, parts = b"".join([*parts, end]), []
                message = json.loads(line) if line else {"type": "ping"}
                if message["type"] == "interrupt":
                    self.interrupted = True
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                elif message["type"] != "ping":
                    self._replies.put(message)
            parts.append(rest)
        os._exit(0)  # The store is made to survive a launcher's death at any moment.


class _Relay(io.BytesIO):
    def __init__(self, channel: Channel, stream: int) -> None:
        self._channel, self._stream, self._pid = channel, stream, os.getpid()

    def write(self, data: Any) -> int:
        if os.getpid() != self._pid:  # A forked child has no thread to speak through.
            return os.write(2, data)
        self._channel.send("print", stream=self._stream, text=bytes(data).decode(errors="replace"))
        return len(data)

    def fileno(self) -> int:
        return self._stream
