"""The flags that arrange a table, and the ways to print it."""

import argparse
from collections.abc import Sequence

from ...errors import UsageError
from ...explore.patterns import OLD_CODE
from ...ranking.statistics import SPREADS
from ...views.export import FORMATS


def add_table_flags(parser: argparse.ArgumentParser, is_for_text: bool = True) -> None:
    add = parser.add_argument_group("the table").add_argument
    add("--sort", metavar="NAME", help="by a metric, best first, or by a parameter")
    add("--columns", action="append", metavar="A,B", help="only these metrics; globs work")
    add("--best", metavar="METRIC", help="show each XP as it was at its best, not at its last")
    add("--over", action="append", metavar="KEY", help="fold XPs that differ only in this, as seed")
    add("--spread", choices=SPREADS, help="a mean's margin (default: ci95)")
    add("--digits", type=int, metavar="N", help="show metrics with N decimals")
    add("--maximize", action="append", metavar="METRIC", help="higher is better")
    add("--minimize", action="append", metavar="METRIC", help="lower is better")
    if is_for_text:
        add("--reverse", action="store_true", help="sort the other way")
        add("--top", type=int, metavar="N", help="only the first N rows")
        add("--pivot", metavar="ROWS,COLUMNS", help="one parameter down the side, and one across")
        add("--cost", action="store_true", help="add elapsed time and GPU hours, and their total")


def add_format_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print one JSON object, and nothing else")
    add("--format", choices=FORMATS, help="print the table in this format, and nothing else")


def check_format(flags: argparse.Namespace) -> None:
    if flags.json and (flags.over or flags.pivot):
        raise UsageError("--json lists single XPs. For means and pivots, use --format csv.")


def add_old_code_flag(parser: argparse.ArgumentParser) -> None:
    help = "only the XPs whose files have changed since they ran"
    parser.add_argument("--old-code", action="store_true", help=help)


def patterns_of(flags: argparse.Namespace, words: Sequence[str]) -> list[str]:
    return [*words, *[OLD_CODE] * flags.old_code]
