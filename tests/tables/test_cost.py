"""What a grid has cost, when it will end, and which XP has gone quiet."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from ..support.waiting import wait_for

PACED = """
    import os, time
    from gridlib import function_main, get_xp, to_absolute_path

    @function_main
    def main(x: int = 0, epochs: int = 20, waits_at: int = 5):
        for epoch in range(epochs):
            while epoch == waits_at and not os.path.exists(to_absolute_path("../gate")):
                time.sleep(0.05)
            get_xp().link.push_metrics({"loss": 1 / (epoch + 1)})
"""


def began_earlier(row, seconds, number=1):
    file = Path(row["folder"], "attempts", f"{number}.json")
    record = json.loads(file.read_text())
    record["started"] = record["ended"] - seconds
    file.write_text(json.dumps(record))


def status_later(local, seconds, *words):
    """What `status` says once the clock has gone on by so much."""
    code = f"""
        import time, gridlib.cli
        time.time = lambda now=time.time: now() + {seconds}
        gridlib.cli.main(["status", "g", *{words}])
    """
    return local.python(code).stdout


def at_its_gate(local):
    local.launch("--workers", 1)
    return wait_for(lambda: [r for r in local.rows() if r["metrics"].get("epoch") == 5])[0]


def test_cost_adds_up_all_attempts_and_their_gpus(project):
    project.env |= {} if project.cluster else {"CUDA_VISIBLE_DEVICES": "0,1"}
    project.grid("launcher.slurm(gpus=2)(mode='raise'); launcher.slurm(gpus=0)(x=1)")
    project.finish(status=1)
    project.open("mended")
    retried, plain = project.finish("--retry")
    for row, seconds, number in ((retried, 3600, 1), (retried, 1800, 2), (plain, 90, 1)):
        began_earlier(row, seconds, number)
    data = json.loads(project.run("status", "g", "--json").stdout)
    spent = [own[key] for own in (*data["xps"], data) for key in ("elapsed_s", "gpu_hours")]
    assert spent == pytest.approx([5400, 3, 90, 0, 5490, 3])
    text = project.run("status", "g").stdout
    assert "Cost: 1 h 32 min of run time, 3.0 GPU hours" in text and "elapsed" not in text
    text = project.run("status", "g", "--cost", "--sort", "elapsed").stdout
    assert re.search(r"1 min 30 s +0\n.* 1 h 30 min +3.0\n", text)
    text = project.run("status", "g", "--columns", "gpu_hours,code", "--format", "csv").stdout
    assert text.splitlines()[0].endswith(",cost.gpu_hours,code") and retried["code"] in text
    assert "1 h 30 min, 3.0 GPU hours" in project.run("info", retried["sig"]).stdout


def test_xps_that_share_a_gpu_share_its_hours(local):
    local.grid("for x in range(4): launcher.slurm(gpus=1)(x=x)")
    for row in local.finish("--workers", 4, env={"CUDA_VISIBLE_DEVICES": "0"}):
        began_earlier(row, 3600)
    assert [row["gpu_hours"] for row in local.rows()] == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("length", ["epochs", "rounds"])
def test_the_end_is_told_by_a_parameter_or_by_a_finished_sibling(local, length):
    local.write("lab/train.py", PACED.replace("epochs", length))
    local.grid("launcher(x=0); launcher(x=1)")
    at_its_gate(local)
    if length == "epochs":  # A quarter took 10 hours, and a whole run is queued.
        assert re.search(r"about 70 h \d\d min left", status_later(local, 36_000))
        return
    assert " left" not in status_later(local, 36_000)
    local.run("run", "waits_at=99")
    local.grid("launcher(x=0); launcher(waits_at=99)")
    local.launch()
    assert re.search(r"about 30 h \d\d min left", status_later(local, 36_000))


def test_long_silence_is_shown_unless_the_log_still_grows(local):
    local.write("lab/train.py", PACED)
    local.grid("launcher()")
    row = at_its_gate(local)
    history, hour_ago = next(Path(row["folder"]).glob("*.jsonl")), (time.time() - 3600,) * 2
    os.utime(history, hour_ago)
    assert "silent" not in status_later(local, 3650)
    os.utime(row["log"], hour_ago)
    said = r"silent for 1 h \d\d min, though it reported every \d\d s"
    assert re.search(f"#0 {said}", status_later(local, 3650))
    assert re.search(said, status_later(local, 3650, "--json"))
    assert " left" not in status_later(local, 3650)
    assert "silent" not in status_later(local, 36_000)  # Then a pause of an hour is usual.


def test_a_copy_that_has_followed_the_links_is_the_same_store(local):
    local.grid("launcher(x=1), launcher(x=2)")
    local.finish()
    copy = shutil.copytree(local.store, local.folder / "copy")
    assert local.run("status", "g", "--cost", "--dir", copy).stdout == (
        local.run("status", "g", "--cost").stdout
    )
    local.grid("launcher(x=1)")
    local.finish("--dir", copy)
    assert len(local.xps("status", "g", "--dir", copy)) == 1 and local.started() == [1, 2]
