"""The channel over this process's standard streams, which also relays what is printed."""

import contextlib
import io
import os
import queue
import signal
import sys
import threading
from typing import Any

from ..wire import SILENCE_S, Channel, Dropped


class StandardStreams(Channel):
    """Takes them for itself, so that no other code can garble a message."""

    def __init__(self, mark: str) -> None:
        super().__init__(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), mark, "the laptop")
        self.interrupted = False
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        """The first is the request."""
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(_Relay(self, stream), "utf-8", "backslashreplace", line_buffering=True)
            for stream in (1, 2)
        )
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, kind: str, /, **fields: Any) -> Any:
        self.send(kind, **fields)
        return self.replies.get()

    def _listen(self) -> None:
        with contextlib.suppress(Dropped, OSError):
            while True:
                message = self.receive(SILENCE_S)
                if message["type"] == "interrupt":
                    self.interrupted = True
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                else:
                    self.replies.put(message["value"])
        os._exit(0)  # The store is made to survive a launcher's death at any moment.


class _Relay(io.BytesIO):
    def __init__(self, channel: Channel, stream: int) -> None:
        self._channel = channel
        self._stream = stream
        self._pid = os.getpid()

    def write(self, data: Any) -> int:
        if os.getpid() != self._pid:  # A forked child has no thread to speak through.
            return os.write(2, data)
        self._channel.send("print", stream=self._stream, text=bytes(data).decode(errors="replace"))
        return len(data)

    def fileno(self) -> int:
        return self._stream
