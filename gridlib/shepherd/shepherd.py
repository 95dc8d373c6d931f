"""Looking up a main's XPs and their jobs from Python."""

from collections.abc import Sequence

from ..mains.base import Main
from ..settings import load_settings
from .farm import Farm
from .sheep import Sheep


class Shepherd:
    """Finds the Sheep of a main's XPs. It only looks: `run_grid` launches and cancels."""

    def __init__(self, main: Main) -> None:
        self.main = main
        settings = load_settings()
        self._farm = Farm(main._store(settings), settings)
        self._sheeps: list[Sheep] = []

    def get_sheep_from_argv(self, argv: Sequence[str]) -> Sheep:
        return self._observed(Sheep(self.main.get_xp(argv)))

    def get_sheep_from_sig(self, sig: str) -> Sheep | None:
        if not self._farm.store.xp(sig).path.is_dir():
            return None
        return self._observed(Sheep(self.main.get_xp_from_sig(sig)))

    def get_sheep_from_job_id(self, job_id: str) -> Sheep | None:
        sigs = self._farm.sigs_of_job(str(job_id))
        return self.get_sheep_from_sig(sigs[0]) if len(sigs) == 1 else None

    def update(self, sheeps: Sequence[Sheep] | None = None) -> None:
        """Refresh `sheeps`, or all those that this Shepherd has returned, with one query."""
        self._farm.observer.observe(self._sheeps if sheeps is None else sheeps)

    def _observed(self, sheep: Sheep) -> Sheep:
        self._sheeps.append(sheep)
        self.update([sheep])
        return sheep
