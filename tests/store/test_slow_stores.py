"""On a file system that makes callers wait, operations overlap and nothing else changes."""

import _thread
import contextlib
import time
from unittest import mock

import pytest

from gridlib.store.overlap import PER_THREAD, overlapped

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


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_when_a_thread_is_not_started_no_work_outlives_the_call(error):
    """At Ctrl-C the rest is given up. If the system allows no more threads, the others do it."""
    begun, ended, starts = [], [], iter([_thread.start_new_thread] * 3)

    def work(item):
        begun.append(item)
        time.sleep(0.002)  # As a network does.
        ended.append(item)
        return item

    def start(*arguments):
        next(starts, mock.Mock(side_effect=error))(*arguments)
        wait_for(lambda: len(begun) > PER_THREAD)

    with mock.patch("_thread.start_new_thread", start), contextlib.suppress(KeyboardInterrupt):
        assert list(overlapped(work, range(300), "")) == list(range(300))
    assert sorted(begun) == sorted(ended) and (error is KeyboardInterrupt or len(ended) == 300)
