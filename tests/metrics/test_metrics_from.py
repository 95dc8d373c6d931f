"""Metrics that a program writes to files of its own."""

import json
import sys
from collections import ChainMap
from pathlib import Path

import pytest

import gridlib
from gridlib import UsageError, function_main, get_xp

from ..support.project import states
from ..support.waiting import wait_for

# An unedited script. It resumes from the checkpoint of its last even epoch.
FIT = """
    import argparse, json, os, signal, time
    parser = argparse.ArgumentParser()
    for name in ("out", "form", "lr", "dies", "waits"):
        parser.add_argument(f"--{name}", type=str if name in ("out", "form") else float)
    args = parser.parse_args()
    waits_for = os.path.abspath("../gate")
    os.chdir(args.out)
    done = int(open("saved").read()) if os.path.exists("saved") else 0
    if args.form == "events":
        from tensorboard.summary import Writer
        file = Writer(f"runs/{time.time()}")
    else:
        mode = "w" if args.form == "written anew" else "a"
        file = open("log.jsonl" if args.form == "json" else "log.csv", mode)
        args.form == "json" or print("epoch,loss", file=file)
    for epoch in range(done + 1, 9):
        loss = args.lr + 1 / epoch + done
        if args.form == "events":
            file.add_scalar("loss", loss, epoch)
        else:
            as_json = json.dumps({"epoch": epoch, "loss": loss})
            print(as_json if args.form == "json" else f"{epoch},{loss}", file=file)
        file.flush()
        if epoch == args.dies and not done:
            os.kill(os.getpid(), signal.SIGKILL)
        while epoch == args.waits and not os.path.exists(waits_for):
            time.sleep(0.05)
        if epoch % 2 == 0:
            open("saved", "w").write(str(epoch))
"""
COMMAND = ["--command", f"{sys.executable} fit.py --out {{folder}}"]
FLAGS = [*COMMAND, "--metrics-from", "log.*", "--metrics-from", "runs"]


def curve(row):
    path = Path(row["folder"], "history.jsonl")
    entries = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
    return [(entry["step"], round(entry["loss"], 4)) for entry in entries]


def test_files_are_followed_as_they_grow_and_each_epoch_counts_once_after_a_kill(project):
    project.write("fit.py", FIT)
    forms = ["events", "json", "appended", "written anew"]
    project.grid(f"for form in {forms}: launcher(form=form, lr=0, dies=4, waits=2)")
    rows = project.launch(*FLAGS)
    wait_for(lambda: all(curve(row) == [(1, 1), (2, 0.5)] for row in rows), project.rows)
    project.open()
    rows = project.finish(*FLAGS, status=1)
    assert [row["metrics"]["step"] for row in rows] == [4] * 4
    expected = [(epoch, round(1 / epoch + 2 * (epoch > 2), 4)) for epoch in range(1, 9)]
    assert list(map(curve, project.finish(*FLAGS, "--retry"))) == [expected] * 4


def test_a_race_stops_an_unedited_script(local):
    local.write("fit.py", FIT)
    local.grid("""
        race = launcher.race("loss", steps=8, first=2)
        race(form="events", lr=0), race(form="events", lr=5, waits=3)
    """)
    assert states(local.finish(*FLAGS, "--workers=1")) == ["completed", "stopped"]


def test_what_a_killed_supervisor_left_unread_is_not_lost(local):
    local.write("fit.py", FIT)
    local.grid("launcher(form='written anew', lr=0, dies=3)")
    (row,) = local.finish(*COMMAND, status=1)
    (row,) = local.finish(*FLAGS, "--retry")
    assert [step for step, _ in curve(row)] == list(range(1, 9))


def test_a_file_that_is_flushed_only_as_the_program_exits_counts(local):
    local.start_programs_cold()
    local.edit("(exclude=", "(metrics_from='*.csv', exclude=")
    late = "globals()['log'] = log = open(xp.folder / 'a.csv', 'w'); log.write('late,n\\n1,2')"
    local.edit('    note("end"', f'    {late}\n    note("end"')
    local.grid("launcher(x=1)")
    (row,) = local.finish()
    assert row["metrics"]["late"] == 1 and row["metrics"]["valid"]["loss"] == 1.1


