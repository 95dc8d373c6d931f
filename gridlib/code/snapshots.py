"""Copies of the user's code, from which queued jobs run whatever is edited meanwhile."""

import contextlib
import hashlib
import itertools
import os
import shutil
import stat
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import UsageError
from ..store.batches import new_token
from ..store.code import SnapshotRecord
from ..store.files import has_time
from ..store.layout import Store
from .access import Access
from .git import Repository

MAX_UNTRACKED_FILE_BYTES = 50 << 20
MAX_BYTES = 2 << 30
MAX_FILES = 50_000
MAX_NEIGHBOURS = 200
_CURE = 'Add it to .gitignore (jobs still reach ignored files), or set code = "off".'


def snapshot_tree(store: Store, name: str, repository: Path) -> Path:
    """The counterpart of the repository's root."""
    return store.snapshots / name / repository.name


def snapshot_files(store: Store, repository: Repository, cure: str = _CURE) -> list[str]:
    """What a snapshot would hold. Refuses what is too large, before any of it is read."""
    sizes = dict(_sizes(store, repository, cure))
    if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
        weights: Counter[str] = Counter()
        for path, size in sizes.items():
            weights[path.partition("/")[0]] += 1 if len(sizes) > MAX_FILES else size
        raise UsageError(
            f"The code snapshot would exceed {MAX_FILES:,} files or {MAX_BYTES >> 30} GB, mostly "
            f"because of {repository.root / weights.most_common(1)[0][0]}. {cure}"
        )
    return sorted(sizes)


def take_snapshot(
    store: Store, repository: Repository, files: list[str], commands: Sequence[str], access: Access
) -> str:
    """Copy `files` and run `commands` there, unless an equal snapshot exists. Returns its name."""
    root = repository.root
    # Another user's snapshot may have files that only they can read.
    origin = root, os.getuid(), repository.empty_folders, *commands
    name = _free_or_intact(store, _digest(origin, root, files))
    if not (store.snapshots / name).exists():
        staged = f".{new_token()}"
        tree = snapshot_tree(store, staged, root)
        store.snapshots.mkdir(exist_ok=True)
        tree.parent.mkdir(mode=0o700)  # Until each copy has its mode.
        for folder in ("", *repository.empty_folders):
            (tree / folder).mkdir(parents=True)
        for path in files:
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            if (root / path).is_symlink():
                (tree / path).symlink_to(_link_target(root, path))
            else:
                shutil.copy2(root / path, tree / path)
                (tree / path).chmod(access.mode_of_copy(root / path))
        # A file may have been saved since the first look.
        name = _free_or_intact(store, _digest(origin, tree, files))
        for command in commands:
            if subprocess.run(command, shell=True, cwd=tree).returncode:
                shutil.rmtree(tree.parent)
                raise UsageError(f"{command!r} failed in the code snapshot. Nothing was launched.")
        record_files(store, staged)
        if (store.snapshots / name).exists():
            shutil.rmtree(tree.parent)
        else:
            shutil.copymode(store.snapshots, tree.parent)
            tree.parent.rename(store.snapshots / name)
    link_the_rest(root, snapshot_tree(store, name, root), files)
    return name


def record_files(store: Store, name: str) -> list[str]:
    """Note what a new snapshot has. Their paths start with the repository's name."""
    top = store.snapshots / name
    made = (Path(folder, file) for folder, _, names in os.walk(top) for file in names)
    times = {str(path.relative_to(top)): path.lstat().st_mtime_ns for path in made}
    SnapshotRecord(times).write(_record_file(store, name))
    return list(times)


def written_by_jobs(store: Store, name: str) -> list[Path]:
    """Files that programs saved beside their own code, and that so exist only here."""
    top = store.snapshots / name
    untouched = {top / path for path, same in _are_unchanged(store, name).items() if same}
    found = {Path(folder, file) for folder, _, files in os.walk(top) for file in files}
    found -= untouched | {_record_file(store, name)}
    return sorted(path for path in found if not path.is_symlink() and path.suffix != ".pyc")


def copied_files(store: Store, name: str) -> dict[str, int]:
    """Each one's time when it was copied. Their paths start with the repository's name."""
    record = SnapshotRecord.read(_record_file(store, name))
    return record.files if record else {}


def overwritten_files(store: Store, name: str) -> list[str]:
    copies = _are_unchanged(store, name)
    if not any(copies.values()):  # In a copy of the store, all times are new.
        return []
    return [path for path, is_unchanged in copies.items() if not is_unchanged]


def _are_unchanged(store: Store, name: str) -> dict[str, bool]:
    times = copied_files(store, name)
    return {path: has_time(store.snapshots / name / path, time) for path, time in times.items()}


def _free_or_intact(store: Store, digest: str) -> str:
    """A snapshot in which a job has changed a file no longer equals the working tree."""
    names = (f"{digest}-{number}" if number else digest for number in itertools.count())
    return next(name for name in names if all(_are_unchanged(store, name).values()))


def _record_file(store: Store, name: str) -> Path:
    return store.snapshots / name / ".snapshot.json"


def _sizes(store: Store, repository: Repository, cure: str) -> Iterator[tuple[str, int]]:
    untracked = set(repository.untracked)
    for path in (*repository.tracked, *untracked):
        full = repository.root / path
        try:
            status = full.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue  # Deleted, and not committed yet.
        if stat.S_ISDIR(status.st_mode):
            if (full / ".git").exists():  # A submodule, or a repository inside this one.
                for inner, size in _sizes(store, Repository(full, store), cure):
                    yield os.path.join(path, inner), size
        elif path in untracked and status.st_size > MAX_UNTRACKED_FILE_BYTES:
            raise UsageError(
                f"{full} is untracked and takes {status.st_size >> 20} MB, more than the "
                f"{MAX_UNTRACKED_FILE_BYTES >> 20} MB that a code snapshot accepts. {cure}"
            )
        else:
            yield path, status.st_size


def _digest(origin: Sequence[object], tree: Path, files: list[str]) -> str:
    # The origin counts, since ignored files are reached through links to it.
    digest = hashlib.sha1(repr(origin).encode())
    for path in files:
        mode = (tree / path).lstat().st_mode
        link = stat.S_ISLNK(mode)
        content = os.fsencode(_link_target(tree, path)) if link else (tree / path).read_bytes()
        digest.update(repr((path, link, mode & stat.S_IXUSR, len(content))).encode() + content)
    return digest.hexdigest()[:16]


def _link_target(root: Path, path: str) -> str:
    target = os.readlink(root / path)
    absolute = Path(os.path.normpath((root / path).parent / target))
    return target if absolute.is_relative_to(root) else str(absolute)


def link_the_rest(root: Path, tree: Path, files: list[str]) -> None:
    """Keep relative paths to ignored files working, and those such as `../data`."""
    folders = {folder for path in files for folder in Path(path).parents} | {Path()}
    pairs = [(root / folder, tree / folder) for folder in folders]
    with contextlib.suppress(PermissionError):
        if len(os.listdir(root.parent)) <= MAX_NEIGHBOURS:
            pairs.append((root.parent, tree.parent))
    for live, copy in pairs:
        wanted = set(os.listdir(live))
        present = set(os.listdir(copy))
        for name in wanted - present - {"__pycache__"}:
            (copy / name).symlink_to(live / name)
        for name in present - wanted:
            if (copy / name).is_symlink() and os.readlink(copy / name) == str(live / name):
                (copy / name).unlink()
