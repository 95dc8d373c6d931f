"""One XP's whole story, in words."""

import shlex
from typing import Any

from ..experiment.resources import SlurmConfig, describe
from ..experiment.values import flatten
from ..store.xp.annotations import NOTE
from ..tables.row import hours_text
from ..tables.usage import usage_text
from ..text import date_text, duration_text, one_line, some


def wording(data: dict[str, Any]) -> str:
    lines = list(_facts(data).items())
    for note in (one for one in data["annotations"] if one["kind"] == NOTE):
        lines += [("Note", f"by {note['user']}, {date_text(note['created'])}")]
        lines += [("", line) for line in note["text"].split("\n")]
    lines += [("Set aside", path) for path in data["histories_set_aside"]]
    if launch := data.get("launch"):
        by = f"{date_text(launch['created'])} by {launch['user']} on {launch['host']}"
        lines += [("Launched", f"{by} (backend: {launch['backend']})")]
        lines += [("  command", shlex.join(launch["command_line"]))]
        lines += [("  asked", describe(SlurmConfig(**launch["resources"])))]
        if not data["attempts"]:
            lines += [(f"  {key}", launch[key]) for key in ("commit", "patch", "snapshot")]
            lines += [("  log", data["log"])]
    elif not data["attempts"]:
        lines += [("Log", data["log"])]
    for attempt in data["attempts"]:
        outcome = ": ".join(filter(None, [_outcome(data, attempt), attempt["cause"]]))
        took = f", took {attempt['ended'] - attempt['started']:.0f} s" if attempt["ended"] else ""
        job = f"job {attempt['job_id']}" if attempt["job_id"] else "foreground"
        lines += [(f"Attempt {attempt['number']}", outcome)]
        lines += [
            ("  started", f"{date_text(attempt['started'])} on {attempt['host']} ({job}){took}")
        ]
        lines += [("  exit code", attempt["exit_code"])]
        lines += [("  used", attempt["usage"] and usage_text(attempt["usage"]))]
        lines += [("  data", some(list(attempt["data"]), 10, ", "))]
        lines += [("  packages", some(list(map("==".join, attempt["packages"].items())), 40))]
        shown = ("why", "python", "code", "commit", "patch", "snapshot", "log")
        lines += [(f"  {key}", attempt[key]) for key in shown]
    return _labelled(lines)


def brief(data: dict[str, Any]) -> str:
    """What fits a small pane, with the latest attempt first."""
    facts = _facts(data)
    lines = [("Tracker", facts["Tracker"])]
    for attempt in reversed(data["attempts"]):
        code = attempt["exit_code"] and f"exit code {attempt['exit_code']}"
        parts = filter(None, [_outcome(data, attempt), code, f"on {attempt['host']}"])
        lines += [(f"Attempt {attempt['number']}", ", ".join(parts))]
    return _labelled(
        lines + [(label, facts[label]) for label in ("Cost", "Config", "Grids", "Tags")]
    )


def _facts(data: dict[str, Any]) -> dict[str, Any]:
    elapsed = data["elapsed_s"] and duration_text(data["elapsed_s"])
    gpu_hours = data["gpu_hours"] and f"{hours_text(data['gpu_hours'])} GPU hours"
    return {
        "XP": f"{data['sig']}  {data['name']}",
        "State": ": ".join(filter(None, [data["state"], data["note"]])),
        "Job": data["job_id"],
        "Pulled from": data.get("pulled_from"),
        "Tracker": data["tracker"],
        "Grids": ", ".join(data["grids"]),
        "Tags": ", ".join(data["tags"]),
        "Needs": " ".join(data["needs"]),
        "Checkpoints": " ".join(map(str, data["checkpoints"])),
        "Pruned": some(data["pruned"]),
        "Folder": data["folder"],
        "Work folder": data["work_folder"],
        "Arguments": shlex.join(data["argv"]),
        "Config": " ".join(f"{key}={value!r}" for key, value in data["config"].items()),
        "Cost": ", ".join(filter(None, [elapsed, gpu_hours])),
        "Metrics": " ".join(f"{key}={value}" for key, value in flatten(data["metrics"]).items()),
    }


def _outcome(data: dict[str, Any], attempt: dict[str, Any]) -> str:
    is_running = data["state"] == "running" and attempt is data["attempts"][-1]
    return str(attempt["outcome"] or ("running" if is_running else "no outcome"))


def _labelled(lines: list[tuple[str, Any]]) -> str:
    return "\n".join(f"{label:12}{one_line(text)}".rstrip() for label, text in lines if text)
