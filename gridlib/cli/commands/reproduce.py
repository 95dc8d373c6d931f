"""Run a completed XP again from its recorded code, config and inputs, and compare the metrics.

It works in a scratch folder, and changes nothing in the store. The exit status is 0 if they match.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from ...errors import UsageError
from ...settings.checks import CHOICES
from ...shepherd.reproduction.reproduction import Reproduced, Reproduction
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...text import as_list, count, one_line, some
from ...watch.logs import follow_log
from ..console import Console, say, stdout_reserved
from ..flags.launching import add_resource_flags, resources_from
from ..flags.parser import Flags, Parser
from ..stored import TARGET_HELP, find_xp, open_store


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("xp", nargs="+", help=TARGET_HELP)
    add("-m", "--metric", action="append", help="compare only this; may be repeated")
    help = "by what share a value may differ, as in 1e-4 (default: 0)"
    add("--tolerance", type=float, default=0, metavar="SHARE", help=help)
    add("--keep", action="store_true", help="keep the scratch folder")
    add("--scratch", metavar="FOLDER", help="where that is made (default: beside the store)")
    add("--backend", choices=CHOICES["backend"])
    add_resource_flags(parser.add_argument_group("in place of the XP's own resources"))


def check(flags: Flags) -> None:
    if not 0 <= flags.tolerance < 1:
        raise UsageError("--tolerance is a share from 0 to below 1, as in 1e-4.")


def run(flags: Flags, console: Console) -> int:
    workspace = open_store(console.settings, console.view.say)
    (status,), _ = refresh_to_show(workspace, [find_xp(workspace.store, flags.xp)])
    reproduction = Reproduction(workspace, status, as_list(flags.metric))
    place = Path(flags.scratch) if flags.scratch else None
    if place and place.resolve().is_relative_to(workspace.store.root):
        raise UsageError("--scratch must lie outside the store.")
    asked = resources_from(flags, console.settings)
    with reproduction.submitted(place, asked, flags.keep) as (scratch, queued):
        say(f"Running XP {status.xp.sig} again, in {queued.xp.folder}")
        with stdout_reserved():
            again = _followed(scratch, queued)
        verdict = reproduction.verdict(again, flags.tolerance)
    say("\n".join(map(one_line, _lines(verdict, flags.tolerance))))
    console.report(**verdict._asdict())
    console.report(
        sig=status.xp.sig,
        metrics=[one._asdict() for one in verdict.metrics],
        folder=again.xp.folder if flags.keep else None,
    )
    return 0 if verdict.matches else 1


def _followed(scratch: Workspace, status: Status) -> Status:
    """To its end. A job that is gone is unknown for a while, until its record is overdue."""
    status = follow_log(scratch, status)
    while not status.is_done:
        time.sleep(1)
        (status,), _ = refresh_to_show(scratch, [status])
    return status


def _lines(verdict: Reproduced, tolerance: float) -> Iterator[str]:
    yield ""
    rows = [("metric", "before", "now", "")] if verdict.metrics else []
    for one in verdict.metrics:
        now = "-" if one.now is None else str(one.now)
        rows.append((one_line(one.name), str(one.before), now, one.remark or "the same"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if verdict.not_compared:
        yield f"Not compared: {some(verdict.not_compared, 20, ', ')}"
    for name, versions in (verdict.packages or {}).items():
        yield "Package {} was {}, and is {}.".format(name, *(v or "not used" for v in versions))
    if not verdict.packages and not verdict.failure:
        yield "No package differs." if verdict.packages == {} else "Its packages are not known."
    yield from verdict.doubts
    differing = sum(not one.matches for one in verdict.metrics)
    if verdict.failure:
        yield f"Not reproduced: this run is {verdict.failure}"
    elif differing:
        yield f"Not reproduced: {differing:,} of {count(len(verdict.metrics), 'metric')} differ."
    else:
        how = f"within {tolerance:g}" if any(one.remark for one in verdict.metrics) else "exactly"
        compared = "compared metrics" if verdict.not_compared else "metrics"
        yield f"Reproduced: the {compared} match {how}."
