"""Reading what Slurm prints. Other lines, such as banners, are passed over."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...store.batches import token_of_script

SQUEUE_FORMAT = "%i|%T|%e|%r|%j|>%o"
"""The script's path has the batch's token too, and stays when someone renames the job."""
SACCT_FORMAT = "JobID,State,End,Reason,JobName"

ENDINGS = {
    "COMPLETED": "",
    "CANCELLED": "cancelled outside gridlib",
    "FAILED": "the job failed",
    "TIMEOUT": "time limit reached",
    "OUT_OF_MEMORY": "out of memory",
    "PREEMPTED": "preempted",
    "NODE_FAIL": "its node failed",
    "BOOT_FAIL": "its node did not boot",
    "DEADLINE": "its deadline passed",
}
"""Slurm's final states, with their cause in words. Any other state counts as alive."""

LIMITS = {"TIMEOUT": "time", "OUT_OF_MEMORY": "memory"}

OWN_LINES = r"srun: |slurmstepd|\[\d{4}-\d\d-\d\dT[\d:.]+\] (error|fatal): "
"""How the lines begin that Slurm adds to a log after the program's last. 25.05 has a date."""

BEGUN = "gridlib: the log is"
"""The last line of a job's own log, once the supervisor has begun its work."""

_DUE_TO = {
    "TIME LIMIT": "TIMEOUT",
    "PREEMPT": "PREEMPTED",
    "NODE": "NODE_FAIL",
    "REQUEUE": "REQUEUED",
}
NEVER_STARTS = re.compile(
    r"DependencyNeverSatisfied|Partition(TimeLimit|NodeLimit|Config)|BadConstraints"
    r"|Invalid(Account|QOS)|(QOS|Account)NotAllowed|(QOS|Assoc)(Max\w+Per(Job|Node)|Min)"
    r"|launch.failed.requeued.held|JobHoldMaxRequeue|MaxMemPerLimit"
)
QUEUE_FULL = re.compile(
    r"MaxSubmitJob|GrpSubmitJob|Resource temporarily unavailable"
    r"|job queue full|temporarily unable to accept job"
)
TRANSIENT = re.compile(
    r"timed out|did not answer|Unable to contact|Connection (refused|reset)|Zero Bytes"
    r"|temporarily|Transport endpoint|Communication \w+ failure|standby mode",
    re.IGNORECASE,
)
UNCONFIGURED = re.compile(r"establish a configuration source|(open|stat)\w* .*slurm\.conf")
_JOB = re.compile(r"\s*(\d+)(?:_(\d+|\[[^\]]*\]?))?\|([A-Z_]+)[^|]*\|([^|]*)\|([^|]*)\|(.*)")


class JobRow(NamedTuple):
    array: str
    task: int | None
    """None for a plain job, or for what is left of an array whose tasks never started."""
    state: str
    ended: float | None
    reason: str
    token: str

    @property
    def id(self) -> str:
        return self.array if self.task is None else f"{self.array}_{self.task}"

    @property
    def alive(self) -> bool:
        return self.state not in ENDINGS


class JobDetails(NamedTuple):
    is_running: bool
    is_preempted: bool
    """Whether Slurm has chosen this run of the job, and not an earlier one."""
    may_requeue: bool
    restarts: int | None
    partition: str
    limit_s: int | None
    ends_at: float


def parse_jobs(reply: str) -> Iterator[JobRow]:
    """One JobRow for each task in squeue's or sacct's rows."""
    for match in filter(None, map(_JOB.fullmatch, reply.splitlines())):
        array, indices, state, end, reason, name = match.groups()
        ended = float(end) if end.isdecimal() else None
        reason = "" if reason == "None" else reason
        script = ""
        if "|>" in name:  # Only squeue gives it.
            name, _, script = name.rpartition("|>")
        token = token_of_script(script.strip()) or name.strip().replace("_", ".").rpartition(".")[2]
        for task in _tasks_in(indices):
            yield JobRow(array, task, state, ended, reason, token)


def _tasks_in(indices: str | None) -> Iterable[int | None]:
    """As in `7`, or `[0-2,4%1]`."""
    if indices is None:
        return [None]
    if indices.isdecimal():
        return [int(indices)]
    tasks: list[int] = []
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", indices.partition("%")[0]):
        tasks += range(int(first), int(last or first) + 1, int(step or 1))
    return tasks


def parse_submission(reply: str) -> tuple[str, str | None] | None:
    """The job id and cluster that `sbatch --parsable` printed, unless that is in any doubt."""
    pattern = r"^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?\s*$"
    found = re.findall(pattern, reply, re.MULTILINE)
    if len(found) != 1:
        return None
    ((job_id, cluster),) = found
    return job_id, cluster or None


def parse_config(reply: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+) *= (.*?)\s*$", reply, re.MULTILINE))


def max_array_size(config: dict[str, str]) -> int:
    limits = re.findall(r"max_array_tasks=(\d+)", config.get("SchedulerParameters", ""))
    return min(int(limit) for limit in [config.get("MaxArraySize", 1001), *limits])


def parse_gpus(reply: str) -> dict[str, int]:
    """The most GPUs on a node of each partition, from `sinfo -o %P|%G`. `*` is the default one."""
    most: dict[str, int] = {}
    for line in reply.splitlines():
        partition, _, gres = line.strip().partition("|")
        name = partition.rstrip("*")
        count = sum(map(int, re.findall(r"\bgpu:(?:[^:,(]+:)?(\d+)(?![\w.])", gres)))
        most[name] = max(count, most.get(name, 0))
        if partition.endswith("*"):
            most["*"] = most[name]
    return most


def parse_details(reply: str) -> JobDetails | None:
    """From `scontrol show job`. A key's first value counts, since a comment may look like one."""
    fields = dict(word.split("=", 1) for word in reversed(reply.split()) if "=" in word)
    if not fields:
        return None
    numbers = {key: int(value) for key, value in fields.items() if value.isdecimal()}
    return JobDetails(
        is_running=fields.get("JobState") == "RUNNING",
        is_preempted=numbers.get("PreemptTime", -1) >= numbers.get("StartTime", math.inf),
        may_requeue=fields.get("Requeue") == "1",
        restarts=numbers.get("Restarts"),
        partition=fields.get("Partition", ""),
        limit_s=_duration_s(fields.get("TimeLimit", "")),
        ends_at=numbers.get("EndTime", math.inf),
    )


def _duration_s(text: str) -> int | None:
    """Seconds in `[days-][hours:]minutes:seconds`. None for UNLIMITED and the like."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text.strip())
    if not match:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def ending_in_log(log: str) -> str | None:
    """The final state that Slurm's own lines in a job's log tell of."""
    if re.search(r"error: .*(oom.kill|exceeded memory limit|Out Of Memory)", log):
        return "OUT_OF_MEMORY"
    cancel = r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ (?:DUE (.*) )?\*\*\*"
    causes = re.findall(cancel, log)
    if not causes:
        return "FAILED" if re.search(r"srun: error: .* Exited with exit code", log) else None
    return next((state for word, state in _DUE_TO.items() if word in causes[-1]), "CANCELLED")
