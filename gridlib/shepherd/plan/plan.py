"""Step 3: from what should be and what is, to what must change. It uses no file and no clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...experiment.core import Experiment
from ...experiment.resources import SlurmConfig, fingerprint, grown_options, with_options
from ...experiment.state import ENDED, HALTED, State
from ...explore.declaration import Declaration
from ...status.status import Status
from ...store.batches import Batch
from ...store.grids import GridRecord
from ...store.races import Halt
from ...store.searches import Proposals
from ...store.xp.record import XPRecord
from ...tables.measure.histories import has_hook
from ...text import count, some
from ..observe.drift import updated_record
from ..observe.observe import Observation
from ..races.standings import Standings
from ..request import Action, Request, Selection, SubmitRules


class Launch(NamedTuple):
    status: Status
    origin: Declaration | Batch
    """Where its job gets its main: from the explorer's, or from the manifest of its last job."""
    resources: SlurmConfig
    fingerprint: str
    """Of the declared resources. `resources` has `grown` on top of those."""
    array: int = 0
    why: str = ""
    redo: bool = False
    grown: Mapping[str, Any] = {}
    needs: Sequence[str] = ()
    is_held: bool = False
    """Whether it is only recorded for now, since something that it needs has not completed."""
    races: list[dict[str, Any]] | None = None
    """For its record, if they may have changed."""

    @property
    def command(self) -> tuple[str, list[str]]:
        """Its signature and arguments. A stored XP's record may be newer than the loaded XP."""
        xp, record = self.status.xp, self.status.facts.record
        return xp.sig, record.argv if record and isinstance(self.origin, Batch) else xp.words


@dataclass
class Plan:
    """Every change that `apply` will make, in the order in which it makes them."""

    request: Request
    source: Declaration | Selection
    chosen: Sequence[Status]
    holders: Mapping[str, Sequence[str]]
    migrated: Mapping[str, XPRecord]
    """To store in the place of earlier releases' records."""
    notes: list[str] = field(default_factory=list)
    cancel: list[Status] = field(default_factory=list)
    drop: list[Status] = field(default_factory=list)
    """To cancel because the grid no longer declares them."""
    trash: list[Status] = field(default_factory=list)
    drifted: list[Status] = field(default_factory=list)
    manifests: list[Batch] = field(default_factory=list)
    """To write again, with a job id that has turned up or a new number of workers."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    records: list[tuple[Status, XPRecord]] = field(default_factory=list)
    """New records of XPs that are not launched."""
    share: list[Experiment] = field(default_factory=list)
    """To enter in the team's repository of signatures."""
    grid: str | None = None
    """The grid that the next three change. None if this pass leaves every grid's links alone."""
    unlink: list[Status] = field(default_factory=list)
    link: list[str] = field(default_factory=list)
    order: GridRecord | None = None
    launch: list[Launch] = field(default_factory=list)
    stops_the_grid: bool = False
    """Whether unattended passes must start nothing more for it."""
    left_out: list[str] = field(default_factory=list)
    """What is declared, and is neither chosen nor in the grid."""
    superseded: list[str] = field(default_factory=list)
    """What a grid with a `best` goes on holding, although it is no longer declared."""
    chooses_again: bool = False
    """Whether a grid that was launched whole gets a `best` anew, whatever the patterns are."""
    to_retry: list[str] = field(default_factory=list)
    """What --retry or --clear must leave until a `best` is chosen again."""
    proposals: Proposals | None = None
    """The log of the grid's searches, if it has grown."""
    standings: Standings | None = None
    """The grid's races, whose rungs are brought up to date."""
    halts: list[tuple[Status, Halt]] = field(default_factory=list)
    """New verdicts on XPs that stay stopped or paused."""

    def actions(self) -> set[tuple[str, str]]:
        """What needs the user's consent."""
        lists = {"cancel": self.cancel + self.drop, "remove": self.trash + self.drifted}
        lists["launch"] = [launch.status for launch in self.launch]
        return {(action, status.xp.sig) for action, own in lists.items() for status in own}


