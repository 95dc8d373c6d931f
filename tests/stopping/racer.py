"""What the tests of races and searches share: a main whose curve follows from its parameters."""

import textwrap

from ..shepherd.unattended.study import USE

RACER = """
    import math, os, signal, time
    from gridlib import function_main, get_xp, on_checkpoint, should_stop
    from .train import is_open, note, wait

    @function_main(exclude=["mode", "epochs"])
    def racer(x: float = 0, seed: int = 0, slope: float = 0, mode: str = "asks", epochs: int = 50):
        xp = get_xp()
        saved = xp.folder / "epoch"
        done = int(saved.read_text()) if saved.exists() and mode != "forgets" else 0
        if mode == "deaf":
            on_checkpoint(lambda: note("checkpoint"))
        if mode == "ignores":
            signal.signal(signal.SIGUSR2, lambda *_: (xp.folder / "signalled").touch())
        note("start", after=done, time=time.time())
        if mode == "raises" and not is_open("mended"):
            raise ValueError("no luck")
        if mode == "late":
            wait("second")
        for epoch in range(done + 1, epochs + 1):
            loss = math.nan if x == 99 else x + seed + 1 / epoch + slope * min(epoch, 4)
            loss *= float(os.environ.get("SCALE", 1))
            xp.link.push_metrics({"valid": {"loss": loss}}, step=epoch)
            saved.write_text(str(epoch))
            if mode in ("deaf", "lingers") and epoch == 3:
                if mode == "lingers":
                    note("asked", answer=should_stop())
                wait("gate")
            while mode == "ignores" and epoch == 3 and not (xp.folder / "signalled").exists():
                time.sleep(0.05)
            if mode == "collapses" and epoch == epochs and not is_open("mended"):
                wait("gate")
                raise ValueError("too late")
            if mode not in ("deaf", "hasty", "ignores") and should_stop():
                break
        if mode == "dawdles":
            note("told")
            wait("gate")
        note("end", time=time.time())
"""


def racing(project, body, name="g"):
    """In `body`, `launcher` is that of the racer, and `use` that of a main that takes a file."""
    project.write("lab/racer.py", RACER)
    project.write("lab/use.py", USE)
    head = """
        from gridlib import sweep
        from ..racer import racer
        from ..use import use
        launcher, use = launcher.using(racer), launcher.using(use)
    """
    project.grid(textwrap.dedent(head) + textwrap.dedent(body), name)


def steps(rows):
    return [row["metrics"].get("step") for row in rows]
