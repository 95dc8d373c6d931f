"""Noticing that a default has moved under XPs that exist, and the two ways out."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Sequence, Set

from ...errors import DriftError
from ...experiment.core import Experiment, digest_of
from ...experiment.environment import reads_the_environment, variable_of
from ...experiment.identity import (
    MAIN_KEY,
    Registry,
    described_change,
    drifted_values,
    may_be_an_edit,
    same_config,
)
from ...experiment.tags import MAIN
from ...experiment.values import same_in_type
from ...progress import tracked
from ...store.xp.folder import XPFolder
from ...store.xp.record import XPRecord
from ..request import Action
from .observation import Observation

Pairs = dict[Experiment, XPRecord]


def settle_drift(
    xps: Sequence[Experiment], chosen: set[Experiment], seen: Observation, registry: Registry
) -> frozenset[str]:
    """Do as the request says for the `chosen` XPs. Returns the folders that must make way."""
    request = seen.request
    if request.action is Action.INIT:
        return frozenset()
    all_changed, all_moved = _find(xps, seen.links, registry)
    changed = {xp: record for xp, record in all_changed.items() if xp in chosen}
    moved = {xp: record for xp, record in all_moved.items() if xp in chosen}
    # A cancel goes to the job that runs the config, under whatever signature.
    if request.on_drift == "keep" or request.action is Action.CANCEL:
        # An XP outside the patterns may be the rightful owner of a chosen one's folder.
        contested = {record.sig for record in changed.values()}
        moved |= {xp: record for xp, record in all_moved.items() if record.sig in contested}
        _keep(changed, moved, registry)
    elif request.on_drift == "rerun":
        return frozenset(xp.sig for xp in changed)
    elif moved or (changed and request.action is not Action.CLEAR):
        raise _error(changed, moved)
    return frozenset()


def _find(xps: Sequence[Experiment], held: Set[str], registry: Registry) -> tuple[Pairs, Pairs]:
    """Compare all that a grid declares with its records, and with the XPs that it holds."""
    changed = {}  # Their signature now stands for another config than the one that ran.
    moved: Pairs = {}  # Their config ran under another signature.
    homeless = defaultdict(list)  # By the name of their main.
    unclaimed = set(held)
    for xp in tracked(xps, "Comparing"):
        record = registry.record(xp.sig)
        if record and _has_run(xp.files, record):
            keys = drifted_values(xp, record).keys()
            # A notebook that launches its own grid again has been edited, which repeats nothing.
            is_an_edit = xp.sig in held and keys == {MAIN_KEY} and may_be_an_edit(xp, record)
            if is_an_edit or not keys:
                unclaimed.discard(xp.sig)
                continue
            changed[xp] = record
        homeless[xp.config.get(MAIN)].append(xp)
    for name, of_one_main in homeless.items():
        records = filter(None, map(registry.record, sorted(unclaimed)))
        alike = (record for record in records if record.config.get(MAIN) == name)
        have_run = [record for record in alike if _has_run(xps[0].store.xp(record.sig), record)]
        if have_run:
            moved |= _match(of_one_main, have_run)
    return changed, moved


def _keep(changed: Pairs, moved: Pairs, registry: Registry) -> None:
    """Give each XP the folder in which its config ran."""
    taken = {record.sig for record in moved.values()}
    for xp, record in moved.items():
        registry.assign(xp, record.sig)
    for xp, record in changed.items():
        if xp not in moved and record.sig in taken:
            registry.assign(xp, next(registry.candidates(xp)))


def updated_record(xp: Experiment, record: XPRecord) -> XPRecord:
    """`record` with the XP's present config, remembering the values that it ran with."""
    if xp.is_fresh and not record.is_fresh:
        record = dataclasses.replace(record, is_fresh=True)
    stored = record.argv, record.config, record.main, record.digests, record.notebook
    present = xp.words, xp.config, xp.main_name, xp.digests, xp.notebook
    drifted = drifted_values(xp, record)
    if stored == present and not (record.kept or drifted):
        return record
    # Parameters that were added since are noted, so that a change of their default is seen too.
    config = xp.config | record.config
    config |= {key: xp.config[key] for key in drifted if key in xp.config}
    digests = record.digests | xp.digests
    kept = {key: old for key, (old, _) in drifted.items() if key != MAIN_KEY} | record.kept
    now = config | digests
    kept = {key: old for key, old in kept.items() if not same_in_type(old, now.get(key))}
    main = xp.main_name if MAIN_KEY in drifted else record.main
    renewed = [key for key in xp.config if key in drifted or key not in record.config]
    interpolations = {k: text for k, text in record.interpolations.items() if k not in renewed}
    interpolations |= {key: xp.interpolations[key] for key in renewed if key in xp.interpolations}
    # The old arguments of an XP that was carried over would now give another config.
    argv = record.argv if digest_of(record.delta) == xp.digest else xp.words
    return dataclasses.replace(
        record,
        main=main,
        argv=argv,
        config=config,
        interpolations=interpolations,
        kept=kept,
        digests=digests,
        notebook=xp.notebook,
    )


