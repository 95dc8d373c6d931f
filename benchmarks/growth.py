"""What grows without bound: one XP's history, and the number of its metrics."""

import json
import statistics
import time

from tests.support.terminal import Terminal
from tests.support.waiting import wait_for

from .subject import Subject, duration

WAITING = """
    import time
    from gridlib import function_main

    @function_main
    def main(x: int = 0):
        time.sleep(3600)
"""
REFRESHES = """
    import json, statistics, time
    from gridlib.tables.assemble.builder import TableBuilder
    from gridlib.tables.options import TableOptions
    from gridlib.settings import load_settings
    from gridlib.watch.follower import Follower
    from gridlib.shepherd.lookup import existing_store, stored_grid
    from gridlib.status.workspace import Workspace
    from gridlib.views.terminal import render
    from gridlib.watch.controls import StoreControls
    from gridlib.watch.live_table import LiveTable

    store = existing_store(settings := load_settings())
    follower = Follower(Workspace(store, settings), "g", stored_grid(store, "g"), None)
    follower.observe()
    builder = TableBuilder("g", follower.statuses)
    controls = StoreControls(LiveTable(follower, builder, TableOptions()))
    (xp,), times = (status.xp for status in follower.statuses), []
    for number in range(12):
        with open(xp.files.history_file, "a") as file:
            print(json.dumps({"valid": {"loss": 1000 + number}}), file=file)
        began = time.perf_counter()
        controls.refresh()
        assert str(1000 + number) in render(controls.table, 120, 40)
        drawn = time.perf_counter()
        assert controls.details(xp.sig, 1)["values"][-1] == 1000 + number
        times.append((drawn - began, time.perf_counter() - drawn))
    # `ru_maxrss` would count the benchmark's own memory, which a child inherits.
    peak_kb = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
    print(*map(statistics.median, zip(*times[1:])), peak_kb / 1024)
"""


def running(folder, count):
    (subject := Subject(folder)).write("lab/train.py", WAITING)
    subject.grid(f"for x in range({count}): launcher(x=x)")
    subject.measure(subject.command("grid", "g", "--no-monitoring", "--workers", str(count)))
    wait_for(lambda: len(list(subject.store.glob("xps/*/attempts/1.json"))) == count)
    return subject, sorted((subject.store / "xps").iterdir())


def long_history(folder, options):
    subject, (xp,) = running(folder, 1)
    figures = []
    try:
        for size in (1000, 1_000_000):
            entries = ({"train": {"loss": 1 / n}, "valid": {"loss": 2 / n}} for n in range(1, size))
            with open(xp / ".next", "w") as file:
                file.writelines(json.dumps(entry) + "\n" for entry in entries)
            (xp / ".next").replace(xp / "history.jsonl")
            subject.measure(subject.python(REFRESHES))
            figures.append(list(map(float, subject.printed.split())))
    finally:
        subject.measure(subject.command("cancel", "g"))
    for part, work in enumerate(("A refresh", "The dashboard's curve")):
        short, long = (f"{duration(own[part])}, {own[2]:.0f} MB" for own in figures)
        ratio = f"{figures[1][part] / figures[0][part]:.2f}× the time"
        yield f"{work} after one push to 1,000,000 entries", f"to 1,000: {short}", long, ratio


def many_metrics(folder, options):
    subject, xps = running(folder, 2)
    seconds = []
    try:
        for size in (10, 4000):
            for xp in xps:
                subject.write_history(xp, [{f"loss{n}": n / 7 for n in range(size)}] * 20)
            seconds.append(time_a_key(subject))
    finally:
        subject.measure(subject.command("cancel", "g"))
    few, many = map(duration, seconds)
    ratio = f"{seconds[1] / seconds[0]:.2f}× the time"
    yield "A key in the dashboard, with 4,000 metrics", f"with 10: {few}", many, ratio


def time_a_key(subject):
    """From the key until the log of the other XP is on the screen."""
    terminal, times = Terminal(subject, "watch", "g", columns=160, rows=40), []
    terminal.process.delaybeforesend = None
    first = terminal.await_text("log of ").partition("log of ")[2][:8]
    (second,) = {xp.name for xp in (subject.store / "xps").iterdir()} - {first}
    for key, other in [("j", second), ("k", first)] * 10:
        time.sleep(0.3)
        terminal.await_text("log of ")
        began = time.perf_counter()
        terminal.process.send(key)
        terminal.process.expect(f"log of .{{0,40}}{other}")
        times.append(time.perf_counter() - began)
    terminal.process.close(force=True)
    return statistics.median(times)
