"""The same any order, with trunks that publish. Copies and passes are killed halfway.

A grid's first XP `x` is a trunk. 10 + x branches from its step 1, and 20 + x from its end. 30 + x
and 40 + x evaluate its steps 1 and 2, as `checkpoints()` lists them.
"""

import os
from unittest import mock

from hypothesis import settings, strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from gridlib.experiment.attempt import waking
from gridlib.experiment.attempt.outcome import Outcome
from gridlib.experiment.attempt.publish_watcher import PublishWatcher
from gridlib.experiment.attempt.publishing import publish
from gridlib.store.xp.checkpoints import checkpoint_of
from gridlib.store.xp.folder import XPFolder
from gridlib.store.xp.history import read_history

from .. import test_any_order as plain
from ..test_any_order import GRIDS, XS
from . import test_any_order as staged

STEP_OF = {10: 1, 30: 1, 40: 2}


class Branches(staged.Studies):
    def __init__(self):
        super().__init__()
        self.trunks = {x: self.main.get_xp([f"x={x}"]) for x in XS}
        self.x_of = {trunk.sig: x for x, trunk in self.trunks.items()}
        for x, trunk in self.trunks.items():
            words = {
                10: ["x=10", f'@from="{trunk.at(1)}"'],
                20: ["x=20", f'@from="{trunk / ""}"'],
                30: ["x=30", f"source={trunk.at(1)}"],
                40: ["x=30", f"source={trunk.at(2)}"],
            }
            self.x_of |= {self.main.get_xp(words[kind]).sig: kind + x for kind in words}
        self.contents = {}
        self.patches.enter_context(mock.patch.object(waking, "_start_beside", self.run_pass))
        self.patches.enter_context(mock.patch.object(PublishWatcher, "start"))
        self.patches.enter_context(mock.patch("os.utime", self.mortal(os.utime)))

    def explorer(self, grid):
        xs = self.declared[grid]

        def explorer(launcher):
            trunk, *_ = [launcher(x=x) for x in xs]
            launcher.branch(trunk.at(1))(x=10)
            launcher.branch(trunk)(x=20)
            for checkpoint in trunk.checkpoints():
                launcher(x=30, source=checkpoint)

        return explorer

    def wanted(self, grid):
        xs = self.declared[grid]
        return {*xs, *(kind + xs[0] for kind in (10, 20, 30, 40))}

    @property
    def completed(self):
        """A branch also has a copy of its source's result."""
        results = self.root.glob("store/xps/[!.]*/result-*")
        pairs = ((self.x_of[path.parent.name], int(path.name.split("-")[1])) for path in results)
        return {x for x, author in pairs if x == author}

    def source_of(self, x):
        trunk = self.trunks[x % 10]
        return trunk / "" if x // 10 == 2 else trunk.at(STEP_OF[x - x % 10])

    def is_served(self, sig):
        x = self.x_of[sig]
        if x in XS or self.store.xp(sig).has_copied_its_source():
            return True
        return x % 10 in self.completed if x // 10 == 2 else os.path.exists(self.source_of(x))

    def submit(self, batch, *more):
        assert all(map(self.is_served, batch.sigs)), "a job would hold a place while it waits"
        return plain.Experiments.submit(self, batch, *more)

    def train(self, files):
        """One step, whose state no other has."""
        step = len(read_history(files).entries) + 1
        (files.path / "state").write_text(f"{files.path.name} {step} {next(self.numbers)}")
        with open(files.history_file, "a") as history:
            history.write(f'{{"step": {step}}}\n')
        return step

    def publish(self, files, step):
        taken = checkpoint_of(files, step).read()
        if taken and taken.attempt == files.last_start():  # One attempt publishes a step once.
            return
        with mock.patch.dict(os.environ, GRIDLIB_XP_FOLDER=str(files.path)):
            publish(files, ["state"], step, alone=True)

    def push(self, folder):
        """All that is left to do before it completes."""
        files = self.store.xp(folder.name)
        self.train(files)
        for step in (1, 2) if self.x_of[folder.name] in XS else ():
            self.publish(files, step)

    def end(self, job, outcome):
        fuse, self.fuse = self.fuse, None
        if outcome == "completed":
            self.push(job.folder.path)
        self.fuse = fuse
        plain.Experiments.end(self, job, outcome)

    grids, fuses = st.sampled_from(GRIDS), staged.Studies.fuses
    picks, xs = staged.Studies.picks, staged.Studies.xs

    @initialize(a=xs, b=xs, refuses_guards=st.booleans())
    def declare(self, a, b, refuses_guards):
        super().declare(a, b, "a", refuses_guards)

    @rule(grid=grids, fuse=fuses, retry=st.booleans())
    def launch(self, grid, fuse, retry):
        super().launch(grid, fuse, retry)

    @rule(grid=grids)
    def cancel_the_grid(self, grid):
        super().cancel_the_grid(grid)

    @precondition(lambda self: any(not job.claim for job in self.jobs))
    @rule(pick=picks, fuse=fuses)
    def start(self, pick, fuse=None):
        before = [job for job in self.jobs if job.claim]
        plain.Experiments.start(self, pick)
        for job in [job for job in self.jobs if job.claim and job not in before]:
            assert bool(job.claim.lacking) != self.is_served(job.folder.path.name)
            if job.claim.lacking:
                self.end(job, Outcome.FAILED)
            elif self.x_of[job.folder.path.name] // 10 in (1, 2):
                self.begin_branch(job, fuse)

    def begin_branch(self, job, fuse):
        state = job.folder.path / "state"
        source = self.source_of(self.x_of[job.folder.path.name]) / "state"
        with open(state if job.folder.has_copied_its_source() else source) as file:
            expected = file.read()
        with self.faulty(fuse):
            assert job.claim.prepare_folder() == ""
            self.fuse = None
            assert state.read_text() == expected
            self.train(job.folder)
            return
        self.end(job, None)

    def running_trunks(self):
        return [job for job in self.jobs if job.claim and self.x_of[job.folder.path.name] in XS]

    @precondition(running_trunks)
    @rule(pick=picks, step=st.sampled_from([1, 2]), fuse=st.none() | fuses)
    def a_trunk_publishes(self, pick, step, fuse):
        job = self.running_trunks()[pick % len(self.running_trunks())]
        self.train(job.folder)
        with self.faulty(fuse):
            self.publish(job.folder, step)
            PublishWatcher(self.store, job.folder.path.name, lambda: None).finish()
            self.fuse = None
            self.check_that_nothing_served_is_held(job)

    def check_that_nothing_served_is_held(self, trunk):
        for grid in GRIDS:
            folder = self.store.agenda(grid)
            agenda = folder.is_open() and folder.read()
            if agenda and agenda.xps.is_indexed and agenda.xps.awaits(trunk.folder.path.name):
                x = self.x_of[trunk.folder.path.name]
                own = [sig for sig in agenda.xps.held if self.x_of[sig] - x in STEP_OF]
                assert not any(map(self.is_served, own))

    @invariant()
    def a_checkpoint_is_whole_and_never_changes(self):
        for folder in self.store.root.rglob(".published/[0-9]"):
            state = folder / "state"
            found = state.stat().st_ino, state.stat().st_mtime_ns, state.read_text()
            trunk = XPFolder(folder.parents[1]).unique_name()
            assert self.contents.setdefault((trunk, folder.name), found) == found
            assert (folder / ".gridlib/checkpoint.json").exists()


TestAnyOrder = Branches.TestCase
TestAnyOrder.settings = settings(max_examples=15, stateful_step_count=25)
