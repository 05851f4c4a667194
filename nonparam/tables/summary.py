"""A titled set of tables that prints, displays in Jupyter and exports."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.tables import html, latex, text, word
from nonparam.tables.files import Destination, save
from nonparam.tables.model import Report, Table, one_line


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Tables under a title: text in a terminal, HTML in Jupyter, and four formats for reports.

    Each ``to_`` method takes a path or an open file, and these options.

    ``digits``
        Significant digits, 4 by default.
    ``caption``
        Text in place of the title.
    ``label``
        A name to refer to: LaTeX's label, an HTML id or a Word bookmark.
    ``tables``
        The key or keys of the tables to show; by default all of them.

    Examples
    --------
    >>> from nonparam.tables import Summary, Table
    >>> table = Table("means", "Means", {"n": [12, 8], "mean": [1.5, 10.25]}, index=["a", "b"])
    >>> summary = Summary("Two groups", [table])
    >>> summary
    Two groups
    <BLANKLINE>
    Means:
        n   mean
    a  12   1.50
    b   8  10.25
    >>> print(summary.tables["means"].loc["b", "mean"])
    10.25
    """

    title: str
    parts: Sequence[Table]
    notes: Sequence[str] = ()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The unrounded values of each table, by its key."""
        return {table.key: table.frame() for table in self.parts}

    def __repr__(self) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return text.to_text(self._report().respelled(lambda cell: text.encodable(cell, encoding)))

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_text(self, path: Destination | None = None, **options: Any) -> str:
        """Give the text that ``print`` shows, and write it to `path` if there is one."""
        return _saved(text.to_text(self._report(**options)), path)

    def to_html(self, path: Destination | None = None, **options: Any) -> str:
        """Give a fragment of HTML, and write it to `path` if there is one."""
        return _saved(html.to_html(self._report(**options)), path)

    def to_latex(self, path: Destination | None = None, **options: Any) -> str:
        """Give a LaTeX table for the booktabs package, and write it to `path` if there is one."""
        return _saved(latex.to_latex(self._report(**options)), path)

    def to_markdown(self, path: Destination | None = None, **options: Any) -> str:
        """Give Markdown with pipe tables, and write it to `path` if there is one."""
        return _saved(text.to_markdown(self._report(**options)), path)

    def to_docx(self, path: Any, **options: Any) -> None:
        """Write a Word file, or add to an open ``docx.Document``. This needs the ``docx`` extra."""
        if hasattr(path, "add_table"):
            word.append(path, self._report(**options))
        else:
            save(path, word.to_docx(self._report(**options)))

    def _report(
        self,
        digits: int = 4,
        caption: str | None = None,
        label: str | None = None,
        tables: str | Sequence[str] | None = None,
        **unknown: Any,
    ) -> Report:
        for name in unknown:
            checks.one_of("An export option", name, ("digits", "caption", "label", "tables"))
        digits = checks.whole("digits", digits, 1, 17)
        if not isinstance(caption, str | None):
            raise NonparamError(f"caption must be text, not {caption!r}.")
        if not (label is None or (isinstance(label, str) and re.fullmatch(r"[\w:.-]+", label))):
            raise NonparamError(
                f'label must be letters, digits and _ : . -, such as "tab:fish", not {label!r}.'
            )
        parts = self.parts
        if tables is not None:
            by_key = {table.key: table for table in parts}
            keys = tables if isinstance(tables, list | tuple) else [tables]
            parts = [by_key[checks.one_of("tables", key, by_key)] for key in keys]
        title = " ".join((self.title if caption is None else caption).split())
        report = Report(title, [table.grid(digits) for table in parts], self.notes, label)
        return report.respelled(one_line)


def _saved(contents: str, path: Destination | None) -> str:
    if path is not None:
        save(path, contents)
    return contents
