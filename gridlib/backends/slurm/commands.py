"""Running Slurm's commands: with a time limit, and unswayed by the user's display settings."""

import contextlib
import os
import shlex
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ...errors import SchedulerError
from ...experiment.resources import ACTIVATED, GPU_VARIABLES
from ..base import if_visible
from . import replies, variables
from .replies import JobRow

_OF_THE_SITE = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")
_GPUS = (*GPU_VARIABLES, "GPU_DEVICE_ORDINAL")
_OF_A_JOB = ("SLURM_", "SLURMD_", "SRUN_", "SUBMITIT_", "PMI_", "PMIX_", ACTIVATED, *_GPUS)
_FILTERS = ("SQUEUE_", "SACCT_", "SCANCEL_", "SINFO_", "SCONTROL_")
_IDS_A_CALL = 2000


def login_environment() -> dict[str, str]:
    """The environment, less what an allocation that this process runs in has put there."""
    if "SLURM_JOB_ID" not in os.environ:
        return dict(os.environ)
    return {k: v for k, v in os.environ.items() if k in _OF_THE_SITE or not k.startswith(_OF_A_JOB)}


class Slurm:
    def __init__(self, timeout_s: float, cluster: str | None = None) -> None:
        self._timeout_s = timeout_s
        self._cluster = [f"--clusters={cluster}"] if cluster else []
        self._sinfo = ""

    def run(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, cwd: str | None = None
    ) -> str:
        """The command's output. Raises SchedulerError with Slurm's own message."""
        if env is None:
            env = {k: v for k, v in login_environment().items() if not k.startswith(_FILTERS)}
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

    def config(self) -> dict[str, str]:
        return replies.parse_config(self.run(["scontrol", "show", "config"]))

    def node_gpus(self, partition: str | None) -> int:
        return replies.node_gpus(self.gres(), partition or os.environ.get("SBATCH_PARTITION"))

    def gres(self) -> str:
        try:
            self._sinfo = self._sinfo or self.run(["sinfo", "-h", "--all", "-o", "%P|%G"])
        except SchedulerError as error:
            raise SchedulerError(
                f"sinfo does not say how many GPUs a node has: {error}\nSet `gpus_per_node`."
            ) from None
        return self._sinfo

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

    def requeues_preempted(self, partition: str) -> bool:
        return "REQUEUE" in self.run(["sinfo", "-h", "-p", partition, "-o", "%M"])

    def first_address_of_step(self) -> str:
        nodes = os.environ["SLURM_STEP_NODELIST"]
        first = self.run(["scontrol", "show", "hostnames", nodes]).split()[0]
        return self.run(["sinfo", "-h", "--all", "--nodes", first, "-o", "%o"]).split()[0]

    def submit_again(self, script: Path, index: int, after: str) -> None:
        """One task of an array's script, as a new job that follows the job `after`."""
        lines = script.read_text("utf-8").splitlines()
        flags = [shlex.split(line)[1] for line in lines if line.startswith("#SBATCH --")]
        flags += [f"--array={index}", f"--dependency=afterany:{after}"]
        env = {k: v for k, v in login_environment().items() if k != "SBATCH_WAIT"}
        self.run(["sbatch", *flags, str(script)], env, if_visible(os.environ["SLURM_SUBMIT_DIR"]))

    def start_after(self, job_id: str, arrays: Sequence[str]) -> None:
        dependency = f"Dependency=afterany:{':'.join(arrays)}"
        self.run(["scontrol", "update", f"JobId={job_id}", dependency, "StartTime=now"])

    def requeue(self, job_id: str) -> None:
        self.run(["scontrol", "requeue", job_id])


IN_A_JOB = Slurm(timeout_s=20)
"""A job that is about to end cannot wait long."""


def present_job() -> replies.JobDetails | None:
    """The one that this process runs in. None if Slurm does not answer."""
    command = ["scontrol", "--oneliner", "show", "job", variables.job_id()]
    with contextlib.suppress(SchedulerError):
        return replies.parse_details(IN_A_JOB.run(command))
    return None
