import atexit
import os
import select
import signal

from gridlib import distrib, get_xp


def exit_at_once():
    """For a rank that has done its work. A thread of gloo's can abort Python's shutdown."""
    atexit.register(os._exit, 0)


class Interruption:
    """At one batch of an XP's first attempt, it warns itself, crashes, or waits for a signal."""

    def __init__(self, batch, how):
        self.left, self.how = batch, how

    def __call__(self):
        self.left -= 1
        mark = get_xp().folder / "interrupted"
        if self.left or mark.exists() or distrib.rank():
            return
        signals, waker = os.pipe2(os.O_NONBLOCK)
        if self.how == "wait":
            signal.set_wakeup_fd(waker)
        mark.touch()
        assert self.how != "crash", "bad luck"
        if self.how == "signal":
            signal.raise_signal(signal.SIGUSR2)
        else:
            select.select([signals], [], [])
