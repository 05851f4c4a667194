"""A model's formula and rows, or the absence of its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import MemoryRows, Sample
from nonparam.data.variables import POPULATION, Variable
from nonparam.errors import NonparamError
from nonparam.formula.frame import ModelFrame
from nonparam.formula.schema import Placement, Schema
from nonparam.storage.record import Document, Record
from nonparam.storage.schema import Functions, read_schema, write_schema
from nonparam.storage.values import read_value, read_values, write_value, write_values

_REMEDY = "and this model was saved without them. Save it with save(path, data=True)"


@dataclass(frozen=True)
class AbsentRows:
    """`Rows` that were not saved. Whatever reaches for them gets an error, never a stand-in."""

    count: int

    @property
    def subsample(self) -> NoReturn:
        raise NonparamError(
            f"This needs the rows that were fitted, {_REMEDY}, or give newdata where you can."
        )

    def whole(self, method: str) -> NoReturn:
        raise NonparamError(f"{method} needs the rows that were fitted, {_REMEDY}.")

    def total(self, sums: Callable[[Sample], Any]) -> NoReturn:
        self.whole("This")


def write_frame(frame: ModelFrame, schema: Schema) -> Document:
    """Give what every model has, with the part of its `schema` that new rows need."""
    return {
        "formula": frame.formula,
        "schema": write_schema(schema),
        "rows_used": frame.rows.count,
        "rows_dropped": frame.dropped,
    }


def read_frame(record: Record, functions: Functions) -> ModelFrame:
    """Give a frame without terms, and with its rows if they were saved."""
    schema, count = read_schema(record.record("schema"), functions), record.whole("rows_used", 1)
    dropped, text = record.whole("rows_dropped"), record.text("formula")
    frame = ModelFrame(text, (), True, AbsentRows(count), schema, None, count + dropped, dropped, 0)
    if not record.has("rows"):
        return frame
    rows = record.record("rows")
    sample = read_sample(rows, schema)
    record.require(sample.count == count, "rows_used", "the number of rows")
    placement = Placement(pd.RangeIndex(len(sample)))
    if rows.has("index"):
        placement = _read_placement(rows, schema, len(sample))
    return replace(frame, rows=MemoryRows(sample), placement=placement, length=len(placement.index))


def write_sample(sample: Sample, schema: Schema) -> Document:
    return {
        "count": len(sample),
        "predictors": [{"values": sample.x[label]} for label in schema.predictors],
        "response": sample.y if schema.response else None,
        "weights": sample.w,
        "offset": sample.offset,
        "counts": sample.counts,
    }


def read_sample(record: Record, schema: Schema, is_weightless: bool = False) -> Sample:
    count, columns = record.whole("count", 1), record.records("predictors")
    x = {
        label: _read_column(column, source.variable, count)
        for column, (label, source) in zip(columns, schema.predictors.items(), strict=True)
    }
    record.require(x or schema.response, "predictors", "one or more")
    y = record.array("response", count) if schema.response else np.empty(0)
    record.require(record.has("offset") == bool(schema.offsets), "offset", "as in the schema")
    offset = record.array("offset", count) if schema.offsets else None
    w, counts = (
        record.positives(key, count) if record.has(key) and not is_weightless else None
        for key in ("weights", "counts")
    )
    is_sound = counts is None or (w is not None and not np.any(counts % 1))
    record.require(is_sound, "counts", "whole numbers, with weights")
    return Sample(x, y, w, offset, counts)


def _read_column(record: Record, variable: Variable, count: int) -> FloatArray:
    if variable.kind != "factor":
        return record.array("values", count)
    codes = np.arange(POPULATION * variable.is_group, len(variable.levels))
    values = record.array("values", count)
    record.require(np.isin(values, codes).all(), "values", "the numbers of levels")
    return values


def write_placement(placement: Placement, schema: Schema) -> Document:
    """Say where the rows stood among the caller's, and under what labels."""
    index, weightless = placement.index, placement.weightless
    found: Document = {"names": write_values(index.names)}
    if isinstance(index, pd.RangeIndex):
        found["range"] = [index.start, index.stop, index.step]
    else:
        levels = map(index.get_level_values, range(index.nlevels))
        found["levels"] = list(map(write_value, levels))
    return {
        "index": found,
        "used": placement.kept,
        "first_copies": placement.taken,
        "unweighted": weightless
        and write_sample(weightless[0], schema) | {"places": weightless[1]},
    }


def _read_placement(record: Record, schema: Schema, count: int) -> Placement:
    index, kept, weightless, taken = _read_index(record.record("index")), None, None, None
    if record.has("first_copies"):
        taken = record.indices("first_copies", count, None)
    if record.has("used"):
        kept = record.shaped("used", bool, len(index))
    placed = len(index) if kept is None else kept.sum()
    record.require(placed == (count if taken is None else len(taken)), "index", "one label a row")
    if record.has("unweighted"):
        own = record.record("unweighted")
        weightless = (
            read_sample(own, schema, is_weightless=True),
            own.shaped("places", bool, len(index)),
        )
        own.require(weightless[1].sum() == len(weightless[0]), "places", "one for each row")
    return Placement(index, kept, 0, weightless, taken)


def _read_index(record: Record) -> pd.Index:
    names = read_values(record, "names")
    if record.has("range"):
        return pd.RangeIndex(*record.items("range", int), name=names[0])
    levels = [pd.Index(read_value(level)) for level in record.items("levels")]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return levels[0].rename(names[0])
