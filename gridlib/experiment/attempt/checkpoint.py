"""A program's last chance to save its state before its job is stopped."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

WARNING_VARIABLE = "GRIDLIB_WARNING_SIGNAL"

Callback = TypeVar("Callback", bound=Callable[[], object])

_callbacks: list[Callable[[], object]] = []
_last_callbacks: list[Callable[[], object]] = []


def on_checkpoint(callback: Callback) -> Callback:
    """Call `callback` when time runs out, or the job is preempted or cancelled; then stop.

    Call this from the main thread. The callback interrupts the program wherever it is, so it
    should save a state that is whole, such as that of the last finished step. Works as a decorator.
    """
    if numbers := stopping_signals():
        if not _callbacks:
            _install(numbers)
        _callbacks.append(callback)
    return callback


def before_dying(callback: Callable[[], object]) -> None:
    """For gridlib's own work, after the program's. It leaves the program's handlers in place."""
    numbers = [n for n in stopping_signals() if signal.getsignal(n) == signal.SIG_DFL]
    if not sys.modules.keys().isdisjoint(["lightning", "pytorch_lightning"]):
        numbers = [n for n in numbers if n != signal.SIGUSR1]  # Or it would not save on that one.
    _install(numbers)
    _last_callbacks.append(callback)


def stopping_signals() -> list[signal.Signals]:
    """Those by which a job's program is told to stop. A run in the foreground has none."""
    name = os.environ.get(WARNING_VARIABLE)
    return [signal.Signals[name], signal.SIGTERM] if name else []


def run_callbacks() -> None:
    for callback in _callbacks:
        callback()


def die_of(number: int) -> None:
    try:
        for callback in _last_callbacks:
            callback()
        sys.stdout.flush()
    finally:
        with contextlib.suppress(OSError):  # SIGKILL has no handler.
            signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _install(numbers: list[signal.Signals]) -> None:
    for number in numbers:
        signal.signal(number, _save_and_stop)


def _save_and_stop(number: int, _: FrameType | None) -> None:
    _replace_handlers(signal.SIG_IGN)
    try:
        run_callbacks()
    except Exception:
        traceback.print_exc()
    finally:
        die_of(number)


def _replace_handlers(handler: signal.Handlers) -> None:
    for number in stopping_signals():
        if signal.getsignal(number) is _save_and_stop:
            signal.signal(number, handler)


def _forget_in_child() -> None:
    _callbacks.clear()
    _last_callbacks.clear()
    _replace_handlers(signal.SIG_DFL)


os.register_at_fork(after_in_child=_forget_in_child)
