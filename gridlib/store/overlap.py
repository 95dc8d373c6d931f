"""File operations on many XPs at once, since on a network each one waits for a round trip."""

import _thread
import contextlib
import resource
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ..progress import report

THREADS = 32
PER_THREAD = 8
"""How many items there are for each thread at a time. It bounds what is read ahead."""

T = TypeVar("T")
R = TypeVar("R")


def overlapped(work: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
    """`map`, with a progress bar, and in threads if `work` proves to wait for the file system.

    On a local disk threads would only slow it down. None is at work while the caller has a result
    or an error in hand, so nothing is written after a lock has been released.
    """
    done, size, is_slow = 0, PER_THREAD, False
    while part := items[done : done + size]:
        before = _waits()
        results = _in_threads(work, part) if is_slow else list(map(work, part))
        is_slow = is_slow or _waits() - before >= len(part)
        yield from results
        report(label, done := done + len(part), len(items))
        size = THREADS * PER_THREAD if is_slow else min(2 * size, 64)


def each(work: Callable[[T], object], items: Sequence[T], label: str) -> None:
    for _ in overlapped(work, items, label):
        pass


def _in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """A pool from the standard library loses track of a thread if Ctrl-C comes as it starts one."""
    left, results, errors = deque(enumerate(items)), dict[int, R](), list[BaseException]()

    def take(busy: _thread.LockType) -> None:
        with busy:
            while left:
                try:
                    place, item = left.popleft()
                except IndexError:  # Another thread was faster.
                    return
                try:
                    results[place] = work(item)
                except BaseException as error:
                    errors.append(error)
                    left.clear()

    locks = [_thread.allocate_lock() for _ in items[:THREADS]]
    try:
        with contextlib.suppress(RuntimeError):  # A login node may allow only so many threads.
            for lock in locks[1:]:
                _thread.start_new_thread(take, (lock,))
        take(_thread.allocate_lock())
    finally:
        left.clear()
        for lock in locks:
            with lock:
                pass
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(items))]


def _waits() -> int:
    """How often this process has had to wait. Being pushed aside by another does not count."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
