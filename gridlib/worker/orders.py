"""What passes between a supervisor and its ranks."""

import json
import os
import socket
from dataclasses import dataclass

WARN, STOP, KILL = "warn", "stop", "kill"
EXIT_MARK = "gridlib-exit "
KILL_WAIT_S = 10


@dataclass
class Exit:
    rank: int
    world_size: int
    code: int
    """Negative for a signal."""
    error: str
    time: float
    """When it went wrong, or else when it ended."""
    terminated: bool = False
    """Whether Slurm had sent SIGTERM."""
    warned: bool = False
    """Whether it had been told to checkpoint."""


def rendezvous(host: str) -> dict[str, str]:
    """Where the ranks of an attempt meet, as torch.distributed reads it."""
    with socket.socket() as probe:
        probe.bind(("", 0))
        return {"MASTER_ADDR": host, "MASTER_PORT": str(probe.getsockname()[1])}


def report(descriptor: int, exit: Exit) -> None:
    os.write(descriptor, f"\n{EXIT_MARK}{json.dumps(vars(exit))}\n".encode())