def make_plan(seen: Observation, request: Request, workers: int | None) -> Plan:
    """`workers` is the setting, which also holds for XPs that are queued already."""
    plan = Plan(request, seen.source, seen.chosen, seen.holders, seen.migrated)
    action = request.action
    launches = action in (Action.LAUNCH, Action.CLEAR, Action.ADD)
    plan.manifests = _amended_manifests(seen.chosen, workers if launches else None)
    if action is Action.INIT:
        plan.aliases, plan.share = seen.aliases, [status.xp for status in seen.chosen]
        plan.records = [(s, _record_of(s)) for s in seen.chosen if not s.facts.stamp]
    elif action is Action.SET_ASIDE:
        plan.trash = list(seen.chosen)
        plan.cancel = [status for status in seen.chosen if status.is_cancellable]
    else:
        unheld = [status for status in seen.undeclared if status.xp.sig not in seen.holders]
        plan.drop = [status for status in unheld if status.is_cancellable]
        _plan_launch(plan, seen) if launches else _plan_cancel(plan, seen)
    return plan


def launched_record(launch: Launch, token: str, index: int) -> XPRecord:
    """The record that gives an XP to a batch. `launch.status` is from after any cancel."""
    xp, facts = launch.status.xp, launch.status.facts
    if facts.record and isinstance(launch.origin, Batch):
        record = facts.record
    elif facts.attempt or facts.dora or (facts.record and facts.record.dora_job):
        config = (record := _record_of(launch.status)).config | xp.config
        record = replace(record, argv=xp.words, config=config, interpolations=xp.interpolations)
    else:
        record = xp.new_record(ran_in_dora=False)
    return replace(
        record,
        dora_job=facts.dora.ids[0] if facts.dora else record.dora_job,
        exports_history=record.exports_history or bool(facts.dora),
        kept={},
        began_with=record.kept | record.began_with,
        token=token,
        index=index,
        after=facts.attempt.number if facts.attempt else 0,
        redo=launch.redo,
        asked=launch.fingerprint,
        grown=dict(launch.grown),
        why=launch.why,
        cancelled=None,
        dropped=False,
        pulled=None,
        needs=list(launch.needs),
        input_paths=list(xp.input_paths) if xp.owner else record.input_paths,
        races=record.races if launch.races is None else launch.races,
    )


def _plan_cancel(plan: Plan, seen: Observation) -> None:
    action = plan.request.action
    spared = set() if action is Action.CANCEL else set(seen.holders)
    if action is Action.CANCEL_OWN:
        spared.update(seen.of_others.batches)
    meant = [status for status in seen.chosen if status.xp.sig not in spared]
    plan.cancel = [status for status in meant if status.is_cancellable]
    if far := sum(status.facts.is_copy and not status.is_done for status in meant):
        plan.notes.append(f"To cancel the {far:,} that were pulled from a cluster, add --cluster.")
    is_all = seen.links and seen.links <= {s.xp.sig for s in (*seen.chosen, *seen.undeclared)}
    # A pattern that fits all XPs so far says nothing of those to come.
    is_narrowed = plan.request.states or plan.request.patterns
    plan.stops_the_grid = bool(is_all and not is_narrowed) or action is not Action.CANCEL
    if action is Action.CANCEL_OWN and seen.of_others.agenda:
        plan.stops_the_grid = False
    if action is Action.ARCHIVE:
        plan.grid, plan.order = seen.source.grid, replace(seen.order, archived=True)


