"""Races in a real store: what a verdict costs, and one task from launch to winner."""

import json
import time

from gridlib.ranking.objective import LAST

from ..subject import Subject, duration
from .replay import WORKERS, Race, replay
from .tasks import full_length, regret

VERDICTS = """
    import sys, time
    from pathlib import Path
    from gridlib.ranking.objective import MIN, Objective
    from gridlib.stopping.contest import team_id
    from gridlib.stopping.scoreboard import Placing, Scoreboard
    from gridlib.stopping.terms import usual_terms
    from gridlib.store.layout import Store
    from gridlib.store.races import Entrant, RaceFolder
    from gridlib.store.xp.attempts import Attempt
    from gridlib.worker.racing.monitor import RaceMonitor

    size = {size}
    newcomers = [f"{{n:08x}}" for n in range({newcomers})]
    store = Store(Path("outputs").resolve())
    rule = usual_terms(Objective("loss", MIN), 50, pause={pause})
    if sys.argv[1] == "prepare":
        race = RaceFolder(store, "g", "r")
        race.path.mkdir(parents=True)
        placings = [Placing(n / size, team_id([str(n)]), n + 1, size) for n in range(size)]
        race.replace_rung(0, bytes(Scoreboard.of(placings, size + len(newcomers))))
        store.grid("g").link(newcomers)
        for n, sig in enumerate(newcomers):
            store.xp(sig).path.mkdir(parents=True)
            line = f'{{{{"loss": {{n * 0.618 % 1}}}}}}\\n'
            Path(store.xp(sig).history_file).write_text(line * rule.rungs[0])
    else:
        started = time.perf_counter()
        for sig in newcomers:
            entrant = Entrant("g", "r", rule._asdict(), [sig], False)
            RaceMonitor(store, sig, Attempt(1, "", 0, 0, "")).ruling([entrant._asdict()])
        print((time.perf_counter() - started) / len(newcomers))
"""
NEWCOMERS = 130
REPLAYING = """
    import json, time
    from pathlib import Path
    from gridlib import function_main, get_xp, should_stop, to_absolute_path

    @function_main
    def main(run: int = -1):
        curve = json.loads(to_absolute_path(Path("curves.json")).read_text())[run]
        link = get_xp().link
        for step in range(len(link.load()), len(curve)):
            time.sleep(0.05)
            link.push_metrics({"loss": curve[step]})
            if step + 1 < len(curve) and should_stop():
                break

    @function_main(name="use")
    def use(winner: Path):
        pass
"""
RACE = """
from ..train import use
race = launcher.race("loss", {steps}, pause={pause})
for run in range({size}):
    race(run=run)
launcher.using(use)(winner=race.best())
"""


def verdict(tasks, folder, options):
    yield "A verdict", "In a race of 100", "Of 10,000", "Ratio"
    for name, pause in (("By default", False), ("`pause=True`", True)):
        costs = []
        for size in (100, 10_000):
            subject = Subject(folder / f"{pause} {size}")
            script = subject.python(VERDICTS.format(size=size, pause=pause, newcomers=NEWCOMERS))

            def prepare(subject=subject, script=script):
                subject.reset()
                subject.measure([*script, "prepare"])

            seconds = []
            for _ in range(7):
                subject.measure([*script, "judge"], before=prepare)
                seconds.append(float(subject.printed))
            prepare()
            operations = subject.file_operations([*script, "judge"]) / NEWCOMERS
            costs.append((sorted(seconds)[3], operations))
        cells = [f"{duration(seconds)}, {count:.1f} file operations" for seconds, count in costs]
        yield name, *cells, f"{costs[1][0] / costs[0][0]:.2f}×, {costs[1][1] / costs[0][1]:.2f}×"


def real(tasks, folder, options):
    curves = tasks[-1].draw(0)
    yield f"{tasks[-1].name}, with processes", "Steps spent", "Regret", "Winner", "Time", "Replayed"
    for pause, workers in ((False, WORKERS), (True, 1), (True, 4), (True, WORKERS)):
        subject = Subject(folder / f"{pause} {workers}")
        subject.write("lab/train.py", REPLAYING)
        subject.write("curves.json", json.dumps(curves))
        subject.grid(RACE.format(steps=full_length(curves), pause=pause, size=len(curves)))
        started = time.perf_counter()
        subject.measure(subject.command("grid", "g", f"--workers={workers}", "--format=csv"))
        seconds = time.perf_counter() - started
        subject.measure(subject.command("status", "g", "--json"))
        *rows, use = json.loads(subject.printed)["xps"]
        share = sum(row["metrics"]["epoch"] for row in rows) / sum(map(len, curves))
        (winner,) = (row["config"]["run"] for row in rows if row["sig"] in use["needs"])
        replayed = replay(curves, Race(curves, pause=pause), workers)
        rule = "`pause=True`" if pause else "By default"
        yield (
            f"{rule}, {workers} at a time",
            f"{share:.1%}",
            f"{regret(winner, curves, LAST):.1%}",
            f"run {winner}",
            duration(seconds),
            f"{replayed.share:.1%}, run {replayed.winner(LAST)}",
        )
