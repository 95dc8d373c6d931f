"""Composing a Hydra config many times over, without touching Hydra's global state."""

import contextlib
import copy
import functools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict, read_write
from omegaconf.errors import OmegaConfBaseException

from ...errors import UsageError, unknown
from ...experiment.values import flatten
from ..delivery import Resolved
from .cache import ResolvedCache
from .delta import differences, leaves
from .footprint import Footprint
from .overrides import CONFIG_NAME, quoted
from .repository import NotingRepository
from .resolvers import Resolvers

_VARIABLES = "hydra.job.env_set."


class _Composed(NamedTuple):
    cfg: DictConfig
    choices: dict[str, Any]
    job: dict[str, Any]
    searches_further: bool
    sweep: str
    """The keys that Hydra itself would sweep."""


class Composer:
    """Keeps what it has read of the config's files, so it serves one explorer or one call."""

    def __init__(self, path: str | None, name: str | None, job: str, options: Mapping[str, Any]):
        self._path = path
        self._name = name
        self._version = options.get("version_base", version._UNSPECIFIED_)
        self._cache_key = job, sorted(options.items())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Hydra's notes on versions go to the jobs' logs.
            version.setbase(self._version)
        search_path = create_config_search_path(path)
        self._loader = ConfigLoaderImpl(search_path)
        self._loader.repository = self._repository = NotingRepository(search_path)
        self._hydra = Hydra(job, self._loader)
        parse = OverridesParser.create().parse_overrides
        self._parsed = functools.cache(lambda word: parse([word])[0])
        self._bases: dict[tuple[str, ...], _Composed] = {}
        self._resolvers = Resolvers()
        self._cache: ResolvedCache | None = None

    @functools.cached_property
    def groups(self) -> frozenset[str]:
        """Hydra's own listing copies all its sources anew for each folder."""
        listed = self._repository.get_group_options
        folders = listed("", ObjectType.GROUP)
        for folder in folders:
            folders += [f"{folder}/{inner}" for inner in listed(folder, ObjectType.GROUP)]
        return frozenset(folder for folder in folders if listed(folder, ObjectType.CONFIG))

    def defaults(self) -> tuple[DictConfig, Footprint]:
        """The config without arguments, less any group that must be chosen, and its sources."""
        footprint = Footprint()
        with self._repository.noting(footprint):
            return self._compose([], RunMode.MULTIRUN).cfg, footprint

    @contextlib.contextmanager
    def caching(self) -> Iterator[None]:
        """Around an explorer. Jobs and foreground runs always compose for themselves."""
        sources = [source.full_path() for source in self._repository.sources]
        key = self._cache_key, sources, sorted(self.groups)
        self._cache = cache = ResolvedCache((self._path, self._name), key)
        self._bases.clear()  # What they were made of must be noted too.
        try:
            with self._repository.noting(cache.footprint):
                yield
        finally:
            self._cache = None
            cache.save()

    def resolve(self, argv: Sequence[str]) -> Resolved:
        cache = self._cache
        return cache.resolved(argv, lambda: self._resolve(argv)) if cache else self._resolve(argv)

    def _resolve(self, argv: Sequence[str]) -> Resolved:
        choosing = {*self.groups, CONFIG_NAME}
        chosen = tuple(word for word in argv if word.partition("=")[0] in choosing)
        if chosen not in self._bases:
            self._bases[chosen] = self._compose(chosen)
        base = self._bases[chosen]
        with _explained(base.cfg):
            composed = self._on_top_of(base, [word for word in argv if word not in chosen])
            composed = composed or self._compose(argv)
        if composed.sweep:
            raise UsageError(
                f"hydra.sweeper.params sweeps {composed.sweep}. Sweep with a grid instead."
            )
        cfg = composed.cfg
        choices = [list(word.split("=", 1)) for word in chosen]
        with self._resolvers.steady(for_signature=True) as stopped:
            delta = choices + list(differences(base.cfg, cfg))
        with self._resolvers.steady(for_signature=False):
            config, interpolations = leaves(cfg)

        keys = sorted(composed.job.keys() | base.job.keys())
        changed = [key for key in keys if composed.job.get(key) != base.job.get(key)]
        variables = [[key, composed.job.get(key)] for key in changed if key.startswith(_VARIABLES)]
        job = {k: v for k, v in composed.job.items() if k in changed or k.startswith(_VARIABLES)}
        delta_in_dora = None
        if stopped or variables:  # Dora resolves all, and counts no variable.
            leaves(base.cfg)
            OmegaConf.copy_cache(base.cfg, cfg)
            delta_in_dora = choices + list(differences(base.cfg, cfg))
        config = composed.choices | config | job
        return Resolved(cfg, config, delta + variables, interpolations, delta_in_dora)

    def _on_top_of(self, base: _Composed, words: Sequence[str]) -> _Composed | None:
        """Hydra applies plain values last, so a copy of the base is as good, and faster.

        None if the words may do more than set values.
        """
        overrides = list(map(self._parsed, words))
        keys = [override.key_or_group for override in overrides]
        is_hydras_own = any(re.match(r"hydra\b", key) for key in keys)
        if base.searches_further or is_hydras_own or any(map(self._repository.group_exists, keys)):
            return None
        cfg = copy.deepcopy(base.cfg)
        self._loader.validate_sweep_overrides_legal(overrides, RunMode.RUN, from_shell=False)
        self._loader._apply_overrides_to_config(overrides, cfg)
        return base._replace(cfg=cfg)

    def run(self, function: Any, argv: Sequence[str], folder: str) -> Any:
        """As `@hydra.main` would: once, and with the XP's folder as Hydra's output folder."""
        version.setbase(self._version)
        name, overrides = self._name_and_overrides(argv)
        overrides += ["hydra.run.dir=" + quoted(folder.replace("${", "\\${")), "hydra.mode=RUN"]
        outer = GlobalHydra.instance().hydra
        GlobalHydra.instance().hydra = self._hydra
        try:
            return self._hydra.run(name, function, overrides).return_value
        finally:
            GlobalHydra.instance().hydra = outer

    def _name_and_overrides(self, argv: Sequence[str]) -> tuple[str | None, list[str]]:
        names = [word.partition("=")[2] for word in argv if word.startswith(CONFIG_NAME)]
        overrides = [word for word in argv if not word.startswith(CONFIG_NAME)]
        return names[-1] if names else self._name, overrides

    def _compose(self, argv: Sequence[str], mode: RunMode = RunMode.RUN) -> _Composed:
        with _explained(None):
            name, overrides = self._name_and_overrides(argv)
            cfg = self._hydra.compose_config(name, overrides, mode, from_shell=False)
        with read_write(cfg), open_dict(cfg):
            section = cfg.hydra
            chosen = section.runtime.choices.items_ex(resolve=False)
            choices = {k: str(v) for k, v in chosen if not k.startswith("hydra/")}
            swept = section.mode == RunMode.MULTIRUN and section.sweeper.get("params")
            sweep = ", ".join(swept or ())
            job = _job_options(section)
            composed = _Composed(cfg, choices, job, bool(section.searchpath), sweep)
            del cfg["hydra"]
        return composed


