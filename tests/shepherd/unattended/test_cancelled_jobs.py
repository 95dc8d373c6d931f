"""After the user has cancelled all jobs at the scheduler, only a launch starts anything."""

import os
from unittest import mock

import pytest

from gridlib.experiment.attempt import waking

from .test_cost import Pairs


@pytest.fixture
def studies():
    studies = Pairs()
    yield studies
    studies.teardown()


def end(studies, job, outcome):
    studies.end(job, outcome)
    waking.wake(studies.store, [job.folder.path.name])


def test_a_paused_xp_stays_paused(studies):
    studies.command("race")
    for _ in range(3):
        studies.start(0)
    for job in studies.jobs[:2]:
        end(studies, job, "completed")
    studies.guards.clear()
    for job in list(studies.jobs):
        end(studies, job, "cancelled") if job.claim else studies.jobs.remove(job)
    assert not (studies.jobs or studies.guards)


def test_a_pattern_starts_only_its_xp_though_the_others_get_new_records(studies):
    def explorer(launcher):
        race = launcher.race("loss", 2, first=1, keep=keep, pause=True)
        for x in (70, 71, 72):
            race(x=x, source=launcher(x=0))

    keep, studies.explorer = 0.3, lambda _: explorer
    studies.command("g")
    studies.guards.clear()
    studies.start(0)
    end(studies, studies.jobs[0], "completed")
    with mock.patch("os.access", lambda _, mode: mode != os.W_OK), studies.faulty(0, is_full=True):
        assert len(studies.command("g", 0, patterns=["x=0"])) == 1  # It only looks.
    keep = 0.5
    studies.command("g", patterns=["x=70"])
    assert len(studies.jobs) == 1
