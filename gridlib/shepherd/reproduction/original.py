"""What the store knows of how an XP ran, and setting that up again in a scratch store."""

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
from ...experiment.input_paths import first_missing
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
from ...store.xp.record import XPRecord
from ..apply.bundle import batch_like
from ..request import NO_GRID
from .inputs import copy_inputs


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
        resources = self._resources(scratch.settings.slurm, asked)
        store.create()
        self._share_the_machine(store)
        copy_inputs(self.status, store)
        repository, doubts = self._copy_code(store)
        self.hidden = cut_off(self._store, store, RESTORED, self._lifetime, self._data)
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

    def _resources(self, site: Mapping[str, Any], asked: Mapping[str, Any]) -> SlurmConfig:
        """A run in the foreground had none, so its job gets the `site`'s."""
        base = SlurmConfig() if self.attempt.token else with_options(SlurmConfig(), site)
        resources = with_options(base, self._batch.resources)
        env = resources.env | {"WANDB_MODE": "offline"}
        if self.attempt.threads:  # Sums of floats depend on their number.
            env.setdefault("OMP_NUM_THREADS", self.attempt.threads)
        return with_options(with_options(resources, {"env": env}), asked)

    def _share_the_machine(self, scratch: Store) -> None:
        """It must not take a GPU that the local queue has given away, nor read data once more."""
        if os.access(self._store.queues, os.W_OK):
            scratch.queues.symlink_to(self._store.queues)
        if self._store.digests.is_dir():
            shutil.copytree(self._store.digests, scratch.digests)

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
