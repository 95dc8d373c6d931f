"""A copy of a store shows what the store shows, whatever dates its files get."""

import json
import os
import shutil
import time
from pathlib import Path

from ..support.project import states

DIES = """
    import os
    from gridlib import function_main, to_absolute_path

    @function_main
    def main(x: int = 0):
        if x and not os.path.exists(to_absolute_path("../mended")):
            os.kill(os.getppid(), 9)  # As when its node dies.
            os._exit(1)
"""


def edit(path, **changes):
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {key: own(record[key]) for key, own in changes.items()}))


def shown(project, store):
    rows = project.xps("status", "g", "--dir", store)
    return [(row["state"], row["elapsed_s"], row["gpu_hours"]) for row in rows]


def test_killed_attempts_have_the_same_state_time_and_cost_in_a_copy(local):
    local.write("lab/train.py", DIES)
    local.grid("for x in (1, 2, 3): launcher.slurm(gpus=1)(x=x)")
    rows = local.finish(status=1, env={"CUDA_VISIBLE_DEVICES": "0,1,2"})
    local.open("mended")
    assert states(local.finish("x=2", "--retry")) == ["completed"]
    # Each had run for an hour on another host, until an hour ago.
    for attempts in (Path(row["folder"], "attempts") for row in rows):
        edit(attempts / "1.json", started=lambda t: t - 7200, host=lambda _: "other")
        earlier = dict.fromkeys(["by_host", "by_file_system"], lambda t: t - 3600)
        edit(attempts / "1.heartbeat.json", **earlier)
        os.utime(attempts / "1.json", (time.time() - 3600,) * 2)
    here = shown(local, local.store)
    assert [(state, round(hours, 1)) for state, _, hours in here] == [
        ("lost", 1),
        ("completed", 1),
        ("lost", 1),
    ]
    copy = local.folder / "copy"
    shutil.copytree(local.store, copy, symlinks=True, copy_function=shutil.copy)
    assert shown(local, copy) == here

    for store in (local.store, copy):
        for row in rows[1:]:  # An earlier release wrote no such file.
            (store / "xps" / row["sig"] / "attempts/1.heartbeat.json").unlink()
        assert shown(local, store) == [here[0], ("completed", None, None), ("lost", None, None)]
    assert "1 h 00 min of run time (not known for 2 XPs)" in local.run("status", "g").stdout
