"""Draw curves, or a metric against a parameter or another metric. It reads the store alone."""

import os
import sys
import warnings

from ...api import load_grid
from ...ranking.statistics import SPREADS
from ...shepherd.lookup import existing_store, stored_name
from ...tables.curves import PlotOptions
from ...tables.options import options_in
from ...text import as_list, without_escapes
from ..console import Console, say
from ..flags.parser import Flags, Parser
from ..stored import grids_and_patterns


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="GRID", help="one or more grids, then patterns")
    add("-m", "--metric", action="append", help="`loss` draws train.loss and valid.loss together")
    add("--x", metavar="METRIC", help="the x axis, such as a step that the program pushes")
    add("--against", metavar="NAME", help="draw final values against this parameter or metric")
    add("--over", action="append", metavar="KEY", help="a mean with its band, as over seed")
    add("--spread", choices=SPREADS, help="the band's width (default: ci95)")
    add("--panel", metavar="KEY", help="a panel for each value of this parameter")
    add("--best", metavar="METRIC", help="with --against, take each XP at its best")
    add("--last", action="store_true", help="with --against, take each XP at its last entry")
    add("--maximize", action="append", metavar="METRIC", help="with --best, higher is better")
    add("--minimize", action="append", metavar="METRIC", help="with --best, lower is better")
    add("--limit", type=float, metavar="X", help="end the curves here")
    add("--ylim", type=float, nargs=2, metavar=("LOW", "HIGH"))
    add("--logx", action="store_true", help="a logarithmic x axis")
    add("--logy", action="store_true", help="a logarithmic y axis")
    add("--title")
    add("-o", "--output", default="plot.png", help="a .png, .svg or .pdf (default: plot.png)")


def run(flags: Flags, console: Console) -> None:
    store = existing_store(console.settings)
    words, patterns = grids_and_patterns(store, flags.words)
    grids = dict.fromkeys(stored_name(store, word) for word in words)
    shown = vars(options_in(flags))
    first, *rest = (load_grid(name, patterns, store.root, **shown) for name in grids)
    options = {name: getattr(flags, name) for name in vars(PlotOptions()) if name != "metrics"}
    with warnings.catch_warnings(record=True) as caught:
        first.plot(*as_list(flags.metric), also=rest, file=flags.output, **options)
    for warning in caught:  # As plain lines, since a line of gridlib's would tell the user nothing.
        print(without_escapes(str(warning.message)), file=sys.stderr)
    say(f"Saved {flags.output}")
    console.report(file=os.path.abspath(flags.output))