def _plan_launch(plan: Plan, seen: Observation) -> None:
    request, stale = plan.request, 0
    plan.trash, plan.cancel = list(seen.to_clear), [s for s in seen.to_clear if s.is_under_way]
    plan.to_retry = [status.xp.sig for status in seen.to_clear]
    for wanted in _wanted(seen):
        status, launch = wanted.status, None
        if status.xp.sig in seen.outdated:
            plan.drifted.append(status)
            launch = wanted._replace(why="a default changed")
        elif plan.request.action is Action.CLEAR:
            plan.trash += [status] if status.facts.record or status.state is not State.NEW else []
            launch = wanted
        elif status.state in HALTED:
            launch = _unless_halted(wanted, seen.standings, request.rules)
        elif not (launch := _by_the_rules(wanted, request)):
            stale += _has_other_resources(wanted)
        if launch:
            plan.launch.append(launch)
            plan.cancel += [status] if status.is_under_way else []
        elif status.state is not State.UNREADABLE and isinstance(wanted.origin, Declaration):
            record = _record_of(status)
            record = record if wanted.races is None else replace(record, races=wanted.races)
            plan.records += [(status, record)] if record != status.facts.record else []
        if launch or not status.facts.record:
            plan.share.append(status.xp)
    plan.launch = _with_needs(plan.launch, seen, request.action is Action.CLEAR)
    if isinstance(seen.source, Declaration) and (log := seen.source.proposals):
        plan.proposals = log if log.size > log.written else None
        plan.launch = _throttled(plan.launch, seen.source.searches)
    if standings := seen.standings:
        plan.standings, launched = standings, {launch.status.xp.sig for launch in plan.launch}
        plan.records += standings.other_records()
        plan.halts += standings.halts(launched)
    if seen.misrun and plan.launch:
        plan.notes.append(
            f"gridlib 0.1 ran {count(len(seen.misrun))} with other values than were declared: "
            f"{some(seen.misrun, 20)}. Each keeps its folder, and its config runs afresh under "
            "another signature."
        )
    left = {s.xp for s in seen.chosen if s.state is State.FAILED}
    left.difference_update(launch.status.xp for launch in plan.launch)
    if left and request.action is Action.LAUNCH:
        advice = "To launch what failed, as after a fix: --retry"
        plan.notes.append(f"{count(len(left))} failed earlier. {advice}")
    if stale:
        plan.notes.append(f"{count(stale)} pending with other resources. To replace: --update")
    plan.aliases = seen.aliases
    if isinstance(seen.source, Declaration) and seen.source.grid is not None:
        plan.grid, plan.unlink = seen.source.grid, [*seen.undeclared, *seen.to_clear]
        plan.link = [status.xp.sig for status in seen.chosen if status.xp.sig not in seen.links]
        order = [declared.xp.sig for declared in seen.source.xps.values()]
        stays_archived = seen.order.archived and order == seen.order.sigs and not plan.launch
        keys, hook = seen.order.other_keys, has_hook(seen.source.explorer)
        new = GridRecord(order, stays_archived, hook, _added_by(plan, seen), other_keys=keys)
        new.objectives = [objective.as_stored() for objective in seen.source.objectives]
        plan.order = new if new != seen.order else None
        if len(order) > len(seen.chosen):
            plan.left_out = sorted(set(order).difference(seen.links, plan.link))
        if seen.source.outlook.needs_explorer and seen.source.outlook.is_whole:
            plan.superseded = sorted(seen.links.difference(order, (s.xp.sig for s in plan.unlink)))


def _added_by(plan: Plan, seen: Observation) -> dict[str, list[str]]:
    staying = seen.links.difference(status.xp.sig for status in plan.unlink)
    users = {sig: user for sig, user in seen.order.users_by_sig().items() if sig in staying}
    added_by: dict[str, list[str]] = {}
    for sig, user in (users | dict.fromkeys(plan.link, seen.of_others.me)).items():
        added_by.setdefault(user, []).append(sig)
    return added_by


def _unless_halted(
    wanted: Launch, standings: Standings | None, rules: SubmitRules
) -> Launch | None:
    status, record = wanted.status, wanted.status.facts.record
    if not record or status.facts.is_copy:
        return None
    # A paused one then pauses again at once, and later goes on with the new code and resources.
    is_replaced = rules.replace or (rules.update and record.asked != wanted.fingerprint)
    verdict = standings.verdicts.get(status.xp.sig) if standings else None
    if verdict and (verdict.is_final or not is_replaced):
        return None
    grown = record.grown if record.asked == wanted.fingerprint else {}
    resources = with_options(wanted.resources, grown)
    # An XP that is launched in no grid has no link that would spare it.
    return wanted._replace(
        resources=resources, why=why_resumed(status), grown=grown, redo=not standings
    )


def why_resumed(status: Status) -> str:
    return f"resumed after: {status.state.value} {status.note}"


def _throttled(launches: list[Launch], searches: Sequence[tuple[list[str], int]]) -> list[Launch]:
    """A retry or a clear can launch more of a search's trials than may run at a time."""
    by_sig = {launch.status.xp.sig: launch for launch in launches}
    for number, (sigs, parallel) in enumerate(searches):
        own = [by_sig[sig] for sig in sigs if sig in by_sig]
        for launch in own if len(own) > parallel else ():
            most = launch.resources.array_parallelism or parallel
            resources = with_options(launch.resources, {"array_parallelism": most})
            by_sig[launch.status.xp.sig] = launch._replace(resources=resources, array=-1 - number)
    return list(by_sig.values())


