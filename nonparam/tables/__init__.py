"""One table model, written as text, HTML, LaTeX, Markdown or Word."""

from nonparam.tables.model import Table
from nonparam.tables.summary import Summary

__all__ = ["Summary", "Table"]
