"""The user's `setup` lines in a job's script, and the interpreter that they choose."""

import os
import re
import shlex
import subprocess
import sys

from ...errors import UsageError
from ...experiment.resources import ACTIVATED, SlurmConfig
from ...secrets import secrets_in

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


def setup_lines(resources: SlurmConfig) -> list[str]:
    """They end the job if one of the user's fails, since the program would run without it."""
    if not resources.setup:
        return []
    activates = re.search(r"^[^#\n]*\bactivate\b", "\n".join(resources.setup), re.MULTILINE)
    lines = [_BEFORE, *resources.setup, _AFTER % ("false" if activates else _IS_UNCHANGED)]
    if secrets_in(resources.setup):  # The job's log would have a line that fails.
        lines.insert(0, "chmod 600 /dev/stderr")
    return lines


def interpreter(resources: SlurmConfig, is_command: bool) -> str:
    """For a job's ranks, as a piece of shell: `python` may name variables that `setup` has set."""
    if resources.python or not (activated := os.environ.get(ACTIVATED)):
        return resources.python or shlex.quote(sys.executable)
    if is_command:  # It finds the environment on PATH, which then need not have gridlib.
        return shlex.quote(sys.executable)
    if subprocess.run([activated, "-c", "import gridlib.worker"], capture_output=True).returncode:
        raise UsageError(
            f"`setup` activates {activated}, which has no gridlib. Install it there, or name "
            "another interpreter with the option `python`."
        )
    return shlex.quote(activated)
