"""Which code made a table's numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...code.versions import differing_files
from ...experiment.state import HALTED, State
from ...ranking.configs import by_main
from ...status.status import Status
from ...store.xp.attempts import Attempt
from ...text import some
from ..row import Row, row_numbers

Versions = Mapping[str, Mapping[str, str]]
"""For each version of the code, the digest of each of its files."""

_COMPARED = (State.COMPLETED, State.RUNNING, *HALTED)


class VersionReader:
    """It reads the files of each version once, however many XPs ran it."""

    def __init__(self) -> None:
        self._users: dict[str, tuple[Status, int]] = {}
        self._files: dict[str, Mapping[str, str]] = {}

    def codes(self, status: Status, attempts: Sequence[Attempt]) -> list[str | None]:
        """The version of its last attempt, then of those whose results that went on from."""
        return [self._version(status, attempt) for attempt in behind_the_results(status, attempts)]

    def _version(self, status: Status, attempt: Attempt) -> str | None:
        version = attempt.code
        sources = None if attempt.ended else status.xp.files.read_sources(attempt.number)
        if sources:
            version = sources.version
        if sources and version:
            self._files[version] = sources.files  # The program may import more.
        if version:
            self._users[version] = status, attempt.number
        return version

    def versions(self) -> Versions:
        for version in self._users.keys() - self._files.keys():
            status, number = self._users[version]
            sources = status.xp.files.read_sources(number)
            self._files[version] = sources.files if sources else {}
        return dict(self._files)


def behind_the_results(status: Status, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The last attempt, and then those whose results it went on from."""
    if not attempts:
        return []
    last = attempts[-1]
    # Whether a second run by hand goes on or starts afresh is known only at its end.
    is_open = status.state is State.RUNNING and not last.is_requeue
    first = last.number if is_open else last.continues or last.number
    return [attempt for attempt in reversed(attempts) if attempt.number >= first]


def mixed_files(rows: Iterable[Row], versions: Versions) -> list[str]:
    """The files that were not the same in all the versions that these rows ran."""
    if len(versions) < 2:
        return []
    return differing_files(versions.get(code, {}) for code in codes_of(rows))


def codes_of(rows: Iterable[Row]) -> Iterable[str]:
    return dict.fromkeys(code for row in rows for code in row.all_code)


def code_warnings(rows: Sequence[Row], versions: Versions) -> Iterator[str]:
    """One for each main whose results come from several versions."""
    if len(versions) < 2:
        return
    for compared in by_main(row for row in rows if row.state in _COMPARED):
        files = mixed_files(compared, versions)
        if not files:
            continue
        users = defaultdict(list)
        for row in compared:
            if row.all_code:
                users[" then ".join(reversed(row.all_code))].append(row)
        who = [f"{row_numbers(group)} ran {code}" for code, group in users.items()]
        pair = [group[0].sig for group in users.values()][:2]
        yield (
            f"These results mix versions of the code: {some(who, 4, '; ')}. They differ in "
            f"{some(files, 3, ', ')}. --old-code selects the outdated XPs. For the changes: "
            f"gridlib diff {' '.join(pair)}"
        )
