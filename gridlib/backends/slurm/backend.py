"""Jobs on a Slurm cluster, as job arrays whose name carries their batch's token."""

import contextlib
import dataclasses
import functools
import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from ...errors import SchedulerError, UsageError
from ...experiment.attempt.claim import this_host
from ...experiment.resources import SlurmConfig, warning_signal
from ...experiment.state import State
from ...secrets import file_mode
from ...settings import Settings
from ...store.batches import TOKEN_PATTERN, Batch
from ...store.files import last_line, read_tail, replace_file
from ...store.layout import Store
from ...text import brief, count
from ...worker.task import worker_arguments, worker_python_path
from ..base import Finding, Gone, JobReport, QueueFull, Ticket, TryAgain
from . import checkup, replies, variables
from .commands import Slurm
from .guard_options import guard_config
from .options import sbatch_options
from .replies import JobRow
from .setup import setup_lines

if TYPE_CHECKING:
    from .executor import ArrayExecutor

_ON_A_NODE = ("RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED", "STOPPED", "STAGE_OUT")


class SlurmBackend:
    name = "slurm"
    title = "Slurm"
    requeues, has_workers, has_guards, interval_s = True, False, True, (2.0, 30.0)

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._timeout_s = settings.slurm_timeout_s
        self._slurm = Slurm(self._timeout_s)

    @functools.cached_property
    def config(self) -> dict[str, str]:
        try:
            return self._slurm.config()
        except SchedulerError as error:
            raise SchedulerError(
                f"Slurm does not answer: {error}\nTry again later. To run on this very machine, "
                "pass --backend local."
            ) from None

    def is_configured(self) -> bool:
        if not variables.is_installed():
            return False
        try:
            return bool(self.config)
        except SchedulerError as error:
            if replies.means_unconfigured(str(error)) and "SLURM_CONF" not in os.environ:
                return False
            raise

    def max_batch_size(self) -> int:
        if size := replies.max_array_size(self.config):
            return size
        raise SchedulerError("This cluster allows no job arrays (MaxArraySize=0).")

    def node_count(self, resources: SlurmConfig) -> int:
        options = sbatch_options(resources, self._slurm.node_gpus)
        return max(map(int, re.findall("[0-9]+", str(options.get("nodes")))), default=1)

    def preview(self, batch: Batch, resources: SlurmConfig) -> tuple[list[str], str]:
        for path in (str(self._store.root), batch.cwd):
            if "\\" in path or not path.isprintable():
                raise UsageError(
                    f"Slurm cannot take the path {path!r}, which has a backslash or a control "
                    "character. Rename that folder."
                )
        if taken := [
            word for word in resources.srun_args if re.match(r"--(output|input)|-[oi]", word)
        ]:
            raise UsageError(
                f"gridlib needs srun's input and output, and keeps the logs itself. Remove "
                f"{taken[0]} from `srun_args`."
            )
        notes = []
        if resources.gpus and resources.gpu_syntax == "none":
            notes += [
                f'gpus={resources.gpus} is not asked for, since the setting gpu_syntax is "none".'
            ]
        return notes, self._executor(batch, resources, None).script(self._command(batch, resources))

    def submit(self, batch: Batch, resources: SlurmConfig, after: Batch | None) -> str:
        folder = self._store.batch(batch.token)
        executor = self._executor(batch, resources, after)
        script = executor.script(self._command(batch, resources))
        replace_file(folder.script_file, script.encode(), mode=file_mode(batch.resources))
        batch.site = self.config.get("ClusterName")
        if cluster := resources.sbatch.get("clusters") or os.environ.get("SBATCH_CLUSTERS"):
            batch.cluster = str(cluster)  # So that the job is found even if its id never arrives.
            folder.write(batch)
        try:
            reply = executor.submit_script(folder.script_file, self._slurm, batch)
            accepted = replies.parse_submission(reply)
            if accepted is None:
                raise SchedulerError(f"sbatch printed no clear job id: {reply.strip()}")
        except SchedulerError as error:
            accepted = self._accepted_after_all(batch, str(error))
        batch.job_id, batch.cluster = accepted
        folder.write(batch)
        return f"Submitted {count(len(batch.sigs))} as job array {batch.job_id} (backend: slurm)."

    def guard_resources(self, of_xps: SlurmConfig) -> SlurmConfig:
        try:
            return guard_config(of_xps, self._settings.guard)
        except UsageError as error:
            raise UsageError(f"In the `guard` setting of {self._settings.root}: {error}") from None

    def submit_guard(self, batch: Batch, resources: SlurmConfig, delay_s: int) -> None:
        name = f"{batch.grid}.guard"
        sbatch = {"job-name": name, **resources.sbatch, "begin": f"now+{delay_s}"}
        self.submit(batch, dataclasses.replace(resources, sbatch=sbatch), None)

    def aim_guard(self, guard: Batch, after: Sequence[Batch]) -> None:
        own = (
            batch for batch in after if (batch.backend, batch.cluster) == (self.name, guard.cluster)
        )
        if arrays := [batch.job_id for batch in own if batch.job_id]:
            Slurm(self._timeout_s, guard.cluster).start_after(str(guard.job_id), arrays)

    def poll(self, tickets: Sequence[Ticket]) -> list[JobReport | None]:
        return self._ask(tickets, lambda slurm, own: slurm.queue({t.batch.uid for t in own}))

    def explain(self, jobs: Sequence[Gone]) -> list[JobReport | None]:
        def accounts(slurm: Slurm, own: list[Ticket]) -> list[JobRow]:
            with contextlib.suppress(SchedulerError):  # Many sites keep no accounts.
                if arrays := {id for t in own for id in (t.batch.job_id, *t.arrays) if id}:
                    batches = {t.batch.job_id: t.batch for t in own if not t.arrays}
                    ended = (job for job in slurm.accounts(arrays) if not job.alive)
                    return [_if_renamed(job, batches.get(job.array)) for job in ended]
            return []

        told = iter(self._ask([job.ticket for job in jobs if not job.report], accounts))
        reports = (job.report or next(told) or self._hidden(job.ticket.batch) for job in jobs)
        return list(map(_with_its_cause, jobs, map(_with_its_log, jobs, reports)))

    def examine(self, resources: SlurmConfig) -> Iterable[Finding]:
        return checkup.examine(self._slurm, self.config, resources)

    def cures(self, refusal: str) -> list[str]:
        return checkup.cures(refusal)

    def _hidden(self, batch: Batch) -> JobReport | None:
        """For a job that this user cannot see from here, and that so may well be alive."""
        if batch.site and not batch.cluster and batch.site != self.config.get("ClusterName"):
            return JobReport(State.UNKNOWN, (), f"its job is on cluster {batch.site}")
        if batch.uid != os.getuid() and "jobs" in self.config.get("PrivateData", ""):
            return JobReport(State.UNKNOWN, (), f"Slurm hides the jobs of {batch.user}")
        return None

    def cancel(self, jobs: Sequence[tuple[Batch, str]]) -> None:
        by_cluster = defaultdict(list)
        for batch, job_id in jobs:
            by_cluster[batch.cluster].append(job_id)
        for cluster, job_ids in by_cluster.items():
            Slurm(self._timeout_s, cluster).cancel(job_ids)

    def _ask(
        self, tickets: Sequence[Ticket], query: Callable[[Slurm, list[Ticket]], Iterable[JobRow]]
    ) -> list[JobReport | None]:
        """Jobs are known by their token, so an id that Slurm has reused is never taken for ours."""
        by_cluster = defaultdict(list)
        for ticket in tickets:
            by_cluster[ticket.batch.cluster].append(ticket)
        jobs: dict[tuple[str, int | None], list[JobRow]] = defaultdict(list)
        for cluster, asked in by_cluster.items():
            for job in query(Slurm(self._timeout_s, cluster), asked):
                jobs[job.token, job.task].append(job)
        reports: list[JobReport | None] = []
        for batch, index, arrays in tickets:
            own = jobs.get((batch.token, index)) or [
                job._replace(task=index) for job in jobs.get((batch.token, None), [])
            ]
            own = [job for job in own if job.array in arrays] if arrays else own
            reports.append(_report(own) if own else None)
        return reports

    def _accepted_after_all(self, batch: Batch, error: str) -> tuple[str, str | None]:
        try:
            (report,) = self.poll([Ticket(batch, 0)])
        except SchedulerError:
            raise SchedulerError(
                f"{error}\nWhether Slurm took the job is unknown. Launching again is safe."
            ) from None
        if report is None and replies.means_queue_full(error):
            raise QueueFull(error)
        if report is None:
            raise TryAgain(error) if replies.means_transient(error) else SchedulerError(error)
        return report.job_ids[0].partition("_")[0], batch.cluster

    def _executor(
        self, batch: Batch, resources: SlurmConfig, after: Batch | None
    ) -> "ArrayExecutor":
        from .executor import ArrayExecutor  # submitit is slow to import.

        folder = self._store.batch(batch.token)
        options = {"chdir": batch.cwd} | sbatch_options(resources, self._slurm.node_gpus)
        throttle = f"%{resources.array_parallelism}" if resources.array_parallelism else ""
        options["array"] = f"0-{batch.job_of(len(batch.sigs) - 1) if batch.sigs else 0}{throttle}"
        options["job-name"] = f"{options.get('job-name', batch.grid)}.{batch.token}"
        # Slurm fills in `%a`, which makes this `Store.job_log`.
        options["output"] = str(folder.path).replace("%", "%%") + "/%a.log"
        options["open-mode"] = "append"
        if after and throttle:  # Side by side, each array would take the whole allowance.
            waits = [options.get("dependency"), f"afterany:{after.job_id}"]
            options["dependency"] = ",".join(str(wait) for wait in waits if wait)
        setup = [f"trap '' {warning_signal(resources).name}", "export SLURM_EXPORT_ENV=ALL"]
        if batch.host != this_host():  # A pass on a node submits in the launcher's place.
            setup.append(f"export SLURM_SUBMIT_HOST={shlex.quote(batch.host)}")
        if path := worker_python_path(batch):
            setup.append(f"export PYTHONPATH={shlex.quote(path)}")
        return ArrayExecutor(folder.path, options, [*setup, *setup_lines(resources)])

    def _command(self, batch: Batch, resources: SlurmConfig) -> str:
        # The supervisor needs Slurm's commands, which a container prefix would hide from it.
        plain = resources.python and len(resources.python.split()) == 1
        python = resources.python if plain else shlex.quote(sys.executable)
        arguments = worker_arguments("job" if batch.sigs else "guard", self._store, batch.token)
        return f"exec {python} {shlex.join(arguments)}"


