"""The fresh start of an XP that `prune` has taken files from."""

import os
from pathlib import Path

from ...store.layout import Store
from ...store.xp.attempts import Followed, HistoryState
from ...store.xp.folder import XPFolder
from ...store.xp.history_writer import HistoryWriter


def start_afresh(folder: XPFolder) -> None:
    """Its other files and its history would pass for a checkpoint, so they are set aside.

    The record of the pruning goes last, so the next attempt finishes what a kill leaves undone.
    """
    folder.set_programs_files_aside(Store(folder.path.parents[1]).work_folder(folder))
    if os.path.exists(folder.dora_history_file):
        folder.set_history_aside(folder.dora_history_file)
        os.unlink(folder.dora_history_file)
    HistoryWriter(folder).set([])
    HistoryState().write(folder.history_state_file)
    Followed().write(folder.followed_file)
    for file in (folder.trainings_file, folder.beginning_file, folder.pruned_file):
        Path(file).unlink(missing_ok=True)
