"""What reaches a program through its environment, as Hydra's `${oc.env:DATASET}` does."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..backends.slurm.variables import PREFIX
from ..secrets import secrets_in

_VARIABLE = re.compile(r"\$\{\s*[\w.]*env\w*:\s*['\"]?(\w*)")
"""A project's own resolver, such as `getenv`, counts too."""
_OF_THE_MACHINE = re.compile(
    rf"{PREFIX}\w+|(GRIDLIB|MASTER|OMP|MKL|NCCL|TORCHELASTIC)_\w+"
    r"|\w+_VISIBLE_DEVICES|(LOCAL_|NODE_|GROUP_)?(RANK|WORLD_SIZE)|HOSTNAME|PWD|TMPDIR"
)
"""These say where or how fast a job runs, and not what it computes."""


def variables_read_by(interpolation: Any) -> dict[str, str]:
    names = _VARIABLE.findall(str(interpolation))
    return {name: os.environ[name] for name in names if name in os.environ}


def reads_the_environment(interpolation: Any) -> bool:
    """Whether it has variables, and all of them are the user's to set."""
    names = _VARIABLE.findall(str(interpolation))
    return bool(names) and not any(map(_OF_THE_MACHINE.fullmatch, names))


def digests_of_variables(variables: Mapping[str, Any]) -> dict[str, str]:
    """Each under its name with a `$`. Secrets, and the machine's own, change no result."""
    return {
        f"${name}": hashlib.sha1(ascii(value).encode()).hexdigest()[:12]
        for name, value in variables.items()
        if not (_OF_THE_MACHINE.fullmatch(name) or secrets_in({name: value}))
    }


def variable_of(key: str) -> str | None:
    """The variable that a key of an XP's `digests` stands for. None if the key is a file's path."""
    return key.removeprefix("$") if key.startswith("$") else None


@contextlib.contextmanager
def with_variables(variables: Mapping[str, Any]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update({name: str(value) for name, value in variables.items()})
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
