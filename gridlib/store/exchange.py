"""XPs' arguments as a short text that survives a chat message. Dora reads and writes it too."""

import base64
import contextlib
import json
import re
import textwrap
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import UsageError

MAX_BYTES = 64 << 20
_MAIN_WORD = re.compile(r"@main=([\w.-]*) (.+) ([0-9a-f]+)")


class Exported(NamedTuple):
    words: list[str]
    main: str | None = None
    """Its main's `name`."""
    module: str = ""
    """Where that main may be found. It is empty for the project's own, as in Dora's texts."""
    digest: str = ""
    """The start of its delta's, which tells the right main."""


def pack(xps: Sequence[Exported]) -> str:
    argvs = [
        [*xp.words, f"@main={xp.main or ''} {xp.module} {xp.digest}"] if xp.module else xp.words
        for xp in xps
    ]
    return textwrap.fill(base64.b64encode(zlib.compress(json.dumps(argvs).encode())).decode(), 80)


def unpack(text: bytes) -> list[Exported]:
    inflater = zlib.decompressobj()
    data = b""
    with contextlib.suppress(ValueError, zlib.error):
        data = inflater.decompress(base64.b64decode(text), MAX_BYTES)
    if len(data) == MAX_BYTES:
        raise UsageError(f"The text unpacks to more than {MAX_BYTES >> 20} MB. Export fewer XPs.")
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        argvs = json.loads(data)
        if inflater.eof and all(type(a) is list and all(type(w) is str for w in a) for a in argvs):
            return list(map(_exported, argvs))
    raise UsageError("That is not the whole text of a `gridlib export`. Copy it again.")


def _exported(words: list[str]) -> Exported:
    match = _MAIN_WORD.fullmatch(words[-1]) if words else None
    return Exported(words[:-1], match[1] or None, match[2], match[3]) if match else Exported(words)
