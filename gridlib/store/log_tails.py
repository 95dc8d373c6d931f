"""The end of a log, and the error in it."""

import re

from .files import AnyPath, read_tail

LONGEST_ERROR = 12
"""In lines. The program has probably got over an error that is further from the end."""

_HYDRAS_ADVICE = "Set the environment variable HYDRA_FULL_ERROR"
_FRAME = re.compile(r'  File ".*", line \d+')
# As in `ValueError: ...` or `train: error: ...`. With a number after it, `error:` is a metric.
_NAMED_ERROR = re.compile(r"(\S+: )?[\w.]*(error|exception|fatal): *[^\d\s.-]", re.IGNORECASE)


def last_line(log: AnyPath, besides: str = "") -> str:
    """A line whose start matches `besides` counts only if no other is there."""
    return "".join(_last_lines(log, besides)[-1:]).strip()


def last_error(log: AnyPath, besides: str = "") -> str:
    """From where the last error's message begins, or else the last line."""
    lines = _last_lines(log, besides)
    start = _start_after_a_traceback(lines) or _start_of_a_named_error(lines)
    return "\n".join(lines[start:]).strip()


def _last_lines(log: AnyPath, besides: str) -> list[str]:
    passed_over = re.compile("|".join(filter(None, [besides, _HYDRAS_ADVICE])))
    lines = [line for line in read_tail(log).splitlines() if line.strip()]
    return [line for line in lines if not passed_over.match(line)] or lines


def _start_after_a_traceback(lines: list[str]) -> int | None:
    frames = [place for place, line in enumerate(lines) if _FRAME.match(line)]
    following = range(frames[-1], len(lines)) if frames else ()
    start = next((place for place in following if not lines[place].startswith(" ")), None)
    return start if start and len(lines) - start <= LONGEST_ERROR else None


def _start_of_a_named_error(lines: list[str]) -> int:
    latest = range(len(lines))[: -LONGEST_ERROR - 1 : -1]
    return next((place for place in latest if _NAMED_ERROR.match(lines[place])), -1)
