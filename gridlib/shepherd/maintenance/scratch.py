"""A scratch store in which one XP can run again as it did, without a change to the real one."""

import fnmatch
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...code.outputs import Lifetime, cut_off, saved_in
from ...code.restoring import RESTORED, copy_snapshot, rebuild_snapshot
from ...errors import UsageError
from ...experiment.attempt.claim import this_host
from ...experiment.config_files import names_a_result
from ...experiment.input_paths import first_missing, sig_of, start_of
from ...experiment.needs import all_paths
from ...experiment.placeholders import substitute
from ...experiment.resources import SlurmConfig, options_of, with_options
from ...experiment.state import State
from ...experiment.tags import SWEEP, join_words, split_words
from ...experiment.values import named_texts
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Origin
from ...store.batches import Batch
from ...store.files import CHECKPOINT_SUFFIXES
from ...store.layout import Store
from ...store.xp.attempts import Attempt, Sources
from ...store.xp.copies import copy_file
from ...store.xp.folder import PUBLISHED
from ...store.xp.record import XPRecord
from ..apply.bundle import batch_like
from ..request import NO_GRID


class Original:
    """A completed XP. Making this refuses one that cannot run again."""

    def __init__(self, status: Status) -> None:
        self.status = status
        self._store = status.xp.store
        sig = status.xp.sig
        record = status.facts.record
        attempt = status.facts.attempt
        if status.facts.is_copy:
            raise UsageError(f"XP {sig} was pulled. Reproduce it where it ran, with --cluster.")
        if status.state is not State.COMPLETED:
            raise UsageError(f"XP {sig} is {status.state.value}, so it has no result to reproduce.")
        if not (record and attempt) or status.facts.dora:
            raise UsageError(f"XP {sig} ran under Dora, which has not recorded its code.")
        if path := first_missing(self._store.xps, all_paths(record)):
            raise UsageError(f"XP {sig} has used xps/{path}, which is no longer there.")
        self.record: XPRecord = record
        self.attempt: Attempt = attempt
        self.hidden: list[Path] = []
        """Files that the second run does not see, since the first may have saved them."""
        self.sources = status.xp.files.read_sources(attempt.number)
        self._batch = self._batch_of_its_job() if attempt.token else self._batch_like_its_run()
        first = status.xp.files.read_attempt(1) or attempt
        self._lifetime = Lifetime(first.started, attempt.ended or attempt.started)
        self._data = {Path(attempt.project, path).resolve() for path in attempt.data}
        self._refuse_fixed_outputs()

    def copy_to(self, scratch: Workspace, asked: Mapping[str, Any]) -> list[str]:
        """It is left held there, with all that it needs. Returns what may not be as it was."""
        store = scratch.store
        resources = self._resources(asked)
        store.create()
        self._share_the_machine(store)
        self._copy_inputs(store)
        repository, doubts = self._copy_code(store)
        self.hidden = cut_off(
            store.snapshots / RESTORED, self._lifetime, self._data, (self._store, store)
        )
        sig = self.record.sig
        words = self._moved(_without_tracker(self._batch.argvs[self._batch.sigs.index(sig)]), store)
        batch = batch_like(
            self._batch,
            sigs=[sig],
            argvs=[words],
            resources=options_of(resources),
            backend=scratch.chosen_backend().name,
            grid=NO_GRID,
            host=this_host(),
            trackers={},
            repository=repository,
            snapshot=RESTORED,
            has_work_folders=True,
            held=True,
        )
        folder = store.batch(batch.token)
        folder.write(batch)
        if not batch.main:
            old = self._store.batch(self._batch.token)
            folder.write_main(old.main_file.read_bytes(), old.main_text())
        record = replace(
            self.record,
            argv=words,
            config=self._moved(self.record.config, store),
            token=batch.token,
            index=0,
            after=0,
            asked=self.record.asked or "reproduce",
            cancelled=None,
            races=[],
        )
        store.xp(sig).write_record(record, None)
        return doubts

    def _refuse_fixed_outputs(self) -> None:
        for name, text in named_texts("", self.record.config):
            path = Path(os.path.expanduser(text))
            if not path.is_absolute() or "\0" in text or path.is_relative_to(self._store.root):
                continue
            for file in saved_in([path], self._lifetime, {*self._data, self._store.root}):
                if names_a_result(name) or file.name.endswith(CHECKPOINT_SUFFIXES) or file == path:
                    raise UsageError(
                        f"XP {self.record.sig} may have saved {file}, by its parameter {name}. A "
                        "second run would overwrite that, or resume from it. Move it away first."
                    )

    def _batch_of_its_job(self) -> Batch:
        folder = self._store.batch(self.attempt.token or "")
        batch = folder.read()
        if not batch:
            raise UsageError(f"{folder.manifest_file} is gone, which told how to run the XP.")
        return batch

    def _batch_like_its_run(self) -> Batch:
        """For a run in the foreground. An earlier release has recorded less of that."""
        record = self.record
        root = self.sources.root if self.sources else os.getcwd()
        known: dict[str, Any] = {
            "main": record.main,
            "cwd": root,
            "sys_path": [root, f"{root}/src"],
        }
        known |= self.attempt.foreground
        if not known["main"] or (record.notebook and not self.attempt.foreground):
            raise UsageError(
                f"XP {record.sig} ran in the foreground, with a main that no module holds. Only "
                "a job keeps such a main, so launch it as part of a grid."
            )
        ranks = self.status.xp.files.ranks_of(self.attempt.number)
        resources = {"tasks_per_node": ranks} if ranks > 1 else {}
        known |= {"sigs": [record.sig], "argvs": [record.argv], "resources": resources}
        return replace(Origin().launch, repository=root, runs_on_import=True, **known)

    def _resources(self, asked: Mapping[str, Any]) -> SlurmConfig:
        """Sums of floats depend on the number of threads."""
        resources = SlurmConfig(**self._batch.resources)
        threads = {"OMP_NUM_THREADS": self.attempt.threads} if self.attempt.threads else {}
        env = threads | resources.env | {"WANDB_MODE": "offline"}
        return with_options(with_options(resources, {"env": env}), asked)

    def _share_the_machine(self, scratch: Store) -> None:
        """It must not take a GPU that the local queue has given away, nor read data once more."""
        if os.access(self._store.queues, os.W_OK):
            scratch.queues.symlink_to(self._store.queues)
        if self._store.digests.is_dir():
            shutil.copytree(self._store.digests, scratch.digests)

    def _copy_inputs(self, scratch: Store) -> None:
        """A program may write into its input's folder. The inputs of those are only linked."""
        named = (sig for sig in self.status.named_sigs if self._store.xp(sig).exists())
        paths = [*all_paths(self.record), *named]
        sigs = list(dict.fromkeys(map(sig_of, paths)))
        for sig in sigs:
            _copy_xp(self._store, sig, paths, scratch)
        while sigs:
            record = self._store.xp(sigs.pop()).record_if_readable()
            for sig in record.needs if record else ():
                if sig != self.record.sig and not os.path.lexists(scratch.xp_path(sig)):
                    os.symlink(self._store.xp_path(sig), scratch.xp_path(sig))
                    sigs.append(sig)

    def _copy_code(self, scratch: Store) -> tuple[str | None, list[str]]:
        """Returns the folder that the snapshot stands for, and the doubts."""
        name = self.attempt.snapshot
        if name and (self._store.snapshots / name).is_dir():
            copy_snapshot(self._store, name, scratch)
            return self._batch.repository, []
        sources = self.sources or Sources(self._batch.repository or self._batch.cwd)
        return sources.root, rebuild_snapshot(self._store, self.attempt, sources, scratch)

    def _moved(self, value: Any, scratch: Store) -> Any:
        """A parameter may have the full path of an input's folder."""
        sigs = "|".join(self.record.needs) or self.record.sig
        inside = re.compile(f"{re.escape(str(self._store.xps))}/({sigs})")
        return substitute(value, lambda match: scratch.xp_path(match[1]), inside)


