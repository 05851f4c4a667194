"""A summary's tables, with their values unrounded."""

from typing import get_args

import numpy as np

from nonparam.storage.record import Document, Record
from nonparam.storage.values import read_value, read_values, write_value, write_values
from nonparam.tables import Summary, Table
from nonparam.tables.model import Facts, Format


def write_summary(summary: Summary) -> Document:
    tables = list(map(write_table, summary.parts))
    return {"title": summary.title, "tables": tables, "notes": list(summary.notes)}


def read_summary(record: Record) -> Summary:
    tables = list(map(read_table, record.records("tables")))
    return Summary(record.text("title"), tables, record.items("notes", str))


def write_table(table: Table) -> Document:
    return {
        "key": table.key,
        "title": table.title,
        "layout": "facts" if isinstance(table, Facts) else "columns",
        "rows": None if table.index is None else write_values(table.index),
        "row_heading": table.index_name,
        "columns": [
            {"heading": heading, "values": write_values(values)}
            for heading, values in table.columns.items()
        ],
        "formats": write_value(dict(table.formats)),
        "notes": list(table.notes),
        "df": None if table.df is None else np.atleast_1d(table.df).astype(float),
        "ratio": table.ratio or None,
    }


def read_table(record: Record) -> Table:
    columns = {c.text("heading"): read_values(c, "values") for c in record.records("columns")}
    rows = read_values(record, "rows") if record.has("rows") else None
    lengths = set(map(len, [*columns.values(), *([] if rows is None else [rows])]))
    record.require(len(lengths) == 1, "columns", "of one length")
    formats, df = dict(read_value(record.fields["formats"])), None
    record.require(set(formats.values()) <= set(get_args(Format)), "formats", "known formats")
    if record.has("df"):
        df = record.shaped("df", float, None).tolist()
        is_sound = len(df) in {1, *lengths} and {"Estimate", "Std. Error"} <= columns.keys()
        record.require(is_sound, "df", "one value, or one for each estimate")
    table = record.named("layout", {"facts": Facts, "columns": Table})(
        record.text("key"),
        record.text("title"),
        columns,
        rows,
        formats,
        record.items("notes", str),
        record.text("row_heading"),
        df[0] if df and len(df) == 1 else df,
        record.text("ratio") if record.has("ratio") else "",
    )
    table.grid(digits=4)  # which fails on values that do not suit their formats
    return table
