"""The logging helpers that projects take from Dora."""

import logging
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn


@dataclass(eq=False)
class LogProgress:
    """Wraps an iterable, and logs its speed and the latest metrics `updates` times on the way."""

    logger: logging.Logger
    iterable: Any
    updates: int = 5
    min_interval: int = 1
    time_per_it: bool = False
    total: Any = None
    name: str = "LogProgress"
    level: int = logging.INFO

    def __post_init__(self) -> None:
        if self.total is None:
            self.total = len(self.iterable)
        self._metrics: dict[str, Any] = {}
        self._position = 0

    def update(self, **metrics: Any) -> bool:
        """Returns whether they will be logged at the end of this step."""
        self._metrics = metrics
        return self._is_due()

    def __iter__(self) -> Iterator[Any]:
        self._steps = self._walk()
        return self

    def __next__(self) -> Any:
        return next(self._steps)

    def _walk(self) -> Iterator[Any]:
        started = time.monotonic()
        for position, item in enumerate(self.iterable):
            self._position = position
            yield item
            if self._is_due():
                self._log(max(time.monotonic() - started, 1e-9) / (position + 1))

    def _is_due(self) -> bool:
        if self.updates <= 0 or not self._position:
            return False
        return self._position % max(self.min_interval, self.total // self.updates, 1) == 0

    def _log(self, step_s: float) -> None:
        if step_s > 10 or (self.time_per_it and step_s >= 1):
            speed = f"{step_s:.1f} sec/it"
        else:
            speed = f"{1000 * step_s:.1f} ms/it" if self.time_per_it else f"{1 / step_s:.2f} it/sec"
        metrics = [f"{name.capitalize()} {value}" for name, value in self._metrics.items()]
        parts = [self.name, f"{self._position}/{self.total}", speed, *metrics]
        self.logger.log(self.level, " | ".join(parts))


def colorize(text: str, color: str) -> str:
    return f"\x1b[{color}m{text}\x1b[0m"


def bold(text: str) -> str:
    return colorize(text, "1")


def red(text: str) -> str:
    return colorize(text, "31")


def simple_log(first: str, *rest: object, color: str | None = None) -> None:
    print(colorize(first, color or "1"), *rest, file=sys.stderr)


def fatal(*words: object) -> NoReturn:
    simple_log("FATAL:", *words)
    sys.exit(1)
