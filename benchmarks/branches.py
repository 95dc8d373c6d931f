"""What branches save and cost. `python -m benchmarks.branches` may name some of its works."""

import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.waiting import wait_for

from .stages import CHAINS, LINKS, delays, spread, study, unwatched
from .subject import Subject, duration

WITH_TORCH = """
    import os, torch
    from gridlib import function_main, get_xp

    @function_main
    def main(steps: int = 800, cooldown: int = 0):
        torch.manual_seed(0)
        layers = torch.nn.Linear(16, 64), torch.nn.GELU(), torch.nn.Dropout(0.1)
        model = torch.nn.Sequential(*layers, torch.nn.Linear(64, 1))
        optimizer = torch.optim.AdamW(model.parameters())
        xp, done = get_xp(), 0
        file = xp.folder / "state.pt"
        if file.exists():
            done, weights, moments, generator = torch.load(file)
            model.load_state_dict(weights)
            optimizer.load_state_dict(moments)
            torch.set_rng_state(generator)
        for step in range(done + 1, steps + 1):
            share = min(1, (steps - step) / cooldown) if cooldown else 1
            optimizer.param_groups[0]["lr"] = 0.01 * share
            inputs = torch.randn(32, 16)
            loss = (model(inputs) - inputs.sin().sum(1, keepdim=True)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            print(step, file=open(os.environ["TIMES"], "a"))
            xp.link.push_metrics({"loss": loss}, step=step)
            if step % 160 == 0 or step == steps:
                state = step, model.state_dict(), optimizer.state_dict(), torch.get_rng_state()
                torch.save(state, file)
                xp.publish(file, step=step)
"""
COOLDOWNS = """
for steps in range(200, 1001, 200):
    {}(steps=steps, cooldown=steps // 5)
"""
PUBLISHING = """
    import json, os, time
    from gridlib import function_main, get_xp

    @function_main
    def main(x: int = -1, steps: int = 0, seconds: float = 0, model=None):
        def note(*span):
            print(json.dumps(span), file=open(os.environ["TIMES"], "a"))

        xp = get_xp()
        if not steps:
            note(x, time.time(), 0)
        for step in range(1, steps + 1):
            time.sleep(seconds)
            (xp.folder / "state").write_text(str(step))
            xp.publish("state", step=step)
            if seconds > 1:
                note(step, 0, time.time())
"""
BRANCHES = f"""
trunk = launcher(steps={LINKS + 1}, seconds=4.13)
for step in range(1, {LINKS + 1}):
    launcher.branch(trunk.at(step))(x=step, steps=0)
"""
LARGE = """
    import json, os, resource, shutil, subprocess, time
    from gridlib import function_main, get_xp

    @function_main
    def main():
        xp, pairs = get_xp(), []
        with open(xp.folder / "state", "wb") as file:
            for _ in range(1000):
                file.write(os.urandom(1_000_000))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for step in range(7):
            os.sync()
            started = time.perf_counter()
            subprocess.run(["cp", xp.folder / "state", xp.folder / "copy"], check=True)
            theirs = time.perf_counter() - started
            os.unlink(xp.folder / "copy")
            os.sync()
            started = time.perf_counter()
            xp.publish("state", step=step)
            pairs.append([theirs, time.perf_counter() - started])
            shutil.rmtree(xp.at(step))
        grown_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        json.dump([pairs, grown_kb], open(os.environ["TIMES"], "w"))
"""
EVALUATED = """
for x in range({}):
    trunk = launcher(x=x, steps=10, seconds=0.1)
    for checkpoint in {}:
        launcher(model=checkpoint / "state")
"""


def subject_with(program, folder, cluster=None):
    subject = Subject(folder, cluster=cluster)
    subject.write("lab/train.py", program)
    subject.env["TIMES"] = str(subject.root / "times")
    return subject


