"""Where Hydra gets its configs from: it notes what is asked for, and parses Hydra's own once."""

import contextlib
import pickle
from collections.abc import Iterator
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra.core.object_type import ObjectType

from .footprint import HYDRA, Footprint

_hydras_own: dict[str, bytes] = {}


class NotingRepository(ConfigRepository):
    """Hydra finds every config and group through `_find_object_source` and `get_group_options`."""

    footprints: tuple[Footprint, ...] = ()

    @contextlib.contextmanager
    def noting(self, footprint: Footprint) -> Iterator[None]:
        outer = self.footprints
        self.footprints = (*outer, footprint)
        try:
            yield
        finally:
            self.footprints = outer

    def load_config(self, config_path: str) -> Any:
        """Hydra would parse its own files again for each composition, in a fifth of its time."""
        if not self._is_hydras_own(config_path):
            return super().load_config(config_path)
        if config_path not in _hydras_own:
            _hydras_own[config_path] = pickle.dumps(super().load_config(config_path))
        return pickle.loads(_hydras_own[config_path])  # A copy, since Hydra changes it.

    def _is_hydras_own(self, config_path: str) -> bool:
        """A project may have files under `hydra/` too."""
        if not config_path.startswith("hydra/"):
            return False
        source = self._find_object_source(config_path, ObjectType.CONFIG)
        return bool(source and source.provider == HYDRA)

    def _find_object_source(self, config_path: str, object_type: Any) -> Any:
        self._note(config_path)
        return super()._find_object_source(config_path, object_type)

    def get_group_options(self, group_name: str, *args: Any, **keywords: Any) -> list[str]:
        self._note(group_name)
        return super().get_group_options(group_name, *args, **keywords)

    def _note(self, path: str) -> None:
        for footprint in self.footprints:
            for source in self.sources:
                if source.provider != HYDRA:
                    footprint.note(source.full_path(), path)
