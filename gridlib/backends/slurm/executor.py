"""The one place that touches submitit, whose executor builds and submits each job array.

Its stock path cannot serve: a task would wait for a pickle that is named only after sbatch returns,
and any "job N" in a banner would be taken for the id. Tests pin what is overridden here.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from submitit import SlurmExecutor

from ...store.batches import Batch
from ..base import if_visible
from .commands import Slurm, login_environment
from .guard_options import is_size_variable
from .options import Options, as_flags, overruled_variables

_SUBMITIT_DEFAULTS = ("job_name", "time", "nodes", "wckey")


class ArrayExecutor(SlurmExecutor):
    def __init__(self, folder: Path, options: Options, setup: Sequence[str]) -> None:
        super().__init__(folder)
        self._options = options
        self.parameters.update(
            dict.fromkeys(_SUBMITIT_DEFAULTS),
            additional_parameters=options,
            setup=list(setup),
            stderr_to_stdout=True,
            use_srun=False,
        )

    @classmethod
    def affinity(cls) -> int:
        return 2  # A dry run shows the script even where Slurm is not installed.

    def script(self, command: str) -> str:
        return self._make_submission_file_text(command, uid="")

    def submit_script(self, script: Path, slurm: Slurm, batch: Batch) -> str:
        """Returns what sbatch printed."""
        overruled = overruled_variables(self._options)
        if not batch.sigs:
            overruled.update(filter(is_size_variable, os.environ))
        env = {key: value for key, value in login_environment().items() if key not in overruled}
        return slurm.run(self._make_submission_command(script), env, if_visible(batch.cwd))

    def _make_submission_command(self, submission_file_path: Path) -> list[str]:
        # The options go on the command line too, where they beat SBATCH_* variables.
        sbatch, script = super()._make_submission_command(submission_file_path)
        return [sbatch, "--parsable", *as_flags(self._options), script]
