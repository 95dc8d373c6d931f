"""The tags and notes that users put on an XP.

Each is a file of its own, so that two writers never lose one. Taking one back empties its text,
which a pull can then carry to a copy of the XP.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..batches import new_token
from ..files import list_folder
from ..record import Record
from .folder import XPFolder

TAG = "tag"
NOTE = "note"


@dataclass(eq=False, repr=False)
class Annotation(Record):
    kind: str
    text: str
    user: str
    created: float


def annotations_of(folder: XPFolder) -> list[Annotation]:
    """The oldest first."""
    return [annotation for _, annotation in _stored(folder) if annotation.text]


def texts_of(annotations: Collection[Annotation], kind: str) -> list[str]:
    return list(dict.fromkeys(one.text for one in annotations if one.kind == kind))


def tags_of(folder: XPFolder) -> list[str]:
    return texts_of(annotations_of(folder), TAG)


def annotate(folder: XPFolder, annotation: Annotation) -> bool:
    """False if the XP has that already."""
    if annotation.text in texts_of(annotations_of(folder), annotation.kind):
        return False
    Path(folder.annotations).mkdir(exist_ok=True)
    annotation.write(f"{folder.annotations}/{new_token()}{os.urandom(4).hex()}.json", durable=True)
    return True


def take_back(folder: XPFolder, kind: str, text: str | None) -> bool:
    """Without a text, all of the kind. False if the XP has no such."""
    found = False
    for path, annotation in _stored(folder):
        if annotation.kind == kind and annotation.text and text in (None, annotation.text):
            replace(annotation, text="").write(path, durable=True)
            found = True
    return found


def _stored(folder: XPFolder) -> Iterator[tuple[str, Annotation]]:
    for name in sorted(list_folder(folder.annotations)):
        path = f"{folder.annotations}/{name}"
        # A damaged one may have been a tag, and must go on sparing its XP.
        yield path, Annotation.read_if_whole(path) or Annotation(TAG, "(unreadable)", "", 0)
