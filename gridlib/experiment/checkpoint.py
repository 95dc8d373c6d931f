"""A program's last chance to save its state before its job is stopped."""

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


def on_checkpoint(callback: Callback) -> Callback:
    """Call `callback` when time runs out, or the job is preempted or cancelled; then stop.

    Call this from the main thread. The callback interrupts the program wherever it is, so it
    should save a state that is whole, such as that of the last finished step. Works as a decorator.
    """
    if name := os.environ.get(WARNING_VARIABLE):
        if not _callbacks:
            _install([signal.Signals[name], signal.SIGTERM])
        _callbacks.append(callback)
    return callback


def _install(numbers: list[signal.Signals]) -> None:
    def set_all(handler: signal.Handlers) -> None:
        for number in numbers:
            if signal.getsignal(number) is save_and_stop:
                signal.signal(number, handler)

    def save_and_stop(number: int, _: FrameType | None) -> None:
        set_all(signal.SIG_IGN)
        try:
            for callback in _callbacks:
                callback()
            sys.stdout.flush()
        except Exception:
            traceback.print_exc()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def forget_in_child() -> None:
        _callbacks.clear()
        set_all(signal.SIG_DFL)

    for number in numbers:
        signal.signal(number, save_and_stop)
    os.register_at_fork(after_in_child=forget_in_child)
