"""The rules by themselves, on any curves and in any order; and what a launcher refuses."""

import math
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from gridlib import UsageError, function_main, run_grid, should_stop, sweep
from gridlib.ranking.objective import BEST, LAST, MIN, Objective
from gridlib.stopping.contest import Boards, Contest, Racer, team_id
from gridlib.stopping.scoreboard import Scoreboard
from gridlib.stopping.scorecard import Mark, Scorecard
from gridlib.stopping.terms import usual_terms
from gridlib.store.layout import Store
from gridlib.store.races import RaceFolder

pytestmark = pytest.mark.usefixtures("here")
STEPS = 12
values = st.sampled_from([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, math.nan])
fields = st.lists(st.lists(values, min_size=1, max_size=STEPS), min_size=1, max_size=30)


def score(curve, step, at):
    if at == LAST:
        curve = curve[:step][-1:]
        step = 1
    has_diverged = step <= len(curve) and math.isnan(curve[step - 1])
    finite = [value for value in curve[:step] if not math.isnan(value)]
    return math.inf if has_diverged else min(finite, default=math.inf)


def behind_a_barrier(curves, at):
    """How far each one gets."""
    field, ends = list(range(len(curves))), list(map(len, curves))
    for step in (1, 2, 4, 8):
        field.sort(key=lambda i: (score(curves[i], step, at), team_id([str(i)])))
        places = max(4, math.ceil(len(field) / 2))
        for i in field[places:]:
            ends[i] = min(step, ends[i])
        field = field[:places]
    return ends


@given(fields, st.integers(0, 99), st.sampled_from([LAST, BEST]))
@settings(max_examples=60)
def test_pausing_in_any_order_ends_as_with_a_barrier(curves, seed, at):
    terms = usual_terms(Objective("loss", MIN, at=at), STEPS, pause=True)
    source = random.Random(seed)
    boards = Boards(lambda level: b"")
    boards[0] = Scoreboard.of([], len(curves))
    seen = {str(i): Scorecard(terms) for i in range(len(curves))}

    def run_of(sig):
        return Racer(lambda: seen[sig], seen[sig].values == len(curves[int(sig)]))

    contest = Contest(terms, terms.built_in_rule(), boards, run_of)
    while True:
        verdicts = contest.judge([[sig] for sig in seen])
        if not (free := [s for s in seen if s not in verdicts and not run_of(s).is_complete]):
            break
        curve = seen[sig := source.choice(free)]
        curve.extend([{"loss": curves[int(sig)][curve.values]}])
    assert [curve.values for curve in seen.values()] == behind_a_barrier(curves, at)
    assert all(verdict.is_final for verdict in verdicts.values())


@given(st.lists(st.integers(0, 50), min_size=1, max_size=150), st.integers(1, 23))
@settings(max_examples=30, deadline=None)
def test_a_rung_ranks_rightly_however_it_was_stored_or_cut(scores, cut):
    folder = RaceFolder(Store(Path(tempfile.mkdtemp(dir="."))), "g", "race")
    folder.path.mkdir(parents=True)
    data = b""
    for i, own in enumerate(scores):
        data += b"x" * cut * (i == cut)
        folder.write_rung(0, data, folder.read_rung(0))
        rung, team = Scoreboard(data), team_id([str(i)])
        entry = rung.enter({team: Mark(own, own)})[team]
        assert (entry.rank, entry.among) == (1 + sum(s < own for s in scores[:i]), i + 1)
        folder.write_rung(0, bytes(rung), data)
        data = folder.read_rung(0)
        assert Scoreboard(data).find([team]) == {team: entry}


@function_main
def main(lr: float = 0.1, width: int = 8, layers: tuple[int, ...] = (1,), kind: str = "a"):
    assert should_stop() is False


def dry(explorer):
    return run_grid(main, explorer, "g", dry_run=True, silent=True)


def test_outside_a_race_nothing_should_stop():
    main([])
    assert should_stop() is False


SPACE = {"lr": [0.1]}


