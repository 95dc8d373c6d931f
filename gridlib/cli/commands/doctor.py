"""Check a site: read its limits, run one tiny job through gridlib, and say what to set."""

import dataclasses
import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from ...errors import SchedulerError
from ...experiment.resources import options_of
from ...experiment.state import State
from ...experiment.xp import get_xp
from ...explore.launcher import Launcher
from ...mains.function import function_main
from ...mains.program import Program
from ...settings.checks import CHOICES
from ...shepherd.declare.declare import declare
from ...shepherd.passes import raise_refusals, run_pass
from ...shepherd.request import NO_GRID, Action, Request, Selection
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.batches import new_token
from ...store.checkup import shortcomings
from ...store.layout import Store
from ...store.locks import has_locks, is_held
from ..console import Console, say
from ..flags.parser import Flags, Parser


@function_main
def probe(stage: int = 1) -> None:
    """The tiny job. The first one submits the second, as any stage does."""
    get_xp().link.push_metrics({"host": os.uname().nodename})


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--backend", choices=CHOICES["backend"])
    parser.add_argument("-p", "--partition", help="the partition to try")
    parser.add_argument("--wait", type=float, default=300, metavar="SECONDS", help="for the job")


def run(flags: Flags, console: Console) -> int:
    settings = dataclasses.replace(console.settings, code="off", on_finish=None)
    # Beside the real store, so that the job shows whether nodes can reach that.
    store = Store(settings.store_dir().with_name(f".doctor-{new_token()}"))
    program = Program(probe)
    program.pin(store)
    workspace = Workspace(store, settings)
    asked = {"partition": flags.partition} if flags.partition else {}
    found = _Checkup()
    if not _report_store(found, settings.store_dir()):
        console.report(healthy=False, findings=found, settings={})
        return 1
    try:
        advice = _report_site(found, workspace, program, asked)
        healthy = _try_job(found, workspace, program, asked, flags.wait)
    finally:
        _remove(store)
    if advice:
        table = f"clusters.{settings.cluster}.slurm" if settings.cluster else "slurm"
        say(f"\nAdd to gridlib.toml (in pyproject.toml, below tool.gridlib):\n\n[{table}]")
        say("\n".join(f"{key} = {_toml(value)}" for key, value in advice.items()))
    elif healthy:
        say("\nThere is nothing to set.")
    console.report(healthy=healthy, findings=found, settings=advice)
    return 0 if healthy else 1


def _remove(store: Store) -> None:
    """A pass that is still at work would make the folder again."""
    folder = store.agenda(NO_GRID)
    folder.close()
    while is_held(folder.next_lock) or is_held(folder.pass_lock):
        time.sleep(0.1)
    shutil.rmtree(store.root, ignore_errors=True)


class _Checkup(list[dict[str, str]]):
    """Each is printed as it is made, since the job may take minutes."""

    def add(self, topic: str, text: str) -> None:
        say(f"{topic:12}{text}")
        self.append({"topic": topic, "text": text})


def _report_store(found: _Checkup, root: Path) -> bool:
    lacks = list(shortcomings(next(path for path in (root, *root.parents) if path.exists())))
    cure = f"lacks {', '.join(lacks)}. Set `dir` to a folder on another."
    found.add("Store", f"{root}; its file system {cure if lacks else 'has what a store needs'}")
    return not lacks


def _report_site(
    found: _Checkup, workspace: Workspace, program: Program, asked: dict[str, Any]
) -> dict[str, Any]:
    settings = workspace.settings
    backend = workspace.chosen_backend()
    why = ", since no cluster is configured here. To insist on one: --backend slurm"
    is_a_fallback = backend.name == "local" and settings.backend == "auto"
    found.add("Backend", backend.name + why if is_a_fallback else backend.name)
    if not has_locks(workspace.store.lock_file):
        found.add("Locks", "none here, so the local queue cannot run; mount with flock if you can")
    advice = dict(asked)
    for finding in backend.examine(program.resources(settings, asked)):
        found.add(finding.topic, finding.text)
        advice |= finding.settings or {}
    present = {"gpu_syntax": "gres"} | options_of(program.resources(settings, {}))
    return {key: value for key, value in advice.items() if present.get(key) != value}


def _try_job(
    found: _Checkup, workspace: Workspace, program: Program, asked: dict[str, Any], wait_s: float
) -> bool:
    resources = {"time": 2, "max_num_timeout": 0, **asked}
    declaration = declare(program, _explore, None, resources, workspace.settings)
    try:
        applied = run_pass(workspace, declaration, Request(Action.LAUNCH))
        raise_refusals(applied.refusals)
        status, second = applied.statuses
    except SchedulerError as error:
        found.add("Job", str(error))
        return False
    started = time.monotonic()
    try:
        while not (status.is_done or status.never_starts or time.monotonic() - started > wait_s):
            time.sleep(1)
            (status,), _ = refresh_to_show(workspace, [status])
        took_s = time.monotonic() - started
        findings = _from_a_node(workspace, second) if status.state is State.COMPLETED else []
    finally:
        run_pass(workspace, Selection(None, [status, second]), Request(Action.CANCEL_OWN))
    if status.state is State.COMPLETED:
        host = status.xp.link.load()[0]["host"]
        found.add("Job", f"{status.job_id} completed in {took_s:.0f} s on {host}")
        for finding in findings:
            found.add("Unattended", finding)
        return True
    found.add("Job", f"{status.job_id} is {status.state.value} after {took_s:.0f} s: {status.note}")
    found.add("Next", _next_step(status))
    return False


def _next_step(status: Status) -> str:
    if status.state is State.PENDING:
        return "It was cancelled. Try another partition with -p, or a longer --wait."
    if status.facts.log is None:
        return "It left no log, so the nodes may not see this folder. Set `dir` to a shared one."
    return "Check that `setup` and `python` give the nodes an interpreter that has gridlib."


def _explore(launcher: Launcher) -> None:
    launcher.after(launcher())(stage=2)


def _from_a_node(workspace: Workspace, second: Status) -> list[str]:
    """Whether the pass at the first job's end could submit the second."""
    deadline = time.monotonic() + workspace.settings.slurm_timeout_s
    while True:
        with workspace.lock():
            (second,), _ = refresh_to_show(workspace, [second])
            agenda = workspace.store.agenda(NO_GRID).read()
        errors = agenda.errors if agenda else {}
        if second.job_id:
            return ["a job can submit the next, so grids go on by themselves", *errors.values()]
        if errors.keys() - {"guard"} or time.monotonic() > deadline:
            break
        time.sleep(0.5)
    return [
        f"a job could not submit the next: {second.note if errors else 'no pass ran on its node'}",
        "Stages go on only while `gridlib grid` watches, or with this line in the login node's "
        "`crontab -e`:",
        f"*/5 * * * * cd {shlex.quote(str(workspace.settings.root))} && "
        f"{shlex.quote(sys.executable)} -m gridlib advance GRID",
    ]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)
