"""What the tests of branches share: a main whose weights are the `x` of each of its steps."""

import json
import textwrap
from pathlib import Path

TRUNK = """
    import json, time
    from pathlib import Path
    from gridlib import function_main, get_xp, should_stop
    from .train import is_open, note, wait

    @function_main(exclude=["mode", "pause"])
    def trunk(x: int = 1, steps: int = 4, seed: int = 0, mode: str = "ok", pause: int = 0):
        xp = get_xp()
        state = xp.folder / "state"
        forgets = mode == "forgets" and not is_open("mended")
        weights = json.loads(state.read_text()) if state.exists() and not forgets else []
        note("start", after=len(weights), time=time.time())
        for step in range(len(weights) + 1, steps + 1):
            weights.append(x)
            state.write_text(json.dumps(weights))
            xp.link.push_metrics({"loss": sum(weights) + seed}, step=step)
            if step % 2 == 0:
                xp.publish("state", step=step)
            if step == pause and not is_open("mended"):
                note("pause")
                wait("gate")
                assert mode != "collapses", "too late"
            if should_stop():
                break

    @function_main(name="score")
    def score(model: Path, x: int = 0):
        note("score")
        get_xp().link.push_metrics({"total": sum(json.loads(model.read_text()))})
"""


def branching(project, body, name="g"):
    """In `body`, `launcher` is that of the trunk, and `score` that of a main that takes a model."""
    project.write("lab/trunk.py", TRUNK)
    head = """
        from .. import trunk
        launcher, score = launcher.using(trunk.trunk), launcher.using(trunk.score)
    """
    project.grid(textwrap.dedent(head) + textwrap.dedent(body), name)


def weights(row):
    return json.loads(Path(row["folder"], "state").read_text())


def losses(row):
    lines = Path(row["folder"], "history.jsonl").read_text().splitlines()
    return [entry["loss"] for entry in map(json.loads, lines)]
