"""Reports in LaTeX. They need the booktabs package and, in Latin letters, no other."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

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
    **{"√": r"\surd", "≠": r"\ne", "≡": r"\equiv", "∼": r"\sim", "∝": r"\propto", "∈": r"\in"},
    **{"∑": r"\sum", "∏": r"\prod", "∫": r"\int", "∂": r"\partial", "∇": r"\nabla", "⋅": r"\cdot"},
    **{"∆": r"\Delta", "ℓ": r"\ell", "ϕ": r"\phi", "ϵ": r"\epsilon", "′": "'"},
    **{"″": "''", "⁺": "^+", "⁻": "^-", "ⁿ": "^n", "₊": "_+", "₋": "_-"},
}
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "_%&$#{}"},
        **{sign: f"${math}$" for sign, math in _MATH.items()},
        # At the start of a row these would be read as arguments of the line break before it.
        **{"[": "{[}", "*": "{*}"},
        **dict.fromkeys("\u2007\u2009\u202f", r"\,"),
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
    }
)


_T1 = "«»„ÐÞðþĄąĐđĘęĮįŊŋŲų"
_FONT_ENCODINGS = {_T1: "T1", "«»„\u0400-\u045fҐґ": "T2A"}
_BEYOND_DEFAULT_FONTS = f"[{_T1}]|[^\x00-\u017f–—‘’“”…‰€№℃™←→]"
_PAGE_CHARACTERS = 75
_PAGE_LINES = 46
_SIZES = ((0.98, "small"), (0.9, "footnotesize"), (0.76, "scriptsize"), (0, "tiny"))


def to_latex(report: Report) -> str:
    """Write a report as a table float with a panel for each table, or as one float a page."""
    lines = []
    pages = _pages(report.grids)
    for page in pages:
        lines += [r"\begin{table}[htbp]", r"\centering", r"\setlength{\tabcolsep}{0.45em}"]
        if page is not pages[0]:
            lines.append(r"\emph{Continued}")
        else:
            lines.append(rf"\caption{{{_escape(report.title)}}}")
            lines += [rf"\label{{{report.label}}}"] if report.label else []
        for grid in page:
            lines += [r"\par\medskip", *_tabular(grid), *map(_note, grid.notes)]
        if page is pages[-1]:
            lines += map(_note, report.notes)
        lines.append(r"\end{table}")
    source = "\n".join(lines) + "\n"
    return _advice(source) + source


def _advice(source: str) -> str:
    """Say in a comment what the preamble needs for letters that LaTeX's default fonts lack."""
    if not (beyond := "".join(re.findall(_BEYOND_DEFAULT_FONTS, source))):
        return ""
    for letters, encoding in _FONT_ENCODINGS.items():
        if re.fullmatch(f"[{letters}]+", beyond):
            return f"% With pdflatex, this needs \\usepackage[{encoding}]{{fontenc}}.\n"
    return "% This needs xelatex or lualatex, and a font that has its letters.\n"


def _pages(grids: Sequence[Grid]) -> list[list[Grid]]:
    """Share the tables among pages: a float cannot break, and would run off the foot."""
    pages: list[list[Grid]] = [[]]
    used, most = 0, _PAGE_LINES - 6
    for grid in grids:
        for start in range(0, len(grid.rows) or 1, most):
            notes = grid.notes if start + most >= len(grid.rows) else ()
            part = replace(grid, rows=grid.rows[start : start + most], notes=notes)
            height = len(part.rows) + len(notes) + 4
            if used and used + height > _PAGE_LINES:
                pages.append([])
                used = 0
            pages[-1].append(part)
            used += height
    return pages


def _tabular(grid: Grid) -> list[str]:
    widths, scale = grid.fit(_PAGE_CHARACTERS)
    size = next(name for least, name in _SIZES if scale >= least)
    boxes = [
        width if width < natural else None
        for width, natural in zip(widths, grid.widths(), strict=True)
    ]
    columns = "".join("r" if numeric else "l" for numeric in grid.numeric)
    lines = [rf"{{\small\bfseries {_escape(grid.title)}\par}}\smallskip"] if grid.title else []
    lines += [rf"{{\{size}\begin{{tabular}}{{{columns}}}", r"\toprule"]
    if grid.header:
        lines += [_row(grid.header, boxes), r"\midrule"]
    lines += [_row(row, boxes) for row in grid.rows]
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _row(cells: Sequence[str], boxes: Sequence[int | None]) -> str:
    return " & ".join(map(_cell, cells, boxes)) + r" \\"


def _cell(text: str, box: int | None) -> str:
    """Write a cell, wrapped at `box` characters if that is given."""
    text = _escape(re.sub(r"^-(?=[\d.]+(e[-+]\d+)?$)", "−", text))
    if box is None:
        return text
    breakable = text.replace("+", r"+\allowbreak{}")  # a formula may have no spaces
    return rf"\parbox[t]{{{box / 2:g}em}}{{\raggedright {breakable}\strut}}"


def _note(text: str) -> str:
    return rf"\par\smallskip{{\footnotesize {_escape(text)}\par}}"


def _escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))
