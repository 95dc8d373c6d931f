"""What a secret is, and how it is kept out of all that others can read."""

import functools
import hashlib
import itertools
import json
import os
import re
import urllib.parse
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any

MARK = re.compile(r"\(hidden ([0-9a-f]{8})\)")
"""What stands in a secret's place. Its digits tell two secrets apart."""

SHORTEST_PASSWORD = 6
SHORTEST_TOKEN = 16
SHORTEST_UNNAMED = 12
"""Under another name than its own, a shorter secret could be an ordinary word."""

_PASSWORD_NAME = re.compile(r"(password|passwd|passphrase|secret|(api|access|secret)_?key)$")
_TOKEN_NAME = re.compile(r"token$|(^|_)(tokens|auth|authorization)$|(^|_)(credentials?|secrets)")
_KEY_NAME = re.compile(r"(^|_)(keys?|pass|pwd)$")
# As in `sort_key=valid/top1_accuracy`, `eos_token=<|end_of_text|>` and `ssh_key=/home/me/id_rsa`.
_WORDS = re.compile(r"[A-Z]?[a-z]{1,14}\d{0,2}([_./ -][A-Z]?[a-z]{0,14}\d{0,2})+")
_NO_TOKEN = re.compile(r"[<\[{/~.]")

_WHOLE_WORD = re.compile(r"([\w.+-]+)=(.*)", re.DOTALL)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-]) (?: (--[\w.-]+)[ ]+ | ([\w.-]+) [\\'"]* [ ]* [=:] [ ]* )
        (?= [\\'"]* ([^\s\\'"&,;(){}\[\]]{1,4096}) )""",
    re.VERBOSE,
)
_WITHOUT_A_NAME = re.compile(
    r"""://[^\s/:@]*:([^\s/'"]+)@                 # The password in a URL.
      | ://([^\s/:@'"]{16,})@                     # A token in the place of a URL's user.
      | [?&](?i:[\w-]*signature|sig)=([^\s&'"]{16,})
      | \b(?:Bearer|Basic)[ ]([\w.~+/=-]{16,})
      | \b((?:hf_|ghp_|sk-)(?=[\w-]*[A-Z])[\w-]{30,})  # Hugging Face, GitHub and OpenAI.
    """,
    re.VERBOSE,
)
_HINT = re.compile(
    r"(key|token|pass|pwd|auth)s?(?![a-z])|passw|passphrase|secret|credential|authorization"
    r"|://|sig(nature)?=|bearer |basic |hf_|ghp_|sk-"
)
"""Text without one of these, in lower case, needs no closer look."""

_remembered: set[str] = set()


def secrets_in(*values: Any) -> frozenset[str]:
    """The secrets in these values, at any depth of dicts and lists, and inside their text."""
    text = repr(values)
    found = {secret for secret in _known() if repr(secret)[1:-1] in text}
    if _HINT.search(text.lower()):
        for value in values:
            found.update(_search("", value))
    # An interpolation only says where the secret comes from.
    return frozenset(secret for secret in found if not secret.startswith(("$", "(hidden")))


def remember(secrets: Collection[str]) -> None:
    """What another process knew from its environment stays a secret in this one."""
    _remembered.update(secrets)


def is_secret_name(name: str) -> bool:
    """Whether a value of this name may be a secret."""
    return any(kind.search(_snake_case(name)) for kind in (_PASSWORD_NAME, _TOKEN_NAME, _KEY_NAME))


def hidden(value: Any, secrets: Collection[str]) -> Any:
    """`value`, with a mark in the place of each of the `secrets`, at any depth."""
    if not secrets:
        return value
    if isinstance(value, str):
        return _pattern(frozenset(secrets)).sub(lambda match: mark_of(match[0]), value)
    if isinstance(value, Mapping):
        return {key: hidden(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [hidden(item, secrets) for item in value]
    return value


def hidden_in_message(text: str, known: Collection[str] = ()) -> str:
    """Hide the secrets that a message shows itself, and `known` ones, even if they are cut off."""
    secrets = secrets_in(text).union(known)
    text = hidden(text, secrets)
    for secret in secrets:
        if len(secret) >= SHORTEST_TOKEN:
            text = re.sub(re.escape(secret[:10]) + r"""[^\s'"]*""", mark_of(secret), text)
    return text


def file_mode(*values: Any) -> int:
    """For a file that holds these values. With a secret, only its owner may read it."""
    return 0o600 if secrets_in(*values) else 0o666


def spellings(secrets: Collection[str]) -> set[str]:
    """Each secret as it is, and as JSON, Python, a shell or a URL would quote it."""
    found = set(secrets)
    for secret in secrets:
        found.add(json.dumps(secret)[1:-1])
        found.add(repr(secret)[1:-1])
        found.add(secret.replace("'", "'\"'\"'"))
        found.add(urllib.parse.quote(secret, safe="", errors="replace"))
    return found


@functools.lru_cache(maxsize=4096)
def mark_of(secret: str) -> str:
    """The hash is slow, so that a weak password cannot be found by trying many against it."""
    digest = hashlib.pbkdf2_hmac("sha256", os.fsencode(secret), b"gridlib", 20_000)
    return f"(hidden {digest.hex()[:8]})"


def _is_secret(name: str, value: str) -> bool:
    name = _snake_case(name)
    if _PASSWORD_NAME.search(name):
        return len(value) >= SHORTEST_PASSWORD
    if len(value) < SHORTEST_TOKEN or _NO_TOKEN.match(value):
        return False
    if _KEY_NAME.search(name):
        return not _WORDS.fullmatch(value)
    return bool(_TOKEN_NAME.search(name))


def _search(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _search(f"{name}.{key}", item)
    elif isinstance(value, list | tuple):
        for before, item in itertools.pairwise(["", *value]):
            is_a_flag = isinstance(before, str) and before.startswith("--") and "=" not in before
            yield from _search(before if is_a_flag else name, item)
    elif isinstance(value, str | PurePath) and _HINT.search(f"{name} {value}".lower()):
        yield from _search_text(name, str(value))


def _search_text(name: str, text: str) -> Iterator[str]:
    pairs = [(name, text)]
    if word := _WHOLE_WORD.fullmatch(text):
        pairs.append((word[1], word[2]))
    pairs += [(flag or key, value) for flag, key, value in _ASSIGNMENT.findall(text)]
    yield from (value for key, value in pairs if _is_secret(key, value))
    for groups in _WITHOUT_A_NAME.findall(text):
        yield from (value for value in groups if len(value) >= SHORTEST_PASSWORD)


def _known() -> list[str]:
    """Those that are secrets under any name."""
    # This is asked for each XP, and decoding all the variables would take ten times as long.
    undecoded = tuple(vars(os.environ)["_data"].items())
    secrets = (*_in_the_environment(undecoded), *_remembered)
    return [secret for secret in secrets if len(secret) >= SHORTEST_UNNAMED]


@functools.lru_cache(maxsize=1)
def _in_the_environment(version: object) -> list[str]:
    return [value for name, value in os.environ.items() if _is_secret(name, value)]


@functools.lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()


@functools.lru_cache(maxsize=256)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    longest_first = sorted(spellings(secrets), key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)))
