"""What the tests of stages share: a second main for a Project, and a way to wait unseen."""

import json
import textwrap

from ...support.waiting import wait_for

USE = """
    import os, time
    from gridlib import function_main, get_xp
    from .train import VERSION, is_open, note, wait

    @function_main(name="use")
    def use(x: int = 0, source=None, mode: str = "ok", seed: int = 0):
        env = {key: value for key, value in os.environ.items() if key.startswith("LAB_")}
        note("start", source=str(source), env=env, version=VERSION, time=time.time())
        if mode == "wait":
            wait("second")
        if mode == "raise" and not is_open("mended"):
            raise ValueError("no use")
        get_xp().link.push_metrics({"test": {"score": x}})
        note("end", time=time.time())
"""


def staged(project, body, name="g"):
    """In `body`, `use` launches the second main."""
    project.write("lab/use.py", USE)
    head = "from ..use import use\nuse = launcher.using(use)\n"
    project.grid(head + textwrap.dedent(body), name)


def tell_finish(project):
    """Returns a function that waits for `on_finish`, with no gridlib command running meanwhile."""
    path = project.folder / "finished.jsonl"
    project.env["GRIDLIB_ON_FINISH"] = f"cat >> {path}"

    def summaries(count=1):
        def read():
            lines = path.read_text().split("\n")[:-1] if path.exists() else []
            return len(lines) >= count and list(map(json.loads, lines))

        return wait_for(read, lambda: f"on_finish: {project.run('status', 'g').stdout}")

    return summaries


def await_closed(project):
    """Until no pass is left to do anything."""
    folder = project.store / "agendas/open"
    wait_for(lambda: not list(folder.glob("[!.]*")), lambda: project.run("status", "g").stdout)


def times(project, kind):
    return {event["x"]: event["time"] for event in project.events(kind)}
