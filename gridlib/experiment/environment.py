"""Values that a config takes from the environment, as Hydra's `${oc.env:DATASET}` does."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

_VARIABLE = re.compile(r"\$\{\s*(?:oc\.)?env:\s*['\"]?(\w*)")
_SET_FOR_EACH_JOB = re.compile(
    r"(SLURM|GRIDLIB|MASTER|OMP|TORCHELASTIC)_\w+|\w*(RANK|WORLD_SIZE|VISIBLE_DEVICES)"
    r"|HOSTNAME|PWD|TMPDIR"
)


def reads_the_environment(interpolation: Any) -> bool:
    """Whether it has what the user has set. What says where a job runs does not count."""
    names = _VARIABLE.findall(str(interpolation))
    return bool(names) and not any(map(_SET_FOR_EACH_JOB.fullmatch, names))


@contextlib.contextmanager
def with_variables(variables: Mapping[str, Any]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update({name: str(value) for name, value in variables.items()})
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
