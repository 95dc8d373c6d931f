"""Importing the user's code once, in a pool, where every XP would otherwise pay for it.

An XP that is forked from there must not be able to tell. So the import is watched, and if it leaves
anything that XPs would share, or reads anything that differs between them, each imports for itself.
"""

import gc
import os
import random
import select
import signal
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ..mains.base import Main
from .program import load_main
from .task import Task

_OWN_TO_EACH_XP = ("CUDA_VISIBLE_DEVICES", "GRIDLIB_XP_FOLDER")
_GENERATORS = ("random.Random", "numpy.RandomState", "numpy.Generator", "torch.Generator")


def preload(task: Task, still_wanted: Callable[[], bool]) -> None:
    """Returns in a child that has imported the main, or here if that was not safe.

    In the first case this process only waits, and exits as the child does.
    """
    if sys.platform != "linux":  # macOS's system libraries do not survive a fork.
        return
    verdict, tell = os.pipe()
    if (pid := os.fork()) == 0:
        os.close(verdict)
        try:
            obstacle = next(_obstacles(task), None)
        except BaseException as error:  # Each XP will meet it too, and have it in its own log.
            obstacle = f"raised {error!r}"
        if obstacle:
            print(f"gridlib: each XP imports the main for itself, since the import {obstacle}.")
            os._exit(0)
        os.write(tell, b"!")
        os.close(tell)
        return
    os.close(tell)
    while not select.select([verdict], [], [], 1)[0] and _is_running(pid):
        if not still_wanted():  # An import that hangs must not block the queue for ever.
            os.kill(pid, signal.SIGKILL)
    os.set_blocking(verdict, False)
    safe = select.select([verdict], [], [], 0)[0] and os.read(verdict, 1)
    os.close(verdict)
    if safe:
        for number in (signal.SIGTERM, task.warning):
            signal.signal(number, signal.SIG_IGN)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if safe:
        os._exit(code if code >= 0 else 128 - code)


def _is_running(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None


def _obstacles(task: Task) -> Iterator[str]:
    before, read = _footprint(), set[str]()

    class WatchedArguments(list[str]):
        def __getitem__(self, where: Any) -> Any:
            read.update(["the command line"] * (where != 0))
            return super().__getitem__(where)

        def __iter__(self) -> Iterator[str]:
            read.add("the command line")
            return super().__iter__()

        def __contains__(self, word: object) -> bool:
            return word in list(self)

    environ: Any = type(os.environ)

    def watched_get(self: Any, name: str) -> Any:
        if name in _OWN_TO_EACH_XP and (task.slurm.gpus or name != "CUDA_VISIBLE_DEVICES"):
            read.add(name)
        return environ.__getitem__(self, name)

    sys.argv = WatchedArguments([*sys.argv[:1], *task.argv])
    os.environ.__class__ = type("WatchedEnviron", (environ,), {"__getitem__": watched_get})
    main = load_main(task)
    os.environ.__class__ = environ
    yield from (f"read {what}" for what in sorted(read))
    sys.argv = list(sys.argv)
    if (pid := os.fork()) == 0:  # OpenBLAS ends its idle threads at a fork.
        os._exit(0)
    os.waitpid(pid, 0)
    yield from (what for what, value in _footprint().items() if value != before[what])
    yield from _random_state_used(main)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        yield "made a CUDA context"
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False  # The first XP to end must not remove what the others need.


def _footprint() -> dict[str, object]:
    return {
        "left a file or a device open": len(os.listdir("/proc/self/fd")),
        "started a thread": (threading.active_count(), len(os.listdir("/proc/self/task"))),
        "set a signal handler": [signal.getsignal(number) for number in signal.Signals],
        "seeded or drew random numbers": random.getstate(),
    }


def _random_state_used(main: Main) -> Iterator[str]:
    if (numpy := sys.modules.get("numpy.random")) and numpy.get_state()[2] != 623:
        yield "seeded or drew NumPy's random numbers"  # 623 is where an unseeded one starts.
    if (torch := sys.modules.get("torch")) and hasattr(torch, "Generator"):
        fresh = torch.Generator().manual_seed(torch.initial_seed()).get_state()
        if torch.initial_seed() < 1 << 32 or not torch.equal(fresh, torch.get_rng_state()):
            yield "seeded or drew torch's random numbers"
    if _generators() - _of_libraries(main):
        yield "made a random generator"


def _generators() -> set[int]:
    everything = gc.get_objects()
    everything += gc.get_referents(*everything)  # torch's are not tracked themselves.
    kinds = set(filter(_is_generator, set(map(type, everything))))
    return {id(item) for item in everything if type(item) in kinds}


def _is_generator(kind: type) -> bool:
    names = {f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__}
    return not names.isdisjoint(_GENERATORS) and "random.SystemRandom" not in names


def _of_libraries(main: Main) -> set[int]:
    """Generators that libraries keep for themselves, such as the ones that XPs get reseeded."""
    own, found = main._function.__module__.partition(".")[0], set[int]()
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") or "" if module else ""
        if name.partition(".")[0] != own and (
            "-packages" in file or file.startswith(sys.base_prefix)
        ):
            found.update(map(id, vars(module).values()))
    names = vars(tempfile).get("_name_sequence")
    return found | {id(getattr(names, "_rng", None))}
