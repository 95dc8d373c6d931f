"""What an XP needs of others, as paths: `97d170e1`, or `97d170e1/model.pt`.

An XP must have completed to serve a path, unless that leads into one of its checkpoints.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ..store.xp.folder import XPFolder
from ..store.xp.record import XPRecord
from .input_paths import sig_of, step_in
from .placeholders import INPUT
from .tags import FROM


def steps_needed(paths: Iterable[str]) -> dict[str, list[int]]:
    """By signature, for each XP of which checkpoints are all that is needed."""
    steps = defaultdict(set)
    whole = set()
    for path in paths:
        step = step_in(path)
        if step is None:
            whole.add(sig_of(path))
        else:
            steps[sig_of(path)].add(step)
    return {sig: sorted(steps[sig]) for sig in steps if sig not in whole}


def path_of(value: str) -> str:
    """For an input as a parameter has it, such as `{xp-97d170e1}/model.pt`."""
    return INPUT.sub(r"\1", value)


def source_of(config: Mapping[str, Any]) -> str:
    """The path that a branch starts from. It is empty for any other XP."""
    return path_of(config[FROM]) if FROM in config else ""


def all_paths(record: XPRecord) -> list[str]:
    given = set(map(sig_of, record.input_paths))
    return [*record.input_paths, *(sig for sig in record.needs if sig not in given)]


def paths_left(folder: XPFolder, record: XPRecord) -> list[str]:
    """What it needs before its next attempt. A branch that has its copy needs no source."""
    paths = all_paths(record)
    source = source_of(record.config)
    if source in paths and folder.has_copied_its_source():
        paths.remove(source)
    return paths