def history_from(*writes, globs="**/*"):
    """Each of `writes` is the files at one moment. The follower sees all but the last for sure."""

    @function_main(metrics_from=globs)
    def main():
        xp = get_xp()
        for files in writes:
            before = len(main.get_xp_history(xp))
            for name, text in files.items():
                (xp.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (xp.folder / name).write_bytes(text.encode())
            if files is not writes[-1]:
                wait_for(lambda: len(main.get_xp_history(xp)) > before)  # noqa: B023

    main(())
    return main.get_xp_history(main.get_xp())


TWO = [{"step": 1, "loss": 0.5}, {"step": 2, "loss": 0.25}]


@pytest.mark.parametrize(
    "text",
    [
        "step,loss\n1,0.5\n2,0.25\n",
        "\ufeffStep,loss\r\n1,0.5\r\n\r\n2,0.25",
        "step;loss\r1;0,5\r2;2,5E-1\r",
        "step\tloss\n1\t0.5\n2\t.25\n",
        '   "step",   loss  ,\n 1,  "0.5",\n,,\n 2,  0.25,\n',
        '# {"a": 1, "b": 2}\nstep,loss\n1,0.5\nstep,loss\n2,0.25\n',
        "My first run,\n\nstep,loss\n1,0.5\n2,0.25\n",
        "sep=;\nstep;loss\n1;0.5\n2;0.25\n",
        "step,loss\n-,nats\n1,0.5\nloss,step\n0.25,2\nThe end\n",
        ",step,loss\n0,1,0.5\n1,2,0.25\n",
    ],
)
def test_tables_as_they_are_written(here, text):
    assert history_from({"m.csv": text}) == TWO


def test_json_lines_among_other_lines(here):
    text = 'Starting\n{"step": 1, "loss": 0.5, "none": null}\n{"cut\n{"step": 2, "loss": "0.25"},\r'
    assert history_from({"log.txt": text, "model.pt": '{"step": 3}\n'}) == TWO


def test_a_line_that_is_half_written_waits(here):
    assert (
        history_from({"m.csv": "step,loss\n1,0.5\n2,0.2"}, {"m.csv": "step,loss\n1,0.5\n2,0.25\n"})
        == TWO
    )


def test_a_table_that_is_written_again_with_a_new_column_repeats_no_row(here):
    first, second = "loss,step\n0.5,1\n", "acc,loss,step\n,0.5,1.0\n,0.25,2\n0.75,,2\n"
    assert history_from({"m.csv": first}, {"m.csv": second}) == [TWO[0], TWO[1] | {"acc": 0.75}]


def test_metrics_of_one_name_from_two_files_are_kept_apart(here):
    files = {
        name: f"step,loss\n1,{n}\n"
        for n, name in enumerate(["train.csv", "val/m.csv", "a.csv", "b.csv"])
    }
    losses = {"train": {"loss": 0}, "val": {"loss": 1}, "loss": 2, "b": {"loss": 3}}
    # The follower may look between two files, and then makes two entries of one step.
    assert dict(ChainMap(*history_from(files))) == {"step": 1} | losses


def test_a_file_that_names_its_splits_gets_no_prefix_and_na_is_nothing(here):
    history = history_from({"train/results.csv": "step,val/loss,lr\n1,NA,2\n"})
    assert history == [{"step": 1, "lr": 2}]


def test_after_a_retry_a_new_version_goes_on_and_another_file_stays_apart(here):
    @function_main(metrics_from="**/*.csv", exclude=["name", "step"])
    def main(name: str = "", step: int = 1):
        (path := get_xp().folder / name).parent.mkdir(exist_ok=True)
        path.write_text(f"step,acc\n{step},{step}\n")

    for step, name in enumerate(["v0/m.csv", "v1/m.csv", "other.csv"], 1):
        main(name=name, step=step)
    history = main.get_xp_history(main.get_xp())
    assert history == [
        {"step": 1, "acc": 1},
        {"step": 2, "acc": 2},
        {"step": 3, "other": {"acc": 3}},
    ]


def test_an_attempt_that_dies_after_its_opening_row_hides_no_epoch(here):
    @function_main(metrics_from="m.jsonl", exclude=["steps"])
    def main(steps: tuple = ()):
        rows = [{"step": 0, "size": 5}, *({"step": step, "loss": 1} for step in steps)]
        with (get_xp().folder / "m.jsonl").open("a") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)

    for steps in [(1, 2, 3), (), (3, 4)]:
        main(steps=steps)
    assert [entry["step"] for entry in main.get_xp_history(main.get_xp())] == [0, 1, 2, 3, 4]


def test_without_steps_a_retry_goes_on_only_if_the_file_does(here):
    @function_main(metrics_from="m.csv", exclude=["mode", "text"])
    def main(mode: str = "a", text: str = ""):
        with (get_xp().folder / "m.csv").open(mode) as file:
            file.write(text)

    def losses(**params):
        main(**params)
        return [entry["loss"] for entry in main.get_xp_history(main.get_xp())]

    assert losses(text="loss\n3\n2\n") == [3, 2]
    assert losses(text="1\n") == [3, 2, 1]
    assert losses(text="loss\n7\n", mode="w") == [7]


@pytest.mark.parametrize("glob", ["/logs/m.csv", "../m.csv", "", "logs**/m.csv"])
def test_a_glob_outside_the_folder_is_refused(local, glob):
    with pytest.raises(UsageError, match="metrics_from"):
        gridlib.command_main("fit", metrics_from=[glob])
    local.grid("launcher()")
    assert "metrics_from" in local.run("grid", "g", "--metrics-from", glob, status=2).stderr
    assert not list(local.store.glob("batches/*"))
