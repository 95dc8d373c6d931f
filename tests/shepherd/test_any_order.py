"""Any order of edit, launch, run, cancel, clear, restore, gc, finish and crash is safe.

The planner, the store and the claims are the real ones. The scheduler is a list, so that the test
decides when each job starts, ends or dies; tests/slurm does the same things to a real one.
"""

import contextlib
import glob
import io
import itertools
import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import gridlib
import gridlib.cli
from gridlib.backends.base import JobReport
from gridlib.backends.slurm.backend import SlurmBackend
from gridlib.experiment.attempt.claim import Claim, ClaimRefused
from gridlib.experiment.attempt.outcome import Outcome
from gridlib.experiment.state import State
from gridlib.status.sheep import status_of
from gridlib.store.locks import release

XS = range(3)
GRIDS = ["a", "b"]


class Killed(BaseException):
    pass


@dataclass
class Job:
    id: str
    token: str
    index: int
    folder: object
    claim: Claim | None = None


class Experiments(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.main = gridlib.function_main(dir=self.root / "store")(lambda x=-1: self.program())
        self.x_of = {self.main.get_xp([f"x={x}"]).sig: x for x in XS}
        self.declared = {}
        self.jobs, self.in_flight, self.arrays = [], [], 0
        self.results = set()
        self.fuse, self.numbers = None, itertools.count()
        self.patches = contextlib.ExitStack()
        env = {"GRIDLIB_BACKEND": "slurm", "GRIDLIB_CODE": "off", "XDG_CACHE_HOME": str(self.root)}
        env |= {"XDG_CONFIG_HOME": str(self.root), "GRIDLIB_DIR": str(self.root / "store")}
        scheduler = {"config": {}, "preview": lambda *_: ([], ""), "explain": self.explain}
        scheduler |= {"submit": self.submit, "poll": self.poll, "cancel": self.cancel_jobs}
        self.patches.callback(os.chdir, os.getcwd())
        os.chdir(self.root)  # Away from this repository's settings.
        for patch in (
            mock.patch.dict(os.environ, env),
            mock.patch.multiple(SlurmBackend, **scheduler),
            mock.patch("gridlib.shepherd.apply.bundle._pickled", lambda _: (b"main", "")),
            mock.patch("gridlib.shepherd.apply.bundle.find_repository", lambda *_: None),
            mock.patch("gridlib.mains.foreground.provenance", lambda *_: {}),
            mock.patch("gridlib.mains.foreground._watch", lambda *_: None),
            *(
                mock.patch(f"os.{name}", self.mortal(getattr(os, name)))
                for name in ("replace", "rename", "symlink", "rmdir")
            ),
        ):
            self.patches.enter_context(patch)

    def teardown(self):
        try:
            self.everything_wanted_can_be_finished()
        finally:
            self.patches.close()
            shutil.rmtree(self.root)

    def burn(self):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                self.fuse = None
                raise Killed

    def mortal(self, function):
        return lambda *args, **options: (self.burn(), function(*args, **options))[1]

    def submit(self, batch, *_):
        self.arrays += 1
        store = self.main._store()
        jobs = [
            Job(f"{self.arrays}_{index}", batch.token, index, store.xp(sig))
            for index, sig in enumerate(batch.sigs)
        ]
        self.in_flight += jobs  # If the launcher dies now, they land at some later time.
        self.burn()
        del self.in_flight[-len(jobs) :]
        self.jobs += jobs
        batch.job_id = str(self.arrays)
        store.batch(batch.token).write(batch)
        return ""

    def poll(self, tickets):
        for job in list(self.jobs):  # As supervisors do.
            if job.claim and job.claim.revoked():
                self.end(job, "cancelled")
        reports = {
            (job.token, job.index): JobReport(
                State.RUNNING if job.claim else State.PENDING, [job.id]
            )
            for job in self.jobs
        }
        return [reports.get((batch.token, index)) for batch, index, _ in tickets]

    def explain(self, tickets):
        return [JobReport(State.FAILED, ["0_0"], "its node failed")] * len(tickets)

    def cancel_jobs(self, jobs):
        self.burn()
        ids = {job_id for _, job_id in jobs}
        self.jobs = [job for job in self.jobs if job.claim or job.id not in ids]

    def end(self, job, outcome):
        fuse, self.fuse = self.fuse, None
        if outcome:
            job.claim.finish(Outcome(outcome))
        if outcome == "completed":
            self.leave_result(job.folder.path)
        release(job.claim.log)
        self.jobs.remove(job)
        self.fuse = fuse

    def leave_result(self, folder):
        self.results.add(name := f"result-{self.x_of[folder.name]}-{next(self.numbers)}")
        (folder / name).touch()

    @property
    def completed(self):
        results = glob.glob("*/result-*", root_dir=self.root / "store/xps")
        return {self.x_of[os.path.dirname(path)] for path in results}

    def shell(self, *words, fuse=None):
        """Returns whether the command came to its end."""
        self.fuse = fuse
        try:
            assert gridlib.cli.main(words) == 0
        except Killed:
            return False
        finally:
            self.fuse = None
        return True

    def status(self, grid):
        """The grid's rows, as `status --json` has them."""
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert gridlib.cli.main(["status", grid, "--json"]) == 0
        return json.loads(printed.getvalue())["xps"]

    def explorer(self, grid):
        return lambda launcher: [launcher(x=x) for x in self.declared[grid]]

    def command(self, grid, fuse=None, **options):
        self.fuse = fuse
        try:
            return gridlib.run_grid(
                self.main, self.explorer(grid), grid, monitor=False, silent=True, **options
            )
        except Killed:
            return None
        finally:
            self.fuse = None

    grids = st.sampled_from(GRIDS)
    xs = st.lists(st.sampled_from(XS), min_size=1, unique=True)
    fuses = st.none() | st.integers(0, 12)
    picks = st.integers(0, 20)

    @initialize(a=xs, b=xs)
    def declare(self, a, b):
        self.declared = {"a": a, "b": b}
        self.command("a")

    @rule(grid=grids, xs=xs)
    def edit(self, grid, xs):
        self.declared[grid] = xs

    @rule(grid=grids, fuse=fuses, retry=st.booleans(), replace=st.booleans())
    def launch(self, grid, fuse, retry, replace):
        other = self.root / "store/grids" / GRIDS[grid == "a"]
        theirs = [
            job
            for job in self.jobs
            if (other / job.folder.path.name).is_symlink()
            and self.x_of[job.folder.path.name] not in self.declared[grid]
            and job.claim
            and not job.claim.revoked()
        ]
        sheeps = self.command(grid, fuse, retry=retry, replace=replace)
        assert not any(job.claim.revoked() for job in theirs), "another grid's XP was cancelled"
        if sheeps is not None:
            assert set(os.listdir(other.with_name(grid))) == {sheep.xp.sig for sheep in sheeps}
            assert not {None, "WAITING"} & {sheep.state() for sheep in sheeps}
            arrays = self.arrays
            self.command(grid)
            assert self.arrays == arrays, "a second launch submitted something"

    @rule(grid=grids, x=st.sampled_from(XS), fuse=fuses)
    def cancel(self, grid, x, fuse):
        with mock.patch("gridlib.shepherd.passes.CANCEL_PATIENCE_S", 0):
            self.command(grid, fuse, cancel=True, patterns=[f"x={x}"])

    @rule(grid=grids, x=st.sampled_from(XS), fuse=fuses)
    def clear(self, grid, x, fuse):
        self.command(grid, fuse, clear=True, patterns=[f"x={x}"])

    @precondition(lambda self: list(self.root.glob("store/trash/[!.]*/*")))
    @rule(fuse=fuses)
    def restore(self, fuse):
        last = max(self.root.glob("store/trash/[!.]*/*")).parent
        folders = {path.name: path.stat().st_ino for path in last.iterdir()}
        assert self.shell("restore", fuse=fuse) or self.shell("restore")
        assert folders == {sig: (self.root / "store/xps" / sig).stat().st_ino for sig in folders}

    @rule(fuse=fuses)
    def gc(self, fuse):
        held = {path.name for path in self.root.glob("store/grids/*/*") if path.exists()}
        held |= {job.folder.path.name for job in self.jobs if job.claim and not job.claim.revoked()}
        assert self.shell("gc", "--yes", fuse=fuse) or self.shell("gc", "--yes")
        assert all((self.root / "store/xps" / sig).exists() for sig in held)
        assert not list(self.root.glob("store/*/.removing*"))
        self.results &= {path.name for path in self.root.rglob("result-*")}

    @rule(x=st.sampled_from(XS), fails=st.booleans(), meanwhile=st.sampled_from(["gc", *GRIDS]))
    def run_in_the_foreground(self, x, fails, meanwhile):
        def program():
            folder = gridlib.get_xp().folder
            assert not any(job.claim and job.folder.path == folder for job in self.jobs)
            self.gc(None) if meanwhile == "gc" else self.command(meanwhile, retry=True)
            for job in [job for job in self.jobs if job.folder.path == folder]:
                with pytest.raises(ClaimRefused):
                    Claim(job.folder, job.token, job_id=job.id)
            if fails:
                raise Killed
            self.leave_result(folder)

        self.program = program
        if x not in self.completed:
            with contextlib.suppress(ClaimRefused, Killed):
                self.main(x=x)

    @precondition(lambda self: self.in_flight)
    @rule()
    def late_submission_lands(self):
        self.jobs += self.in_flight
        self.in_flight = []

    @precondition(lambda self: any(not job.claim for job in self.jobs))
    @rule(pick=picks)
    def start(self, pick):
        pending = [job for job in self.jobs if not job.claim]
        job = pending[pick % len(pending)]
        try:
            job.claim = Claim(job.folder, job.token, job_id=job.id)
        except ClaimRefused:
            self.jobs.remove(job)
        else:
            assert self.x_of[job.folder.path.name] not in self.completed, "it ran twice"

    @precondition(lambda self: any(job.claim for job in self.jobs))
    @rule(pick=picks, outcome=st.sampled_from(["completed", "failed", None]), requeue=st.booleans())
    def finish_or_crash(self, pick, outcome, requeue):
        running = [job for job in self.jobs if job.claim]
        self.end(job := running[pick % len(running)], outcome)
        if requeue:
            self.jobs.append(Job(job.id, job.token, job.index, job.folder))

    @invariant()
    def no_two_attempts_overlap(self):
        running = [job.folder.path for job in self.jobs if job.claim]
        assert len(running) == len(set(running))

    @invariant()
    def no_result_is_lost(self):
        assert {path.name for path in self.root.rglob("result-*")} >= self.results

    @invariant()
    def the_status_is_true(self):
        shepherd = gridlib.Shepherd(self.main)
        with mock.patch.object(Claim, "revoked", lambda _: False):
            sheeps = [shepherd.get_sheep_from_argv([f"x={x}"]) for x in XS]
        for x, sheep in zip(XS, sheeps, strict=True):
            assert (sheep.state() == "COMPLETED") == (x in self.completed)
            own = [job for job in self.jobs if job.folder.path == sheep.xp.folder]
            assert own or sheep.state() not in ("RUNNING", "PENDING")
            advice = re.search("Launch it again|launch the grid again", status_of(sheep).note)
            assert sheep.state() != "WAITING" or advice
            assert not (sheep.is_done() and any(job.claim for job in own))

    def everything_wanted_can_be_finished(self):
        for grid in self.declared:
            self.command(grid, retry=True)
            while self.jobs:
                if any(job.claim for job in self.jobs):
                    self.finish_or_crash(0, "completed", False)
                else:
                    self.start(0)
            assert {sheep.state() for sheep in self.command(grid)} == {"COMPLETED"}


TestAnyOrder = Experiments.TestCase
TestAnyOrder.settings = settings(max_examples=40, stateful_step_count=30)
