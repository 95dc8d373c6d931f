"""The same any order, with needs, a `best`, and unattended passes that are late or killed.

Each XP `x` of a grid leads to 10 + x, and that to 20 + x. The best `x` leads to 30 + x.
"""

import contextlib
import os
from unittest import mock

from hypothesis import settings, strategies as st
from hypothesis.stateful import invariant, precondition, rule

import gridlib
from gridlib.backends.base import Report
from gridlib.backends.slurm.backend import SlurmBackend
from gridlib.experiment import waking
from gridlib.experiment.outcome import Outcome
from gridlib.experiment.state import State
from gridlib.explore.shipping import Packed
from gridlib.shepherd.unattended import Pass

from ..shepherd import test_any_order as plain
from ..shepherd.test_any_order import GRIDS, XS, Killed

NEED = {10 + x: x for x in XS} | {20 + x: 10 + x for x in XS} | {30 + x: x for x in XS}


class Studies(plain.Experiments):
    def __init__(self):
        super().__init__()
        self.main = gridlib.function_main(dir=self.root / "store")(
            lambda x=-1, source=None: self.program()
        )
        self.store, self.guards, self.shipped = self.main._store(), {}, []
        xps = {x: self.main.get_xp([f"x={x}"]) for x in XS}
        for x, need in NEED.items():
            xps[x] = self.main.get_xp([f"x={x // 10 * 10}", f"source={xps[need] / ''}"])
        self.x_of = {xp.sig: x for x, xp in xps.items()}
        for patch in (
            mock.patch.multiple(SlurmBackend, submit_guard=self.add_guard, aim_guard=self.aim),
            mock.patch("gridlib.experiment.waking._run", self.run_pass),
            mock.patch("gridlib.shepherd.prepare.packed", self.ship),
            mock.patch.multiple(
                "gridlib.shepherd.unattended",
                unpacked=lambda data: self.shipped[int(data)],
                enter_code=mock.DEFAULT,
                receive_settings=mock.DEFAULT,
                _log=mock.DEFAULT,
            ),
        ):
            self.patches.enter_context(patch)

    def explorer(self, grid):
        xs = self.declared[grid]

        def explorer(launcher):
            runs = [launcher(x=x) for x in xs]
            launcher(x=20, source=launcher(x=10, source=runs[0]))
            launcher(x=30, source=launcher.best(runs, "loss"))

        return explorer

    def ship(self, main, explorer, to):
        self.shipped.append((main, explorer))
        return Packed(b"%d" % (len(self.shipped) - 1), False)

    def run_pass(self, store, folder, agenda, *flags):
        guard = next((flag[8:] for flag in flags if flag.startswith("--guard=")), None)
        Pass(store, folder, agenda).run("--whole" in flags, guard)
        assert not folder.read().errors.keys() - {"cancel"}
        return 0

    def add_guard(self, batch, *_):
        self.burn()
        self.guards[batch.token], batch.job_id = set(), batch.token
        self.store.batch(batch.token).write(batch)

    def aim(self, guard, after):
        self.burn()
        self.guards[guard.token] = {batch.token for batch in after}

    def submit(self, batch, *more):
        needs = {NEED.get(self.x_of[sig]) for sig in batch.sigs} - {None}
        assert needs <= self.completed, "a job would hold a place while it waits"
        return super().submit(batch, *more)

    def poll(self, tickets):
        return [
            Report(State.PENDING, [f"{batch.token}_0"]) if batch.token in self.guards else report
            for (batch, *_), report in zip(tickets, super().poll(tickets), strict=True)
        ]

    def cancel_jobs(self, jobs):
        super().cancel_jobs(jobs)
        for batch, _ in jobs:
            self.guards.pop(batch.token, None)

    def leave_result(self, folder):
        super().leave_result(folder)
        (folder / "history.jsonl").write_text(f'{{"loss": {self.x_of[folder.name]}}}\n')

    @contextlib.contextmanager
    def killable(self, fuse):
        self.fuse = fuse
        with contextlib.suppress(Killed):
            yield
        self.fuse = None

    def free_guards(self):
        alive = {job.token for job in self.jobs}
        return [token for token, after in self.guards.items() if not after & alive]

    grids, fuses, picks = plain.Experiments.grids, plain.Experiments.fuses, st.integers(0, 20)

    @rule(grid=grids, fuse=fuses, retry=st.booleans())
    def launch(self, grid, fuse, retry):
        if self.command(grid, fuse, retry=retry) is not None:
            arrays = self.arrays
            self.command(grid)
            assert self.arrays == arrays, "a second launch submitted something"

    @rule(grid=grids)
    def cancel_the_grid(self, grid):
        with mock.patch("gridlib.shepherd.passes.CANCEL_PATIENCE_S", 0):
            self.command(grid, cancel=True)
        arrays = self.arrays
        waking.wake_grid(self.store, grid, "--whole")
        assert self.arrays == arrays

    @precondition(lambda self: any(not job.claim for job in self.jobs))
    @rule(pick=picks)
    def start(self, pick):
        before = [job for job in self.jobs if job.claim]
        super().start(pick)
        for job in [job for job in self.jobs if job.claim and job not in before]:
            need = NEED.get(self.x_of[job.folder.path.name])
            assert bool(job.claim.lacking) == (need is not None and need not in self.completed)
            if job.claim.lacking:  # As a supervisor does.
                self.end(job, Outcome.FAILED)

    @precondition(lambda self: any(job.claim for job in self.jobs))
    @rule(pick=picks, outcome=st.sampled_from(["completed", "failed"]), fuse=fuses)
    def finish_and_pass(self, pick, outcome, fuse):
        running = [job for job in self.jobs if job.claim]
        self.end(job := running[pick % len(running)], outcome)
        with self.killable(fuse):
            waking.wake(self.store, [job.folder.path.name])

    @precondition(free_guards)
    @rule(fuse=fuses)
    def a_guard_runs(self, fuse):
        del self.guards[token := self.free_guards()[0]]
        if not (folder := self.store.batch(token)).read():
            return  # Its launcher died before any agenda knew it, and gc has been since.
        (folder.path / "0.log").touch()
        with self.killable(fuse):
            waking.run(self.store, folder.read())
            return
        waking.run(self.store, folder.read())  # Its job repeats a pass that was killed.

    @rule()
    def nobody_watches(self):
        for _ in range(200):
            if any(job.claim for job in self.jobs):
                self.finish_and_pass(0, "completed", None)
            elif self.jobs:
                self.start(0)
            elif self.guards:
                self.a_guard_runs(None)
        assert not self.jobs and not self.guards

    @invariant()
    def nothing_is_pending_in_vain(self):
        if not (self.jobs or self.guards):
            for grid in filter(
                lambda name: (self.root / "store/orders" / f"{name}.json").exists(), GRIDS
            ):
                states = {s.state() for s in gridlib.load_grid(grid, dir=self.root / "store")}
                assert "PENDING" not in states or "WAITING" in states

    def everything_wanted_can_be_finished(self):
        for grid, xs in self.declared.items():
            self.nobody_watches()
            self.command(grid, retry=True)
            self.nobody_watches()
            assert {*xs, 10 + xs[0], 20 + xs[0], 30 + min(xs)} <= self.completed
            assert not os.path.exists(self.root / "store/agendas/open" / grid)


TestAnyOrder = Studies.TestCase
TestAnyOrder.settings = settings(max_examples=25, stateful_step_count=25)
