"""XPs' arguments as a short text that survives a chat message. Dora reads and writes it too."""

import base64
import contextlib
import json
import textwrap
import zlib

from ..errors import UsageError

MAX_BYTES = 64 << 20


def pack(argvs: list[list[str]]) -> str:
    return textwrap.fill(base64.b64encode(zlib.compress(json.dumps(argvs).encode())).decode(), 80)


def unpack(text: bytes) -> list[list[str]]:
    inflater = zlib.decompressobj()
    data = b""
    with contextlib.suppress(ValueError, zlib.error):
        data = inflater.decompress(base64.b64decode(text), MAX_BYTES)
    if len(data) == MAX_BYTES:
        raise UsageError(f"The text unpacks to more than {MAX_BYTES >> 20} MB. Export fewer XPs.")
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        argvs = json.loads(data)
        if inflater.eof and all(type(a) is list and all(type(w) is str for w in a) for a in argvs):
            return list(argvs)
    raise UsageError("That is not the whole text of a `gridlib export`. Copy it again.")
