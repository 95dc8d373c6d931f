"""Sleeping until something happens."""

import contextlib
import os
import select
import signal
import time
from collections.abc import Iterable


class LineReader:
    """Whole lines from a pipe, without ever blocking."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self._rest = b""
        self.ended = False

    def lines(self) -> list[str]:
        with contextlib.suppress(BlockingIOError):
            while not self.ended:
                data = os.read(self.descriptor, 65536)
                self._rest += data
                self.ended = not data
        *lines, self._rest = self._rest.split(b"\n")
        return [line.decode(errors="replace") for line in lines]


class Events:
    """Notes signals instead of dying of them, and wakes when one comes or a child ends."""

    def __init__(self, *noted: int) -> None:
        self.seen: set[int] = set()
        self._numbers = (signal.SIGCHLD, *noted)
        self._wakeups, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        for number in self._numbers:
            signal.signal(number, lambda number, _: self.seen.add(number))

    def wait(self, seconds: float, pipe: LineReader | None = None) -> None:
        descriptors = [pipe.descriptor] if pipe and not pipe.ended else []
        ready, _, _ = select.select([self._wakeups, *descriptors], [], [], seconds)
        if self._wakeups in ready:
            os.read(self._wakeups, 4096)

    def await_termination(self, codes: Iterable[int]) -> None:
        """A scheduler signals a job's processes in turn, so a program may die of SIGTERM first."""
        deadline = time.monotonic() + 2
        if not {-signal.SIGTERM, 128 + signal.SIGTERM}.isdisjoint(codes):
            while signal.SIGTERM not in self.seen and time.monotonic() < deadline:
                self.wait(0.1)

    def close(self) -> None:
        """Back to default signal handling, as a forked child needs it."""
        signal.set_wakeup_fd(-1)
        for number in self._numbers:
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.close(self._wakeups)
        os.close(self._waker)
