"""What is inside a sampler: the settings that tell it from another, and its random generators."""

import hashlib
import inspect
import json
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .space import as_stored

MOST_SEED = 2**32 - 1
"""Optuna takes no larger one. A sampler that was given no seed may have drawn such a number."""


def fingerprint_of(sampler: Any) -> str:
    """Of its class, its settings and its seed. The default sampler has none."""
    if sampler is None:
        return ""
    parts = [[type(part).__qualname__, _settings_of(part)] for part in _parts_of(sampler, set())]
    seeds = states_of(generators_of(sampler))
    text = json.dumps([parts, seeds], default=_text_of, skipkeys=True)
    return hashlib.sha1(text.encode()).hexdigest()


def states_of(generators: Sequence[Any]) -> list[Any]:
    """As plain numbers."""
    return [as_stored(_state_of(generator)) for generator in generators]


def generators_of(sampler: Any) -> list[Any]:
    """One of Optuna's that was given no seed has none until it is used."""
    values = (value for part in _parts_of(sampler, set()) for value in vars(part).values())
    return [value for value in values if _state_of(value)]


def restore(generators: Sequence[Any], states: Sequence[Any]) -> None:
    for generator, state in zip(generators, states, strict=False):
        if isinstance(generator, random.Random):
            version, words, spare = state
            generator.setstate((version, tuple(words), spare))
        elif hasattr(generator, "bit_generator"):
            generator.bit_generator.state = state
        else:
            generator.set_state(state)


def _state_of(value: Any) -> Any:
    """None if it is no generator of Python's or NumPy's."""
    if type(value) is random.Random:
        return value.getstate()
    if not type(value).__module__.startswith("numpy.random"):
        return None
    if hasattr(value, "bit_generator"):
        return value.bit_generator.state
    return value.get_state(legacy=False) if hasattr(value, "get_state") else None


def _parts_of(whole: Any, seen: set[int]) -> Iterator[Any]:
    """The sampler, the samplers that it calls, and the objects of Optuna's that they hold."""
    is_part = hasattr(whole, "sample_independent") or type(whole).__module__.startswith("optuna.")
    if not (is_part and hasattr(whole, "__dict__")) or id(whole) in seen:
        return
    seen.add(id(whole))
    yield whole
    for value in vars(whole).values():
        yield from _parts_of(value, seen)


def _settings_of(part: Any) -> dict[str, Any]:
    settings = dict(vars(part))
    if type(settings.get("_seed")) is int and settings["_seed"] > MOST_SEED:
        del settings["_seed"]
    return settings


def _text_of(value: Any) -> str:
    """For a setting that JSON cannot hold. It has no address, which differs in each process."""
    if inspect.isfunction(value):
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        value = value.__code__.co_code, value.__code__.co_consts, value.__defaults__, enclosed
    return re.sub(" at 0x[^>]*", "", repr(value))