@pytest.mark.parametrize(
    ("explorer", "error"),
    [
        (lambda go: go.race("quality", 50), "Which quality is best.*maximize=True"),
        (lambda go: go.race(50, "loss"), "needs a metric's name"),
        (lambda go: go.race("loss", 0), "`steps` must be"),
        (lambda go: go.race("loss", "50"), "`steps` must be"),
        (lambda go: go.race("loss", 50, first=50), "`first` must be a step before"),
        (lambda go: go.race("loss", 50, first=0.25), "`first` must be a step"),
        (lambda go: go.race("loss", 50, keep=2), "`keep` must be a share"),
        (lambda go: go.race("loss", 50, ovr="seed"), "Did you mean 'over'"),
        (lambda go: go.race("loss", 50, over="seed")(), "Unknown parameter 'seed'"),
        (lambda go: go.race("loss", 50).best(), "has no XP"),
        (
            lambda go: (race := go.race("loss", 50, pause=True)).after(go.after(race())(lr=1))(
                lr=2
            ),
            "each would wait for the other",
        ),
        (lambda go: go.search(SPACE, "quality", 5), "Which quality is best"),
        (lambda go: go.search(SPACE, trials=5), "needs a metric's name"),
        (lambda go: go.search(SPACE, "loss"), "needs `trials`"),
        (lambda go: go.search(SPACE, "loss", 10**6), "`trials` must be a number from 1 to 10,000"),
        (lambda go: go.search(SPACE, "loss", 5, 0), "`parallel` must be"),
        (lambda go: go.search(SPACE, "loss", 5, sampler="tpe"), "must be one of Optuna's"),
        (lambda go: go.search({"lr": 0.1}, "loss", 5), "must be a list of values"),
        (lambda go: go.search({"rate": [1]}, "loss", 5), "rate"),
        (lambda go: go.search(lambda trial: 0.5, "loss", 5), "returns a dict of parameters"),
        (lambda go: sweep.integers(1, 2.5), "whole numbers"),
        (lambda go: sweep.uniform(1, 2, step=-1), "do not lead"),
    ],
)
def test_a_mistake_is_refused_before_the_launch(here, explorer, error):
    with pytest.raises(UsageError, match=error):
        run_grid(main, explorer, "g", silent=True, monitor=False)
    assert not list(here.iterdir())


def test_a_pair_of_floats_is_a_choice_and_the_launch_says_so(here, capsys):
    def explorer(launcher):
        launcher.search({"lr": (1e-5, 0.1)}, "loss", trials=2, parallel=2)

    sheeps = run_grid(main, explorer, "g", dry_run=True)
    assert sorted(sheep.xp.cfg.lr for sheep in sheeps) == [1e-5, 0.1]
    assert "For a range: sweep.uniform(1e-05, 0.1)" in "".join(capsys.readouterr())


def test_every_kind_of_axis_is_proposed_within_its_bounds():
    space = {
        "lr": sweep.uniform(0.1, 0.5, step=0.1),
        "width": sweep.integers(4, 512, log=True),
        "layers": [(1,), (2, 2)],
        "kind": lambda source: source.choice("ab"),
    }
    xps = [sheep.xp.cfg for sheep in dry(lambda go: go.search(space, "loss", 40, 40))]
    assert len(xps) == 40 and {cfg.lr for cfg in xps} == {0.1, 0.2, 0.3, 0.4, 0.5}
    assert all(4 <= cfg.width <= 512 for cfg in xps) and {cfg.kind for cfg in xps} == {"a", "b"}
    assert {tuple(cfg.layers) for cfg in xps} == {(1,), (2, 2)}
    drawn = sweep.sample(200, {"n": sweep.integers(2, 8, 3), "m": sweep.integers(1, 3, log=True)})
    assert [{point[key] for point in drawn} for key in "nm"] == [{2, 5, 8}, {1, 2, 3}]


def test_a_conditional_space_is_a_function_of_a_trial():
    import optuna

    def space(trial):
        if trial.suggest_categorical("kind", ["a", "b"]) == "b":
            width = trial.suggest_int("width", 1, 4)
            if width == 4:
                raise optuna.TrialPruned

    names = {sheep.xp.name for sheep in dry(lambda go: go.search(space, "loss", 9, 9))}
    assert names == {"", *(f"kind=b width={width}" for width in (1, 2, 3))}


def test_a_sampler_with_a_grid_of_its_own_is_not_left():
    import optuna

    sampler, space = optuna.samplers.GridSampler({"width": [2, 7]}), {"width": sweep.integers(1, 9)}
    xps = dry(lambda go: go.search(space, "loss", 5, 5, sampler))
    assert sorted(sheep.xp.cfg.width for sheep in xps) == [2, 7]