def _report(jobs: Sequence[JobRow]) -> JobReport:
    """Of several jobs for one XP, the one that matters: on a node, else alive, else the latest."""
    job, others = jobs[0], []
    if jobs[1:]:
        job = max(jobs, key=lambda job: (job.state in _ON_A_NODE, job.alive, int(job.array)))
        others = [other.id for other in jobs if other.alive and other is not job]
    state, note, never_starts = _reading(job.state, job.reason)
    if job.alive:
        return JobReport(state, (job.id, *others), note, None, None, never_starts)
    return JobReport(state, (job.id, *others), note, replies.LIMITS.get(job.state), job.ended)


def _if_renamed(job: JobRow, batch: Batch | None) -> JobRow:
    """The accounts have no script. An id counts if no other batch has it, and it is not too old."""
    is_ours = (
        batch and not TOKEN_PATTERN.fullmatch(job.token) and (job.ended or 0) >= int(batch.created)
    )
    return job._replace(token=batch.token) if batch and is_ours else job


def _with_its_log(job: Gone, report: JobReport | None) -> JobReport | None:
    """Slurm's lines in the log fill in for the accounts, which also miss some lacks of memory."""
    state = report and report.state
    if not job.log or state is State.UNKNOWN or (state is State.COMPLETED and job.ticket.arrays):
        return report
    logged = replies.ending_in_log(read_tail(job.log)) or ""
    says_more = logged == "OUT_OF_MEMORY" or state in (None, State.COMPLETED)
    if says_more and logged in replies.ENDINGS:
        state, cause, _ = _reading(logged, "")
        report = JobReport(state, (), cause, replies.LIMITS.get(logged))
    return report


def _with_its_cause(job: Gone, report: JobReport | None) -> JobReport | None:
    """A job that has failed before its attempt says why in its log. If that is silent, or says
    that an attempt began, the file system is still hiding something."""
    if not report or report.note != replies.ENDINGS["FAILED"] or job.has_begun:
        return report
    said = last_line(job.log, replies.OWN_LINES) if job.log else ""
    if not said or said.startswith(replies.BEGUN):
        return report._replace(awaits_record=True)
    return report._replace(note=brief(said.removeprefix("gridlib: ")))


@functools.lru_cache
def _reading(word: str, reason: str) -> tuple[State, str, bool]:
    """Of Slurm's state and reason: ours, a note, and whether the job can never start."""
    if word in replies.ENDINGS:
        state = State[word] if word in ("COMPLETED", "CANCELLED") else State.FAILED
        return state, replies.ENDINGS[word], False
    state = State.RUNNING if word in _ON_A_NODE else State.PENDING
    unusual = "" if word in ("PENDING", "RUNNING") else word.lower()
    reason = reason if state is State.PENDING else ""
    return state, ": ".join(filter(None, [unusual, reason])), replies.never_starts(reason)
