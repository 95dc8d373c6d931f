"""Making a declared grid true: observe, plan, apply."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..code.snapshots import written_by_jobs
from ..errors import StoreError
from ..experiment.foreground import share
from ..experiment.identity import Registry
from ..experiment.resources import SlurmConfig, fingerprint
from ..experiment.state import FAILURES, State
from ..explore.launcher import Herd
from ..explore.patterns import select
from ..progress import tracked
from ..store.trash import new_stamp, set_aside
from .drift import Drift, drift_error, find_drift, keep, updated_record
from .farm import CANCEL_PATIENCE_S, Farm
from .flock import Flock
from .planner import (
    Plan,
    SubmitRules,
    Wanted,
    has_other_resources,
    is_cancellable,
    plan_cancel,
    plan_launch,
)
from .sheep import Sheep
from .shipping import Shipment
from .submitter import Submitter
from .wording import count, describe_plan


@dataclass
class Request:
    rules: SubmitRules
    patterns: Sequence[str] = ()
    states: frozenset[State] = frozenset()
    cancel: bool = False
    clear: bool = False
    on_drift: str | None = None

    @property
    def narrowed(self) -> bool:
        return bool(self.patterns or self.states)


class Grid:
    """One command's dealings with a grid. With no name, with XPs that belong to none."""

    def __init__(self, farm: Farm, herd: Herd, name: str | None, request: Request) -> None:
        self._farm = farm
        self._herd = herd
        self._name = name
        self._folder = farm.store.grid(name) if name is not None else None
        self._request = request
        self._submitter = Submitter(farm)
        self._shipment: Shipment | None = None
        self._old_failures: set[str] = set()
        self.rows: dict[int, Wanted] = {}
        """The chosen XPs, by their row in the full table."""

    @property
    def sheeps(self) -> list[Sheep]:
        return [wanted.sheep for wanted in self.rows.values()]

    @property
    def refusals(self) -> list[str]:
        return self._submitter.refusals

    def settle(self) -> None:
        """Give the XPs their signatures, without observing them."""
        self._choose(Registry(self._farm.store))

    def preview(self, verbose: bool = False) -> tuple[Plan, str]:
        """The plan, and its wording. Changes nothing."""
        plan = self._plan()
        notes, scripts = self._prepare(plan)
        backend = self._farm.backend().name if plan.launch else None
        return plan, "\n".join(
            [describe_plan(plan, backend), *notes, *(scripts if verbose else [])]
        )

    def init(self) -> None:
        """Give the chosen XPs their folders, so that their signatures can be looked up."""
        with self._farm.lock():
            self._choose(registry := Registry(self._farm.store))
            if registry.new_aliases:
                self._farm.store.add_aliases(registry.new_aliases)
            for xp in (sheep.xp for sheep in self.sheeps):
                if not xp._files.record_stamp():
                    xp._files.write_record(xp._new_record(), None)
                share(xp)

    def apply(self, ask: Callable[[str], bool] | None = None, above: int = 0) -> bool:
        """Plan and apply. False if `ask` said no. With `above`, it is asked only of so many XPs."""
        approved = None
        if ask:  # Outside the lock: a question can stay open for hours.
            shown, text = self.preview()
            approved = shown.actions()
            due = len(shown.launch) > above if above else approved or shown.unlink
            if due and not ask(text):
                return False
        with self._farm.lock():
            plan = self._plan()
            if approved is not None and not plan.actions() <= approved:
                raise StoreError("The grid's XPs changed while you were deciding. Run it again.")
            for note in self._prepare(plan)[0]:
                self._farm.say(note)
            failed = {sheep.xp.sig for sheep in self.sheeps if sheep._state in FAILURES}
            self._old_failures = failed - {launch.wanted.sheep.xp.sig for launch in plan.launch}
            self._apply(plan)
        if self._request.cancel:
            self._farm.await_gone(plan.cancel, CANCEL_PATIENCE_S)
        self._farm.observer.reread(list(set(plan.cancel) - {x.wanted.sheep for x in plan.launch}))
        return True

    def resume(self, sigs: Mapping[int, str], failed: Collection[str]) -> None:
        """Take up the rows of a watch that was cut off, whatever the explorer declares by now."""
        self.settle()
        declared = {wanted.sheep.xp.sig: wanted for wanted in self.rows.values()}
        self.rows = {
            row: declared.get(sig) or Wanted(self._farm.stored_sheep(sig), SlurmConfig(), 0, "")
            for row, sig in sigs.items()
        }
        self._old_failures = set(failed)
        self._farm.observe_to_show(self.sheeps)

    def flock(self) -> Flock:
        return Flock(self._farm, self._submitter, self._name, self.sheeps, self._old_failures)

    def stray_files(self) -> list[Path]:
        """What jobs have saved under relative paths, and so in this launch's snapshot."""
        snapshot = self._shipment and self._shipment.snapshot
        return written_by_jobs(self._farm.store, snapshot) if snapshot else []

    def _choose(self, registry: Registry) -> None:
        declared = list(self._herd.declared.values())
        for item in tracked(declared, "Planning"):
            registry.settle(item.xp)
        rows = select({row: item.xp for row, item in enumerate(declared)}, self._request.patterns)
        resources = {id(item.slurm): item.slurm for item in declared}  # Usually a few.
        asked = {key: fingerprint(slurm) for key, slurm in resources.items()}
        self.rows = {}
        for row in rows:
            item = declared[row]
            self.rows[row] = Wanted(Sheep(item.xp), item.slurm, item.array, asked[id(item.slurm)])

    def _plan(self) -> Plan:
        store, request, rules = self._farm.store, self._request, self._request.rules
        self._choose(registry := Registry(store))
        self._held = self._folder.links() if self._folder else set()
        outdated = self._settle_drift(registry)
        self._aliases, self._misrun = registry.new_aliases, sorted(registry.misrun)
        declared = {item.xp.sig for item in self._herd.declared.values()}
        gone = [] if request.narrowed else sorted(self._held - declared)
        undeclared = [self._farm.stored_sheep(sig) for sig in gone]
        thorough = request.cancel or request.clear or rules.retry or bool(outdated)
        self._farm.observe_to_act([*self.sheeps, *undeclared], thorough)
        if request.states:
            self.rows = {i: w for i, w in self.rows.items() if w.sheep._state in request.states}
        at_stake = self.sheeps if request.cancel or request.clear or outdated else []
        holders = store.holders((sheep.xp.sig for sheep in (*at_stake, *undeclared)), self._name)
        if request.cancel:
            plan = plan_cancel(self.sheeps, holders)
            plan.drop = [s for s in undeclared if is_cancellable(s) and s.xp.sig not in holders]
            return plan
        return plan_launch(
            [*self.rows.values()], undeclared, holders, rules, request.clear, outdated
        )

    def _settle_drift(self, registry: Registry) -> frozenset[str]:
        """Returns the signatures whose folders have to make way."""
        found = find_drift([item.xp for item in self._herd.declared.values()], self._held, registry)
        chosen = {sheep.xp._digest for sheep in self.sheeps}
        drift = Drift(
            [pair for pair in found.changed if pair[0]._digest in chosen],
            [pair for pair in found.moved if pair[0]._digest in chosen],
        )
        # A cancel goes to the job that runs the config, under whatever signature.
        if self._request.on_drift == "keep" or self._request.cancel:
            # An XP outside the patterns may be the rightful owner of a chosen one's folder.
            contested = {record.sig for _, record in drift.changed}
            drift.moved = [p for p in found.moved if p in drift.moved or p[1].sig in contested]
            keep(drift, registry)
        elif self._request.on_drift == "rerun":
            return frozenset(xp.sig for xp, _ in drift.changed)
        elif drift.moved or (drift.changed and not self._request.clear):
            raise drift_error(drift)
        return frozenset()

    def _prepare(self, plan: Plan) -> tuple[list[str], list[str]]:
        """Raise now for whatever would stop the launch after part of the plan is done."""
        notes = []
        if self._misrun and plan.launch:
            notes.append(
                f"gridlib 0.1 ran {count(len(self._misrun))} with other values than were declared: "
                f"{' '.join(self._misrun[:20])}{' …' * bool(self._misrun[20:])}. Each keeps its "
                "folder, and its config runs afresh under a longer signature."
            )
        if stale := sum(has_other_resources(wanted) for wanted in self.rows.values()):
            rules = self._request.rules
            if not (rules.update or rules.replace or self._request.cancel or self._request.clear):
                notes.append(f"{count(stale)} pending with other resources. To replace: --update")
        if not plan.launch:
            return notes, []
        farm = self._farm
        if self._shipment is None:
            self._shipment = Shipment(
                self._herd.main, farm.store, farm.settings, self._name or "xp"
            )
            self._shipment.sweep_files = self._herd.sweep_files
        more_notes, scripts = self._submitter.preview(self._shipment, plan.launch)
        return notes + more_notes, scripts

    def _apply(self, plan: Plan) -> None:
        farm, request = self._farm, self._request
        farm.adopt(self.sheeps)
        if plan.launch and self._shipment:
            self._shipment.freeze_code()
        # Marked as dropped, an XP that is being replaced is launched again even after a crash here.
        farm.cancel(plan.cancel, dropped=not request.cancel)
        farm.cancel(plan.drop, dropped=True)
        self._report_cancels(plan)
        if request.cancel:
            return
        farm.await_gone(plan.cancel)
        self._set_aside(plan)
        if self._aliases:
            farm.store.add_aliases(self._aliases)
        self._update_records(plan)
        if self._folder:
            self._folder.unlink(sheep.xp.sig for sheep in plan.unlink)
            unlinked = [s.xp.sig for s in self.sheeps if s.xp.sig not in self._held]
            self._folder.link(tracked(unlinked, "Linking"))
            order = [item.xp.sig for item in self._herd.declared.values()]
            if order != self._folder.read_order() or (plan.launch and self._folder.is_archived()):
                self._folder.write_order(order)
        self._apply_workers()
        if plan.launch and self._shipment:
            # One that completed while it was being cancelled does not run again.
            due = [x for x in plan.launch if x.redo or x.wanted.sheep._state is not State.COMPLETED]
            self._submitter.submit(self._shipment, due)
            farm.observer.reread([launch.wanted.sheep for launch in due], just_launched=True)

    def _report_cancels(self, plan: Plan) -> None:
        if plan.cancel or self._request.cancel:
            self._farm.say(f"Cancelled {count(len(plan.cancel))}.")
        if plan.unlink or plan.drop:
            self._farm.say(
                f"The grid no longer declares {count(len(plan.unlink or plan.drop))}: "
                f"{len(plan.drop)} cancelled, every folder kept."
            )

    def _set_aside(self, plan: Plan) -> None:
        store, stamp = self._farm.store, new_stamp()
        for sheeps, place in ((plan.trash, store.trash), (plan.drifted, store.drifted)):
            for sheep in tracked(sheeps, "Moving"):
                set_aside(store, sheep.xp.sig, place, stamp)
                sheep._record = sheep._attempt = sheep._foreign = None
                sheep._set(State.NEW)
            if sheeps:
                self._farm.say(
                    f"Moved {count(len(sheeps))} to {place / stamp}. To undo: gridlib restore"
                )

    def _update_records(self, plan: Plan) -> None:
        launched = {launch.wanted.sheep.xp.sig for launch in plan.launch}
        for sheep in tracked(self.sheeps, "Recording"):
            if sheep._record is None or sheep.xp.sig in launched:
                share(sheep.xp)
            if sheep.xp.sig not in launched and sheep._state is not State.UNREADABLE:
                old = sheep._record
                if (record := updated_record(sheep.xp, old, has_run=True)) != old:
                    sheep.xp._files.write_record(record, old)

    def _apply_workers(self) -> None:
        """A new --workers also holds for XPs that are queued already."""
        workers = self._farm.settings.workers
        queued = {s._batch.token: s._batch for s in self.sheeps if s._batch and s._alive}
        for batch in queued.values():
            if batch.backend == "local" and workers and batch.workers != workers:
                self._farm.store.batch(batch.token).write(
                    dataclasses.replace(batch, workers=workers)
                )
