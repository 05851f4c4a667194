"""Reads the rows below the header with pandas, and says which line is at fault if that fails."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import Any

import pandas as pd

from nonparam.errors import NonparamError
from nonparam.r._read_columns import typed
from nonparam.r._read_layout import THOUSANDS, Dialect, Record


@dataclass(frozen=True)
class Body:
    """Plain text whose lines above the first row are blank, so that lines keep their numbers."""

    text: str
    dialect: Dialect
    width: int
    nrows: int | None

    def columns(
        self, missing: Collection[str], dec: str | None, fill: bool, as_text: Collection[int]
    ) -> dict[int, pd.Series]:
        """Read and type each column, by position. Without `dec` the values tell the mark."""
        frame = self._parse(na_values=[*missing, ""], decimal=dec or ".")
        columns = dict(frame.items())
        if not fill and columns[self.width - 1].hasnans:
            self.require_even_rows(fill)
        # pandas' idea of logical and of missing text is not R's, so such columns are read again.
        others = [j for j in columns if columns[j].dtype.kind not in "if" or j in as_text]
        spoilt = [j for j in others if columns[j].hasnans or not _is_text(columns[j])]
        if spoilt:
            verbatim = self._parse(dtype=dict.fromkeys(spoilt, str), na_filter=False)
            columns |= {j: verbatim[j].mask(verbatim[j].isin(missing)) for j in spoilt}
        untyped = [j for j in others if j not in as_text]
        columns |= {j: typed(columns[j], dec or ".") for j in untyped}
        if dec is None:
            columns |= self._decimal_commas(columns, untyped)
        return columns

    def _decimal_commas(
        self, columns: dict[int, pd.Series], among: list[int]
    ) -> dict[int, pd.Series]:
        """Convert the columns that are numbers with a comma, unless others have a point."""
        texts = {j: columns[j] for j in among if _is_text(columns[j])} if "," in self.text else {}
        numbers = {j: typed(text, ",") for j, text in texts.items()}
        numbers = {j: column for j, column in numbers.items() if column.dtype.kind == "f"}
        if not numbers:
            return {}
        points = any(c.dtype.kind == "f" and (c % 1 > 0).any() for c in columns.values())
        if points and self.dialect.sep != ";":
            return {}
        commas = (value for j in numbers for value in texts[j].dropna() if "," in value)
        if points or all(map(THOUSANDS.fullmatch, commas)):
            j = next(iter(numbers))
            line, fields = next(row for row in self.rows() if "," in "".join(row.fields[j : j + 1]))
            raise NonparamError(
                f"Line {line} has {fields[j]!r}, whose comma may or may not be a decimal mark. "
                'Give dec="," if it is, or dec="." to keep such values as text.'
            )
        return numbers

    def _parse(self, **options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(
                BytesIO(self.text.encode()),
                sep=self.dialect.sep or r"\s+",
                names=range(self.width),
                nrows=self.nrows,
                quoting=self.dialect.quoting,
                skipinitialspace=self.dialect.skips_spaces,
                keep_default_na=False,
                low_memory=False,
                **options,
            )
        except pd.errors.ParserError as error:
            self.require_even_rows(fill=True)
            lines = [0, *(row.line for row in self.rows())][-2:]
            raise NonparamError(
                f'A quote below line {lines[0]} is never closed. Close it, or give quote="".'
            ) from error

    def rows(self) -> Iterator[Record]:
        """Go through the rows one at a time, which is slow."""
        return islice(self.dialect.records(self.text), self.nrows)

    def require_even_rows(self, fill: bool, most: int | None = None) -> None:
        """Refuse a row that is too long, or without `fill` too short."""
        for line, fields in islice(self.rows(), most):
            if len(fields) > self.width or (len(fields) < self.width and not fill):
                sep = repr(self.dialect.sep) if self.dialect.sep else "spaces"
                short = ", or fill=True to pad short rows" if len(fields) < self.width else ""
                raise NonparamError(
                    f"Line {line} has {len(fields)} fields where the table has {self.width}, "
                    f"when split at {sep}. Quote text that holds the "
                    f"separator, or give sep, skip or nrows to say where the table is{short}."
                )


def _is_text(column: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(column) == "string")
