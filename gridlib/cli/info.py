"""Show one XP: its state, config, metrics, attempts and their code.

Name it by a signature, the start of one, a job id, or a grid and patterns, which reads the store
alone; or by the main's arguments.
"""

import argparse
import contextlib
import functools
import re
import shlex
import time
from typing import Any

from ..errors import StoreError, UsageError
from ..experiment.resources import SlurmConfig, describe
from ..experiment.values import flatten
from ..monitor.logs import follow_log, print_log
from ..monitor.rows import Board
from ..monitor.text import one_line
from ..monitor.views import row_data, strict_json
from ..shepherd.fold import Fold
from ..shepherd.sheep import Sheep
from ..store.history import read_history
from .cancel import cancel
from .choosing import choose_xp, open_main, read_xp_flags
from .console import stdout_reserved
from .flags import Parser, add_project_flags, settings_from
from .stored import find_sheep, open_fold


def run(parser: Parser, argv: list[str], shared: argparse.Namespace) -> int:
    add = functools.partial(parser.add_argument, action="store_true")
    parser.add_argument("-j", "--job-id", help="the XP of this job")
    add("-C", "--cancel", help="cancel it")
    add("-l", "--log", help="then print its log")
    add("-t", "--tail", help="then follow its log")
    add("-m", "--metrics", help="then print its last entry, as JSON")
    add("--json", help="print one JSON object")
    add_project_flags(parser)
    flags, words = read_xp_flags(parser, argv, shared)
    with stdout_reserved():
        fold, sheep = _find(flags, words)
    if flags.cancel:
        cancel(fold, [sheep])
    fold.observe_to_show([sheep])
    data = _gather(sheep)
    print(strict_json(data) if flags.json else _wording(data), flush=True)
    if flags.metrics:
        entries = read_history(sheep.xp._files).entries
        print(f"Entry {len(entries)}: {strict_json(entries[-1])}" if entries else "No entry yet.")
    if flags.tail or flags.log:
        follow_log(fold, sheep) if flags.tail else print_log(sheep)
    return 0


def _find(flags: argparse.Namespace, words: list[str]) -> tuple[Fold, Sheep]:
    """Only an XP that is named by its arguments, or is not in this store, needs the main."""
    name = flags.job_id or flags.from_sig
    if name and not words:
        try:
            return (fold := open_fold(flags)), find_sheep(fold, [name])
        except UsageError:
            if flags.job_id:
                raise
    elif words and not name and not re.match(r"[-+~]|.*=", words[0]):
        return (fold := open_fold(flags)), find_sheep(fold, words)
    main, fold = open_main(settings_from(flags), words)
    return fold, Sheep(choose_xp(main, fold, flags.from_sig, words))


def _gather(sheep: Sheep) -> dict[str, Any]:
    store, files = sheep.xp._store, sheep.xp._files
    board = Board("", {0: sheep})
    board.update()
    data = row_data(board.rows[0])
    del data["index"]
    data["grids"] = store.holders([sheep.xp.sig]).get(sheep.xp.sig, [])
    data["attempts"] = []
    for number in range(1, files.last_attempt_number() + 1):
        with contextlib.suppress(StoreError):
            if attempt := files.read_attempt(number):
                log = files.log_file(number, attempt.rank)
                data["attempts"].append(vars(attempt) | _code_paths(sheep, attempt) | {"log": log})
    with contextlib.suppress(StoreError):
        token = sheep._record and sheep._record.token
        if token and (batch := store.batch(token).read()):
            shown = ("backend", "resources", "user", "host", "created", "command_line", "commit")
            data["launch"] = {key: getattr(batch, key) for key in shown} | _code_paths(sheep, batch)
    return data


def _code_paths(sheep: Sheep, record: Any) -> dict[str, Any]:
    store = sheep.xp._store
    return {
        "patch": record.patch and store.patch_file(record.patch),
        "snapshot": record.snapshot and store.snapshots / record.snapshot,
    }


def _wording(data: dict[str, Any]) -> str:
    lines = [
        ("XP", f"{data['sig']}  {data['name']}"),
        ("State", ": ".join(filter(None, [data["state"], data["note"]]))),
        ("Job", data["job_id"]),
        ("Grids", ", ".join(data["grids"])),
        ("Folder", data["folder"]),
        ("Arguments", shlex.join(data["argv"])),
        ("Config", " ".join(f"{key}={value!r}" for key, value in data["config"].items())),
        ("Metrics", " ".join(f"{key}={value}" for key, value in flatten(data["metrics"]).items())),
    ]
    if launch := data.get("launch"):
        by = f"{_when(launch['created'])} by {launch['user']} on {launch['host']}"
        lines += [("Launched", f"{by} (backend: {launch['backend']})")]
        lines += [("  command", shlex.join(launch["command_line"]))]
        lines += [("  asked", describe(SlurmConfig(**launch["resources"])))]
        if not data["attempts"]:
            lines += [(f"  {key}", launch[key]) for key in ("commit", "patch", "snapshot")]
            lines += [("  log", data["log"])]
    elif not data["attempts"]:
        lines += [("Log", data["log"])]
    for attempt in data["attempts"]:
        outcome = ": ".join(filter(None, [attempt["outcome"] or "no outcome", attempt["cause"]]))
        took = f", took {attempt['ended'] - attempt['started']:.0f} s" if attempt["ended"] else ""
        job = f"job {attempt['job_id']}" if attempt["job_id"] else "foreground"
        lines += [(f"Attempt {attempt['number']}", outcome)]
        lines += [("  started", f"{_when(attempt['started'])} on {attempt['host']} ({job}){took}")]
        shown = ("why", "python", "commit", "patch", "snapshot", "log")
        lines += [(f"  {key}", attempt[key]) for key in shown]
    return "\n".join(f"{label:12}{one_line(text)}".rstrip() for label, text in lines if text)


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
