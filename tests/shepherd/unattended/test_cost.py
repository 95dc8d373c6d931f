"""An ending job's pass touches as many files in a large grid as in a small one."""

import contextlib
import os
from unittest import mock

import gridlib
from gridlib.experiment.attempt import waking

from ..test_any_order import Experiments
from .test_any_order import Studies


class Pairs(Studies):
    def submit(self, batch, *more):
        self.x_of |= dict.fromkeys(batch.sigs, -1)
        return Experiments.submit(self, batch, *more)  # That of Studies reads every folder.

    def everything_wanted_can_be_finished(self):
        """Its tests leave their grids half done."""


def operations_of_a_pass(pairs):
    def explorer(launcher):
        for x in range(pairs):
            launcher.slurm(time=5)(x=-2, source=launcher(x=100 + x))

    studies = Pairs()
    try:
        gridlib.run_grid(studies.main, explorer, "g", monitor=False, silent=True)
        studies.start(0)
        studies.end(job := studies.jobs[0], "completed")
        with contextlib.ExitStack() as stack:
            names = ("open", "stat", "lstat", "listdir", "scandir")
            spies = [
                stack.enter_context(mock.patch.object(os, n, wraps=getattr(os, n))) for n in names
            ]
            waking.wake(studies.store, [job.folder.path.name])
        assert studies.arrays == 2
        return sum(spy.call_count for spy in spies)
    finally:
        studies.teardown()


def test_the_cost_of_a_pass_does_not_follow_the_size_of_its_grid():
    operations_of_a_pass(2)  # It imports what a pass needs.
    assert operations_of_a_pass(100) == operations_of_a_pass(3) > 0
