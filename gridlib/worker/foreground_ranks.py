"""The ranks of a foreground run. The first keeps the terminal, and the others write logs."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import Any

from ..errors import GridlibError
from ..experiment.attempt.distrib_spec import XP_VARIABLE
from ..experiment.core import Experiment
from ..settings import launch_dir
from ..store.log_tails import last_line
from .ranks import KILL_WAIT_S, places_on_one_host, rendezvous

LAUNCH_VARIABLE = "GRIDLIB_LAUNCHED_IN"
"""A rank may work in a snapshot, but `to_absolute_path` starts from the user's own folder."""


def run_attached(
    xp: Experiment, size: int, folder: os.PathLike[str], env: Mapping[str, str]
) -> None:
    """Raises when the first rank fails, after stopping the others."""
    attempt = xp.files.last_attempt_number()
    shared = {**os.environ, **env, **rendezvous(), XP_VARIABLE: str(xp.folder)}
    shared[LAUNCH_VARIABLE] = str(launch_dir())
    command = [sys.executable, "-u", "-m", "gridlib", "run", "--from-sig", xp.sig, "--", *xp.words]
    with contextlib.ExitStack() as stack:
        processes = []
        for place in places_on_one_host(size):
            streams: dict[str, Any] = {}
            if place.rank:
                log = stack.enter_context(xp.files.log_file(attempt, place.rank).open("ab"))
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            variables = shared | place.variables()
            processes.append(subprocess.Popen(command, cwd=folder, env=variables, **streams))
            stack.callback(_stop, processes[-1])
        while True:
            codes = [process.poll() for process in processes]
            if any(codes) or None not in codes:
                break
            time.sleep(0.02)
    # A rank that fails usually takes the first with it, whose error is on the terminal anyway.
    for rank, code in reversed(list(enumerate(codes))):
        if code:
            path = xp.files.log_file(attempt, rank)
            where = f": {last_line(path)}\nIts log is {path}" if rank else "."
            raise GridlibError(f"Rank {rank} ended with status {code}{where}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(KILL_WAIT_S)
    process.kill()
    process.wait()
