"""Whether a branch's program goes on from its copy. One that starts from scratch must fail."""

import functools
from typing import NoReturn

from ...errors import UsageError
from ...store.files import create_file, read_tail
from ...store.xp.attempts import Beginning
from ...store.xp.folder import XPFolder
from ...store.xp.history import count_entries, read_history, step_of
from .resuming import Entry, metric_names

ADDS_NOTHING = "it has pushed nothing of its own. Give it more steps than its source has done"


class IgnoredSource(UsageError):
    """A branch's program has not gone on from its copy."""


def why_no_branch(folder: XPFolder, has_succeeded: bool) -> str:
    """Once its program has ended: why it must count as failed, if it must."""
    if ignored := read_tail(folder.ignored_file):
        return ignored
    inherited = folder.inherited_entries()
    return ADDS_NOTHING if has_succeeded and 0 < inherited == count_entries(folder)[0] else ""


class BranchCheck:
    """It watches a program's first steps. For an XP that is no branch, it lets everything pass."""

    def __init__(self, folder: XPFolder) -> None:
        self._folder = folder
        self._has_gone_on = False

    @property
    def is_open(self) -> bool:
        """Whether it is a branch that has yet to report a step beyond its source's."""
        return not self._has_gone_on and bool(self._beginning)

    def admits(self, entry: Entry) -> bool:
        """False for an entry that is to be left out: the source's history has step 0 already."""
        assert self._beginning
        step = step_of(entry)
        if step is None:
            return True
        is_early = step < self._beginning.least_step
        if is_early and step == 0:
            return False
        if not (is_early and self._goes_on_in_another_unit(entry, step)):
            self.refuse_going_back(step, "reported")
            self._has_gone_on = True
        return True

    def refuse_going_back(self, step: float, verb: str) -> None:
        if not self._beginning:
            return
        if ignored := read_tail(self._folder.ignored_file):
            raise IgnoredSource(ignored)
        if step < self._beginning.least_step:
            self._fail(
                f"it {verb} step {step:.10g}, and its source has {self._reach}. The program must "
                "resume from the XP's folder"
            )

    def refuse_fresh_history(self, entries: int) -> None:
        """For a program that gives no steps, and keeps only so many entries."""
        if self._beginning and entries < min(self._beginning.entries, 2):
            self._fail(
                f"it began a new history, and its source has {self._reach}. If it does resume, "
                "push with step=, or have a command report a metric named `step`"
            )

    def _goes_on_in_another_unit(self, entry: Entry, step: float) -> bool:
        """A program may count its validations in epochs, and its losses in steps."""
        reached = [self._slow_counters.get(name) for name in metric_names(entry)]
        return any(last is not None and step >= last for last in reached)

    @functools.cached_property
    def _slow_counters(self) -> dict[str, float]:
        """The last step of each of the source's metrics that has been behind some other."""
        assert self._beginning
        last: dict[str, float] = {}
        slow = set()
        for entry in read_history(self._folder).entries[: self._beginning.entries]:
            step = step_of(entry)
            if step is None:
                continue
            if 0 < step < max(last.values(), default=0):
                slow |= metric_names(entry)
            last |= dict.fromkeys(metric_names(entry), step)
        return {name: last[name] for name in slow}

    @functools.cached_property
    def _beginning(self) -> Beginning | None:
        return self._folder.read_beginning()

    @property
    def _reach(self) -> str:
        assert self._beginning
        step = self._beginning.step
        return f"reached step {step:.10g}" if step else f"{self._beginning.entries:,} entries"

    def _fail(self, cause: str) -> NoReturn:
        """The note makes the attempt fail even if the program catches the error."""
        fault = f"the branch ignores its copy: {cause}"
        create_file(self._folder.ignored_file, fault.encode())
        raise IgnoredSource(fault)
