"""The training program of the tests' projects. `mode` says how it behaves."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from gridlib import function_main, get_xp, on_checkpoint, to_absolute_path

VERSION = "first"


def is_open(gate):
    return to_absolute_path(Path(f"../{gate}")).exists()


def wait(gate):
    while not is_open(gate):
        time.sleep(0.05)


def note(event, **details):
    xp = get_xp()
    entry = {"event": event, "sig": xp.sig, "x": xp.cfg.x, "pid": os.getpid(), **details}
    with open(to_absolute_path("../events.jsonl"), "a") as file:
        file.write(json.dumps(entry) + "\n")


@function_main(exclude=["threads"])
def main(x: int = 0, lr: float = 0.1, mode: str = "ok", seed: int = 0, threads: int = 1):
    xp = get_xp()
    rank = int(os.environ.get("RANK", "0"))
    saved = xp.folder / f"saved{rank}"
    if mode == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if mode == "own_handler":
        signal.signal(signal.SIGUSR2, lambda *_: (saved.touch(), sys.exit(0)))
    if mode == "checkpoint":
        import multiprocessing  # Here, since thousands of other XPs would wait for it.

        on_checkpoint(lambda: (time.sleep(rank), saved.touch(), note("checkpoint", rank=rank)))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(signal.getsignal, [signal.SIGTERM]) == signal.SIG_DFL
    child = subprocess.Popen(["sleep", "600"]) if mode in ("child", "checkpoint") else None
    print(f"hello from {x}")
    xp.link.push_metrics({"train": {"loss": lr * x}, "rank": rank})
    prefixes = ("SLURM_", "CUDA_", "ROCR_", "OMP_", "LAB_", "RANK", "WORLD", "LOCAL_", "MASTER_")
    env = {key: value for key, value in os.environ.items() if key.startswith(prefixes)}
    note("start", lr=lr, env=env, version=VERSION, child=child and child.pid, time=time.time())
    if mode in ("wait", "stubborn", "child") or (mode == "rank1" and rank != 1):
        wait("gate")
    if mode in ("checkpoint", "own_handler") and not saved.exists():
        while not is_open("gate"):
            # In a preemption, Slurm's own SIGTERM may reach the child before it reaches us.
            is_spared = child is None or child.poll() in (None, -signal.SIGTERM)
            assert is_spared, "the warning has reached a child process"
            time.sleep(0.05)
    if mode == "late_raise":
        wait("failure")
    if mode in ("raise", "late_raise") and not is_open("mended"):
        raise ValueError(f"bad luck with {x}")
    if mode == "rank1":
        raise RuntimeError("only this rank")
    if mode == "exit3":
        print("giving up")
        sys.exit(3)
    if mode == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if mode == "hog":
        hog = b"x" * 300_000_000
        time.sleep(4)
        del hog
    xp.link.push_metrics({"valid": {"loss": lr + x}})
    note("end", time=time.time())


if __name__ == "__main__":
    main()
