"""Taking back folders that were set aside."""

from collections.abc import Sequence

from ...errors import UsageError
from ...progress import tracked
from ...status.status import stored
from ...status.workspace import Workspace
from ...store.trash import Restoring, SetAside, list_set_aside, new_stamp, put_back
from ...text import count
from ..passes import run_pass
from ..races.restoring import enter_restored
from ..request import Action, Request, Selection


def restore(workspace: Workspace, names: list[str]) -> list[str]:
    """Put back these XPs or stamps, or else the last clear. Returns the signatures.

    What has taken their place is cancelled, and goes to the trash. That changes what the names
    stand for, so the choice is written down first, and a restore that is repeated goes on with it.
    """
    store = workspace.store
    with workspace.lock():
        entries = list_set_aside(store.trash, store.drifted)
        begun = Restoring.read(store.restoring_file)
        if begun and begun.names == names and all(e.stamp <= begun.stamp for e in entries):
            folders = begun.folders
        elif entries:
            stamps = names or [entries[-1].stamp]
            chosen = {entry.sig: entry for name in stamps for entry in _matching(name, entries)}
            folders = [[entry.stamp, entry.sig] for entry in chosen.values()]
        else:
            raise UsageError(f"The trash of {store.root} is empty, so there is nothing to restore.")
        stamp = new_stamp()
        Restoring(names, folders, stamp).write(store.restoring_file)
        wanted = set(map(tuple, folders))
        due = [entry for entry in entries if (entry.stamp, entry.sig) in wanted]
        in_the_way = [stored(store, entry.sig) for entry in due if store.xp(entry.sig).exists()]
        if in_the_way:
            workspace.say(
                "These XPs have started afresh meanwhile. Their new folders go to the trash."
            )
        run_pass(workspace, Selection(None, in_the_way), Request(Action.SET_ASIDE, stamp=stamp))
        for entry in tracked(due, "Restoring"):
            put_back(store, entry)
        enter_restored(workspace, {sig for _, sig in folders})
        store.restoring_file.unlink()
    return [sig for _, sig in folders]


def _matching(name: str, entries: Sequence[SetAside]) -> list[SetAside]:
    if of_one_command := [entry for entry in entries if entry.stamp == name]:
        return of_one_command
    latest = {entry.sig: entry for entry in entries if name and entry.sig.startswith(name)}
    if len(latest) != 1:
        raise UsageError(
            f"{name!r} stands for {count(len(latest))} in the trash. See: gridlib restore --list"
        )
    return list(latest.values())
