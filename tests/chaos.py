"""`nox -s chaos`: grids on real Slurm while everything around it is being killed."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from gridlib.explore.fresh import FRESH_SEEDS
from gridlib.ranking.objective import MIN, Objective
from gridlib.search.playoff import play_off

from .shepherd.unattended.study import tell_finish
from .support.cluster import Cluster, why_unavailable
from .support.project import Project, states
from .support.waiting import need, wait_for

pytestmark = [pytest.mark.slurm, pytest.mark.cold_jobs]

XPS = 200
SEED = int(os.environ.get("CHAOS_SEED", "0"))
GRIDS = {"a": range(120), "b": range(80, XPS), "c": range(0, XPS, 3)}

PROGRAM = """
import fcntl, json, random, time
from gridlib import function_main, get_xp, should_stop, to_absolute_path

def note(event, x):
    with open(to_absolute_path("../events.jsonl"), "a") as file:
        file.write(json.dumps({"event": event, "x": x}) + "\\n")

def watch_for_overlap(x):
    global witness  # Held until the process is gone, by a lock that gridlib knows nothing of.
    witness = open(to_absolute_path(f"../witness-{x}"), "w")
    try:
        fcntl.flock(witness, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        note("overlap", x)

@function_main(name="racer")
def racer(x: float = -1, slope: float = 0):
    watch_for_overlap(get_xp().sig)
    note("start", x)
    link = get_xp().link
    for step in range(len(link.load()) + 1, 17):
        time.sleep(0.3)
        link.push_metrics({"loss": x + slope * step}, step=step)
        if should_stop():
            break

@function_main(name="player")
def player(x: int = -1, seed: int = 0):
    watch_for_overlap(get_xp().sig)
    note("start", x)
    time.sleep(2)
    get_xp().link.push_metrics({"loss": random.Random(f"{x} {seed}").gauss(x, 8)}, step=1)

@function_main(name="grower")
def grower(x: int = -1, steps: int = 16):
    xp = get_xp()
    watch_for_overlap(xp.sig)
    note("start", x)
    file, partial = xp.folder / "state", xp.folder / "partial"
    xs = json.loads(file.read_text())["xs"] if file.exists() else []
    while True:
        if xs and len(xs) % 4 == 0:  # Also after loading, since a kill may have come just before.
            xp.publish(file, step=len(xs))
        if len(xs) == steps:
            break
        time.sleep(0.5)
        xs.append(x)
        xp.link.push_metrics({"x": x}, step=len(xs))
        partial.write_text(json.dumps({"xs": xs, "ballast": "." * 5_000_000}))
        partial.replace(file)

@function_main
def main(x: int = -1, source=None, seconds: float = 6):
    watch_for_overlap(x)
    if source and not (source / "result").exists():
        note("early", x)
    note("start", x)
    time.sleep(seconds)
    get_xp().link.push_metrics({"x": x})
    (get_xp().folder / "result").touch()
    note("end", x)
"""
STUDY = """
    launcher.bind_(seconds=1).slurm_(qos="twenty")
    ends = []
    for x in range(0, 180, 3):
        ends.append(launcher(x=x + 2, source=launcher(x=x + 1, source=launcher(x=x))))
    for x in range(180, XPS, 5):
        best = launcher.best(ends, "x", maximize="x")
        ends = [launcher(x=x + step, source=best) for step in range(5)]
"""
RACES = """
    from gridlib import sweep
    from ..train import racer
    racer = launcher.using(racer)
    race = racer.race("loss", 16, pause=True)
    for x, slope in FIELD:
        race(x=x, slope=slope)
    trials = racer.race("loss", 16).search({"x": sweep.uniform(100, 200)}, trials=40, parallel=6)
    launcher.after(race.best(), trials.best())(x=1, seconds=0)
"""
PLAYOFFS = """
    from ..train import player
    fresh = []
    for first in (0, 100):
        runs = [launcher.using(player)(x=x) for x in range(first, first + 24)]
        fresh += launcher.replicate(launcher.playoff(runs, "loss", runs=42), 5)
    launcher.after(fresh)(x=1, seconds=0)
"""
BRANCHES = """
    from ..train import grower
    ends = []
    for x in range(1, 9):
        trunk = launcher.using(grower)(x=x)
        ends += [launcher.branch(at)(x=0, steps=at.step + 4) for at in trunk.checkpoints()]
        ends += [launcher.branch(trunk.at(step))(x=-1, steps=step + 2) for step in (4, 8, 16)]
        ends.append(launcher.branch(trunk)(steps=20))
    launcher.after(ends, launcher.best(ends, "x", minimize=True))(x=1, seconds=0)
"""
# Its caller dies at the worst moment: just before sbatch, or just after it.
AMBUSH = """
    die() { (( RANDOM % 6 )) || { echo >> "$HERE/ambushes"; kill -KILL $PPID; }; }
    die; real "$@"; status=$?; die; exit $status
"""


class Monkey:
    def __init__(self, project):
        self.project, self.cluster = project, project.cluster
        self.random = random.Random(SEED)
        self.deeds = Counter()
        self.launchers = {name: self.launch(name) for name in GRIDS}

    def launch(self, name):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return self.project.start("grid", name, "--retry", **quiet)

    def act(self):
        time.sleep(self.random.uniform(0, 0.8))  # A random moment, not a wait.
        name = self.random.choice(list(GRIDS))
        if self.launchers[name].poll() is None:
            self.launchers[name].send_signal(self.random.choice([signal.SIGKILL, signal.SIGINT]))
            self.deeds["launchers killed"] += 1
        self.launchers[name] = self.launch(name)
        running = [job for job, state in self.cluster.queue().items() if state == "RUNNING"]
        if running and self.random.random() < 0.6:
            deed = self.random.choice(["jobs cancelled", "jobs killed", "jobs requeued"])
            command = {
                "jobs cancelled": ["scancel"],
                "jobs killed": ["scancel", "--full", "--signal=KILL"],
                "jobs requeued": ["scontrol", "requeue"],
            }[deed]
            self.cluster.run(*command, self.random.choice(running), check=False)
            self.deeds[deed] += 1

    def restart_controller(self):
        self.cluster.stop_controller()
        self.launchers = {name: self.launch(name) for name in GRIDS}
        time.sleep(self.random.uniform(2, 8))
        self.cluster.start_controller()
        self.deeds["controller restarts"] += 1


def report(figures):
    print(f"\nseed {SEED}", *(f"{name}: {value}" for name, value in figures.items()), sep="\n")


@pytest.mark.timeout(1800)
def test_launchers_jobs_and_the_controller_are_killed(tmp_path):
    need(not why_unavailable(), why_unavailable())
    started = time.monotonic()
    with (
        Cluster(MaxArraySize=25, MinJobAge=3600) as cluster,
        contextlib.closing(Project(tmp_path, cluster)) as project,
    ):
        project.write("lab/train.py", PROGRAM)
        for name, xs in GRIDS.items():
            project.grid(f"for x in {xs}: launcher.slurm(cpus_per_task=2)(x=x)", name)
        project.wrap("sbatch", AMBUSH)
        monkey = Monkey(project)
        for share in (0.3, 0.6, 0.9):
            while len({event["x"] for event in project.events("end")}) < share * XPS:
                monkey.act()
            monkey.restart_controller()
        project.unwrap("sbatch")
        rows = {}

        def finish(name):
            return project.finish("--retry", grid=name, status=None)

        for name in GRIDS:
            wait_for(lambda name=name: set(states(finish(name))) == {"completed"}, timeout_s=600)
            rows |= {row["config"]["x"]: row for row in project.rows(name)}
        wait_for(lambda: not cluster.queue(), "the queue to empty")
        names = cluster.run("squeue", "-h", "-r", "-t", "all", "-o", "%j").split()

    attempts = {
        x: [
            json.loads(p.read_text())
            for p in project.store.glob(f"xps/{row['sig']}/attempts/*.json")
            if p.stem.isdecimal()
        ]
        for x, row in rows.items()
    }
    completions = [sum(a["outcome"] == "completed" for a in own) for own in attempts.values()]
    untracked = [
        n for n in names if not (project.store / "batches" / n[2:] / "manifest.json").exists()
    ]
    figures = dict(monkey.deeds) | {
        "launchers killed around sbatch": len((tmp_path / "ambushes").read_text()),
        "jobs": len(names),
        "attempts": sum(map(len, attempts.values())),
        "XPs completed exactly once": completions.count(1),
        "programs killed between their last line and their record": len(project.events("end"))
        - XPS,
        "overlapping attempts": len(project.events("overlap")),
        "untracked jobs": len(untracked),
        "seconds": round(time.monotonic() - started),
    }
    report(figures)
    assert completions == [1] * XPS
    assert {x: row["metrics"]["x"] for x, row in rows.items()} == {x: x for x in range(XPS)}
    assert not project.events("overlap") and not untracked


def pgrep(*words):
    return subprocess.run(["pgrep", *words], capture_output=True, text=True).stdout.split()


def kill_a_pass(project, chance):
    """Returns what was killed."""
    if found := pgrep("-f", f"gridlib.shepherd.unattended {project.store} "):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            pid = chance.choice(found)
            parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
            # A job that waits for its pass has no other child, since its XP has ended.
            is_job = b"\0job\0" in Path(f"/proc/{parent}/cmdline").read_bytes()
            if is_job and pgrep("-P", parent) == [pid] and chance.random() < 0.5:
                os.kill(int(parent), signal.SIGKILL)
                os.kill(int(pid), signal.SIGKILL)
                return "passes killed with their job"
            os.kill(int(pid), signal.SIGKILL)
            return "passes killed at random"
    return None


@pytest.mark.timeout(1800)
def test_a_study_ends_with_no_launcher_while_its_passes_are_killed(tmp_path):
    need(not why_unavailable(), why_unavailable())
    started, chance, deeds = time.monotonic(), random.Random(SEED), Counter()
    with (
        Cluster(MinJobAge=3600) as cluster,
        contextlib.closing(Project(tmp_path, cluster)) as project,
    ):
        cluster.run("sacctmgr", "-i", "add", "qos", "twenty", "MaxSubmitJobsPerUser=20")
        cluster.run("sacctmgr", "-i", "modify", "user", "root", "set", "qos+=twenty")
        project.write("lab/train.py", PROGRAM)
        project.grid(STUDY.replace("XPS", str(XPS)))
        finished = tell_finish(project)
        project.launch()
        project.wrap("sbatch", AMBUSH)
        while cluster.queue():
            time.sleep(chance.uniform(0, 2))  # A random moment, not a wait.
            if len(project.events("end")) < XPS:
                deeds[kill_a_pass(project, chance)] += 1
        summaries, rows = finished(), project.rows()
        names = cluster.run("squeue", "-h", "-r", "-t", "all", "-o", "%j").split()

    del deeds[None]
    guards = sum(".guard." in name for name in names)
    figures = dict(deeds) | {
        "passes killed around sbatch": len((tmp_path / "ambushes").read_text()),
        "jobs of XPs, and guards": (len(names) - guards, guards),
        "starts": len(project.events()),
        "starts before an input": len(project.events("early")),
        "seconds": round(time.monotonic() - started),
    }
    report(figures)
    assert [summary["states"] for summary in summaries] == [{"completed": XPS}]
    assert project.started() == sorted(row["metrics"]["x"] for row in rows) == list(range(XPS))
    assert not project.events("early") and not project.events("overlap")


def harass(project, chance, deeds):
    """Kill passes and requeue jobs, until the last XP has ended."""
    cluster = project.cluster
    project.wrap("sbatch", AMBUSH)
    while cluster.queue():
        time.sleep(chance.uniform(0, 2))  # A random moment, not a wait.
        if not project.events("end"):
            deeds[kill_a_pass(project, chance)] += 1
        jobs = cluster.run("squeue", "-hr", "-t", "running", "-o", "%i %j").splitlines()
        jobs = [job.split()[0] for job in jobs if ".guard." not in job]
        if jobs and chance.random() < 0.3 and not project.events("end"):
            cluster.run("scontrol", "requeue", chance.choice(jobs), check=False)
            deeds["jobs requeued"] += 1
    del deeds[None]
    deeds["passes killed around sbatch"] = len((project.folder / "ambushes").read_text())


def harassed(folder, grid, chance):
    """Launch the grid once, and harass it to its end. Returns its project, summary and rows."""
    need(not why_unavailable(), why_unavailable())
    started, deeds = time.monotonic(), Counter()
    with (
        Cluster(MinJobAge=3600) as cluster,
        contextlib.closing(Project(folder, cluster)) as project,
    ):
        project.write("lab/train.py", PROGRAM)
        project.grid(grid)
        finished = tell_finish(project)
        project.launch()
        harass(project, chance, deeds)
        (summary,), rows = finished(), project.rows()
    figures = dict(deeds) | {
        "states": summary["states"],
        "starts": len(project.events()),
        "overlapping attempts": len(project.events("overlap")),
        "seconds": round(time.monotonic() - started),
    }
    report(figures)
    return project, summary, rows


def steps_behind_a_barrier(field):
    going, steps = list(field), dict.fromkeys(field, 16)
    for rung in (1, 2, 4, 8):
        going.sort(key=lambda own: own[0] + own[1] * rung)
        steps |= dict.fromkeys(going[len(going) // 2 :], rung)
        del going[len(going) // 2 :]
    return list(steps.values())


@pytest.mark.timeout(1800)
def test_a_race_and_a_search_end_while_passes_are_killed_and_jobs_requeued(tmp_path):
    chance = random.Random(SEED)
    field = [(chance.uniform(0, 10), -chance.uniform(0, 3)) for _ in range(64)]
    project, summary, rows = harassed(tmp_path, RACES.replace("FIELD", repr(field)), chance)
    raced, trials = rows[:64], rows[64:-1]
    assert set(summary["states"]) == {"completed", "stopped"} and not summary["problems"]
    rungs = [int(row["note"].split()[2]) if row["note"] else 16 for row in raced]
    assert rungs == steps_behind_a_barrier(field)
    assert len({row["config"]["x"] for row in trials}) == len(trials) == 40
    assert len(list(project.store.glob("xps/*"))) == len(rows), "no trial was proposed and lost"
    winners = [min(own, key=lambda row: row["metrics"]["loss"])["sig"] for own in (raced, trials)]
    assert rows[-1]["needs"] == winners and not project.events("overlap")


@pytest.mark.timeout(1800)
def test_playoffs_end_while_passes_are_killed_and_jobs_requeued(tmp_path):
    chance = random.Random(SEED)
    project, summary, rows = harassed(tmp_path, PLAYOFFS, chance)
    assert set(summary["states"]) == {"completed"} and not summary["problems"]
    ran = [(row["config"]["x"], row["config"]["seed"]) for row in rows[:-1]]
    assert sorted(ran) == sorted([*runs_in_peace(range(24)), *runs_in_peace(range(100, 124))])
    assert len(list(project.store.glob("xps/*"))) == len(rows), "no run was started and dropped"
    assert not project.events("overlap")


def runs_in_peace(xs):
    """Those of a playoff with no fault, and of its winner's fresh seeds."""
    runs = {(x, 0) for x in xs}

    def values(configs, seeds):
        runs.update((xs[config], seed) for config in configs for seed in range(seeds + 1))
        return [[luck(xs[config], seed) for seed in range(seeds + 1)] for config in configs]

    def luck(x, seed):
        return random.Random(f"{x} {seed}").gauss(x, 8)

    standing = play_off(values(range(len(xs)), 0), 42, Objective("loss", MIN), values)
    return runs | {(xs[standing.order[0]], seed) for seed in FRESH_SEEDS[:5]}


@pytest.mark.timeout(1800)
def test_branches_end_while_passes_are_killed_and_trunks_and_branches_requeued(tmp_path):
    chance = random.Random(SEED)
    project, summary, rows = harassed(tmp_path, BRANCHES, chance)
    assert summary["states"] == {"completed": 8 * 9 + 1} and not summary["problems"]
    expected = []
    for x in range(1, 9):
        cooled = [[x] * step + [0] * 4 for step in (4, 8, 12, 16)]
        expected += [[x] * 16, *cooled, *([x] * step + [-1] * 2 for step in (4, 8, 16)), [x] * 20]
    found = [json.loads(Path(row["folder"], "state").read_text())["xs"] for row in rows[:-1]]
    assert sorted(found) == sorted(expected)
    for row, xs in zip(rows[:-1], found, strict=True):
        lines = Path(row["folder"], "history.jsonl").read_text().splitlines()
        assert [json.loads(line)["x"] for line in lines] == xs
    assert not project.events("overlap") and not list(project.store.glob("xps/*/.published/.*"))
