"""Draw curves, or a metric against a parameter, for one grid or several. Reads the store alone."""

import argparse

from ...api import load_grid
from ...ranking.statistics import SPREADS
from ...shepherd.lookup import existing_store, stored_name
from ...tables.curves import PlotOptions
from ...tables.options import options_in
from ...text import as_list
from ..console import Console, say, warnings_said
from ..flags.parser import Parser


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="GRID", help="one or more grids, then patterns")
    add("-m", "--metric", action="append", help="`loss` draws train.loss and valid.loss together")
    add("--x", metavar="METRIC", help="the x axis, such as a step that the program pushes")
    add("--against", metavar="KEY", help="draw final values against this parameter")
    add("--over", action="append", metavar="KEY", help="a mean with its band, as over seed")
    add("--spread", choices=SPREADS, help="the band's width (default: ci95)")
    add("--panel", metavar="KEY", help="a panel for each value of this parameter")
    add("--best", metavar="METRIC", help="with --against, take each XP at its best")
    add("--last", action="store_true", help="with --against, take each XP at its last entry")
    add("--maximize", action="append", metavar="METRIC", help="with --best, higher is better")
    add("--minimize", action="append", metavar="METRIC", help="with --best, lower is better")
    add("--limit", type=float, metavar="X", help="end the curves here")
    add("--ylim", type=float, nargs=2, metavar=("LOW", "HIGH"))
    add("--logy", action="store_true", help="a logarithmic y axis")
    add("--title")
    add("-o", "--output", default="plot.png", help="a .png, .svg or .pdf (default: plot.png)")


def run(flags: argparse.Namespace, console: Console) -> int:
    store = existing_store(console.settings)
    names = [stored_name(store, word) for word in flags.words]
    grids = dict.fromkeys([names[0], *(name for name in names if name in store.grid_names())])
    patterns = [word for word, name in zip(flags.words, names, strict=True) if name not in grids]
    shown = vars(options_in(flags))
    first, *rest = (load_grid(name, patterns, store.root, **shown) for name in grids)
    options = {name: getattr(flags, name) for name in vars(PlotOptions()) if name != "metrics"}
    with warnings_said():
        first.plot(*as_list(flags.metric), also=rest, file=flags.output, **options)
    say(f"Saved {flags.output}")
    return 0
