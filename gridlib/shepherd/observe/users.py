"""Who has launched what, in a store that several users share."""

import functools
import getpass
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...status.status import Status
from ...store.agenda import Agenda
from ...store.batches import Batch
from ...store.layout import Store


class Others(NamedTuple):
    """What other users have launched."""

    batches: Mapping[str, Batch] = {}
    """The last one of each of their XPs, by signature."""
    agenda: Agenda | None = None
    """The grid's, if it is of their launch and still goes on."""
    me: str = ""
    """The present user, as `name:uid`."""


def this_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def others_in(store: Store, grid: str | None, statuses: Iterable[Status]) -> Others:
    me = (this_user(), os.getuid())  # People who share an account may still differ in $USER.
    read_batch = functools.cache(
        lambda token: Batch.read_if_whole(store.batch(token).manifest_file)
    )
    batches = {}
    for status in statuses:
        facts, batch = status.facts, status.facts.batch
        if not batch and facts.record and facts.record.token:  # A completed XP's is not at hand.
            batch = read_batch(facts.record.token)
        if not batch:
            continue
        # Dora does not record a name.
        is_mine = batch.uid == os.getuid() if facts.dora else (batch.user, batch.uid) == me
        if not is_mine:
            batches[status.xp.sig] = batch
    others = Others(batches, me=":".join(map(str, me)))
    if grid is not None and store.agenda(grid).is_open():
        agenda = store.agenda(grid).read_if_whole()
        if agenda and (agenda.launch["user"], agenda.launch["uid"]) != me:
            return others._replace(agenda=agenda)
    return others
