"""Finding each XP's true state: from its own records first, and from its scheduler if need be."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from ..backends.base import Backend, Report
from ..backends.slurm import replies
from ..errors import SchedulerError
from ..experiment.claim import holder_lives, silence_s
from ..experiment.state import State
from ..progress import tracked
from ..store.files import last_line, read_tail
from ..store.layout import Store
from .reader import FINAL, Reader, set_as_attempt_ended, ticket_of
from .sheep import Sheep


class Observer(Reader):
    def __init__(self, store: Store, backends: Mapping[str, Backend], grace_s: float) -> None:
        super().__init__(store)
        self._backends = backends
        self._grace_s = grace_s

    def observe(
        self, sheeps: Collection[Sheep], thorough: bool = False, to_show: bool = False
    ) -> None:
        """Bring `sheeps` up to date, with one query to each scheduler at most.

        If one does not answer, its XPs keep their last known state and SchedulerError is raised.
        `thorough` also asks about XPs that ended badly, in case someone has requeued their job.
        `to_show` does not read a record again whose stamp is the same, though NFS may lag there.
        """
        self.forget_batches()
        doubtful, needed = defaultdict(list), set()
        for sheep in tracked(sheeps, "Observing"):
            settled = not thorough and sheep.is_done()
            if settled and sheep.xp._files.record_stamp() == sheep._record_stamp:
                continue
            known = not (to_show and self._is_still_queued(sheep)) and self.read(sheep, to_show)
            if sheep._batch and (not known or (thorough and _could_be_requeued(sheep))):
                doubtful[sheep._batch.backend].append(sheep)
                if not known:
                    needed.add(sheep._batch.backend)
        failure = None
        for name, group in doubtful.items():
            try:
                self._ask(self._backends[name], group)
            except SchedulerError as error:
                # A store that was copied off its cluster has no job here that could be requeued.
                if name in needed or self._backends[name].is_configured():
                    failure = error
        if failure:
            raise failure

    def _ask(self, backend: Backend, sheeps: Sequence[Sheep]) -> None:
        tickets = [ticket_of(sheep) for sheep in sheeps]
        try:
            reports = backend.poll(tickets)
        except SchedulerError:
            for sheep in sheeps:
                if not sheep._last_seen_alive and not self.read(sheep):
                    sheep._set(State.UNKNOWN, "the scheduler does not answer")
            raise
        silent: list[Sheep] = []
        relaunched: list[Sheep] = []
        for sheep, ticket, report in zip(sheeps, tickets, reports, strict=True):
            sheep._report = report
            if report and report.alive:
                self._judge_alive(sheep, report)
            # The job may have written its outcome since the records were read.
            elif not self.read(sheep):
                (silent if ticket_of(sheep).batch is ticket.batch else relaunched).append(sheep)
        unexplained = [s for s in silent if not s._report and _was_accepted(s)]
        if unexplained:
            explanations = backend.explain([ticket_of(sheep) for sheep in unexplained])
            for sheep, report in zip(unexplained, explanations, strict=True):
                sheep._report = report
        for sheep in silent:
            self._judge_gone(sheep)
        if relaunched:  # By another command, meanwhile: what was heard is about their former jobs.
            self.observe(relaunched)

    def _judge_alive(self, sheep: Sheep, report: Report) -> None:
        own, on_a_node = sheep._own_attempt, report.state is State.RUNNING
        if own and own.outcome in FINAL and on_a_node:
            return  # The job is only winding down.
        sheep.job_id = report.job_ids[0]
        packed = sheep._batch and sheep._batch.per_job > 1
        if (
            packed
            and sheep._cancelled
            and not (on_a_node and own and holder_lives(sheep.xp._files, own))
        ):
            sheep._set(State.CANCELLED)  # Its job goes on for the others.
        elif packed and on_a_node and (not own or own.outcome):
            self._set_alive(sheep, State.PENDING, "waiting for its turn in its job")
        else:
            requeued = f"{own.cause}, requeued" if own and own.outcome == "requeued" else ""
            self._set_alive(sheep, report.state, requeued or report.note)

    def _judge_gone(self, sheep: Sheep) -> None:
        """The state of an XP whose job is gone and has recorded no final outcome."""
        batch, report, own = ticket_of(sheep).batch, sheep._report, sheep._own_attempt
        if sheep._cancelled:
            sheep._set(State.CANCELLED)
        elif sheep._fresh_attempt and not own:
            set_as_attempt_ended(sheep, sheep._fresh_attempt)
        elif not own and (batch.backend == "local" or not (report or _was_accepted(sheep))):
            sheep._set(State.WAITING, batch.refusal)
        elif report and report.state is State.UNKNOWN:
            sheep._set(State.UNKNOWN, report.note)
        elif ending := self._ending(sheep):
            sheep._set(*ending)
            self._keep_verdict(sheep)
        else:
            signs = [batch.created, sheep._last_seen_alive, (report and report.ended) or 0]
            signs += [time.time() - silence_s(sheep.xp._files, own)] if own else []
            if time.time() - max(signs) < self._grace_s:
                sheep._set(State.UNKNOWN, "its job is gone; waiting for its record")
            else:
                sheep._set(State.LOST, "its job is gone and left no outcome")
                self._keep_verdict(sheep)

    def _ending(self, sheep: Sheep) -> tuple[State, str, str | None] | None:
        report, own, log = sheep._report, sheep._own_attempt, sheep.log
        if sheep._foreign and report and report.state is State.COMPLETED:
            return State.COMPLETED, "", None  # A program that calls exit(0) leaves Dora no result.
        if sheep._foreign and sheep._foreign.error:
            return State.FAILED, sheep._foreign.error, None
        logged = replies.ending_in_log(read_tail(log)) if log else None
        if report and report.state is not State.COMPLETED and logged != "OUT_OF_MEMORY":
            state, cause, limit = report.state, report.note, report.limit
        elif logged in replies.ENDINGS:
            state = State.CANCELLED if logged == "CANCELLED" else State.FAILED
            cause, limit = replies.ENDINGS[logged], replies.LIMITS.get(logged)
        else:
            return (State.FAILED, own.cause, own.limit) if own and own.outcome else None
        if limit and not own and ticket_of(sheep).batch.per_job > 1:
            return state, f"its job ended before its turn: {cause}", limit
        if log and cause == replies.ENDINGS["FAILED"] and not own:
            cause = last_line(log, replies.OWN_LINES) or cause
        return state, cause, limit


def _was_accepted(sheep: Sheep) -> bool:
    return bool(ticket_of(sheep).batch.job_id or sheep._own_attempt)


def _could_be_requeued(sheep: Sheep) -> bool:
    batch = ticket_of(sheep).batch  # A packed job that is requeued runs only what is unfinished.
    return batch.backend == "slurm" and batch.per_job == 1 and not sheep._alive
