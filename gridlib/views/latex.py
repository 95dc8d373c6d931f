"""Tables as LaTeX. Users' text stays text."""

import itertools
import re
from collections.abc import Iterable, Sequence

from ..tables.columns import Column, group_spans
from ..tables.row import Row

_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
tau upsilon phi chi psi omega"""
_SPELLINGS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{c: f"$\\{n}$" for c, n in zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK.split(), strict=True)},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "×": r"$\times$",
    "→": r"$\to$",
    "…": r"\dots{}",
}
_BEYOND_PDFLATEX = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ý]")
"""Most of these stop it, so it gets their numbers. Other engines take them as they are."""
_AS_A_PAGE = [
    r"% Compile this file alone, or \input it into a paper that has \usepackage{booktabs}.",
    r"\ifdefined\section\else\documentclass{article}\usepackage[margin=2cm]{geometry}",
    r"  \usepackage{booktabs}\def\endofpage{\end{document}}\begin{document}\fi",
]


def captioned(table: str, caption: str) -> str:
    """A float, which begins its own document if it finds itself in none."""
    start = [*_AS_A_PAGE, r"\begin{table}[ht]", r"\centering", rf"\caption{{{_text(caption)}}}"]
    end = [r"\end{table}", r"\csname endofpage\endcsname", ""]
    return "\n".join([*start, r"\smallskip", table.rstrip(), *end])


def tabular(rows: Sequence[Row], columns: Sequence[Column]) -> str:
    alignments = "".join("r" if column.align == ">" else "l" for column in columns)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    groups = group_spans(columns)
    if any(title for title, _ in groups):
        lines.append(_line(rf"\multicolumn{{{n}}}{{c}}{{{_text(title)}}}" for title, n in groups))
        ends = itertools.accumulate(n for _, n in groups)
        spans = [(end - n + 1, end) for (title, n), end in zip(groups, ends, strict=True) if title]
        lines.append(" ".join(rf"\cmidrule(lr){{{first}-{last}}}" for first, last in spans))
    lines += [_line(_text(column.title) for column in columns), r"\midrule"]
    lines += [_line(_cell(column, row) for column in columns) for row in rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(column: Column, row: Row) -> str:
    text = _text(column.cell(row))
    if not column.meta:
        text = re.sub(r"^-(?=\d)", "$-$", text)
    return rf"\textbf{{{text}}}" if column.is_best(row) else text


def _text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(map(_spelt, text)))  # Two hyphens would be a dash.


def _spelt(character: str) -> str:
    if character not in _SPELLINGS and _BEYOND_PDFLATEX.match(character):
        return rf"\ifdefined\Umathchar {character}\else U+{ord(character):04X}\fi{{}}"
    return _SPELLINGS.get(character, character)
