"""What differs between two XPs, or between one and the working tree."""

import difflib
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..code.versions import IN_A_NOTEBOOK, WorkingTree, digest_of_text
from ..experiment.values import flatten, same_in_type
from ..secrets import hidden, secrets_in
from ..status.status import Status
from .row import Row


class SourceFile(NamedTuple):
    digest: str
    content: bytes | None
    """None if the store does not have it, as after a pull."""


class Side(NamedTuple):
    name: str
    config: Mapping[str, Any] | None
    files: Mapping[str, SourceFile] | None
    """None if its code is not known."""
    metrics: Mapping[str, Any] | None


def side_of(status: Status, row: Row) -> Side:
    attempt, store = status.facts.attempt, status.xp.store
    files: dict[str, SourceFile] | None = None
    if sources := attempt and status.xp.files.read_sources(attempt.number):
        files, now = {}, WorkingTree().texts(sources)
        for name, digest in sources.files.items():
            kept, here = store.source_file(digest), now.get(name)
            here = here if here is not None and digest_of_text(here) == digest else None
            files[name] = SourceFile(
                digest, kept.read_bytes() if os.access(kept, os.R_OK) else here
            )
    return Side(row.sig, row.parameters, files, flatten(row.metrics))


def working_tree_side(status: Status, config: Mapping[str, Any] | None) -> Side:
    """The files that the XP used, as they are now."""
    attempt = status.facts.attempt
    sources = attempt and status.xp.files.read_sources(attempt.number)
    texts = WorkingTree().texts(sources).items() if sources else ()
    files = {n: SourceFile("gone" if t is None else digest_of_text(t), t or b"") for n, t in texts}
    return Side("working tree", config, files or None, None)


def changed_values(
    a: Mapping[str, Any] | None, b: Mapping[str, Any] | None
) -> dict[str, dict[str, Any]] | None:
    """For each key that differs, its value in `a` and in `b`, where they have one."""
    if a is None or b is None:
        return None
    a, b = hidden([a, b], secrets_in(a, b))
    return {
        key: {side: values[key] for side, values in (("a", a), ("b", b)) if key in values}
        for key in {**a, **b}
        if not (key in a and key in b and same_in_type(a[key], b[key]))
    }


def code_diff(left: Side, right: Side) -> Iterator[str]:
    """The lines of a unified diff, and sentences for what it cannot show."""
    if left.files is None or right.files is None:
        unknown = left if left.files is None else right
        yield f"The code of {'the ' * (unknown.metrics is None)}{unknown.name} is not known."
        return
    for name in sorted({*left.files, *right.files}):
        old, new = left.files.get(name), right.files.get(name)
        if not (old and new):
            if right.metrics is not None:
                yield f"Only {left.name if old else right.name} used {name}."
            elif name == IN_A_NOTEBOOK:
                yield "Its main is from a notebook or a script, so there is no file to compare."
        elif not (old.digest and new.digest):
            yield f"{name} was saved while its XP was starting, so its content is not known."
        elif old.digest != new.digest and (old.content is None or new.content is None):
            yield f"{name} differs. Its text is only in the store where the XP ran."
        elif old.digest != new.digest:
            lines = [
                (file.content or b"").decode(errors="replace").splitlines() for file in (old, new)
            ]
            names = f"{left.name}: {name}", f"{right.name}: {name}"
            diff = list(difflib.unified_diff(lines[0], lines[1], *names, lineterm=""))
            yield from diff or [f"{name} differs only in its line ends."]
