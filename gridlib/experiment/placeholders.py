"""Names in braces that stand for what is known only later. Other braces, and `${...}`, stay."""

import os
import random
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from ..backends.slurm.variables import ARRAY_ID, TASK_ID

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+(?:\[[^\]]*\])*)(?::([<>^+0-9.,]{0,6}[defgs%]?))?\}")
INPUT = re.compile(r"\{xp-([0-9a-f]{8,40})\}")
"""The folder of another XP. A signature has this text, wherever the store lies."""
_FOLDER = re.compile(rf"(?<![${{])\{{folder\}}|{INPUT.pattern}")

IN_A_SHELL = {
    "job_id": f"${{{ARRAY_ID}}}",
    "task_id": f"${{{TASK_ID}}}",
    "tmp": "${TMPDIR:-/tmp}",
    "rand": "${RANDOM}",
}


def in_this_job() -> dict[str, Any]:
    return {
        "job_id": os.environ.get(ARRAY_ID, "LOCAL"),
        "task_id": int(os.environ.get(TASK_ID, "0")),
        "tmp": tempfile.gettempdir(),
        "rand": random.SystemRandom().randrange(10**8),
    }


def fill(value: Any, known: Mapping[str, Any]) -> Any:
    return substitute(value, lambda m: format(known[m[1]], m[2] or "") if m[1] in known else m[0])


def names_the_folder(value: Any) -> bool:
    """Its own or an input's, at any depth. A command's own `{folder}` is not a parameter's."""
    if isinstance(value, dict):
        return any(names_the_folder(item) for key, item in value.items() if key != "@command")
    return bool(_FOLDER.search(str(value)))


def with_folder(value: Any, folder: str) -> Any:
    """Fill in the XP's own `folder`, and those of its inputs, which lie beside it."""
    xps = os.path.dirname(folder)
    return substitute(value, lambda match: f"{xps}/{match[1]}" if match[1] else folder, _FOLDER)


def substitute(
    value: Any, replace: Callable[[re.Match[str]], str], pattern: re.Pattern[str] = PLACEHOLDER
) -> Any:
    """In text and paths, at any depth of lists, tuples and dicts."""
    if isinstance(value, str | PurePath) and pattern.search(str(value)):
        text = pattern.sub(replace, str(value))
        return text if isinstance(value, str) else type(value)(text)
    if isinstance(value, list | tuple):
        items = [substitute(item, replace, pattern) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: substitute(item, replace, pattern) for key, item in value.items()}
    return value
