"""From an XP's status to its Row."""

from typing import Any

from ...experiment.core import Experiment
from ...experiment.environment import variable_of
from ...experiment.inputs import Described
from ...experiment.names import name_of
from ...experiment.placeholders import INPUT, substitute
from ...experiment.state import State
from ...experiment.tags import MAIN
from ...mains.command.words import left_out
from ...secrets import hidden, hidden_in_message
from ...status.status import Status
from ...store.xp.record import XPRecord
from ...text import some
from ..measure.metrics import Measured
from ..row import Row


def row_of(
    status: Status,
    short_name: str,
    described: Experiment | Described,
    measured: Measured,
    secrets: frozenset[str],
) -> Row:
    """Without what only its attempts tell. `secrets` are those of all the table's XPs."""
    xp = status.xp
    record = status.facts.record
    row = Row(
        index=status.row,
        sig=xp.sig,
        short_name=short_name,
        label=xp.label,
        repetition=xp.repetition,
        folder=xp.store.xp_path(xp.sig),
        argv=xp.argv,
        delta=xp.delta,
        config=xp.config,
        kept=list(record.kept) if record else [],
        state=status.state,
        is_done=status.is_done,
        job_id=status.job_id,
        note=status.note,
        never_starts=status.never_starts,
        log=status.facts.log,
        metrics=measured.metrics,
        remarks=[measured.remark] if measured.remark else [],
    )
    if record and (record.kept or record.began_with or xp.interpolations):
        computed = {key: record.config[key] for key in xp.interpolations if key in record.config}
        row.config = xp.config | computed | record.kept
        secrets |= record.secrets()
        for verb, old in (("ran", record.kept), ("began", record.began_with)):
            if old:
                row.remarks.append(f"{verb} with {_old_values(old, record)}")
    if xp.tags:
        row.remarks += [
            f"{k}={value} is left out of its command" for k, value in left_out(xp).items()
        ]
    if status.facts.halt and status.state is State.STOPPED:
        row.rung = status.facts.halt.step
    _hide_secrets(row, secrets)
    _add_stage(row, status, described)
    return row


def _old_values(old: dict[str, Any], record: XPRecord) -> str:
    values = name_of((key, old[key]) for key in old if key not in record.digests)
    files = [f"an earlier {variable_of(key) or key}" for key in old if key in record.digests]
    return " and ".join(filter(None, [values, *files]))


def _hide_secrets(row: Row, secrets: frozenset[str]) -> None:
    """Every view draws rows, so none has to know of secrets."""
    if row.note:
        row.note = hidden_in_message(row.note, secrets)
    if secrets:
        for name in ("argv", "delta", "config", "metrics", "remarks"):
            setattr(row, name, hidden(getattr(row, name), secrets))


def _add_stage(row: Row, status: Status, described: Experiment | Described) -> None:
    xp = status.xp.without_secrets()
    row.main = xp.config.get(MAIN, "")
    row.stage = xp.stage
    row.needs = status.facts.record.needs if status.facts.record else xp.inputs
    if status.stale:
        row.stale = True
        row.remarks.append(f"stale: it used earlier results of {some(status.stale)}")
    if isinstance(described, Described):
        row.config = substitute(row.config, lambda match: xp.store.xp_path(match[1]), INPUT)
        row.delta = described.delta
        row.input_keys = described.input_keys
        row.of_inputs = {
            key: value
            for key, value in described.config.items()
            if key not in xp.config or value != xp.config[key]
        }
