"""What a column shows, in one sentence."""

from ...ranking.significance import MOST_SEEDS, Difference
from ...text import one_line, some
from ..columns import format_for, parameter_text
from .cells import Cell, TestedColumn


def name_of_cell(cell: Cell) -> str:
    return " on ".join(_name(*side) for side in cell.pick.place.items())


def name_of_column(cell: Cell) -> str | None:
    """None without `--per`."""
    _, *per = cell.pick.place.items()
    return _name(*per[0]) if per else None


def _name_of_row(cell: Cell) -> str:
    row, *_ = cell.pick.place.items()
    return _name(*row)


def _name(word: str, value: object) -> str:
    """Text speaks for itself, and a number does not."""
    is_telling = isinstance(value, str) and value
    return one_line(value if is_telling else f"{word}={parameter_text(value)}")


def sentence(column: TestedColumn) -> str:
    first = column.cells[0]
    title = " on ".join(filter(None, [one_line(first.metric), name_of_column(first)]))
    return f"{title}: {_verdict(column)}"


def _verdict(column: TestedColumn) -> str:
    rivals = column.rivals
    if len(rivals.order) < 2:
        return _why_untested(column)
    best, *tied = rivals.leaders
    beaten = [place for place in rivals.order if place not in rivals.leaders]
    clauses = []
    if beaten:
        clauses.append(_lead(column, best, beaten))
    if tied:
        clauses.append(_doubt(column, best, tied))
    scope = "of those tested, " if len(rivals.order) < len(column.cells) else ""
    return f"{scope}{', but '.join(clauses)}."


def _why_untested(column: TestedColumn) -> str:
    if len(column.cells) == 1:
        return f"{_name_of_row(column.cells[0])} has nothing to be compared with."
    if all(cell.seeds == 1 for cell in column.cells):
        return "one seed each cannot tell them apart; run 3 or more."
    return "nothing can be told, since fewer than two cells can be tested."


def _lead(column: TestedColumn, best: int, beaten: list[int]) -> str:
    other = column.baseline if column.baseline in beaten else beaten[0]
    difference = column.rivals.difference(best, other)
    lead = abs(difference.mean)
    spec = _format(difference)
    interval = f"{lead - difference.margin:{spec}} to {lead + difference.margin:{spec}}"
    return (
        f"{_name_of_row(column.cells[best])} is ahead of {_name_of_row(column.cells[other])} by "
        f"{lead:{spec}} (95% interval {interval}, {_p_text(column.rivals.p(best, other))})"
    )


def _doubt(column: TestedColumn, best: int, tied: list[int]) -> str:
    other = column.baseline if column.baseline in tied else tied[0]
    first, second = (_name_of_row(column.cells[place]) for place in (best, other))
    difference = column.rivals.difference(best, other)
    text = f"these seeds cannot tell {first} from {second}"
    if difference.mean:
        lead = f"{abs(difference.mean):{_format(difference)}}"
        needed = column.rivals.seeds_to_tell(best, other)
        outlook = f"about {needed} seeds would" if needed else f"it takes over {MOST_SEEDS:,} seeds"
        text += f" (a lead of {lead}, {_p_text(column.rivals.p(best, other))}; {outlook})"
    else:
        text += " (their means are equal)"
    rest = [_name_of_row(column.cells[place]) for place in tied if place != other]
    return f"{text}, nor from {some(rest, 3, ', ')}" if rest else text


def _format(difference: Difference) -> str:
    """A margin far below the lead, as of a constant difference, would give needless digits."""
    lead = abs(difference.mean)
    margin = max(difference.margin, lead / 100)
    return format_for([margin, min(margin, lead)])


def _p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
