"""Submitting what an Agenda holds, as it comes due. It needs none of the user's code."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from ..experiment.attempt.claim import this_host
from ..experiment.state import State
from ..status.refresh import refresh_to_act
from ..status.status import Status, stored
from ..status.workspace import Workspace
from ..store.agenda import Agenda, AgendaFolder
from ..store.batches import Batch
from ..text import some
from . import agenda as index
from .apply.guard import Guard
from .apply.submitter import Submitter
from .races.review import read_review, write_review

LONGEST_DELAY_S = 1800
IDLE_GUARDS = 3
"""Once more guards in a row have found nothing under way, they give up on what keeps failing."""


class Advance:
    """It serves one pass, under the store's lock. The caller writes the agenda."""

    def __init__(
        self, workspace: Workspace, folder: AgendaFolder, agenda: Agenda, guard: Guard
    ) -> None:
        self._workspace, self._store, self._folder = workspace, workspace.store, folder
        self._agenda, self._guard = agenda, guard

    def observe_all(self, unchanged: Iterable[Status] = ()) -> None:
        """Build the index afresh: of the grid's XPs, and of all others that they wait for."""
        agenda = self._agenda
        own = dict.fromkeys([*self._store.grid(self._folder.name).rows(), *agenda.held])
        candidates = [sig for choice in agenda.choices for sig in choice.candidates]
        # Those that are queued stay in the order in which they were submitted.
        sigs = dict.fromkeys([*agenda.queued, *own, *candidates])
        known = {status.xp.sig: status for status in unchanged}
        known |= {s.xp.sig: s for s in self._observed(sig for sig in sigs if sig not in known)}
        statuses = [known[sig] for sig in sigs]
        while more := {n for s in statuses for n in s.awaited} - {s.xp.sig for s in statuses}:
            statuses += self._observed(more)
        agenda.held, agenda.queued, agenda.paused, agenda.is_indexed = {}, {}, {}, True
        index.note(agenda, statuses, own.__contains__)
        # No pass will ever launch a candidate that the launch has left out.
        new = {s.xp.sig for s in statuses if s.state is State.NEW or s.is_deleted}
        if left_out := sorted(new.intersection(candidates)):
            agenda.choices = [own for own in agenda.choices if new.isdisjoint(own.candidates)]
            agenda.problems.append(
                f"`best()` has candidates that were not launched: {some(left_out)}. "
                "Launch the grid without patterns."
            )

    def observe(self, sigs: Iterable[str]) -> list[Status]:
        agenda = self._agenda
        statuses = self._observed(filter(agenda.awaits, sigs))
        grid = self._store.grid(self._folder.name)
        index.note(agenda, statuses, lambda sig: sig in agenda.held or grid.holds(sig))
        # The index misses a need that runs again, and what blocks another grid's XP.
        awaited = {sig for status in statuses if not status.is_done for sig in status.awaited}
        has_failure = any(s.is_done and s.state is not State.COMPLETED for s in statuses)
        is_blind = has_failure and not all(token for _, token in agenda.queued.values())
        if is_blind or not all(map(agenda.awaits, awaited)):
            agenda.is_indexed = False  # Until it is built again, every XP that ends leaves a mark.
            self._folder.write(agenda)
            self.observe_all()
        return statuses

    def decide_races(self) -> None:
        """Stop the paused XPs that have lost, and hold those that go on for `submit`."""
        agenda = self._agenda
        under_way = {*agenda.queued, *agenda.held}
        review = read_review(self._workspace, self._folder.name, [], under_way, agenda.paused)
        write_review(self._store, review)
        for status, halt in review.halts:
            halt.write(status.xp.files.halt_file)
        Submitter(self._workspace, self._guard).hold(review.go_on)
        if review.statuses:
            self.observe(status.xp.sig for status in review.statuses)

    def submit(self, room: int) -> None:
        """`room` is how many XPs to try first, if the site was full."""
        agenda, guard = self._agenda, self._guard
        agenda.errors.pop("submit", None)
        while sigs := index.due(agenda, self._has_started):
            sigs = sigs[: room if agenda.is_full else None]
            if not self._submit(sigs) and not agenda.queued and agenda.is_full and guard.batch:
                self._dismiss_guard()  # Under a very low limit, it has the only place.
                guard.was_asked_for = True
                self._submit(sigs[:1])
                guard.was_asked_for = False
                break
            if agenda.is_cancelled or not set(sigs).isdisjoint(index.ready(agenda)):
                break
            agenda.is_full, room = len(sigs) == room, room * 2

    def keep_guard(self) -> None:
        """One stays in the queue for as long as a later pass has work."""
        agenda, guard = self._agenda, self._guard
        if agenda.idle > IDLE_GUARDS and "submit" in agenda.errors and not agenda.queued:
            agenda.held = {}
        if agenda.is_cancelled or not index.has_work(agenda):
            self._dismiss_guard()
        elif not guard.is_aimed:
            delay_s = self._workspace.settings.grace_s * 2 ** min(agenda.idle, 16)
            guard.reserve(Batch.of(dict(agenda.launch)), min(delay_s, LONGEST_DELAY_S))
            tokens = {token for _, token in agenda.queued.values() if token} if guard.batch else ()
            guard.aim([batch for token in tokens if (batch := self._store.batch(token).read())])
        agenda.guard = guard.token
        if guard.was_asked_for or not index.has_work(agenda):
            cure = "If its resources are the cause, change them with the `guard` setting."
            error = f"The job that looks after this grid was refused: {guard.refusal}. {cure}"
            self._note_error("guard", guard.refusal and error)

    def _dismiss_guard(self) -> None:
        if self._guard.batch:  # Otherwise a crash here would look like the user's own cancel.
            self._agenda.guard = None
            self._folder.write(self._agenda)
        self._guard.dismiss()

    def _submit(self, sigs: Collection[str]) -> bool:
        """False if the scheduler took none of them."""
        agenda, guard, batches = self._agenda, self._guard, defaultdict(list)
        for status in self.observe(sigs):  # The index only says where to look.
            if status.is_unsubmitted and not status.awaited and (batch := status.facts.batch):
                batches[batch.token].append(status)
        if batches and self.is_cancelled():
            return False
        if len(agenda.held) > len(sigs):
            guard.reserve(Batch.of(dict(agenda.launch)))
        submitter = Submitter(self._workspace, guard)
        for waiting in batches.values():
            if not submitter.is_full:
                submitter.top_up(waiting)
        after = [submitter.status_after(status) for own in batches.values() for status in own]
        index.note(agenda, [status for status in after if status.alive], lambda _: True)
        agenda.is_full = submitter.is_full
        refusal = " ".join("".join(submitter.refusals[:1]).split()).rstrip(".")
        cure = (
            "If nodes may not submit jobs, keep a watch open, or have the login node run "
            f"`gridlib advance {self._folder.name}`."
        )
        self._note_error("submit", refusal and f"On {this_host()}, {refusal}. {cure}")
        return any(status.alive for status in after)

    def is_cancelled(self) -> bool:
        """Whether the user has cancelled the guard, as `scancel --me` does."""
        if self._guard.was_cancelled():
            self._agenda.is_cancelled = True
            error = "The job that looks after this grid was cancelled, so nothing more will start."
            self._note_error("cancel", f"{error} To go on, launch the grid again.")
        return self._agenda.is_cancelled

    def _note_error(self, part: str, error: str | None) -> None:
        self._agenda.errors.pop(part, None)
        self._agenda.errors |= {part: error} if error else {}

    def _observed(self, sigs: Iterable[str]) -> list[Status]:
        return refresh_to_act(self._workspace, [stored(self._store, sig) for sig in sigs])

    def _has_started(self, sig: str) -> bool:
        files = self._store.xp(sig)
        return not (record := files.record_if_readable()) or files.has_attempt(record.after + 1)
