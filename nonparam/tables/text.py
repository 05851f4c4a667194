"""Reports for a terminal, and in Markdown: both are cells padded into columns."""

import re
import unicodedata
from collections.abc import Sequence

from nonparam.tables.model import Grid, Report, text_width

_PLAIN_SIGNS = {"−": "-", "×": "x", "±": "+/-", "≤": "<=", "≥": ">=", "≈": "~", "√": "sqrt"}


def to_text(report: Report) -> str:
    """Lay a report out as R prints a summary."""
    blocks = [report.title, *map(_text_table, report.grids), "\n".join(report.notes)]
    return "\n\n".join(block for block in blocks if block)


def encodable(text: str, encoding: str) -> str:
    """Spell out the characters that an encoding lacks: σ as sigma, ² as 2, others by number."""

    def spell(character: str) -> str:
        greek = re.fullmatch(r"GREEK SMALL LETTER (\w+)", unicodedata.name(character, ""))
        name = greek[1].lower().replace("lamda", "lambda") if greek else _PLAIN_SIGNS.get(character)
        for spelling in (character, name, unicodedata.normalize("NFKC", character)):
            if spelling and spelling.encode(encoding, "ignore").decode(encoding) == spelling:
                return spelling
        return ascii(character)[1:-1]

    return text if text.isascii() else "".join(map(spell, text))


def _text_table(grid: Grid) -> str:
    if grid.header:
        lines = ["  ".join(row) for row in _padded([grid.header, *grid.rows], grid.numeric)]
    else:
        named = [(f"{name}:", value) for name, value in grid.rows]
        lines = [" ".join(row) for row in _padded(named, grid.numeric)]
    title = [f"{grid.title}:"] if grid.title else []
    notes = ["---", *grid.notes] if grid.notes else []
    return "\n".join(line.rstrip() for line in [*title, *lines, *notes])


def to_markdown(report: Report) -> str:
    """Write a report with pipe tables."""
    blocks = [f'<a id="{report.label}"></a>'] if report.label else []
    if report.title:
        blocks.append(f"### {_escape(report.title)}")
    for grid in report.grids:
        if grid.title:
            blocks.append(f"**{_escape(grid.title)}**")
        blocks += [_pipe_table(grid), *map(_escape, grid.notes)]
    return "\n\n".join([*blocks, *map(_escape, report.notes)]) + "\n"


def _pipe_table(grid: Grid) -> str:
    rule = ["--:" if numeric else ":--" for numeric in grid.numeric]
    header, *rows = (
        [_escape(cell) for cell in row] for row in [grid.header or ("", ""), *grid.rows]
    )
    lines = _padded([header, rule, *rows], grid.numeric)
    lines[1] = [dashes.replace(" ", "-") for dashes in lines[1]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]#|]|^>", r"\\\g<0>", text)
    # Not every dialect lets a backslash protect these, but all of them read entities.
    markup = r"\$|&(?=\S*;)|<(?![\d\s=])|~(?=\S)"
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", text)


def _padded(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> list[list[str]]:
    """Pad cells to their column's width: numbers to the right, text to the left."""
    columns = []
    for cells, right in zip(zip(*rows, strict=True), numeric, strict=True):
        widths, pad = list(map(text_width, cells)), str.rjust if right else str.ljust
        room = max(widths)
        columns.append([pad(c, room + len(c) - w) for c, w in zip(cells, widths, strict=True)])
    return list(map(list, zip(*columns, strict=True)))
