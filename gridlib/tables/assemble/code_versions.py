"""Which code made a table's numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...code.versions import differing_files
from ...experiment.state import HALTED, State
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

    def version(self, status: Status, attempt: Attempt) -> str | None:
        version = attempt.code
        sources = None if attempt.ended else status.xp.files.read_sources(attempt.number)
        if sources and (version := sources.version):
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


def mixed_files(rows: Iterable[Row], versions: Versions) -> list[str]:
    """The files that were not the same for all of these XPs."""
    used = {code for row in rows for code in row.all_code} if len(versions) > 1 else ()
    return differing_files(versions.get(code, {}) for code in used)


def code_warnings(rows: Sequence[Row], versions: Versions) -> Iterator[str]:
    """One for each main whose results come from several versions."""
    mains = defaultdict(list)
    for row in rows if len(versions) > 1 else ():
        if row.state in _COMPARED:
            mains[row.main].append(row)
    for own in mains.values():
        if files := mixed_files(own, versions):
            users = defaultdict(list)
            for row in own:
                users[" then ".join(reversed(row.all_code))].append(row)
            who = [f"{row_numbers(rows)} ran {code}" for code, rows in users.items() if code]
            pair = [rows[0].sig for code, rows in users.items() if code][:2]
            yield (
                f"These results mix versions of the code: {some(who, 4, '; ')}. They differ in "
                f"{some(files, 3, ', ')}. --old-code selects the outdated XPs. For the changes: "
                f"gridlib diff {' '.join(pair)}"
            )
