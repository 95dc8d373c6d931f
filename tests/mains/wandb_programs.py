"""Small programs that use W&B. Each gets an open run, and may call `wandb.init` again.

As a script it runs the one that `wandb.config` names. With `--oracle` it runs them all instead,
with nothing of gridlib's, and prints what W&B itself has of each.
"""

import json
import os
import sys
from pathlib import Path

import wandb
import yaml

NAN = float("nan")
PARAMS = {"lr": 1e-5, "text": "1e-3", "optim": {"betas": [0.9, 1], "amsgrad": False}}


def values(run):
    import numpy

    histogram = wandb.Histogram(np_histogram=([1, 2], [0, 1, 2]))
    run.log({"a": 1, "flag": True, "text": "x", "none": None, "list": [1], "bins": histogram})
    run.log({"a": NAN, "val/loss": -float("inf"), "a.b": 2**60, "größe": numpy.float32(0.5)})
    run.log({"group": {"x": 1, "inner": {"y": numpy.float32("nan")}}})
    run.log({"group": {"z": 3}, "val/loss": 1, "only_text": "x"})
    run.log({"only_text": "y"})


def steps(run):
    run.log({"a": 1}, step=10)
    run.log({"b": 2}, step=10)
    run.log({"a": 3}, step=20, commit=True)
    run.log({"a": 4}, step=20)
    run.log({"a": 5}, step=3)
    run.log({"a": 6}, commit=False)
    run.log({"b": 7})
    run.log({"a": 8}, step=30)


def defined(run):
    run.define_metric("accuracy", summary="max")
    run.define_metric("val/*", step_metric="round", summary="min,mean")
    for number, value in enumerate([0.5, 0.75, 0.25]):
        wandb.init().log({"round": number})
        wandb.log({"accuracy": value, "val/loss": value})


def summary(run):
    run.summary["early"] = 5
    for loss in (0.5, 0.25, 0.75):
        run.log({"loss": loss, "early": loss, "group": {"x": loss}})
        run.summary["loss"] = 0.25
        wandb.summary["only"] = loss
    run.summary.update({"gone": 1, "test": {"a": 1, "b": 2}, "diverged": NAN})
    run.summary["test"] = {"a": 3}
    run.summary["group"]["y"] = 4
    del run.summary["gone"]


def long(run):
    """Its records cross the blocks of W&B's file."""
    for number in range(300):
        run.log({"n": number, "text": "x" * (40_000 if number == 100 else number)})


PROGRAMS = {program.__name__: program for program in (values, steps, defined, summary, long)}


def run_program(**options):
    """Returns the config that it saw, and W&B's own summary."""
    with wandb.init(config={"lr": 9, "epochs": 3}, **options) as run:
        run.config.update({"lr": 8, "seen": True}, allow_val_change=True)
        PROGRAMS[run.config.program](run)
        run.log({})  # It commits the last row.
        return run, {"config": run.config.as_dict(), "summary": run.summary._as_dict()}


def history_in(path):
    """W&B's own classes decode the records. Each is in one or more chunks of 32 KB blocks."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, offset, record = Path(path).read_bytes(), 7, b""
    while offset < len(data):
        end = offset + 7 + int.from_bytes(data[offset + 4 : offset + 6], "little")
        record += data[offset + 7 : end]
        if data[offset + 6] in (1, 4):
            if items := Record.FromString(record).history.item:
                yield {".".join(i.nested_key) or i.key: json.loads(i.value_json) for i in items}
            record = b""
        offset = end if -end % 32768 >= 7 else end + -end % 32768


def oracle(name):
    params = {key: {"value": value} for key, value in (PARAMS | {"program": name}).items()}
    Path("params.yaml").write_text(yaml.safe_dump(params))
    os.environ["WANDB_SWEEP_PARAM_PATH"] = "params.yaml"
    run, seen = run_program()
    wandb.teardown()
    return seen | {"history": list(history_in(run.settings.sync_file))}


if __name__ == "__main__":
    if "--oracle" in sys.argv:
        print(json.dumps({name: oracle(name) for name in PROGRAMS}))
    else:
        run, seen = run_program(dir="elsewhere")  # As Lightning's logger does.
        Path(f"{run.config.program}.json").write_text(json.dumps(seen["config"]))
