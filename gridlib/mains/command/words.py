"""Parameters as the words of a program that gridlib knows nothing about, and back."""

import itertools
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ...experiment.core import Experiment
from ...experiment.tags import PARAMS
from ...experiment.values import plain
from ..delivery import Argument
from ..literals import from_literal

STYLES = ("--key value", "--flag", "--no-key", "--key=value", "key=value")
_OPTION = re.compile(r"(--?[^\W\d][^=\s]*)(?:=(.*))?", re.DOTALL)
_PAIR = re.compile(r"([+~]*[^\W\d][\w./@-]*)=(.*)", re.DOTALL)


def spell(key: str, value: Any, style: str) -> list[str]:
    flag = key if key.startswith("-") or style == "key=value" else f"--{key}"
    if "=" in style:
        return [f"{flag}={_text(value)}"]
    if value is False and style == "--no-key" and flag.startswith("--"):
        return [f"--no-{flag[2:]}"]
    if value is None or value is False:
        return []
    if isinstance(value, list):
        return [flag, *map(_text, value)]
    if value is True:
        return [flag]
    # A parser would take such a value for the next option.
    apart = not _text(value).startswith("-") or re.fullmatch(r"-[0-9]*\.?[0-9]+", _text(value))
    return [flag, _text(value)] if apart else [f"{flag}={_text(value)}"]


def read(argv: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the words say: exactly, for the signature; and with numbers as numbers, for patterns.

    Two command lines get the same exact reading only if they differ in order or in style.
    """
    uses: dict[str, list[list[str]]] = {}
    open_flag: list[str] | None = None
    for word in argv:
        match = _OPTION.fullmatch(word) or (open_flag is None and _PAIR.fullmatch(word))
        if match:
            values = [] if match[2] is None else [match[2]]
            uses.setdefault(match[1].removeprefix("--"), []).append(values)
            open_flag = None if values else values
        elif open_flag is not None:
            open_flag.append(word)
        else:
            uses.setdefault("@args", [[]])[0].append(word)
    exact = {}
    loose = {}
    for key, given in uses.items():
        once = [_single([_exactly(text) for text in texts]) for texts in given]
        exact[key] = once[0] if len(once) == 1 else {"repeated": once}
        loose[key] = _single([plain(from_literal(text)) for text in itertools.chain(*given)])
    return exact, loose


def with_parameters(argv: Sequence[str], params: Mapping[str, Any], style: str) -> list[Argument]:
    """Each parameter in the place of its words. Those that are not found come last."""
    left = {key: spell(key, value, style) for key, value in params.items()}
    rest = list(argv)
    arguments: list[Argument] = []
    while rest:
        key = next((k for k, words in left.items() if words and rest[: len(words)] == words), None)
        if key is None:
            arguments.append(shlex.quote(rest.pop(0)))
        else:
            arguments.append((key, params[key]))
            del rest[: len(left.pop(key))]
    return [*arguments, *((key, params[key]) for key in left)]


def names_in_words(key: str) -> tuple[str, str]:
    """What `read` calls a parameter, and its negation."""
    return key.removeprefix("--"), f"no-{key.removeprefix('--')}"


def left_out(xp: Experiment) -> dict[str, bool | None]:
    """The parameters that are False or None, and of which a command hears nothing."""
    off = {k: v for k, v in xp.tags.get(PARAMS, {}).items() if v is False or v is None}
    if not off or "{config}" in xp.config.get("@command", ""):
        return {}
    said = read(xp.argv)[0].keys()
    return {key: off[key] for key in off if said.isdisjoint(names_in_words(key))}


def _single(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values or True


def _text(value: Any) -> str:
    if isinstance(value, str | float):
        return str(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _exactly(text: str) -> Any:
    value = from_literal(text)
    return value if type(value) in (bool, int, float) and _text(value) == text else text
