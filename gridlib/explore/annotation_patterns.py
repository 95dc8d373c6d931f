"""Patterns about what users have put on XPs, such as `tag=paper` and `note=*diverged*`."""

from collections.abc import Collection, Mapping, Sequence

from ..errors import UsageError
from ..mains.literals import from_literal
from ..store.xp.annotations import NOTE, TAG
from ..text import as_list, some
from .comparisons import ORDERS, Answers, Pattern, glob_fits

Texts = Mapping[int, Sequence[str]]
"""By row: its tags, or its notes."""


def kind_named(name: str) -> str | None:
    kind = name.removeprefix("@")
    return kind if kind in (TAG, NOTE) else None


def by_annotation(pattern: Pattern, kind: str, sign: str, text: str, texts: Texts) -> Answers:
    """The caller applies a leading `!`."""
    if sign in ORDERS or not text:
        raise UsageError(f"{pattern} must have the form {kind}=TEXT. For any {kind}: '{kind}=*'")
    spares = pattern.is_negated != (sign == "!=")
    matched = set()
    for glob in _globs(kind, text):
        rows = _rows_having([glob], texts)
        if spares and pattern.is_careful and not rows and glob != "*":
            known = sorted({one for own in texts.values() for one in own})
            raise UsageError(
                f"{pattern} is to spare the XPs with the {kind} {glob!r}, and there is none. "
                f"They have: {some(known, 10, ', ') or 'none at all'}. Correct it, or take it out."
            )
        matched |= rows
    return {row: (row in matched) != (sign == "!=") for row in texts}


def refuse_ambiguity(pattern: Pattern, kind: str, text: str, texts: Texts) -> None:
    """For XPs that also have a parameter of that name, which such a pattern usually means."""
    if _rows_having(_globs(kind, text), texts):
        raise UsageError(
            f"{pattern} could mean the parameter or a {kind}. Write config.{kind} or @{kind}."
        )


def _globs(kind: str, text: str) -> list[str]:
    quoted = from_literal(text)
    if isinstance(quoted, str) and quoted != text:
        return [quoted]
    return as_list(text) if kind == TAG else [text]


def _rows_having(globs: Collection[str], texts: Texts) -> set[int]:
    return {row for row in texts for one in texts[row] for glob in globs if glob_fits(one, glob)}
