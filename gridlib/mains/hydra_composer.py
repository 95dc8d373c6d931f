"""Composing a Hydra config many times over, without touching Hydra's global state."""

from __future__ import annotations

import contextlib
import copy
import functools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict, read_write
from omegaconf.errors import OmegaConfBaseException

from ..errors import UsageError, unknown
from ..experiment.xp import Later
from .base import Resolved
from .hydra_cache import ResolvedCache
from .hydra_delta import differences, leaves


class Composer:
    """Keeps what it has read of the config's files, so it serves one explorer or one call."""

    def __init__(self, path: str | None, name: str | None, job: str, options: Mapping[str, Any]):
        self._path, self._name, self._options = path, name, options
        self._cache: ResolvedCache | None = None
        self._version = options.get("version_base", version._UNSPECIFIED_)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Hydra's notes on versions go to the jobs' logs.
            version.setbase(self._version)
        self._hydra = Hydra(job, ConfigLoaderImpl(create_config_search_path(path)))
        parse = OverridesParser.create().parse_overrides
        self._parsed = functools.cache(lambda word: parse([word])[0])
        self._bases: dict[tuple[str, ...], tuple[DictConfig, dict[str, Any], bool]] = {}

    @functools.cached_property
    def groups(self) -> frozenset[str]:
        return frozenset(self._hydra.list_all_config_groups())

    def defaults(self) -> DictConfig:
        """The config without arguments, less any group that must be chosen."""
        return self._compose([], RunMode.MULTIRUN)[0]

    @contextlib.contextmanager
    def caching(self) -> Iterator[None]:
        """Around an explorer. Jobs and foreground runs always compose for themselves."""
        self._cache = cache = ResolvedCache(self._path, self._name, self._options)
        try:
            yield
        finally:
            self._cache = None
            cache.save()

    def resolve(self, argv: Sequence[str]) -> Resolved:
        if self._cache and (known := self._cache.get(argv)):
            return Resolved(Later(lambda: self._resolve(argv).cfg), *known)
        resolved = self._resolve(argv)
        if self._cache:
            self._cache.put(argv, resolved[1:])
        return resolved

    def _resolve(self, argv: Sequence[str]) -> Resolved:
        chosen = tuple(word for word in argv if word.partition("=")[0] in self.groups)
        rest = [word for word in argv if word not in chosen]
        if chosen not in self._bases:
            self._bases[chosen] = self._compose(chosen)
            leaves(self._bases[chosen][0])  # Fixes `${now:...}`, so that it makes no difference.
        base, choices, searches_further = self._bases[chosen]
        with _explained(base):
            overrides = list(map(self._parsed, rest))
            loader = self._hydra.config_loader
            assert isinstance(loader, ConfigLoaderImpl)
            if searches_further or any(
                override.is_hydra_override()
                or loader.repository.group_exists(override.key_or_group)
                for override in overrides
            ):
                cfg, choices, _ = self._compose(argv)
                OmegaConf.copy_cache(base, cfg)
            else:  # Hydra applies plain values last, so a copy of the base is as good, and faster.
                loader.validate_sweep_overrides_legal(overrides, RunMode.RUN, from_shell=False)
                loader._apply_overrides_to_config(overrides, cfg := copy.deepcopy(base))
        delta = [list(word.split("=", 1)) for word in chosen] + list(differences(base, cfg))
        config, interpolations = leaves(cfg)
        return Resolved(cfg, choices | config, delta, interpolations)

    def run(self, function: Any, argv: Sequence[str], folder: str) -> Any:
        """As `@hydra.main` would, with the XP's folder as Hydra's output folder."""
        version.setbase(self._version)
        output = quoted(folder.replace("${", "\\${"))
        shared = GlobalHydra.instance()
        outer, shared.hydra = shared.hydra, self._hydra
        try:
            return self._hydra.run(
                self._name, function, [*argv, f"hydra.run.dir={output}"]
            ).return_value
        finally:
            GlobalHydra.instance().hydra = outer

    def _compose(
        self, argv: Sequence[str], mode: RunMode = RunMode.RUN
    ) -> tuple[DictConfig, dict[str, Any], bool]:
        with _explained(None):
            cfg = self._hydra.compose_config(self._name, list(argv), mode, from_shell=False)
        with read_write(cfg), open_dict(cfg):
            own = cfg.hydra
            choices = {
                k: str(v)
                for k, v in own.runtime.choices.items_ex(resolve=False)
                if not k.startswith("hydra/")
            }
            searches_further = bool(own.searchpath)
            del cfg["hydra"]
        return cfg, choices, searches_further


def quoted(text: str) -> str:
    return QuotedString(text, Quote.double).with_quotes()


def override_text(value: Any) -> str:
    """A plain value in Hydra's override grammar."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list):
        return f"[{', '.join(map(override_text, value))}]"
    if isinstance(value, dict):
        keys = (re.sub(r"([\\()\[\]{}:=, \t])", r"\\\1", key) for key in value)
        items = zip(keys, map(override_text, value.values()), strict=True)
        return "{" + ", ".join(f"{key}: {text}" for key, text in items) + "}"
    return "null" if value is None else str(value).lower()


@contextlib.contextmanager
def _explained(base: DictConfig | None) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        message = str(error).partition("\nConfig search path")[0].strip()
        if base is not None and (key := re.match(r"Could not override '(.*)'\.\n", message)):
            hint = unknown("parameter", key[1], leaves(base)[0])
            raise UsageError(f"{hint} To add it, write +{key[1]}.") from None
        cause = error.__cause__ or error.__context__
        detail = (
            f": {str(cause).splitlines()[0]}" if isinstance(cause, OmegaConfBaseException) else ""
        )
        raise UsageError(f"Hydra: {message}{detail}") from None
