"""Names in braces that stand for what is known only later. Other braces, and `${...}`, stay."""

import os
import random
import re
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+(?:\[[^\]]*\])*)(?::([<>^+0-9.,]{0,6}[defgs%]?))?\}")

IN_A_SHELL = {
    "job_id": "${SLURM_ARRAY_JOB_ID}",
    "task_id": "${SLURM_ARRAY_TASK_ID}",
    "tmp": "${TMPDIR:-/tmp}",
    "rand": "${RANDOM}",
}


def in_this_job() -> dict[str, Any]:
    return {
        "job_id": os.environ.get("SLURM_ARRAY_JOB_ID", "LOCAL"),
        "task_id": int(os.environ.get("SLURM_ARRAY_TASK_ID", "0")),
        "tmp": tempfile.gettempdir(),
        "rand": random.SystemRandom().randrange(10**8),
    }


def fill(value: Any, known: Mapping[str, Any]) -> Any:
    return substitute(value, lambda m: format(known[m[1]], m[2] or "") if m[1] in known else m[0])


def substitute(value: Any, replace: Callable[[re.Match[str]], str]) -> Any:
    """In text, at any depth of lists and dicts."""
    if isinstance(value, str):
        return PLACEHOLDER.sub(replace, value)
    if isinstance(value, list):
        return [substitute(item, replace) for item in value]
    if isinstance(value, dict):
        return {key: substitute(item, replace) for key, item in value.items()}
    return value