def cooldowns(folder):
    import torch

    steps, weights = [], []
    for start in ("launcher", "launcher.branch(launcher().at(steps * 4 // 5))"):
        ours = subject_with(WITH_TORCH, folder / str(len(steps)))
        ours.grid(COOLDOWNS.format(start))
        ours.measure(ours.command("grid", "g"))
        steps.append(len((ours.root / "times").read_text().splitlines()))
        cooled = [file.parent for file in ours.store.glob("xps/*/.argv.json")]
        cooled = [xp for xp in cooled if "cooldown" in (xp / ".argv.json").read_text()]
        states = [torch.load(xp / "state.pt") for xp in cooled]
        weights.append({s[0]: [w.numpy().tobytes() for w in s[1].values()] for s in states})
    equal = sum(weights[0][length] == weights[1][length] for length in weights[0])
    own = f"{steps[1]:,} steps; {equal} of {len(weights[0])} have the same weights, bit for bit"
    work = "Cool-downs of a PyTorch model at five lengths"
    yield work, f"{steps[0]:,} steps in separate runs", own, f"{steps[1] / steps[0]:.2f}×"


def delay(folder):
    for where in ("locally", "on Slurm"):
        with Cluster() if "Slurm" in where else contextlib.nullcontext() as cluster:
            (stages := study(folder / f"stages {where}", cluster)).grid(CHAINS.format(1, LINKS, 1))
            theirs = delays(unwatched(stages, LINKS))
            ours = subject_with(PUBLISHING, folder / where, cluster)
            ours.grid(BRANCHES)
            spans = unwatched(ours, 2 * LINKS + 1)
            own = delays(spans)[: 2 * LINKS : 2]
            wait_for(lambda cluster=cluster: not (cluster and cluster.queue()))
        more = statistics.median(own) - statistics.median(theirs)
        work = f"From `publish` to the branch's start, {where}"
        yield work, f"between two stages {spread(theirs)}", spread(own), f"{more:+.1f} s"


def large(folder):
    (ours := subject_with(LARGE, folder)).grid("launcher()")
    ours.measure(ours.command("grid", "g"))
    pairs, grown_kb = json.loads((ours.root / "times").read_text())
    theirs, own = map(statistics.median, zip(*pairs, strict=True))
    text = f"{duration(own)}, with {grown_kb:,} kB more memory"
    yield "`publish` of 1 GB", f"`cp` {duration(theirs)}", text, f"{own / theirs:.2f}×"


def many(folder):
    for where in ("locally", "on Slurm"):
        for call in ("map(trunk.at, range(1, 11))", "trunk.checkpoints()"):
            seconds, arrays = [], []
            for trunks in (10, 100):
                with Cluster() if "Slurm" in where else contextlib.nullcontext() as cluster:
                    ours = subject_with(PUBLISHING, Path(tempfile.mkdtemp(dir=folder)), cluster)
                    ours.grid(EVALUATED.format(trunks, call))
                    started = time.perf_counter()
                    unwatched(ours, 10 * trunks, "--workers", str(os.cpu_count() + 1))
                    seconds.append(time.perf_counter() - started)
                records = (json.loads(f.read_text()) for f in ours.store.glob("xps/*/.xp.json"))
                arrays.append(len({record["token"] for record in records}))
            own = "; ".join(map("{} in {} arrays".format, map(duration, seconds), arrays))
            by = "`at`" if ".at" in call else "`checkpoints`"
            work = f"10 and 100 trunks, each with 10 checkpoints evaluated by {by}, {where}"
            yield work, "", own, f"{seconds[1] / seconds[0]:.2g}× the time"


if __name__ == "__main__":
    works = {work.__name__: work for work in (cooldowns, delay, large, many)}
    print("| Work | Peer | gridlib | Ratio |\n|---|---|---|---|")
    for name in sys.argv[1:] or works:
        with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as folder:
            for row in works[name](Path(folder)):
                print(f"| {' | '.join(row)} |", flush=True)
