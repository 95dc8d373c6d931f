"""Running Slurm's commands: with a time limit, and unswayed by the user's display settings."""

import functools
import os
import subprocess
import time
from collections.abc import Collection, Iterable, Sequence

from ...errors import SchedulerError
from ...experiment.resources import ACTIVATED, GPU_VARIABLES
from . import replies
from .replies import JobRow

_OF_THE_SITE = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")
_GPUS = (*GPU_VARIABLES, "GPU_DEVICE_ORDINAL")
_OF_A_JOB = ("SLURM_", "SLURMD_", "SRUN_", "SUBMITIT_", "PMI_", "PMIX_", ACTIVATED, *_GPUS)
_FILTERS = ("SQUEUE_", "SACCT_", "SCANCEL_", "SINFO_", "SCONTROL_")
_IDS_A_CALL = 2000


class Slurm:
    def __init__(self, timeout_s: float, cluster: str | None = None) -> None:
        self._timeout_s = timeout_s
        self._cluster = [f"--clusters={cluster}"] if cluster else []

    def run(self, command: list[str], unset: Collection[str] = (), cwd: str | None = None) -> str:
        """The command's output. Raises SchedulerError with Slurm's own message."""
        env = {k: v for k, v in os.environ.items() if k not in unset}
        if "SLURM_JOB_ID" in env:  # The allocation that this process runs in must have no say.
            env = {k: v for k, v in env.items() if k in _OF_THE_SITE or not k.startswith(_OF_A_JOB)}
        if command[0] != "sbatch":  # That passes its environment on to the job.
            env = {k: v for k, v in env.items() if not k.startswith(_FILTERS)}
            env["SLURM_TIME_FORMAT"] = "%s"
        try:
            process = subprocess.Popen(
                [command[0], *self._cluster, *command[1:]],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
            )
        except OSError as error:
            raise SchedulerError(f"{command[0]} cannot be run here: {error.strerror}") from None
        with process:
            try:
                output, errors = self._await(process, command[0])
            finally:
                process.kill()
        if process.returncode:
            message = (errors or output).strip()
            raise SchedulerError(message or f"{command[0]} ended with status {process.returncode}")
        return output

    def _await(self, process: subprocess.Popen[str], name: str) -> tuple[str, str]:
        deadline = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline:
            try:
                return process.communicate(timeout=0.1)
            except subprocess.TimeoutExpired as pause:
                # At MaxJobCount, sbatch would go on trying for minutes.
                said = os.fsdecode(pause.stderr or b"")
                if replies.QUEUE_FULL.search(said):
                    raise SchedulerError(said.strip()) from None
        raise SchedulerError(f"{name} did not answer in {self._timeout_s} s")

    def node_gpus(self, partition: str | None) -> int:
        names = partition or os.environ.get("SBATCH_PARTITION") or "*"
        return max(self.gpus.get(name, 0) for name in names.split(","))

    @functools.cached_property
    def gpus(self) -> dict[str, int]:
        try:
            return replies.parse_gpus(self.run(["sinfo", "-h", "--all", "-o", "%P|%G"]))
        except SchedulerError as error:
            raise SchedulerError(
                f"sinfo does not say how many GPUs a node has: {error}\nSet `gpus_per_node`."
            ) from None

    def queue(self, uids: Iterable[int]) -> list[JobRow]:
        """These users' jobs that the controller knows, in hidden partitions too."""
        command = ["squeue", "--noheader", "--all", "--array", "--states=all"]
        command += [f"--user={','.join(map(str, uids))}", f"--format={replies.SQUEUE_FORMAT}"]
        return list(replies.parse_jobs(self.run(command)))

    def accounts(self, arrays: Iterable[str]) -> list[JobRow]:
        command = ["sacct", "--noheader", "--parsable2", "--allocations"]
        command += [f"--jobs={','.join(arrays)}", f"--format={replies.SACCT_FORMAT}"]
        return list(replies.parse_jobs(self.run(command)))

    def cancel(self, job_ids: Sequence[str]) -> None:
        # No filter beside the ids: with one, scancel takes every pending task of their arrays.
        for start in range(0, len(job_ids), _IDS_A_CALL):
            self.run(["scancel", "--quiet", *job_ids[start : start + _IDS_A_CALL]])

    def first_address_of_step(self) -> str:
        nodes = os.environ["SLURM_STEP_NODELIST"]
        first = self.run(["scontrol", "show", "hostnames", nodes]).split()[0]
        return self.run(["sinfo", "-h", "--all", "--nodes", first, "-o", "%o"]).split()[0]
