"""Reports in HTML. Colours are inherited, so that they suit light and dark pages alike."""

import html
from collections.abc import Sequence

from nonparam.tables.model import Grid, Report

# Styles are inline because notebook viewers drop style sheets.
_TABLE = (
    "border-collapse:collapse;border:0;border-top:1.5px solid;border-bottom:1.5px solid;"
    "margin:0.9em 0 0.3em;width:auto;table-layout:auto;color:inherit;font-size:inherit;"
    "font-variant-numeric:tabular-nums"
)
_CAPTION = "caption-side:top;text-align:left;font-weight:bold;color:inherit;white-space:nowrap"
_NOTE = "margin:0.2em 0;font-size:0.9em"


def to_html(report: Report) -> str:
    """Write a report as a fragment of a page."""
    anchor = f' id="{report.label}"' if report.label else ""
    # The other two classes keep MathJax away from dollar signs.
    lines = [f'<div class="nonparam tex2jax_ignore mathjax_ignore"{anchor}>']
    if report.title:
        lines.append(f'<p style="font-weight:bold;font-size:1.15em">{_escape(report.title)}</p>')
    for grid in report.grids:
        lines += [*_table(grid), *map(_note, grid.notes)]
    return "\n".join([*lines, *map(_note, report.notes), "</div>\n"])


def _table(grid: Grid) -> list[str]:
    lines = [f'<table style="{_TABLE}">']
    if grid.title:
        lines.append(f'<caption style="{_CAPTION}">{_escape(grid.title)}</caption>')
    if grid.header:
        header = _row(grid.header, grid.numeric, "th")
        lines.append(f'<thead style="border-bottom:1px solid">{header}</thead>')
    rows = [_row(row, grid.numeric, "td") for row in grid.rows]
    return [*lines, "<tbody>", *rows, "</tbody>", "</table>"]


def _row(cells: Sequence[str], numeric: Sequence[bool], tag: str) -> str:
    sides = ("right;white-space:nowrap" if right else "left" for right in numeric)
    tagged = (
        f'<{tag} style="padding:0.15em 0.6em;text-align:{side}">{_escape(cell)}</{tag}>'
        for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(tagged)}</tr>"


def _note(text: str) -> str:
    return f'<p style="{_NOTE}">{_escape(text)}</p>'


def _escape(text: str) -> str:
    """Escape markup, and all but ASCII so that the fragment needs no declared encoding."""
    text = html.escape(text, quote=False).replace("$", "<span>$</span>")
    return text.encode("ascii", "xmlcharrefreplace").decode()
