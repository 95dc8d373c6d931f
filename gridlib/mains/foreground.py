"""Running an XP in this very process, where a debugger works."""

import functools
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ..code.packages import project_paths
from ..code.trees import provenance
from ..errors import DriftError, StoreError
from ..experiment.attempt.branch_check import IgnoredSource
from ..experiment.attempt.claim import Claim, ClaimRefused, is_a_copy, is_complete
from ..experiment.attempt.distrib_spec import XP_VARIABLE, is_other_rank
from ..experiment.attempt.outcome import Outcome
from ..experiment.attempt.publish_watcher import PublishWatcher
from ..experiment.attempt.usage import UsageMeter, cpu_seconds, of_this_process
from ..experiment.attempt.waking import wake
from ..experiment.core import Experiment
from ..experiment.identity import (
    MAIN_KEY,
    Registry,
    described_change,
    drifted_values,
    may_be_an_edit,
    up_to_date,
)
from ..experiment.state import ENDED, State
from ..metrics.files.cells import UnreadableMetrics
from ..metrics.files.follower import MetricsFollower
from ..secrets import hidden_in_message
from ..settings import launch_dir
from ..store.layout import Store
from ..store.locks import keep_locks_from_children, locked, release
from ..store.xp.attempts import Attempt
from ..store.xp.folder import ARGV
from ..store.xp.record import XPRecord
from ..text import brief, error_text

INTERRUPT_WAIT_S = 10


def init_xp(xp: Experiment) -> None:
    """Give the XP its folder and record, if it has none."""
    share(xp)
    if not xp.files.read_record():
        with locked(xp.store):
            _ensure_record(xp)


def share(xp: Experiment) -> None:
    """Enter the XP in the team's repository of signatures, if its main has one."""
    shared = xp.owner and xp.owner.main.shared
    if not shared:
        return
    folder = Store(shared).xp(xp.sig)
    try:
        if not folder.path.parent.exists():
            folder.path.parent.mkdir(parents=True, exist_ok=True)
            folder.path.parent.chmod(0o1777)  # Teammates may add theirs, as in /tmp.
        if not (folder.path / ARGV).exists():
            folder.path.mkdir(exist_ok=True)
            folder.write_argv(xp.words)
    except OSError as error:
        warnings.warn(f"{shared} cannot be written: {error.strerror}", stacklevel=1)


def run_in_foreground(
    xp: Experiment,
    program: Callable[[Experiment], Any],
    metrics_from: Sequence[str],
    redo: bool = False,
    code: Callable[[], dict[str, Any]] | None = None,
) -> Any:
    """Run `program` as an attempt of `xp`, so that grids see it running and then done.

    `code` returns the attempt's commit, patch and snapshot. It is called under the store's lock.
    """
    init_xp(xp)
    if is_other_rank() or os.environ.get(XP_VARIABLE) == str(xp.folder):
        return program(xp)
    informal = bool(xp.owner and xp.owner.runs_informally)
    known = {} if code else provenance(launch_dir(), xp.store, xp.secrets)
    how = {
        "main": xp.owner and xp.owner.reference,
        "cwd": str(launch_dir()),
        "sys_path": project_paths(),
        "metrics_from": list(metrics_from),
    }
    # Under the lock, no other command can clear or remove what the attempt is about to use.
    with locked(xp.store, functools.partial(print, file=sys.stderr)):
        record = _ensure_record(xp)
        previous = xp.files.last_attempt()
        _refuse_drift(xp, record, previous)
        _refuse_busy_copy(xp, record)
        _refuse_completed(record, previous, redo or informal)
        _refuse_pruned(xp, redo)
        claim = Claim(xp.files, foreground=how, **(code() if code else known))
    keep_locks_from_children()
    _prepare_folder(claim)
    ended = threading.Event()
    follower = MetricsFollower(claim, metrics_from)
    published = PublishWatcher(xp.store, xp.sig, follower.look)
    published.start()
    watcher = threading.Thread(target=_watch, args=(claim, follower, ended), daemon=True)
    watcher.start()
    os.write(claim.log, b"This attempt ran in the foreground: its output went to the terminal.\n")
    cpu_before_s = cpu_seconds(*of_this_process())
    meter = UsageMeter(os.getpid(), has_gpus=True)
    meter.start()
    error = None
    try:
        return program(xp)
    except BaseException as raised:
        error = raised
        raise
    finally:
        if os.getpid() == claim.attempt.pid:  # A forked child's exit is not the attempt's.
            claim.attempt.usage = meter.finish(*of_this_process(), cpu_before_s=cpu_before_s)
            ended.set()
            watcher.join()
            published.finish()
            _finish(claim, follower, error)
            # With `show=true`, say, a run that ends well has trained nothing.
            counts = claim.attempt.outcome == Outcome.COMPLETED and not xp.changes_excluded
            if informal and not (counts or claim.was_pruned or claim.revoked()):
                xp.files.forget_attempt(claim.attempt.number)
            wake(xp.store, [xp.sig])
            if follower.problem and _has_succeeded(error):
                raise UnreadableMetrics(f"XP {xp.sig} ran to its end, and has {follower.problem}.")
            if claim.attempt.outcome == Outcome.FAILED and _has_succeeded(error):
                raise IgnoredSource(f"XP {xp.sig} has failed: {claim.attempt.cause}.")


