"""Who the present user is, and which XPs other users have launched."""

import functools
import getpass
import os
from collections.abc import Sequence

from ...status.status import Status
from ...store.batches import Batch
from ...store.layout import Store


def this_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def batches_of_others(store: Store, statuses: Sequence[Status]) -> dict[str, Batch]:
    user = this_user()  # People who share an account may still differ in $USER.
    uid = os.getuid()

    @functools.cache
    def read_batch(token: str) -> Batch | None:
        return Batch.read_if_whole(store.batch(token).manifest_file)

    batches = {}
    for status in statuses:
        facts = status.facts
        batch = facts.batch
        if not batch and facts.record and facts.record.token:  # A completed XP's is not at hand.
            batch = read_batch(facts.record.token)
        # Dora does not record a name.
        if batch and (batch.uid != uid or (batch.user != user and not facts.dora)):
            batches[status.xp.sig] = batch
    return batches
