"""File operations on many XPs at once, since on a network each one waits for a round trip."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ..progress import report

THREADS = 32
ROUND = 1024
"""How many items are done before their results are handed over."""
PATIENCE_S = 0.002
"""Starting the threads takes about as long."""

T = TypeVar("T")
R = TypeVar("R")


def overlapped(
    work: Callable[[T], R], items: Sequence[T], label: str, at_once: int = ROUND
) -> Iterator[R]:
    """`map`, with a progress bar, and in threads if the work has to wait.

    No thread is at work while the caller has a result, an error or a Ctrl-C in hand. So nothing
    is written after a lock has been released.
    """
    for start in range(0, len(items), at_once):
        report(label, start, len(items))
        some = items[start : start + at_once]
        done = _until_it_waits(work, some)
        if len(done) < len(some):
            done += _in_threads(work, some[len(done) :])
        yield from done


def each(work: Callable[[T], object], items: Sequence[T], label: str) -> None:
    for _ in overlapped(work, items, label):
        pass


def _until_it_waits(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """On a local disk that is all of them, and threads would only cost time."""
    results = []
    began = time.perf_counter()
    cpu_began = time.thread_time()
    for item in items:
        took_s = time.perf_counter() - began
        if took_s > PATIENCE_S:
            if time.thread_time() - cpu_began < took_s / 2:
                break
            began += took_s
            cpu_began = time.thread_time()
        results.append(work(item))
    return results


def _in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    from concurrent.futures import ThreadPoolExecutor

    left = enumerate(items)
    results: dict[int, R] = {}
    errors: list[BaseException] = []

    def take_items() -> None:
        try:
            for place, item in left:
                if errors:
                    return
                results[place] = work(item)
        except BaseException as error:
            errors.append(error)

    with _ctrl_c_added_to(errors), _on_one_core(), ThreadPoolExecutor(THREADS) as pool:
        # A login node may allow only so many threads. Those that have started then do it all.
        with contextlib.suppress(RuntimeError):
            for _ in range(min(THREADS, len(items)) - 1):
                if len(results) < len(items):
                    pool.submit(take_items)
        take_items()
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(items))]


@contextlib.contextmanager
def _on_one_core() -> Iterator[None]:
    """There, each thread runs until it has to wait, so threads cost little on a local disk.

    On several cores they would hand Python's lock to one another at each system call.
    """
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(AttributeError, OSError):  # Only Linux can do this.
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, [list(cores)[os.getpid() % len(cores)]])
            undo.callback(os.sched_setaffinity, 0, cores)
        yield


@contextlib.contextmanager
def _ctrl_c_added_to(errors: list[BaseException]) -> Iterator[None]:
    """A pool loses track of its threads if it is interrupted as it starts or awaits them."""
    handler: Any = signal.getsignal(signal.SIGINT)

    def handle(*arguments: object) -> None:
        try:
            handler(*arguments)
        except BaseException as error:
            errors.append(error)

    with contextlib.ExitStack() as undo:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGINT, handler)
            signal.signal(signal.SIGINT, handle)
        yield
