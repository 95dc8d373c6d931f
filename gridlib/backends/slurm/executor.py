"""A job's script. This is the one place that touches submitit, whose executor builds that.

Its stock path cannot serve: a task would wait for a pickle that is named only after sbatch returns,
and any "job N" in a banner would be taken for the id. Tests pin what is overridden here.
"""

import re
import shlex
import sys

from submitit import SlurmExecutor

from ...experiment.attempt.claim import this_host
from ...experiment.resources import ACTIVATED, SlurmConfig, warning_signal
from ...secrets import secrets_in
from ...store.batches import Batch
from ...store.layout import Store
from ...worker.task import worker_arguments, worker_python_path
from .options import Options

_SUBMITIT_DEFAULTS = ("job_name", "time", "nodes", "wckey")

# Unlike `set -e`, traps leave alone the scripts that a line sources, few of which would bear it.
# The shell takes a failure before `&&` for a test. After words such as `source`, it is none.
_BEFORE = r"""_setup_failed() {
  echo "gridlib: this setup line failed: $(sed -n "$1p" "$0") (to allow that, add '|| true')" >&2
  exit 1
}
_check_chain() {
  local words='source|\.|eval|module|ml|conda|mamba|micromamba|cd'
  if [ $1 != 0 ] && [ $2 != $_line ]; then
    sed -n "${_line}p" "$0" | grep -qE "^ *($words) [^|]*&&[^|]*$" && _setup_failed $_line
  fi
  _line=$2
}
_line=1 _environments="${VIRTUAL_ENV-}:${CONDA_PREFIX-}"
trap '[ ${#BASH_SOURCE[@]} -gt 1 ] || _setup_failed $LINENO' ERR
trap '_check_chain $? $LINENO' DEBUG"""
_AFTER = f"""trap - ERR DEBUG
case "$(command -v python)" in "${{VIRTUAL_ENV:-none}}"/* | "${{CONDA_PREFIX:-none}}"/*)
  %s || export {ACTIVATED}="$(command -v python)"
esac"""
# A sourced ~/.bashrc often activates conda's base, which nobody means to run in.
_IS_UNCHANGED = """[ "$_environments" = "${VIRTUAL_ENV-}:${CONDA_PREFIX-}" ] ||
    [ "${VIRTUAL_ENV-}:${CONDA_DEFAULT_ENV-}" = "${_environments%%:*}:base" ]"""


class ArrayExecutor(SlurmExecutor):
    @classmethod
    def affinity(cls) -> int:
        return 2  # A dry run shows the script even where Slurm is not installed.

    def script(self, options: Options, setup: list[str], command: str) -> str:
        self.parameters.update(
            dict.fromkeys(_SUBMITIT_DEFAULTS),
            additional_parameters=options,
            setup=setup,
            stderr_to_stdout=True,
            use_srun=False,
        )
        return self._make_submission_file_text(command, uid="")


def job_script(store: Store, batch: Batch, resources: SlurmConfig, options: Options) -> str:
    python = resources.python or ""
    if len(python.split()) != 1:  # A container would hide Slurm's commands from the supervisor.
        python = shlex.quote(sys.executable)
    worker = shlex.join(worker_arguments("job" if batch.sigs else "guard", store, batch.token))
    executor = ArrayExecutor(store.batch(batch.token).path)
    return executor.script(options, _setup_lines(batch, resources), f"exec {python} {worker}")


def _setup_lines(batch: Batch, resources: SlurmConfig) -> list[str]:
    """They end the job if one of the user's fails, since the program would run without it."""
    lines = [f"trap '' {warning_signal(resources).name}", "export SLURM_EXPORT_ENV=ALL"]
    if batch.host != this_host():  # A pass on a node submits in the launcher's place.
        lines.append(f"export SLURM_SUBMIT_HOST={shlex.quote(batch.host)}")
    if path := worker_python_path(batch):
        lines.append(f"export PYTHONPATH={shlex.quote(path)}")
    if not resources.setup:
        return lines
    if secrets_in(resources.setup):  # The job's log would have a line that fails.
        lines.append("chmod 600 /dev/stderr")
    activates = re.search(r"^[^#\n]*\bactivate\b", "\n".join(resources.setup), re.MULTILINE)
    return [*lines, _BEFORE, *resources.setup, _AFTER % ("false" if activates else _IS_UNCHANGED)]
