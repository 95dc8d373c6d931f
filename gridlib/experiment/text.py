"""Small pieces of text for people. Users' own text is made harmless for a terminal."""

import re
from collections.abc import Sequence

_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def one_line(text: object) -> str:
    """Control characters are spelt out, as in `\\n`."""
    if (line := str(text)).isprintable():
        return line
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def without_escapes(text: str) -> str:
    """For logs: colours and other escape sequences are left out, and lines stay lines."""
    return _CONTROL.sub("", _SEQUENCE.sub("", text))


def summarize(error: BaseException) -> str:
    """One line for the table: the error's type and the start of its message."""
    message = str(error).strip().partition("\n")[0][:500]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def count(number: int, noun: str = "XP") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(words: Sequence[str], most: int = 10, separator: str = " ") -> str:
    """The first of them, with a sign if there are more."""
    return separator.join([*words[:most], *["…"] * bool(words[most:])])


def as_list(words: str | Sequence[str] | None) -> list[str]:
    """Words as an option takes them: one, several, or several between commas."""
    texts = [words] if isinstance(words, str) else words or []
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]


def bar(done: int, total: int, width: int = 20) -> str:
    return ("━" * min(width, done * width // max(1, total))).ljust(width, "·")


def progress_line(label: str, done: int, total: int) -> str:
    amount = f"{bar(done, total)} {done:,}/{total:,}" if total else f"{done:,}"
    return label and f"{one_line(label)} {amount}"


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.1f} TB"
