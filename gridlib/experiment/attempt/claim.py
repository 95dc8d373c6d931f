"""The right to run an XP, which one process has at a time."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from typing import Any

from ...errors import StoreError
from ...store.files import clock_of, stamp
from ...store.locks import close_locks, hold, is_held
from ...store.xp.attempts import Attempt, Heartbeat
from ...store.xp.folder import ARGV, XPFolder
from ...store.xp.history import count_entries, export_history
from ...store.xp.record import RULES, XPRecord
from ..input_paths import first_missing
from .outcome import Outcome, decide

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
    last = _touched(folder, attempt)
    if beat := Heartbeat.read_if_whole(folder.heartbeat_file(attempt.number)):
        last = min(last, beat.by_file_system)
    elif _is_dated_by_a_copy(folder, attempt, last):
        last = attempt.started
    return clock_of(folder.path.parent) - last


def _is_dated_by_a_copy(folder: XPFolder, attempt: Attempt, touched: float) -> bool:
    """The XP's arguments were written before the attempt began. Only a copy dates them anew."""
    found = stamp(folder.path / ARGV)
    written = found[2] / 1e9 if found else 0
    return written > attempt.started + CLOCK_SKEW_S and touched < written + HEARTBEAT_S


def _touched(folder: XPFolder, attempt: Attempt) -> float:
    """The date of its record, which a heartbeat can renew even on a full disk."""
    found = stamp(folder.attempt_file(attempt.number))
    return found[2] / 1e9 if found and found[2] else attempt.started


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
    return not (record and record.redo and not record.cancelled and attempt.number <= record.after)


def is_a_copy(files: XPFolder, record: XPRecord) -> bool:
    """Whether the XP was pulled from a cluster, and has not run here since."""
    return bool(record.pulled and files.last_attempt_number() <= record.pulled["attempts"])


