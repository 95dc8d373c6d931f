import os
import time
from pathlib import Path

import pytest


def wait_for(condition, what="a condition", timeout_s=150):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s for {what() if callable(what) else what}.")
        time.sleep(pause_s := min(pause_s * 1.5, 0.5))
    return value


def is_running(pid):
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not Path("/proc/self").exists() or stat.read_text().rpartition(") ")[2][0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False


def need(present, reason):
    """Skip on a machine that lacks something. CI installs everything, so there it is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