def _prepare_folder(claim: Claim) -> None:
    cause = "it was interrupted while it copied its source"
    try:
        cause = claim.prepare_folder()
    finally:
        if cause:
            claim.finish(Outcome.FAILED, cause=cause)
            release(claim.log)
    if cause:
        raise StoreError(f"XP {claim.record.sig} cannot start: {cause}")


def _ensure_record(xp: Experiment) -> XPRecord:
    record = xp.files.read_record()
    if record:
        return up_to_date(record, xp)
    registry = Registry(xp.store)
    registry.settle(xp)  # That may give it another folder.
    xp.store.add_aliases(registry.new_aliases)
    record = xp.files.read_record()
    if not record:
        record = xp.new_record(bool(xp.files.dora_job_file()))
        xp.files.write_record(record, None)
    return record


def _refuse_drift(xp: Experiment, record: XPRecord, previous: Attempt | None) -> None:
    drifted = drifted_values(xp, record)
    if may_be_an_edit(xp, record):  # It runs now, so no old result stands for it.
        drifted.pop(MAIN_KEY, None)
    if drifted and (previous or record.token or xp.files.dora_job_file()):
        changes = ", ".join(described_change(xp, key, *drifted[key]) for key in drifted)
        raise DriftError(
            f"XP {xp.sig} ran with another config ({changes}). Start it afresh with "
            "`gridlib run --clear`, or keep it with `gridlib grid NAME --on-drift=keep`."
        )
    if drifted:
        xp.files.write_record(xp.new_record(ran_in_dora=False), record)


def _refuse_busy_copy(xp: Experiment, record: XPRecord) -> None:
    pulled = record.pulled if is_a_copy(xp.files, record) else None
    if pulled and State(pulled["state"]) not in (*ENDED, State.NEW):
        raise ClaimRefused(
            f"XP {xp.sig} was {pulled['state']} on {pulled['cluster']} when it was last pulled. "
            "Pull again; or run it here all the same with `gridlib run --clear`."
        )


def _refuse_completed(record: XPRecord, previous: Attempt | None, redo: bool) -> None:
    """What a job has computed is not overwritten by a try at the keyboard."""
    if previous and is_complete(record, previous):
        if previous.token and not redo:
            raise ClaimRefused(
                f"XP {record.sig} has completed, in job {previous.job_id}. To run it again, use "
                "`gridlib run --replace-done` for its folder as it is, or `--clear` for a new one."
            )
        print(f"XP {record.sig} has completed before; running it again.", file=sys.stderr)


def _refuse_pruned(xp: Experiment, redo: bool) -> None:
    if xp.files.pruned_files() and not redo:
        raise ClaimRefused(
            f"XP {xp.sig} has lost files to `gridlib prune`, so it cannot resume. To run it from "
            "its start, use `gridlib run --replace-done`."
        )


def _has_succeeded(error: BaseException | None) -> bool:
    return error is None or (isinstance(error, SystemExit) and error.code in (None, 0))


def _finish(claim: Claim, follower: MetricsFollower, error: BaseException | None) -> None:
    outcome = claim.outcome(_has_succeeded(error))
    try:
        follower.finish(outcome is Outcome.COMPLETED)
        if isinstance(error, KeyboardInterrupt):
            claim.finish(Outcome.CANCELLED)
        elif error and outcome is Outcome.FAILED:
            secrets = claim.record.secrets()
            trace = hidden_in_message(traceback.format_exc(), secrets)
            os.write(claim.log, trace.encode(errors="replace"))
            code = error.code if isinstance(error, SystemExit) else None
            exit_code = code if type(code) is int else 1
            text = error_text(error, secrets)
            claim.finish(outcome, cause=brief(text), error=text, exit_code=exit_code)
        elif outcome is Outcome.COMPLETED:
            claim.complete(follower.problem)
        else:
            claim.finish(outcome)
    finally:
        release(claim.log)


def _watch(claim: Claim, follower: MetricsFollower, ended: threading.Event) -> None:
    """Follow the program's files until it ends, and stop it if it is cancelled."""
    while not claim.revoked():
        if ended.wait(1):
            return
        follower.poll()
    os.kill(os.getpid(), signal.SIGINT)
    # A process that a script has put in the background ignores that, and a program may catch it.
    if not ended.wait(INTERRUPT_WAIT_S):
        claim.finish(Outcome.CANCELLED)
        os.kill(os.getpid(), signal.SIGKILL)