class Claim:
    """An attempt in progress. Creating its record is the claim: the file system lets one win."""

    def __init__(self, folder: XPFolder, token: str | None = None, **details: Any) -> None:
        """Claim the XP for a job of the batch `token`, or for the foreground without one."""
        record, previous = folder.read_record(), folder.last_attempt()
        if record is None:
            raise ClaimRefused(f"{folder.path} is gone.")
        self.folder, self.record = folder, record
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
            **details,
        )
        self._check(previous)
        self.lacking = self._note_inputs(previous)
        """What it lacks of its needs, in words. With any such, the program must not start."""
        if previous:
            self._before = *count_entries(folder), folder.read_history_state().repeated
            if self._has_gone_on():  # So far. `finish` asks again.
                self.attempt.continues = previous.continues or previous.number
        self._remove_heartbeat()  # A run that did not count may have had this number.
        self.log = self._take()
        self._was_revoked = False
        self._beat()

    def revoked(self) -> bool:
        """Whether the XP was cancelled, or given to another job. Keeps the heartbeat going."""
        self._was_revoked = self._reads_as_revoked() or self._was_revoked
        return self._was_revoked

    def outcome(self, succeeded: bool, signalled: bool = False) -> Outcome:
        """A cancel does not undo a success that came before the program was told of it."""
        cancelled = self._was_revoked if succeeded and not signalled else self.revoked()
        return decide(succeeded, signalled, cancelled)

    def _reads_as_revoked(self) -> bool:
        with contextlib.suppress(OSError, StoreError):  # Not knowing never stops a program.
            if self.displaced():
                return True
            if time.monotonic() - self._last_beat > HEARTBEAT_S:
                self._beat()
            if self.folder.stop_file(self.attempt.number).exists():
                return True
            if now := self.folder.read_record():
                self.races = now.races
                replaced = self.attempt.token not in (None, now.token)
                return replaced or now.cancelled not in (None, self.record.cancelled)
        return False

    def _beat(self) -> None:
        self._last_beat = time.monotonic()
        file = self.folder.heartbeat_file(self.attempt.number)
        try:
            os.utime(self.folder.attempt_file(self.attempt.number))
            Heartbeat(time.time(), _touched(self.folder, self.attempt)).write(file)
        except OSError:
            self._remove_heartbeat()  # An old one would say that this process is dead.

    def _remove_heartbeat(self) -> None:
        with contextlib.suppress(OSError):
            self.folder.heartbeat_file(self.attempt.number).unlink()

    def displaced(self) -> bool:
        """Whether the XP's folder was deleted, so that the program must not write another byte."""
        try:
            now = self.folder.read_attempt(self.attempt.number)
        except StoreError:
            return False
        # A store that is out of sight altogether may come back.
        return now.started != self.attempt.started if now else self.folder.path.parent.exists()

    def complete(self, unreadable: str) -> None:
        """For a program that has run to its end. `unreadable` tells of metrics that fail it."""
        if unreadable:
            self.finish(Outcome.FAILED, cause=unreadable, exit_code=0)
        else:
            self.finish(Outcome.COMPLETED)

    def finish(self, outcome: Outcome, **details: Any) -> None:
        """Record how the attempt ended."""
        self.attempt.exit_code = 0 if outcome is Outcome.COMPLETED else None
        vars(self.attempt).update(details, outcome=outcome, ended=time.time())
        if not self.displaced():
            sources = self.folder.read_sources(self.attempt.number)
            self.attempt.code = sources.version if sources else None
            if self.attempt.continues and not self._has_gone_on():
                self.attempt.continues = None
            if self.record.exports_history:
                with contextlib.suppress(OSError):
                    export_history(self.folder)
            self.attempt.write(self.folder.attempt_file(self.attempt.number), durable=True)

    def _has_gone_on(self) -> bool:
        """Whether results of the earlier attempts are still in the XP."""
        entries, at_step_0, repeated = self._before
        dropped = self.folder.read_history_state().repeated - repeated
        # A fresh start keeps what it pushes again at step 0, or replaces the first entry.
        left = entries - dropped - max(at_step_0, bool(dropped))
        return left > 0 if entries else self.attempt.is_requeue

    def _check(self, previous: Attempt | None) -> None:
        record, attempt = self.record, self.attempt
        if attempt.token and (record.token != attempt.token or record.cancelled):
            raise ClaimRefused(f"XP {record.sig} was cancelled, or given to another job.")
        if previous is None:
            return
        if attempt.token and is_complete(record, previous):
            raise ClaimRefused(f"XP {record.sig} has completed already.")
        is_same_batch = attempt.token and previous.token == attempt.token
        restarted = is_same_batch and previous.job_id == attempt.job_id
        requeued = previous.outcome == Outcome.REQUEUED
        if restarted or (previous.token == attempt.token and requeued):
            attempt.is_requeue = True
            attempt.requeues = previous.requeues + requeued
            attempt.why = f"requeued after: {previous.cause or 'no outcome'}"
        elif is_same_batch and previous.outcome == Outcome.FAILED:
            raise ClaimRefused(f"XP {record.sig} has run already, in job {previous.job_id}.")
        # The scheduler has said that such a holder is gone, though its heartbeat may be fresh.
        known_dead = restarted or (attempt.token and previous.number <= record.after)
        if known_dead:
            lives = not previous.outcome and is_held(self.folder.log_file(previous.number))
        else:
            lives = holder_lives(self.folder, previous)
        if lives:
            replaced = attempt.token and previous.token not in (None, attempt.token)
            raise (HolderStopping if replaced else ClaimRefused)(
                f"XP {record.sig} is already running, as process {previous.pid} on "
                f"{previous.host}. Wait for it, or stop it with: gridlib cancel {record.sig}"
            )

    def _note_inputs(self, previous: Attempt | None) -> str:
        for sig in self.record.needs:
            need = XPFolder(self.folder.path.with_name(sig))
            attempt = need.last_attempt()
            if attempt and is_complete(need.record_if_readable(), attempt):
                self.attempt.inputs[sig] = attempt.started
            elif not (need.dora_job_file() and not attempt):  # Dora's jobs leave no attempts.
                if not self.attempt.token:
                    raise ClaimRefused(f"XP {self.record.sig} needs XP {sig}. Complete that first.")
                return f"it needs {sig}, which is no longer complete"
        if previous and self.attempt.is_requeue:  # It goes on from what it made of those.
            self.attempt.inputs |= previous.inputs
        elif path := first_missing(self.folder.path.parent, self.record.input_paths):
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
