"""Files of metrics over several starts of a program: no row is lost, and none counts twice."""

import itertools
import os

import pytest
from hypothesis import given, settings, strategies as st

from ..support.waiting import wait_for
from .followed import Followed, append_events, losses, table, write_events

# What each attempt writes, and the curves in the end. All attempts but the last crash.
RESUMES = {
    "steps within epochs": (
        {"m.csv": table("epoch,step,loss 0,0,9 0,1,8 1,0,7 1,1,60 2,0,50")},
        {"+m.csv": table("1,1,6 2,0,5 2,1,4")},
        {"loss": [9, 8, 7, 6, 5, 4]},
    ),
    "batches within epochs": (
        {"m.csv": table("epoch,batch,loss 0,0,9 0,1,8 1,0,7 1,1,60")},
        {"+m.csv": table("1,1,6 2,0,5")},
        {"loss": [9, 8, 7, 6, 5]},
    ),
    "epochs within phases": (
        {"m.csv": table("epoch,step,loss 0,1,9 1,2,8")},
        {"+m.csv": table("0,3,7 1,4,6")},
        {"loss": [9, 8, 7, 6]},
    ),
    "epochs within folds": (
        {"m.csv": table("epoch,loss 1,9 2,8 3,7 1,6 2,50")},
        {"+m.csv": table("2,5 3,4")},
        {"loss": [9, 8, 7, 6, 5, 4]},
    ),
    "Stable-Baselines3's steps": (
        {"progress.csv": table("reward,time/total_timesteps 1,100 2,200 80,300 90,400")},
        {"progress.csv": table("time/total_timesteps,reward 300,3")},
        {"reward": [1, 2, 3]},
    ),
    "two units in two files": (
        {"a.csv": table("step,loss 100,9 200,8 300,70"), "b.csv": table("epoch,acc 1,1 2,2 3,30")},
        {"+a.csv": table("300,7 400,6"), "+b.csv": table("3,3 4,4")},
        {"loss": [9, 8, 7, 6], "acc": [1, 2, 3, 4]},
    ),
    "two units in one file, as mmengine has them": (
        {"m.csv": table("step,loss,acc 100,9, 1,,1 200,8, 2,,2 300,70, 3,,30")},
        {"+m.csv": table("300,7,")},
        {"loss": [9, 8, 7], "acc": [1, 2]},
    ),
    "a file for each fold": (
        {"fold0.csv": table("step,loss 1,9 2,8 3,7"), "fold1.csv": table("step,loss 1,6 2,50")},
        {"+fold1.csv": table("2,5 3,4"), "fold2.csv": table("step,loss 1,3")},
        {"loss": [9, 8, 7], "fold1.loss": [6, 5, 4], "fold2.loss": [3]},
    ),
    "files named by the time": (
        {"20240101_120000.log.json": '{"iter": 1, "loss": 9}\n{"iter": 2, "loss": 80}\n'},
        {"20240102_093000.log.json": '{"seed": 0}\n'},
        {"20240103_093000.log.json": '{"seed": 0}\n{"iter": 2, "loss": 8}\n'},
        {"loss": [9, 8], "seed": [0]},
    ),
    "two starts in one attempt, of which the second repeats the attempt before": (
        {"20240101.csv": table("step,loss 0,10 1,9 2,80")},
        {"20240102.csv": table("step,loss 0,10"), "20240103.csv": table("step,loss 2,8 3,7")},
        {"loss": [10, 9, 8, 7]},
    ),
    "a file of any new name": (
        {"brave-fox.csv": table("step,loss 1,9 2,80")},
        {"calm-owl.csv": table("step,loss 2,8 3,7")},
        {"loss": [9, 8, 7]},
    ),
    "two files in a new folder": (
        {"v0/a.csv": table("step,loss 1,9 2,80"), "v0/b.csv": table("step,loss 1,1 2,20")},
        {"v1/a.csv": table("step,loss 2,8"), "v1/b.csv": table("step,loss 2,2")},
        {"loss": [9, 8], "v0/b.loss": [1, 2]},
    ),
    "two formats under one name": (
        {"m.csv": table("step,loss 1,9 2,80"), "m.tsv": "step\tloss\n1\t1\n2\t20\n"},
        {"+m.tsv": "2\t2\n", "+m.csv": table("2,8")},
        {"loss": [9, 8], "m.tsv.loss": [1, 2]},
    ),
    "a checkpoint's score comes first": (
        {"m.csv": table("step,loss,acc 0,,0 1,9, 1,,1 2,8, 2,,2 3,70,")},
        {"+m.csv": table("0,,0.5 3,7, 3,,3")},
        {"loss": [9, 8, 7], "acc": [1, 2, 0.5, 3]},
    ),
    "a checkpoint's score comes first, and the next row has it too": (
        {"m.csv": table("epoch,loss,acc 1,9,1 2,8,2")},
        {"+m.csv": table("0,,2.5 3,7,3")},
        {"loss": [9, 8, 7], "acc": [1, 2, 2.5, 3]},
    ),
    "folds with a label": (
        {"m.csv": table("fold,epoch,loss 0,1,9 0,2,8")},
        {"+m.csv": table("1,1,70 1,2,60")},
        {"+m.csv": table("1,1,7 1,2,6")},
        {"loss": [9, 8, 7, 6], "fold": [0, 0, 1, 1]},
    ),
    "the next fold's file": (
        {"fold_0.csv": table("epoch,loss 1,9 2,8")},
        {"fold_1.csv": table("epoch,loss 1,7 2,6 3,5")},
        {"loss": [9, 8], "fold_1.loss": [7, 6, 5]},
    ),
    "phases with metrics of their own": (
        {"m.csv": table("epoch,lr,loss,acc 1,5,9, 2,5,8,")},
        {"+m.csv": table("1,3,,1")},
        {"loss": [9, 8], "acc": [1], "lr": [5, 5, 3]},
    ),
    "a row for each split": (
        {"m.csv": table("mode,epoch,iter,loss t,1,9,9 v,1,2,8 t,2,9,70 v,2,2,60")},
        {"+m.csv": table("t,2,9,7 v,2,2,6")},
        {"loss": [9, 8, 7, 6], "mode": ["t", "v", "t", "v"]},
    ),
    "steps that are each episode's length": (
        {"m.csv": table("episode,steps 1,12 2,80")},
        {"+m.csv": table("3,25")},
        {"episode": [1, 2, 3], "steps": [12, 80, 25]},
    ),
    "a split's file in which some rows tell another split": (
        {"train.jsonl": '{"step": 1, "loss": 9}\n{"step": 2, "loss": 8, "val_loss": 1}\n'},
        {"train.loss": [9, 8], "val_loss": [1]},
    ),
    "kills within a row": (
        {"m.csv": "step,loss\n1,9\n2,8."},
        {"+m.csv": "2,8\n3"},
        {"+m.csv": "3,7\n4,"},
        {"+m.csv": "step,loss\n4,6\n"},
        {"loss": [9, 8, 7, 6], "step": [1, 2, 3, 4]},
    ),
    "kills within an object": (
        {"m.jsonl": '{"step": 1, "loss": 9}\n{"step": 2, "lo'},
        {"+m.jsonl": '{"step": 2, "loss": 8}\n{"st'},
        {"+m.jsonl": '\n{"step": 3, "loss": 7}\n'},
        {"loss": [9, 8, 7]},
    ),
    "a kill within a row of a file that is left behind": (
        {"v0/m.csv": "step,loss\n1,9\n2,8"},
        {"v1/m.csv": "step,loss\n2,8.5\n3"},
        {"v2/m.csv": "step,loss\n3,7"},
        {"loss": [9, 8.5, 7]},
    ),
    "a kill within a rewrite": (
        {"m.csv": "step,loss\n1,9\n2,8"},
        {"m.csv": table("step,loss 1,9 2,8.5 3,7")},
        {"loss": [9, 8.5, 7]},
    ),
}


