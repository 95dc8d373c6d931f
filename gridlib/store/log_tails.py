"""The end of a log, and the error in it."""

import re

from .files import AnyPath, read_tail

LONGEST_ERROR = 12
"""In lines. The program has probably got over an error that is further from the end."""

_HYDRAS_ADVICE = "Set the environment variable HYDRA_FULL_ERROR"
_TRACEBACK = re.compile(r'^  File ".*", line \d+.*\n(?: .*\n)*(?=\S)', re.MULTILINE)
# As in `ValueError: ...` or `train: error: ...`. With a number after it, `error:` is a metric.
_NAMED_ERROR = re.compile(
    r"^(\S+: )?([\w.]*(Error|Exception)|(?i:error|fatal)): *(?!nan|inf)[^\d\s.-].*", re.MULTILINE
)


def last_line(log: AnyPath, besides: str = "") -> str:
    """A line whose start matches `besides` counts only if no other is there."""
    return "".join(_last_lines(log, besides)[-1:]).strip()


def last_error(log: AnyPath, besides: str = "") -> str:
    """The whole message of the last traceback, or the last line that names an error.

    Either way it ends with the log's last line, since the program may have got over that error.
    """
    lines = _last_lines(log, besides)
    text = "\n".join(lines)
    traceback_end = max((match.end() for match in _TRACEBACK.finditer(text)), default=-1)
    named = max((match.start() for match in _NAMED_ERROR.finditer(text)), default=-1)
    start = max(traceback_end, named)
    since = text[start:].split("\n") if start >= 0 else []
    if not 0 < len(since) <= LONGEST_ERROR:
        since = lines[-1:]
    elif named > traceback_end:  # What follows may be any output, which no report should get.
        del since[1:-1]
    return "\n".join(since).strip()


def _last_lines(log: AnyPath, besides: str) -> list[str]:
    passed_over = re.compile("|".join(filter(None, [besides, _HYDRAS_ADVICE])))
    lines = [line for line in read_tail(log).splitlines() if line.strip()]
    return [line for line in lines if not passed_over.match(line)] or lines
