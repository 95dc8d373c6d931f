"""One draw from launch to reported mean with real processes, beside its replay."""

import json
import statistics
import time

from gridlib.explore.fresh import FRESH_SEEDS

from ..subject import Subject, duration
from .choosing import ALL_RUNS, FRESH_RUNS, by_playoff
from .tasks import CONFIGS, draws_of

REPLAYING = """
    import json
    from pathlib import Path
    from gridlib import function_main, get_xp, to_absolute_path

    @function_main
    def main(config: int = -1, seed: int = 0):
        curves = json.loads(to_absolute_path(Path("curves.json")).read_text())
        for value in curves[config][str(seed)]:
            get_xp().link.push_metrics({"reward": value})
"""
STUDY = f"""
def explorer(launcher):
    runs = [launcher(config=config) for config in range({CONFIGS})]
    winner = launcher.playoff(runs, "reward", runs={ALL_RUNS - CONFIGS})
    launcher.replicate(winner, {FRESH_RUNS})
"""
REPORTED = """
    from gridlib import load_grid

    results = load_grid("g")
    config = results.best("reward").xp.config["config"]
    means = results.frame(over="seed").set_index("config")
    print([config, len(results), float(means.loc[config, "reward"])])
"""


def real(tasks, folder, options):
    (draw,) = draws_of(tasks[:1], 1)
    fresh = FRESH_SEEDS[:FRESH_RUNS]
    seeds = [*range(ALL_RUNS), *fresh]
    curves = [{seed: draw.curve(config, seed) for seed in seeds} for config in range(CONFIGS)]
    subject = Subject(folder)
    subject.write("lab/train.py", REPLAYING)
    subject.write("lab/grids/g.py", STUDY)
    subject.write("curves.json", json.dumps(curves))
    started = time.perf_counter()
    subject.measure(subject.command("grid", "g", "--format=csv"))
    seconds = time.perf_counter() - started
    subject.measure(subject.python(REPORTED))
    config, runs, mean = json.loads(subject.printed)
    choice = by_playoff(draw)
    replayed = statistics.fmean(draw.values(choice.config, fresh))

    yield draw.task.name, "Winner", "Runs", "Reported mean"
    yield f"With processes, in {duration(seconds)}", f"config {config}", str(runs), f"{mean:.6g}"
    yield "Replayed", f"config {choice.config}", str(choice.runs + FRESH_RUNS), f"{replayed:.6g}"
