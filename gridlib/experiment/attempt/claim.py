"""The right to run an XP, which one process has at a time."""

import contextlib
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import StoreError
from ...store.files import clock_of, stamp
from ...store.locks import close_locks, hold, is_held
from ...store.xp.attempts import Attempt, Beginning, Heartbeat
from ...store.xp.folder import ARGV, XPFolder
from ...store.xp.history import count_entries, export_history
from ...store.xp.record import RULES, XPRecord
from ..input_paths import first_missing, sig_of
from ..needs import paths_left, source_of, steps_needed
from .branch_check import why_no_branch
from .branching import copy_source, set_results_aside
from .data_watch import note_data
from .outcome import HALTS, Outcome, decide
from .restarting import start_afresh

HEARTBEAT_S = 10
SILENCE_S = 120
"""A holder on another host counts as dead once its heartbeat is this old."""
CLOCK_SKEW_S = 3600
"""No host's clock is so far off the file system's."""


class ClaimRefused(StoreError):
    """The XP is not this process's to run."""


class HolderStopping(ClaimRefused):
    """The XP's former job has yet to notice that it was replaced."""


def this_host() -> str:
    return os.uname().nodename


def silence_s(folder: XPFolder, attempt: Attempt) -> float:
    """How old an attempt's last heartbeat is, by the file system's clock, which dated it."""
    # A heartbeat also renews the date of the attempt's record, which works even on a full disk.
    last = _date_of(folder.attempt_file(attempt.number)) or attempt.started
    heartbeat = Heartbeat.read_if_whole(folder.heartbeat_file(attempt.number))
    if heartbeat:
        last = min(last, heartbeat.by_file_system)
    else:
        # The XP's arguments were written before the attempt began. Only a copy dates them anew.
        written = _date_of(folder.path / ARGV)
        if written > attempt.started + CLOCK_SKEW_S and last < written + HEARTBEAT_S:
            last = attempt.started
    return clock_of(folder.path.parent) - last


def _date_of(file: Path) -> float:
    found = stamp(file)
    return found[2] / 1e9 if found else 0


def holder_lives(folder: XPFolder, attempt: Attempt) -> bool:
    """Whether the process of an attempt is still there."""
    if attempt.outcome:
        return False
    held = is_held(folder.log_file(attempt.number))
    if held or (held is False and attempt.host == this_host()):
        return held
    # Locks may not reach across hosts.
    return silence_s(folder, attempt) < SILENCE_S


def is_complete(record: XPRecord | None, attempt: Attempt | None) -> bool:
    if attempt is None or attempt.outcome != Outcome.COMPLETED:
        return False
    if record and record.redo and not record.cancelled:
        return attempt.number > record.after
    return True


def is_a_copy(files: XPFolder, record: XPRecord) -> bool:
    """Whether the XP was pulled from a cluster, and has not run here since."""
    return bool(record.pulled and files.last_attempt_number() <= record.pulled["attempts"])


