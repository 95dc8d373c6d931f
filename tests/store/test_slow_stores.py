"""On a file system that makes callers wait, operations overlap and nothing else changes."""

import os
import signal
import threading
import time
from unittest import mock

import pytest

from gridlib.store.overlap import each, overlapped

from ..support.project import states
from ..support.waiting import wait_for

SLOW = """
    import os, sys, threading, time
    import gridlib.cli

    def wait(event, arguments):
        if event in ("open", "os.listdir", "os.mkdir") and "/outputs/xps/" in str(arguments[0]):
            threads.add(threading.get_ident())
            time.sleep(0.002)
            if event == "os.mkdir" and len(threads) > 1 and os.environ.pop("FULL_DISK", ""):
                raise OSError(28, "No space left on device")

    threads = set()
    sys.addaudithook(wait)
    status = gridlib.cli.main(sys.argv[1:])
    assert len(threads) > 1, threads
    sys.exit(status)
"""
GRID = """
    import threading
    from gridlib import Explorer

    class Hooked(Explorer):
        def process_history(self, history):
            is_first = threading.current_thread() is threading.main_thread()
            return super().process_history(history) | {"in_main_thread": is_first}

    explorer = Hooked(lambda launcher: [launcher(x=x) for x in range(40)])
"""


@pytest.fixture
def slowly(local):
    local.write("slow.py", SLOW)
    local.write("lab/grids/g.py", GRID)
    return {"program": ["slow.py"]}


def test_a_launch_and_its_table_are_the_same(local, slowly):
    rows = local.finish(**slowly)
    assert local.started() == list(range(40)) and rows == local.finish()
    assert all(row["metrics"]["in_main_thread"] for row in rows)
    assert local.xps("status", "g", **slowly) == local.rows()


def test_a_write_that_fails_in_a_thread_submits_nothing_and_a_second_launch_ends_it(local, slowly):
    done = local.run("grid", "g", status=1, env={"FULL_DISK": "1"}, **slowly)
    assert "No space left" in done.stderr and not local.started()
    assert set(states(local.finish())) == {"completed"} and local.started() == list(range(40))


class Network:
    """Work that waits, and tells what it has begun and ended."""

    def __init__(self):
        self.begun, self.ended = [], []

    def __call__(self, item):
        self.begun.append(item)
        time.sleep(0.002)
        self.ended.append(item)
        return item


@pytest.mark.parametrize("allowed", [0, 3])
def test_if_the_system_allows_no_more_threads_the_others_do_it_all(allowed):
    network, starts = Network(), iter([threading.Thread.start] * allowed)

    def start(thread):
        next(starts, mock.Mock(side_effect=RuntimeError))(thread)

    with mock.patch("threading.Thread.start", start):
        assert list(overlapped(network, range(100), "")) == list(range(100))
    assert sorted(network.begun) == list(range(100))


def test_no_work_outlives_a_ctrl_c_that_comes_as_threads_start():
    network, real_start = Network(), threading.Thread.start

    def start(thread):
        real_start(thread)
        wait_for(lambda: network.begun)
        signal.raise_signal(signal.SIGINT)

    threads = threading.enumerate()
    with mock.patch("threading.Thread.start", start), pytest.raises(KeyboardInterrupt):
        each(network, range(1000), "")
    assert sorted(network.begun) == sorted(network.ended) and len(network.ended) < 256
    assert set(threading.enumerate()) <= set(threads)


def test_no_work_outlives_an_error_and_the_caller_keeps_its_cores():
    network = Network()
    cores = getattr(os, "sched_getaffinity", lambda _: None)
    before = cores(0)
    with pytest.raises(ZeroDivisionError):
        each(lambda item: network(1 / (item - 40)), range(1000), "")
    assert sorted(network.begun) == sorted(network.ended) and len(network.ended) < 256
    assert cores(0) == before