def _error(changed: Pairs, moved: Pairs) -> DriftError:
    by_change = defaultdict(list)
    subject = "A default"
    for xp, record in changed.items():
        for key, (stored, present) in drifted_values(xp, record).items():
            by_change[described_change(xp, key, stored, present)].append(xp.sig)
            subject = _what_has_changed(xp, key)
    lines = [f"{subject} has changed since these XPs were launched, so nothing was done."]
    for change, sigs in by_change.items():
        more = f" and {len(sigs) - 20} more" if len(sigs) > 20 else ""
        lines.append(f"  {change}, for {' '.join(sigs[:20])}{more}")
    for xp, record in list(moved.items())[:20]:
        keys = sorted({key for key, _ in xp.delta} ^ {key for key, _ in record.delta})
        values = " ".join(f"{key}={xp.config[key]!r}" for key in keys if key in xp.config)
        lines.append(f"  XP {record.sig} would run again as {xp.sig}, though it still has {values}")
    if len(moved) > 20:
        lines.append(f"  and {len(moved) - 20} more would get a new signature")
    lines += [
        "Choose one (in Python, on_drift=...):",
        "  --on-drift=keep   the existing XPs stand for these configs",
        "  --on-drift=rerun  run them afresh; a folder that is in the way moves to drifted/",
    ]
    if any(MAIN_KEY in drifted_values(xp, record) for xp, record in changed.items()):
        lines.append(
            "Or, if these are two programs, give one a `name=`, or another store with `dir=`."
        )
    elif changed:
        lines.append("Or, if the parameter changes no result, add it to the main's `exclude`.")
    return DriftError("\n".join(lines))


def _what_has_changed(xp: Experiment, key: str) -> str:
    if key == MAIN_KEY:
        return "The main"
    if variable_of(key) or reads_the_environment(xp.interpolations.get(key)):
        return "The environment"
    if key in xp.digests:
        return "A config file"
    return "A default"


def _has_run(folder: XPFolder, record: XPRecord) -> bool:
    return bool(record.asked or folder.last_attempt_number() or folder.dora_job_file())


def _match(xps: Sequence[Experiment], records: Sequence[XPRecord]) -> Pairs:
    """Pairs of one main with one config, found through the keys that all have, in linear time."""
    configs = [xp.config for xp in xps] + [record.config for record in records]
    shared = set.intersection(*map(set, configs))
    keys = sorted(shared - xps[0].excluded - {key for xp in xps for key in xp.interpolations})
    by_values = defaultdict(list)
    for record in records:
        by_values[json.dumps([record.config[key] for key in keys])].append(record)
    pairs = {}
    for xp in xps:
        candidates = by_values[json.dumps([xp.config[key] for key in keys])]
        twin = next((r for r in candidates if r.sig != xp.sig and same_config(xp, r)), None)
        if twin:
            candidates.remove(twin)
            pairs[xp] = twin
    return pairs