class Claim:
    """An attempt in progress. Creating its record is the claim: the file system lets one win."""

    def __init__(self, folder: XPFolder, token: str | None = None, **details: Any) -> None:
        """Claim the XP for a job of the batch `token`, or for the foreground without one."""
        record = folder.read_record()
        previous = folder.last_attempt()
        if record is None:
            raise ClaimRefused(f"{folder.path} is gone.")
        self.folder = folder
        self.record = record
        self.races = record.races
        """As the record last had them: a launch may change them while the XP runs."""
        self.attempt = Attempt(
            number=previous.number + 1 if previous else 1,
            host=this_host(),
            pid=os.getpid(),
            started=time.time(),
            python=sys.version.split()[0],
            token=token,
            why=record.why if token else "",
            rules=RULES,
            threads=os.environ.get("OMP_NUM_THREADS"),
            **details,
        )
        if token and (record.token != token or record.cancelled):
            raise ClaimRefused(f"XP {record.sig} was cancelled, or given to another job.")
        if previous:
            self._follow(previous)
        self.lacking = self._note_inputs(previous)
        """What it lacks of its needs, in words. With any such, the program must not start."""
        self.was_pruned = os.path.exists(folder.pruned_file)
        if previous and not self.was_pruned:
            self._entries_before, self._entries_at_step_0 = count_entries(folder)
            self._repeated_before = folder.read_history_state().repeated
            if self._has_gone_on():  # So far. `finish` asks again.
                self.attempt.continues = previous.continues or previous.number
        self._remove_heartbeat()  # A run that did not count may have had this number.
        self.log = self._take()
        self._was_revoked = False
        self._beat()
        self._beginning: Beginning | None = None
        if previous:
            self._remove_staged()

    def prepare_folder(self) -> str:
        """Before the program starts. Returns what has gone wrong."""
        try:
            if self.was_pruned:
                start_afresh(self.folder)
        except (OSError, StoreError) as error:
            return f"what prune has left of its files could not be set aside: {error}"
        return self._begin_branch()

    def _begin_branch(self) -> str:
        """Give a branch the copy of its source, unless it has that."""
        source = source_of(self.record.config)
        if not source:
            return ""
        try:
            if self.folder.has_copied_its_source():
                self._beginning = self.folder.read_beginning()
            else:
                with self._beating():
                    self._beginning = copy_source(self.folder, source)
        except (OSError, StoreError) as error:
            return f"its source could not be copied: {error}"
        assert self._beginning
        self.attempt.inputs[sig_of(source)] = self._beginning.used
        return ""

    def ignores_its_source(self) -> bool:
        return bool(self._beginning) and os.path.exists(self.folder.ignored_file)

    @contextlib.contextmanager
    def _beating(self) -> Iterator[None]:
        """Around long work, during which other hosts must not take this process for dead."""
        is_over = threading.Event()

        def beat() -> None:
            while not is_over.wait(HEARTBEAT_S):
                self._beat()

        thread = threading.Thread(target=beat)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    def _remove_staged(self) -> None:
        """What a kill has left of a `publish`."""
        shutil.rmtree(self.folder.publishing, ignore_errors=True)

    def revoked(self) -> bool:
        """Whether the XP was cancelled, or given to another job. Keeps the heartbeat going."""
        with contextlib.suppress(OSError, StoreError):  # Not knowing never stops a program.
            if self.displaced() or self._is_told_to_stop():
                self._was_revoked = True
        return self._was_revoked

    def outcome(self, succeeded: bool, signalled: bool = False) -> Outcome:
        """A cancel does not undo a success that came before the program was told of it."""
        if succeeded and not signalled:
            return decide(succeeded, signalled, self._was_revoked)
        return decide(succeeded, signalled, self.revoked())

    def _is_told_to_stop(self) -> bool:
        if time.monotonic() - self._last_beat > HEARTBEAT_S:
            self._beat()
        if self.folder.stop_file(self.attempt.number).exists():
            return True
        record = self.folder.read_record()
        if not record:
            return False
        self.races = record.races
        is_replaced = self.attempt.token not in (None, record.token)
        return is_replaced or record.cancelled not in (None, self.record.cancelled)

    def _beat(self) -> None:
        self._last_beat = time.monotonic()
        record_file = self.folder.attempt_file(self.attempt.number)
        try:
            os.utime(record_file)
            heartbeat = Heartbeat(time.time(), _date_of(record_file) or self.attempt.started)
            heartbeat.write(self.folder.heartbeat_file(self.attempt.number))
        except OSError:
            self._remove_heartbeat()  # An old one would say that this process is dead.

    def _remove_heartbeat(self) -> None:
        with contextlib.suppress(OSError):
            self.folder.heartbeat_file(self.attempt.number).unlink()

    def displaced(self) -> bool:
        """Whether the XP's folder was deleted, so that the program must not write another byte."""
        try:
            stored = self.folder.read_attempt(self.attempt.number)
        except StoreError:
            return False
        if stored:
            return stored.started != self.attempt.started
        return self.folder.path.parent.exists()  # A store that is out of sight may come back.

    def complete(self, unreadable: str) -> None:
        """For a program that has run to its end. `unreadable` tells of metrics that fail it."""
        if unreadable:
            self.finish(Outcome.FAILED, cause=unreadable, exit_code=0)
        else:
            self.finish(Outcome.COMPLETED)

    def finish(self, outcome: Outcome, **details: Any) -> None:
        """Record how the attempt ended."""
        self.attempt.exit_code = 0 if outcome is Outcome.COMPLETED else None
        if self._beginning and outcome in (Outcome.COMPLETED, Outcome.FAILED, *HALTS):
            fault = why_no_branch(self.folder, outcome is Outcome.COMPLETED)
            if fault:
                outcome = Outcome.FAILED
                details["cause"] = fault
        vars(self.attempt).update(details, outcome=outcome, ended=time.time())
        if not self.displaced():
            self._remove_staged()
            if self.ignores_its_source():
                with contextlib.suppress(OSError):  # The next attempt tries again.
                    set_results_aside(self.folder)
            sources = self.folder.read_sources(self.attempt.number)
            self.attempt.code = sources.version if sources else None
            if self.attempt.continues and not self._has_gone_on():
                self.attempt.continues = None
            note_data(self.folder, self.attempt)
            if self.record.exports_history:
                with contextlib.suppress(OSError):
                    export_history(self.folder)
            self.attempt.write(self.folder.attempt_file(self.attempt.number), durable=True)

    def _has_gone_on(self) -> bool:
        """Whether results of the earlier attempts are still in the XP."""
        if not self._entries_before:
            return self.attempt.is_requeue
        dropped = self.folder.read_history_state().repeated - self._repeated_before
        # A fresh start keeps what it pushes again at step 0, or replaces the first entry.
        kept_by_a_fresh_start = max(self._entries_at_step_0, bool(dropped))
        return self._entries_before - dropped > kept_by_a_fresh_start

    def _follow(self, previous: Attempt) -> None:
        """Refuse unless this attempt may come after `previous`, and note if it is a requeue."""
        record = self.record
        token = self.attempt.token
        if token and is_complete(record, previous):
            raise ClaimRefused(f"XP {record.sig} has completed already.")
        is_same_batch = token and previous.token == token
        is_same_job = is_same_batch and previous.job_id == self.attempt.job_id
        was_requeued = previous.outcome == Outcome.REQUEUED
        if is_same_job or (previous.token == token and was_requeued):
            self.attempt.is_requeue = True
            self.attempt.requeues = previous.requeues + was_requeued
            self.attempt.why = f"requeued after: {previous.cause or 'no outcome'}"
        elif is_same_batch and previous.outcome == Outcome.FAILED:
            raise ClaimRefused(f"XP {record.sig} has run already, in job {previous.job_id}.")
        # The scheduler has said that such a holder is gone, though its heartbeat may be fresh.
        if is_same_job or (token and previous.number <= record.after):
            lives = not previous.outcome and is_held(self.folder.log_file(previous.number))
        else:
            lives = holder_lives(self.folder, previous)
        if lives:
            was_replaced = token and previous.token not in (None, token)
            refusal = HolderStopping if was_replaced else ClaimRefused
            raise refusal(
                f"XP {record.sig} is already running, as process {previous.pid} on "
                f"{previous.host}. Wait for it, or stop it with: gridlib cancel {record.sig}"
            )

    def _note_inputs(self, previous: Attempt | None) -> str:
        paths = paths_left(self.folder, self.record)
        steps = steps_needed(paths)
        for sig in dict.fromkeys(map(sig_of, paths)):
            need = XPFolder(self.folder.path.with_name(sig))
            attempt = need.last_attempt()
            if sig in steps or is_complete(need.record_if_readable(), attempt):
                self.attempt.inputs[sig] = attempt.started if attempt else 0
            elif attempt or not need.dora_job_file():  # Dora's jobs leave no attempts.
                if not self.attempt.token:
                    raise ClaimRefused(f"XP {self.record.sig} needs XP {sig}. Complete that first.")
                return f"it needs {sig}, which is no longer complete"
        if previous and self.attempt.is_requeue:  # It goes on from what it made of those.
            self.attempt.inputs |= previous.inputs
        elif path := first_missing(self.folder.path.parent, paths):
            if not self.attempt.token:
                raise ClaimRefused(f"XP {self.record.sig} needs xps/{path}, which is not there.")
            return f"it needs xps/{path}, which is no longer there"
        return ""

    def _take(self) -> int:
        number = self.attempt.number
        self.folder.attempts.mkdir(exist_ok=True)
        try:
            log = hold(self.folder.log_file(number))
        except OSError:  # This file system has no locks, so the heartbeat speaks for the holder.
            log = os.open(self.folder.log_file(number), os.O_WRONLY | os.O_APPEND)
        if log is not None:
            if self.attempt.create(self.folder.attempt_file(number)):
                return log
            close_locks(log)
        raise ClaimRefused(f"Another process has just started XP {self.record.sig}.")
