"""Which runs are the seeds of one config, and so are averaged."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.inputs import Described
from ..experiment.tags import MAIN, REPETITION
from ..metrics.names import the_one
from ..text import some


class Configured(Protocol):
    """A run, or its row in a table."""

    @property
    def parameters(self) -> Mapping[str, Any]: ...
    @property
    def signed_keys(self) -> Iterable[str]:
        """Those that tell it from a run with the defaults. An excluded key is none."""


class RunConfig(NamedTuple):
    parameters: Mapping[str, Any]
    signed_keys: Iterable[str]

    @classmethod
    def of(cls, xp: Experiment | Described, kept: Mapping[str, Any] = {}) -> "RunConfig":
        """`kept` has the values that it ran with, where a default has changed since."""
        delta = dict(xp.delta)
        return cls({**delta, **xp.config, **kept}, [*delta, *kept])


def parameter_names(runs: Sequence[Configured]) -> dict[str, None]:
    return dict.fromkeys(key for run in runs for key in run.parameters)


def varied_keys(runs: Sequence[Configured], besides: Iterable[str] = ()) -> list[str]:
    """The parameters that count in signatures, and that are not the same in every run."""
    signed = {key for run in runs for key in run.signed_keys}
    return [key for key in sorted(signed.difference(besides)) if _varies(key, runs)]


def folded_keys(over: Iterable[str], names: Collection[str]) -> list[str]:
    """The whole names of the parameters that are averaged over. Repetitions always are."""
    keys = [the_one(word, names, "parameter") for word in over if word != "repetition"]
    return [*keys, REPETITION]


def configs_of(runs: Sequence[Configured], over: Sequence[str]) -> list[list[int]]:
    """The positions of each config's runs. Without `over`, each run is by itself."""
    if not (over and runs):
        return [[position] for position in range(len(runs))]
    folded = folded_keys(over, parameter_names(runs))
    varied = varied_keys(runs, besides=folded)
    configs: dict[str, list[int]] = {}
    for position, run in enumerate(runs):
        values = [run.parameters.get(key) for key in varied]
        configs.setdefault(json.dumps(values), []).append(position)
    return list(configs.values())


def refuse_split_seeds(runs: Sequence[Configured], over: Sequence[str]) -> None:
    """If each seed passes for a config, the luckiest one wins. With one seed, none is lucky."""
    if not (over and runs):
        return
    configs = [[runs[position] for position in config] for config in configs_of(runs, over)]
    names = parameter_names(runs)
    folded = folded_keys(over, names)
    for word in over:
        seed = folded_keys([word], names)[0]
        lone = [config[0] for config in configs if not _varies(seed, config)]
        for main in dict.fromkeys(run.parameters.get(MAIN) for run in lone):
            apart = [run for run in lone if run.parameters.get(MAIN) == main]
            if not _varies(seed, apart):
                continue
            varied = varied_keys(apart, besides=folded)
            culprits = _keys_that_spell(seed, apart, varied)
            if not culprits and len(lone) == len(configs):
                culprits = [key for key in varied if _tells(key, seed, apart)] or varied
            if culprits:
                raise UsageError(
                    f"The mean over {word} averages nothing, since the XPs that differ in it also "
                    f"differ in {some(culprits, 5, ', ')}. If they are one config, average over "
                    f"{','.join([*over, *culprits[:5]])}."
                )


def _keys_that_spell(seed: str, runs: Sequence[Configured], varied: Sequence[str]) -> list[str]:
    """The keys, such as a run's name, that have the seed in their text and alone part some runs."""
    alike: dict[str, list[Configured]] = {}
    for run in runs:
        values = [run.parameters.get(key) for key in varied]
        text = str(run.parameters.get(seed, 0))
        others = [None if isinstance(value, str) and text in value else value for value in values]
        alike.setdefault(json.dumps(others), []).append(run)
    parted = [group for group in alike.values() if _varies(seed, group)]
    differing = [key for key in varied if any(_varies(key, group) for group in parted)]
    return [key for key in differing if _tells(key, seed, runs)]


def _tells(key: str, seed: str, runs: Sequence[Configured]) -> bool:
    """Whether each of its values goes with one seed."""
    pairs = {(repr(run.parameters.get(key)), repr(run.parameters.get(seed))) for run in runs}
    return len(pairs) == len(dict(pairs))


def _varies(key: str, runs: Sequence[Configured]) -> bool:
    values = (repr(run.parameters.get(key)) for run in runs)
    first = next(values, None)
    return any(value != first for value in values)
