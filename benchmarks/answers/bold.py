"""How often a column has bold though its methods are equal, and how often it finds a true lead."""

import itertools
import math
import random

from gridlib import ComparisonTable
from gridlib.experiment.state import State
from gridlib.tables.compare.findings import findings_of
from gridlib.tables.compare.options import CompareOptions
from gridlib.tables.options import TableOptions
from gridlib.tables.row import Row
from gridlib.tables.table import RowFilter, Table

COLUMNS = 2000
SEEDS = (3, 5, 10)
METHODS = (2, 4, 6)
LEAD = 2
"""Of the first method, in standard deviations of one run."""
EXAMPLES = 20
"""In the small test set."""


def compared(columns, same_seeds):
    """The cells of each column. `columns[dataset][method]` has a value for each seed."""
    rows = []
    for dataset, methods in enumerate(columns):
        for method, values in enumerate(methods):
            for number, value in enumerate(values):
                seed = number if same_seeds else number + 100 * method
                config = {"dataset": dataset, "method": method, "seed": seed}
                row = Row(len(rows), "", State.COMPLETED, True, sig=str(len(rows)), config=config)
                row.delta = list(map(list, config.items()))
                row.metrics = {"score": value}
                rows.append(row)
    table = Table("", "", rows, TableOptions(), [], [], [], None, RowFilter(), [], None, "", "")
    asked = CompareOptions(["score"], "method", "dataset")
    cells = ComparisonTable(findings_of(table, asked)).cells
    return [list(group) for _, group in itertools.groupby(cells, lambda cell: cell["column"])]


def by_the_test(cells):
    return [cell["row"] for cell in cells if cell["bold"]]


def by_the_best_mean(cells):
    """If all tie, nothing is claimed."""
    best = max(cell["mean"] for cell in cells)
    rows = [cell["row"] for cell in cells if cell["mean"] == best]
    return rows if len(rows) < len(cells) else []


def shares(tasks, seeds, methods):
    source = random.Random(f"{seeds} {methods}")

    def normal(lead=0):
        means = [lead, *[0] * (methods - 1)]
        return [[source.gauss(mean, 1) for _ in range(seeds)] for mean in means]

    def recorded():
        finals = [run[-1] for run in source.choice(source.choice(tasks).runs)]
        return [source.choices(finals, k=seeds) for _ in range(methods)]

    def accuracy():
        return sum(source.random() < 0.9 for _ in range(EXAMPLES)) / EXAMPLES

    def discrete():
        return [[accuracy() for _ in range(seeds)] for _ in range(methods)]

    def drawn(draw, same_seeds=True):
        return compared([draw() for _ in range(COLUMNS)], same_seeds)

    real = drawn(recorded)
    for columns in (drawn(normal), real, drawn(recorded, same_seeds=False), drawn(discrete)):
        yield sum(bool(by_the_test(cells)) for cells in columns) / COLUMNS
    yield sum(bool(by_the_best_mean(cells)) for cells in real) / COLUMNS
    unequal = drawn(lambda: normal(LEAD))
    for rule in (by_the_test, by_the_best_mean):
        yield sum(0 in rule(cells) for cells in unequal) / COLUMNS


def bold(tasks, folder, options):
    noise = 1.96 * math.sqrt(0.05 * 0.95 / COLUMNS)
    yield (
        f"Seeds, methods ({COLUMNS:,} columns each: 5% ± {noise:.1%})",
        "Any bold: normal noise",
        "Recorded seeds",
        "Recorded, not paired",
        f"Accuracy on {EXAMPLES} examples",
        "Recorded, bold for the best mean",
        f"A lead of {LEAD} deviations is bold",
        "It has the best mean",
    )
    for seeds, methods in itertools.product(SEEDS, METHODS):
        yield f"{seeds}, {methods}", *(f"{share:.1%}" for share in shares(tasks, seeds, methods))
