"""Reports in LaTeX. They need the booktabs package and no other."""

import re
import unicodedata
from collections.abc import Sequence

from nonparam.tables.model import Grid, Report

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_MATH = {
    **{letter: f"\\{name}" for letter, name in _GREEK.items()},
    **{letter: f"\\{_GREEK[letter.lower()].title()}" for letter in "ΓΔΘΛΞΠΣΦΨΩ"},
    **{digit: f"^{value}" for value, digit in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{digit: f"_{value}" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{sign: sign for sign in "<>|"},
    **{"~": r"\sim", "−": "-", "≤": r"\le", "≥": r"\ge", "≈": r"\approx", "∞": r"\infty"},
}
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "_%&$#{}"},
        **{sign: f"${math}$" for sign, math in _MATH.items()},
        # At the start of a row these would be read as arguments of the line break before it.
        **{"[": "{[}", "*": "{*}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
    }
)


def to_latex(report: Report) -> str:
    """Write a report as one table float, with a panel for each of its tables."""
    lines = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_escape(report.title)}}}"]
    if report.label:
        lines.append(rf"\label{{{report.label}}}")
    lines.append(r"\small")
    for grid in report.grids:
        lines += [r"\par\medskip", *_tabular(grid), *map(_note, grid.notes)]
    return "\n".join([*lines, *map(_note, report.notes), "\\end{table}\n"])


def _tabular(grid: Grid) -> list[str]:
    lines = [rf"\textbf{{{_escape(grid.title)}}}\par\smallskip"] if grid.title else []
    columns = "".join("r" if numeric else "l" for numeric in grid.numeric)
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    if grid.header:
        lines += [_row(grid.header), r"\midrule"]
    return [*lines, *map(_row, grid.rows), r"\bottomrule", r"\end{tabular}"]


def _row(cells: Sequence[str]) -> str:
    signed = (re.sub(r"^-(?=[\d.]+(e[-+]\d+)?$)", "−", cell) for cell in cells)
    return " & ".join(map(_escape, signed)) + r" \\"


def _note(text: str) -> str:
    return rf"\par\smallskip{{\footnotesize {_escape(text)}\par}}"


def _escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))
