"""Observations that are made up, and plans made of them while no file and no clock can be used."""

import contextlib
from pathlib import Path
from unittest import mock

from gridlib import Explorer, SlurmConfig, SubmitRules
from gridlib.backends.base import Ticket
from gridlib.experiment.core import Experiment
from gridlib.experiment.resources import fingerprint
from gridlib.experiment.state import State
from gridlib.explore.declaration import Declaration, Declared
from gridlib.settings import Settings
from gridlib.shepherd.observe.observation import Observation
from gridlib.shepherd.plan.plan import make_plan
from gridlib.shepherd.request import Action, Request
from gridlib.status.status import Facts, Status
from gridlib.store.agenda import Outlook
from gridlib.store.batches import Batch
from gridlib.store.layout import Store
from gridlib.store.xp.record import XPRecord

RESOURCES = SlurmConfig(time=10, grow_time=2)
BATCH = Batch("token", "slurm", "me", 0, 0, job_id="7")
GUARD = Batch("guard", "slurm", "me", 0, 0, job_id="8")
SETTINGS = Settings(Path("/nowhere"))
OUT_OF_BOUNDS = "builtins.open os.open os.stat os.lstat os.listdir os.scandir time.time"


def xp(sig, state="new", record=None, **more):
    """`held` is a pending XP that no scheduler has."""
    experiment = Experiment(Store(Path("/nowhere")), "main", None, [], [["x", sig]], {}, sig)
    if state == "new":
        return Status(experiment)
    fields = {"token": BATCH.token, "asked": fingerprint(RESOURCES)} | (record or {})
    facts = Facts(XPRecord(sig, "main", [], [], {}, **fields), ticket=Ticket(BATCH, 0))
    is_alive = state in ("pending", "running")
    state = State.PENDING if state == "held" else State(state)
    return Status(experiment, 0, facts, state, alive=is_alive, **more)


def declared(*chosen, action=Action.LAUNCH, needs=None, rules="", patterns=(), **seen):
    """What a pass sees of a grid that declares these XPs."""
    declaration = mock.create_autospec(Declaration, instance=True)
    declaration.configure_mock(grid="g", explorer=Explorer(print), proposals=None, objectives=[])
    declaration.winners = []
    declaration.outlook = seen.pop("outlook", Outlook())
    declaration.xps = {
        s.xp.digest: Declared(s.xp, RESOURCES, needs=(needs or {}).get(s.xp.sig, ()))
        for s in chosen
    }
    request = Request(action, SubmitRules(**dict.fromkeys(rules.split(), True)), patterns)
    records = {s.xp.sig: s.facts.record for s in chosen if s.facts.record}
    links = frozenset(records).union(s.xp.sig for s in seen.get("undeclared", ()))
    settings = seen.pop("settings", SETTINGS)
    seen |= {"records": records, "links": links}
    return Observation("g", request, settings, declaration, chosen, **seen)


def planned(seen):
    patches = [mock.patch(name, side_effect=AssertionError(name)) for name in OUT_OF_BOUNDS.split()]
    with contextlib.ExitStack() as stack:
        for patch in reversed(patches):
            stack.enter_context(patch)
        return make_plan(seen)


def changes(plan):
    """The XPs that it changes, by what happens to them."""
    lists = {name: getattr(plan, name) for name in ("cancel", "drop", "withdraw", "trash")}
    lists |= {name: getattr(plan, name) for name in ("drifted", "unlink", "resume", "release")}
    lists["submit"] = [launch.status for launch in plan.launch if not launch.is_held]
    lists["hold"] = [launch.status for launch in plan.launch if launch.is_held]
    return {
        name: "".join(s.xp.sig for s in statuses) for name, statuses in lists.items() if statuses
    }
