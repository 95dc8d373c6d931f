"""Check a site: read its limits, run one tiny job through gridlib, and say what to set."""

import argparse
import json
import shutil
import time
from typing import Any

from ..backends.slurm.checkup import cures, examine, probe
from ..backends.slurm.commands import Slurm
from ..errors import SchedulerError
from ..experiment.resources import options_of
from ..experiment.state import State
from ..gridrun import GridRun, default_resources
from ..monitor.views import View
from ..options import RunGridArgs
from ..settings import Settings
from ..settings.checks import CHOICES
from ..shepherd.farm import Farm
from ..shepherd.planner import SubmitRules, is_cancellable
from ..shepherd.sheep import Sheep
from ..store.layout import Store, new_token
from ..store.locks import is_held
from ..worker.slots import machine_cpus, machine_gpus
from .console import Console, say
from .flags import Parser, settings_from


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    parser.add_argument("--backend", choices=CHOICES["backend"])
    parser.add_argument("-p", "--partition", help="the partition to try")
    parser.add_argument("--wait", type=float, default=300, metavar="SECONDS", help="for the job")
    return parser.read(argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    flags.code = "off"
    settings = settings_from(flags)
    # Beside the real store, so that the job shows whether nodes can reach that.
    store = probe._pinned_store = Store(settings.store_dir().with_name(f".doctor-{new_token()}"))
    farm = Farm(store, settings)
    asked = {"partition": flags.partition} if flags.partition else {}
    try:
        advice = _report_site(farm, asked)
        healthy = _try_job(farm, asked, flags.wait)
    finally:
        shutil.rmtree(store.root, ignore_errors=True)
    if advice:
        table = f"clusters.{settings.cluster}.slurm" if settings.cluster else "slurm"
        say(f"\nAdd to gridlib.toml (in pyproject.toml, below tool.gridlib):\n\n[{table}]")
        say("\n".join(f"{key} = {_toml(value)}" for key, value in advice.items()))
    elif healthy:
        say("\nThere is nothing to set.")
    return 0 if healthy else 1


def _line(topic: str, text: str) -> None:
    say(f"{topic:12}{text}")


def _report_site(farm: Farm, asked: dict[str, Any]) -> dict[str, Any]:
    settings = farm.settings
    _line("Backend", name := farm.backend().name)
    with farm.lock():
        locks = (
            "work" if is_held(farm.store.lock_file) else "are not supported here; mount with flock"
        )
    _line("Store", f"{settings.store_dir()}; file locks {locks}")
    if name == "local":
        _line("Machine", f"{machine_cpus()} CPUs, {len(machine_gpus())} GPUs")
        return {}
    resources, advice = default_resources(settings, probe, asked), dict(asked)
    for finding in examine(Slurm(settings.slurm_timeout_s), farm.slurm.config, resources):
        _line(finding.topic, finding.text)
        advice |= finding.settings or {}
    present = options_of(default_resources(settings, probe, {})) | {
        "gpu_syntax": resources.gpu_syntax or "gres"
    }
    return {key: value for key, value in advice.items() if present.get(key) != value}


def _try_job(farm: Farm, asked: dict[str, Any], wait_s: float) -> bool:
    try:
        sheep = _launch(farm.settings, asked)
    except SchedulerError as error:
        _line("Job", "\n".join([str(error), *cures(str(error).partition("\n")[2])]))
        return False
    started = time.monotonic()
    try:
        while not sheep.is_done() and time.monotonic() - started < wait_s:
            time.sleep(1)
            farm.observe_to_show([sheep])
            if sheep._report and sheep._report.never_starts:
                break
        state, note, took_s = sheep._state, sheep.note, time.monotonic() - started
    finally:
        if is_cancellable(sheep):
            farm.observe_to_show([sheep])
            farm.cancel([sheep])
    if state is State.COMPLETED:
        _line(
            "Job",
            f"{sheep.job_id} completed in {took_s:.0f} s on {sheep.xp.link.load()[0]['host']}",
        )
        return True
    _line("Job", f"{sheep.job_id} is {state.value} after {took_s:.0f} s: {note}")
    if state is State.PENDING:
        say("It was cancelled. Try another partition with -p, or a longer --wait.")
    elif sheep.log is None:
        say("It left no log, so the nodes may not see this folder. Set `dir` to a shared one.")
    else:
        say("Check that `setup` and `python` give the nodes an interpreter that has gridlib.")
    return False


def _launch(settings: Settings, asked: dict[str, Any]) -> Sheep:
    resources = {"time": 2, "max_num_timeout": 0, **asked}
    args = RunGridArgs(monitor=False)
    grid = GridRun(
        probe, lambda launch: launch(), None, SubmitRules(), resources, args, settings, View()
    )
    (row,) = grid.execute().rows
    grid.raise_refusals()
    return row.sheep


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)