def _job_options(section: DictConfig) -> dict[str, Any]:
    """What Hydra's own section has that changes how the program runs, as it is written."""
    job: Any = OmegaConf.to_container(section.job)
    # `env_copy` takes variables from the machine, which a record must not hold.
    variables = {name: text for name, text in job["env_set"].items() if name not in job["env_copy"]}
    options = {
        "job": {"name": job["name"], "chdir": job["chdir"], "env_set": variables},
        "callbacks": OmegaConf.to_container(section.callbacks),
    }
    return {key: value for key, value in flatten(options, "hydra.").items() if value != {}}


@contextlib.contextmanager
def _explained(base: DictConfig | None) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (AttributeError, AssertionError) as error:  # As for a field of a section that is None.
        raise UsageError(f"Hydra cannot apply these overrides: {error!r}") from error
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        message = str(error).partition("\nConfig search path")[0].strip()
        key = re.match(r"Could not override '(.*)'\.\n", message)
        if base is not None and key and key[1] not in base:
            hint = unknown("parameter", key[1], leaves(base)[0])
            raise UsageError(f"{hint} To add it, write +{key[1]}.") from None
        cause = error.__cause__ or error.__context__
        says_more = isinstance(cause, OmegaConfBaseException)
        detail = f": {str(cause).splitlines()[0]}" if says_more else ""
        raise UsageError(f"Hydra: {message}{detail}") from None