def _without_tracker(words: Sequence[str]) -> list[str]:
    argv, tags = split_words(words)
    tags.get(SWEEP, {}).pop("wandb", None)
    return join_words(argv, tags)


def _copy_xp(store: Store, sig: str, paths: Sequence[str], scratch: Store) -> None:
    """Of its checkpoints only those that the paths lead into, and no more if that is all."""
    folder = store.xp(sig)
    if not folder.exists():
        raise UsageError(f"XP {sig} is an input, and is no longer in the store.")
    needed = {start_of(path) for path in paths if sig_of(path) == sig}
    left_out = [PUBLISHED, *(path.name for path in folder.files_set_aside())]
    if sig not in needed:
        left_out += folder.programs_files()
    _copy_tree(folder.path, scratch.xp(sig).path, left_out)
    for checkpoint in needed - {sig}:
        _copy_tree(store.xps / checkpoint, scratch.xps / checkpoint)
    work = store.work_folder(folder)
    if sig in needed and work.is_dir() and not work.is_symlink():
        _copy_tree(work, scratch.work / work.name)


def _copy_tree(source: Path, target: Path, left_out: Sequence[str] = ()) -> None:
    """Links stay links, as the program has met them. A running XP's staged files come and go."""

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [*(left_out if folder == str(source) else ()), *fnmatch.filter(names, ".*.tmp")]

    def copy(old: str, new: str) -> None:
        copy_file(Path(old), Path(new))

    shutil.copytree(source, target, symlinks=True, ignore=ignored, copy_function=copy)