@pytest.mark.parametrize("case", RESUMES)
def test_a_resumed_program_gets_the_curves_of_an_unbroken_one(here, case):
    *crashed, last, curves = RESUMES[case]
    xp = Followed()
    for files in crashed:
        xp.run(files, crashes=True)
    xp.run(last)
    assert {name: xp.values(name) for name in curves} == curves
    assert {name for entry in xp.history for name in entry} <= {
        *curves,
        *("step", "epoch", "iter", "batch", "time/total_timesteps"),
    }


def test_wherever_it_resumes_and_however_it_writes(here):
    cases = itertools.count()

    @settings(max_examples=15)
    @given(
        st.sampled_from(["+m.csv", "m.csv", "v{}/m.csv", "2024010{}.csv"]),
        st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=4),
    )
    def check(name, attempts):
        xp, expected = Followed(case=next(cases)), []
        for run, (back, count) in enumerate(attempts):
            first = max(0, len(expected) - back)
            rows = (f"{step},{run}" for step in range(first, first + count))
            xp.run({name.format(run): table("step,loss", *rows)}, crashes=True)
            expected = expected[:first] + [run] * count if count else expected
            assert xp.history == [{"step": n, "loss": loss} for n, loss in enumerate(expected)]

    check()


def test_what_changes_while_the_program_runs_is_changed_in_the_history(here):
    first = {
        "changed.csv": table("step,a 1,9 2,80 3,7"),
        "stepless.csv": table("b 9 80"),
        "latest.csv": table("step,c 1,9"),
        "20240101_120000.csv": table("step,d 1,9 2,80"),
    }
    second = {
        "changed.csv": table("step,a,late 1,9,1 2,8,2 3,7,3"),
        "stepless.csv": table("b 9 8 7"),
        "latest.csv": table("step,c 2,8"),
        "20240101_130000.csv": table("step,d 2,8 3,7"),
    }

    def program(running):
        xp.write(first)
        wait_for(lambda: all(map(xp.values, "abcd")))
        running.link.push_metrics({"pushed": 1})
        xp.write(second)

    xp = Followed()
    xp.run(program)
    assert list(map(xp.values, "abcd")) == [[9, 8, 7], [9, 8, 7], [9, 8], [9, 8, 7]]
    assert (xp.values("late"), xp.values("pushed")) == ([1, 2, 3], [1])


