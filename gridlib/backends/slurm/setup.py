"""The body of a job's script: the user's `setup` lines, and the interpreter that they choose."""

import os
import re
import shlex
import subprocess
import sys

from ...errors import UsageError
from ...experiment.attempt.claim import this_host
from ...experiment.resources import ACTIVATED, SlurmConfig, warning_signal
from ...secrets import secrets_in
from ...store.batches import Batch
from ...store.layout import Store
from ...worker.task import worker_arguments, worker_python_path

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


def setup_lines(batch: Batch, resources: SlurmConfig) -> list[str]:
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


def job_command(store: Store, batch: Batch, resources: SlurmConfig) -> str:
    """The supervisor needs Slurm's commands, which a container prefix would hide from it."""
    has_no_prefix = resources.python and len(resources.python.split()) == 1
    python = resources.python if has_no_prefix else shlex.quote(sys.executable)
    role = "job" if batch.sigs else "guard"
    return f"exec {python} {shlex.join(worker_arguments(role, store, batch.token))}"


def interpreter(resources: SlurmConfig, is_command: bool) -> str:
    """For a job's ranks, as a piece of shell: `python` may name variables that `setup` has set."""
    if resources.python:
        return resources.python
    activated = os.environ.get(ACTIVATED)
    # A command finds the environment on PATH, which then need not have gridlib.
    if is_command or not activated:
        return shlex.quote(sys.executable)
    if subprocess.run([activated, "-c", "import gridlib.worker"], capture_output=True).returncode:
        raise UsageError(
            f"`setup` activates {activated}, which has no gridlib. Install it there, or name "
            "another interpreter with the option `python`."
        )
    return shlex.quote(activated)