def _with_needs(launches: list[Launch], seen: Observation, clears: bool) -> list[Launch]:
    """Hold those whose needs have not completed, and leave alone those that stay blocked."""
    if not any(launch.needs or launch.status.blocker for launch in launches):
        return launches
    launched = {launch.status.xp.sig for launch in launches}
    statuses = (*seen.chosen, *seen.undeclared, *seen.needs)
    complete = {status.xp.sig for status in statuses if status.state is State.COMPLETED} - launched

    def is_held(launch: Launch) -> bool:
        return launch.status.xp.sig in seen.lack_a_file or not complete.issuperset(launch.needs)

    def stays_blocked(launch: Launch) -> bool:
        status, record = launch.status, launch.status.facts.record
        is_afresh = clears or status.xp.sig in seen.outdated
        is_same = record and record.needs == list(launch.needs) and not is_afresh
        return bool(status.blocker and is_same and status.blocker not in launched)

    return [
        launch._replace(is_held=is_held(launch)) for launch in launches if not stays_blocked(launch)
    ]


def _wanted(seen: Observation) -> list[Launch]:
    """What a first launch of each chosen XP would be."""
    if not isinstance(source := seen.source, Declaration):
        batches = {b.token: b for status in seen.chosen if (b := status.facts.batch)}
        by_token = {token: SlurmConfig(**batch.resources) for token, batch in batches.items()}
        return [
            Launch(status, batch, by_token[batch.token], record.asked, needs=record.needs)
            for status in seen.chosen
            if status.is_retriable and (batch := status.facts.batch)
            if (record := status.facts.record)
        ]
    declared = [source.xps[status.xp.digest] for status in seen.chosen]
    distinct = {id(item.resources): item.resources for item in declared}  # Usually a few.
    asked = {key: fingerprint(resources) for key, resources in distinct.items()}
    launches = [
        Launch(
            status, source, item.resources, asked[id(item.resources)], item.array, needs=item.needs
        )
        for status, item in zip(seen.chosen, declared, strict=True)
    ]
    if standings := seen.standings:
        return [
            launch._replace(races=standings.entrants[launch.status.xp.sig]) for launch in launches
        ]
    return launches


def _by_the_rules(wanted: Launch, request: Request) -> Launch | None:
    status = wanted.status
    rules = SubmitRules(retry=True) if status.xp.sig in request.to_retry else request.rules
    state, facts = status.state, status.facts
    if state is State.UNREADABLE or (facts.is_copy and state not in (*ENDED, State.NEW)):
        return None
    if state is State.COMPLETED:
        return wanted._replace(why="--replace_done", redo=True) if rules.replace_done else None
    if not ((facts.record and facts.record.asked) or facts.dora):
        return None if status.alive else wanted
    record = facts.record or status.xp.new_record(ran_in_dora=True)
    is_unchanged = record.asked == wanted.fingerprint
    grown = record.grown if is_unchanged else {}
    if status.is_unsubmitted and request.action is Action.ADD:
        return None
    if status.is_unsubmitted or (state is State.CANCELLED and record.dropped):
        why = record.why
    elif state in ENDED and rules.retry:
        limit = status.limit if is_unchanged else None
        more = grown_options(with_options(wanted.resources, grown), limit)
        why, grown = f"retry after: {status.note or state.value}", grown | more
        why += "".join(f"; {option} raised to {value}" for option, value in more.items())
    elif state not in ENDED and rules.replace:
        why = "--replace"
    elif rules.update and _has_other_resources(wanted):
        why = "--update"
    else:
        return None
    resources = with_options(wanted.resources, grown) if grown else wanted.resources
    return wanted._replace(resources=resources, why=why, redo=record.redo, grown=grown)


def _has_other_resources(wanted: Launch) -> bool:
    facts = wanted.status.facts
    is_queued = wanted.status.state is State.PENDING and not facts.is_copy
    return bool(is_queued and facts.record and facts.record.asked not in ("", wanted.fingerprint))


def _record_of(status: Status) -> XPRecord:
    xp, facts = status.xp, status.facts
    return updated_record(xp, facts.record) if facts.record else xp.new_record(bool(facts.dora))


def _amended_manifests(statuses: Sequence[Status], workers: int | None) -> list[Batch]:
    amended: dict[str, Batch] = {}
    for status in statuses:
        if not (batch := status.facts.batch) or batch.token in amended:
            continue
        new, backend = batch, status.facts.backend
        # Its launcher died before it could store the id.
        if not batch.job_id and status.job_id and (status.report or status.facts.own_attempt):
            new = replace(new, job_id=status.job_id.partition("_")[0], refusal="")
        is_queued_here = status.alive and backend and backend.has_workers
        if is_queued_here and workers not in (None, batch.workers):
            new = replace(new, workers=workers)
        if new is not batch:
            amended[batch.token] = new
    return list(amended.values())