def test_a_program_that_also_pushes_resumes_both(here):
    def program(steps, rows):
        def run(running):
            for step in steps:
                running.link.push_metrics({"acc": step}, step=step)
            xp.write({"+m.csv": table("step,loss", rows)})

        return run

    xp = Followed()
    xp.run(program([1, 2, 3], "100,9 200,8 300,70"), crashes=True)
    xp.run(program([3, 4], "300,7 400,6"))
    assert (xp.values("acc"), xp.values("loss")) == ([1, 2, 3, 4], [9, 8, 7, 6])


def test_a_pushed_score_of_the_checkpoint_keeps_the_epochs_before_it(here):
    def program(*epochs):
        def run(xp):
            xp.link.push_metrics({"acc": epochs[0] / 10}, step=0)
            for epoch in epochs:
                xp.link.push_metrics({"loss": 10 - epoch, "acc": epoch}, step=epoch)

        return run

    xp = Followed(()).run(program(1, 2, 3), crashes=True).run(program(3, 4))
    assert (xp.values("loss"), xp.values("acc")) == ([9, 8, 7, 6], [1, 2, 0.3, 3, 4])


def test_a_purge_leaves_what_tensorboard_shows(here):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    def program(xp):
        write_events(xp.folder / "logs", *losses(1, 5, 4, 80, 90), (4, {"acc": 1}), purge_step=1)
        write_events(xp.folder / "logs", *losses(3, 3), purge_step=3)

    xp = Followed("logs").run(program)
    shown = EventAccumulator(str(xp.folder / "logs")).Reload()
    assert xp.values("loss") == [event.value for event in shown.Scalars("loss")] == [5, 4, 3]
    assert xp.values("acc") == shown.Scalars("acc") == []
    xp.run(lambda xp: write_events(xp.folder / "logs", purge_step=2))
    assert xp.values("loss") == [5]


def test_a_file_of_tensorboards_that_is_overwritten_is_read_again(here):
    def program(*scalars):
        def run(xp):
            write_events(xp.folder / "new", *scalars)
            next(xp.folder.glob("new/*")).replace(xp.folder / "events.out.tfevents.1")

        return run

    xp = Followed().run(program(*losses(1, 9, 80)), crashes=True).run(program(*losses(2, 8, 7)))
    assert xp.values("loss") == [9, 8, 7]


def test_the_file_that_began_first_keeps_a_name_whenever_it_is_found(here):
    def program(running):
        for name, loss in ("b.csv", 1), ("a.csv", 2):
            xp.write({f"{name}.new": table("step,loss", f"1,{loss}")})
            os.utime(xp.folder / f"{name}.new", (loss, loss))
            (xp.folder / f"{name}.new").rename(xp.folder / name)

    xp = Followed()
    xp.run(program)
    assert (xp.values("loss"), xp.values("a.loss")) == ([1], [2])


def test_writers_in_one_folder_may_follow_one_another(here):
    def program(xp):
        write_events(xp.folder, (0, {"hp_metric": -1}), *losses(1, 9, 80))
        write_events(xp.folder, *losses(2, 8, 7), (3, {"hp_metric": -1}))
        write_events(xp.folder, *losses(3, 6))  # Two evaluations after the training.
        write_events(xp.folder, *losses(3, 5))

    xp = Followed().run(program)
    assert (xp.values("loss"), xp.values("hp_metric")) == ([9, 8, 7, 6, 5], [-1])


def test_a_writer_that_only_goes_on_takes_nothing_from_another(here):
    def program(xp):
        write_events(xp.folder, *losses(1, 9, 8, 7))
        write_events(xp.folder, (1, {"acc": 1}), (3, {"acc": 2}))
        write_events(xp.folder, *losses(3, 6, 5), (5, {"acc": 3}))

    assert Followed().run(program).values("acc") == [1, 2, 3]


def test_two_writers_stay_joined_by_step_when_a_new_metric_turns_up(here):
    def program(running):
        write_events(running.folder / "new", *losses(0, 9, 8), suffix="a")
        write_events(running.folder / "new", (0, {"acc": 1}), (1, {"acc": 2}), suffix="b")
        (running.folder / "new").rename(running.folder / "tb")
        wait_for(lambda: xp.history)
        append_events(next(running.folder.glob("tb/*b")), (2, {"f1": 3}))

    xp = Followed("tb")
    xp.run(program)
    assert xp.history == [
        {"step": 0, "loss": 9, "acc": 1},
        {"step": 1, "loss": 8, "acc": 2},
        {"step": 2, "f1": 3},
    ]
