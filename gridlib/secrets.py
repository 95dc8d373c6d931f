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

AS_A_NUMBER = " as a number"
"""After the mark of a password that is all digits, where it was no text."""

SHORTEST_PASSWORD = 6
SHORTEST_TOKEN = 16

_PASSWORD_NAME = re.compile(
    r"(password|passwd|passphrase|secret|(api|access|secret)_?key|db_pass|db_pwd|(^|_)pw)(_\d+)?$"
    r"|(^|_)(passwords|api_keys)(_|$)"
)
_TOKEN_NAME = re.compile(r"token$|(^|_)(tokens|auth|authorization)$|(^|_)(credentials?|secrets)")
_KEY_NAME = re.compile(r"(^|_)(keys?|privatekey|pass|pwd|cookie)$")
_INSIDE_A_NAME = re.compile(r"(^|_)(password|secret|api_?key|token|auth)_")
"""As in `token_for_uploads` and `api_key.value`. There, only random text is a secret."""
_RANDOM = re.compile(r"(?=.*\d)[\w+=-]+")
_ORDINARY_NAME = re.compile(
    r"(^|_)(bos|eos|pad|unk|mask|sep|cls|start|stop|end|special|placeholder|initializer|image)_token"
    r"|(^|_)(env|model|metric|monitor|sort|cache|s3|data|dataset|input|output|label|task)_keys?$"
)
# As in `image_key=observation.images.top`, `eos_token=<|end|>` and `ssh_key=/home/me/id_rsa`.
_WORDS = re.compile(r"[A-Z]?[a-z]{1,14}\d{0,2}([_./ -][A-Z]?[a-z]{0,14}\d{0,2})+")
_NO_TOKEN = re.compile(r"[<\[{/~.]")
_STANDS_FOR_ONE = re.compile(r"\$\{|\$\(|\$[A-Z_]*$|\(hidden")
"""An interpolation only says where a secret comes from."""

_WHOLE_WORD = re.compile(r"([\w.+-]+)=(.*)", re.DOTALL)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-]) (?: (--[\w.-]+)[ ]+ | ([\w.-]+) [\\'"\]]* [ ]* [=:] [ ]* )
        (?= [\\'"]* ([^\s\\'"&,;(){}\[\]]{1,4096}) )""",
    re.VERBOSE,
)
_WITHOUT_A_NAME = re.compile(
    r"""://[^\s/:@]*:([^\s/'"]+)@                 # The password in a URL.
      | ://([^\s/:@'"]{16,})@                     # A token in the place of a URL's user.
      | [?&](?i:[\w-]*signature|sig)=([^\s&'"]{16,})
      | (?:Bearer|:[ ]Token)[ ]([\w.~+/=-]{16,})
      | Basic[ ](?=\w*[A-Z])([\w+/=]{16,})
      | \b((?:hf_|ghp_|github_pat_|sk-)(?=[\w-]*[A-Z])[\w-]{30,})
      | ://(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)
    """,
    re.VERBOSE,
)
_HINT = re.compile(
    r"keys?(?![a-z])|api[\W_]*key|token(?!iz)|pass(s?(?![a-z])|w|phrase)|pwd?s?(?![a-z])|secret"
    r"|auth|cookie|credential|://|sig(nature)?=|bearer |basic |hf_|ghp_|github_pat_|sk-"
)
"""Text without one of these, in lower case, needs no closer look.

It must find every name above, also in camelCase. Each choice begins with a plain character, which
lets the search skip ahead.
"""

_remembered: set[str] = set()


def secrets_in(*values: Any) -> frozenset[str]:
    """The secrets in these values, at any depth of dicts and lists, and inside their text."""
    text = repr(values)
    found = {secret for secret in _known() if repr(secret)[1:-1] in text}
    if _HINT.search(text.lower()):
        for value in values:
            found.update(_search("", value))
    return frozenset(itertools.filterfalse(_STANDS_FOR_ONE.match, found))


def remember(secrets: Collection[str]) -> None:
    """What another process knew from its environment stays a secret in this one."""
    _remembered.update(secrets)


def known_marks() -> list[str]:
    """Of the secrets that are hidden wherever they occur."""
    return sorted(map(mark_of, _known()))


def is_secret_name(name: str) -> bool:
    """Whether a value of this name may be a secret."""
    return any(kind.search(_snake_case(name)) for kind in (_PASSWORD_NAME, _TOKEN_NAME, _KEY_NAME))


def may_name_other_things(name: str) -> bool:
    """Whether it is like `shard_key`, whose value may look like a secret and yet matter."""
    name = _snake_case(name)
    return bool(_KEY_NAME.search(name)) and not _PASSWORD_NAME.search(name)


def hidden(value: Any, secrets: Collection[str]) -> Any:
    """`value`, with a mark in the place of each of the `secrets`, at any depth."""
    if not secrets:
        return value
    if isinstance(value, str):
        return _pattern(frozenset(secrets)).sub(lambda match: mark_of(match[0]), value)
    if type(value) is int and str(value) in secrets:
        return mark_of(str(value)) + AS_A_NUMBER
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
    if len(value) < SHORTEST_TOKEN or _NO_TOKEN.match(value) or _ORDINARY_NAME.search(name):
        return False
    if _KEY_NAME.search(name):
        return not _WORDS.fullmatch(value)
    if _TOKEN_NAME.search(name):
        return True
    is_random = _RANDOM.fullmatch(value) and not _WORDS.fullmatch(value)
    return bool(is_random and _INSIDE_A_NAME.search(name))


def _search(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _search(f"{name}.{key}", item)
    elif isinstance(value, list | tuple):
        for before, item in itertools.pairwise(["", *value]):
            is_a_flag = isinstance(before, str) and before.startswith("--") and "=" not in before
            yield from _search(before if is_a_flag else name, item)
    elif isinstance(value, str | PurePath | int) and _HINT.search(f"{name} {value}".lower()):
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
    return [*_in_the_environment(undecoded), *_remembered]


@functools.lru_cache(maxsize=1)
def _in_the_environment(version: object) -> list[str]:
    return [value for name, value in os.environ.items() if _has_a_secret(name, value)]


@functools.lru_cache(maxsize=1024)  # Each job changes a few variables, and keeps the others.
def _has_a_secret(variable: str, value: str) -> bool:
    """A password such as `postgres` or `123456` is also an ordinary value."""
    return _is_secret(variable, value) and not re.fullmatch(r"[a-z]{,11}|\d{,11}", value)


@functools.lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()


@functools.lru_cache(maxsize=256)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    longest_first = sorted(spellings(secrets), key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)))
