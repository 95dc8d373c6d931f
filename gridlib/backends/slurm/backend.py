"""Jobs on a Slurm cluster, as job arrays whose name carries their batch's token."""

import contextlib
import dataclasses
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ...errors import SchedulerError, UsageError
from ...experiment.resources import SlurmConfig
from ...experiment.state import State
from ...secrets import file_mode
from ...settings import Settings
from ...store.batches import Batch
from ...store.files import replace_file
from ...store.layout import Store
from ...text import count
from ..base import Backend, Finding, Gone, JobReport, QueueFull, Ticket, TryAgain
from . import checkup, replies, variables
from .commands import Slurm
from .guard_options import guard_config
from .options import array_options, sbatch_options
from .replies import JobRow
from .reports import reports_on, with_its_log, with_token_of
from .setup import job_command, setup_lines

if TYPE_CHECKING:
    from .executor import ArrayExecutor


class SlurmBackend(Backend):
    name = "slurm"
    title = "Slurm"
    requeues = True
    has_workers = False
    has_guards = True
    interval_s = (2.0, 30.0)

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._slurm = self._on(None)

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
            if replies.UNCONFIGURED.search(str(error)) and "SLURM_CONF" not in os.environ:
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
        for word in resources.srun_args:
            if re.match(r"--(output|input)|-[oi]", word):
                raise UsageError(
                    f"gridlib needs srun's input and output, and keeps the logs itself. Remove "
                    f"{word} from `srun_args`."
                )
        notes = []
        if resources.gpus and resources.gpu_syntax == "none":
            cause = 'the setting gpu_syntax is "none"'
            notes.append(f"gpus={resources.gpus} is not asked for, since {cause}.")
        executor = self._executor(batch, resources, None)
        return notes, executor.script(job_command(self._store, batch, resources))

    def submit(self, batch: Batch, resources: SlurmConfig, after: Batch | None) -> str:
        folder = self._store.batch(batch.token)
        executor = self._executor(batch, resources, after)
        script = executor.script(job_command(self._store, batch, resources))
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
        beside = [b for b in after if b.backend == self.name and b.cluster == guard.cluster]
        if arrays := [batch.job_id for batch in beside if batch.job_id]:
            self._on(guard.cluster).start_after(str(guard.job_id), arrays)

    def poll(self, tickets: Sequence[Ticket]) -> list[JobReport | None]:
        rows = []
        for cluster, asked in _by_cluster(tickets).items():
            rows += self._on(cluster).queue({ticket.batch.uid for ticket in asked})
        return reports_on(tickets, rows)

    def explain(self, jobs: Sequence[Gone]) -> list[JobReport | None]:
        rows = []
        for cluster, asked in _by_cluster(job.ticket for job in jobs if not job.report).items():
            with contextlib.suppress(SchedulerError):  # Many sites keep no accounts.
                rows += self._ended_in_accounts(cluster, asked)
        accounted = reports_on([job.ticket for job in jobs], rows)
        return [
            with_its_log(job, job.report or report or self._hidden(job.ticket.batch))
            for job, report in zip(jobs, accounted, strict=True)
        ]

    def cancel(self, jobs: Sequence[tuple[Batch, str]]) -> None:
        by_cluster = defaultdict(list)
        for batch, job_id in jobs:
            by_cluster[batch.cluster].append(job_id)
        for cluster, job_ids in by_cluster.items():
            self._on(cluster).cancel(job_ids)

    def examine(self, resources: SlurmConfig) -> Iterable[Finding]:
        return checkup.examine(self._slurm, self.config, resources)

    def _on(self, cluster: str | None) -> Slurm:
        return Slurm(self._settings.slurm_timeout_s, cluster)

    def _ended_in_accounts(self, cluster: str | None, tickets: list[Ticket]) -> list[JobRow]:
        batches = {t.batch.job_id: t.batch for t in tickets if not t.arrays}
        arrays = {array for t in tickets for array in (t.batch.job_id, *t.arrays) if array}
        rows = self._on(cluster).accounts(arrays) if arrays else []
        return [with_token_of(batches.get(row.array), row) for row in rows if not row.alive]

    def _hidden(self, batch: Batch) -> JobReport | None:
        """For a job that this user cannot see from here, and that so may well be alive."""
        if batch.site and not batch.cluster and batch.site != self.config.get("ClusterName"):
            return JobReport(State.UNKNOWN, (), f"its job is on cluster {batch.site}")
        if batch.uid != os.getuid() and "jobs" in self.config.get("PrivateData", ""):
            return JobReport(State.UNKNOWN, (), f"Slurm hides the jobs of {batch.user}")
        return None

    def _accepted_after_all(self, batch: Batch, error: str) -> tuple[str, str | None]:
        try:
            (report,) = self.poll([Ticket(batch, 0)])
        except SchedulerError:
            raise SchedulerError(
                f"{error}\nWhether Slurm took the job is unknown. Launching again is safe."
            ) from None
        if report:
            return report.job_ids[0].partition("_")[0], batch.cluster
        if replies.QUEUE_FULL.search(error):
            raise QueueFull(error)
        raise TryAgain(error) if replies.TRANSIENT.search(error) else SchedulerError(error)

    def _executor(
        self, batch: Batch, resources: SlurmConfig, after: Batch | None
    ) -> "ArrayExecutor":
        from .executor import ArrayExecutor  # submitit is slow to import.

        folder = self._store.batch(batch.token).path
        options = sbatch_options(resources, self._slurm.node_gpus)
        options = array_options(options, batch, folder, resources.array_parallelism, after)
        return ArrayExecutor(folder, options, setup_lines(batch, resources))


def _by_cluster(tickets: Iterable[Ticket]) -> dict[str | None, list[Ticket]]:
    groups = defaultdict(list)
    for ticket in tickets:
        groups[ticket.batch.cluster].append(ticket)
    return groups
