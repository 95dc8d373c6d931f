"""A race compares like with like, and follows failures and new histories. It needs no file."""

import pytest

from gridlib.ranking.objective import BEST, LAST, MIN, Objective
from gridlib.stopping.contest import Boards, Contest, Racer, team_id
from gridlib.stopping.rule import Verdict
from gridlib.stopping.scoreboard import Placing, Scoreboard, merged
from gridlib.stopping.scorecard import Scorecard
from gridlib.stopping.terms import usual_terms


class Race:
    def __init__(self, steps=50, at=LAST, **options):
        self.terms = usual_terms(Objective("loss", MIN, at=at), steps, **options)
        self.racers, self.teams = {}, []
        rule, boards = self.terms.built_in_rule(), Boards(lambda level: b"")
        self.contest = Contest(self.terms, rule, boards, self.racers.__getitem__)

    def set(self, sig, history, **state):
        scorecard = Scorecard(self.terms, history)
        self.racers[sig] = Racer(lambda: scorecard, **state)

    def arrive(self, **histories):
        """As one team. True if it goes on."""
        for sig, history in histories.items():
            self.set(sig, history)
        self.teams.append(list(histories))
        return not self.contest.judge(self.teams[-1:])

    def fail(self, sig):
        self.racers[sig] = self.racers[sig]._replace(has_quit=True, has_failed=True)

    def halted(self):
        staying = set(map(team_id, self.teams))
        return sorted(self.contest.reconsider(self.teams, staying, self.teams, 0))


def flat(loss, length=3):
    return [{"loss": loss}] * length


def curve(floor, every, start=None):
    steps = range(every if start is None else start, 1001, every)
    return [{"step": step, "loss": floor + 100 / step} for step in steps]


@pytest.mark.parametrize("every", [7, 50, 100, 250, 333, 500])
@pytest.mark.parametrize("start", [None, 1])
def test_a_run_that_is_better_at_every_step_goes_on_however_often_each_pushes(every, start):
    for good, poor in ((20, every), (every, 20)):
        race = Race(1000, x="step")
        for sig in "abc":
            race.arrive(**{sig: curve(0.3, poor, start)})
        assert race.arrive(good=curve(0, good, start))


@pytest.mark.parametrize("every", [7, 50, 100, 250, 333, 500])
def test_runs_that_push_rarely_are_still_stopped(every):
    race = Race(1000, x="step")
    assert race.arrive(a=curve(0, every)) and not race.arrive(b=curve(0.3, every))


@pytest.mark.parametrize(
    ("at", "loss", "goes_on"), [(LAST, 1.9, True), (LAST, 2.1, False), (BEST, 1.1, False)]
)
def test_a_run_that_gets_worse_between_two_pushes_is_interpolated_too(at, loss, goes_on):
    race = Race(1000, at, x="step")
    race.arrive(a=[{"step": 40, "loss": 1}, {"step": 90, "loss": 3}])
    assert race.arrive(b=[{"step": 60, "loss": loss}]) == goes_on


def test_a_race_that_pauses_does_not_wait_for_those_that_skip_a_rung():
    race = Race(1000, x="step", pause=True, first=240)
    for n in range(5):
        race.arrive(**{f"rare{n}": curve(0.5 + n, 500)})
    race.arrive(often=curve(0, 20))
    assert race.halted() == ["rare3", "rare4"]


@pytest.mark.parametrize(("key", "x"), [("step", None), ("epoch", None), ("step", "step")])
def test_an_untrained_model_counts_for_nothing(key, x):
    race = Race(10, x=x)
    race.arrive(a=[{key: 0, "loss": 0.1}, {key: 1, "loss": 2}])
    assert race.arrive(b=[{key: 0, "loss": 9}, {key: 1, "loss": 1}])
    assert not race.arrive(c=[{key: 1, "loss": 3}])


def test_only_those_that_were_stopped_for_a_failed_leader_go_on():
    race = Race()
    for sig, loss in zip("abcde", [1, 2, 3, 4, 0.5], strict=True):
        race.arrive(**{sig: flat(loss)})
    assert race.halted() == ["b", "c", "d"]
    race.fail("a")
    assert race.halted() == ["c", "d"]
    race.fail("b")
    assert race.halted() == []


def test_a_config_with_a_failed_seed_sets_no_bar_and_its_other_seeds_are_still_ranked():
    race = Race()
    race.arrive(a0=flat(1, 6), a1=flat(1))
    assert not race.arrive(b0=flat(2), b1=flat(2))
    race.fail("a1")
    assert race.halted() == []


def test_a_new_history_replaces_the_old_ones_scores():
    race = Race()
    race.arrive(a=flat(1))
    assert not race.arrive(b=flat(2))
    race.set("a", flat(3))
    assert race.halted() == [] and race.arrive(c=flat(1.5))


def test_a_pass_keeps_what_jobs_have_entered_meanwhile():
    old, ours, theirs, left = (Placing(n, team_id([str(n)]), 1, 1, Verdict.GO_ON) for n in range(4))
    versions = [[old], [old, ours], [old, theirs, left]]
    boards = (bytes(Scoreboard.of(placings, 0)) for placings in versions)
    board = Scoreboard(merged(*boards, {old.team, ours.team, theirs.team}))
    assert board.placings() == [old, ours, theirs]
