import os
import time
from pathlib import Path

import pytest


def wait_for(condition, what="a condition", timeout_s=150):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    pause_s, asked = 0.02, time.monotonic()
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s for {what() if callable(what) else what}.")
        # A condition that runs a command must not take the cores from what it waits for.
        pause_s = min(pause_s * 1.5, 0.5)
        time.sleep(max(pause_s, min(time.monotonic() - asked, 1)))
        asked = time.monotonic()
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
