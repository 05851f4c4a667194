"""The first pass over a Dask frame: count its rows, and bring back some to plan by."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.data.columns import Data
from nonparam.data.dask import compute, each_partition
from nonparam.errors import NonparamError
from nonparam.formula.parse import Formula
from nonparam.formula.reading import Reading
from nonparam.formula.schema import Schema
from nonparam.formula.syntax import names_in, parse_expression

SUBSAMPLE_ROWS = 100_000
ROWS_A_LEVEL = 20
FEW_VALUES = 50


@dataclass(frozen=True)
class FirstPass:
    """What one pass over a Dask frame finds: the counts, and some rows to plan by."""

    frame: Any
    subsample: pd.DataFrame
    length: int
    count: int
    missing: int
    left_out: int


def first_pass(parsed: Formula, frame: Any, by_row: dict[str, Any], screens: Any) -> FirstPass:
    """Count the usable rows, and gather a bounded, evenly spread selection of them.

    The selection also holds the extremes of each variable, and some rows of each level.
    """
    names = set(parsed.names())
    for argument, given in by_row.items():
        if not isinstance(given, str):
            raise NonparamError(
                f"With a Dask frame, {argument} must name a column or an expression."
            )
        names |= {given} if given in frame.columns else set(names_in(parse_expression(given)))
    # The empty frame freezes the caller's variables, and shows a faulty formula at once.
    schema = Reading(parsed, Data(frame._meta), by_row, in_part=True).schema
    schema = replace(schema, screens=screens)
    frame = frame[[column for column in frame.columns if str(column) in names]]

    most = min(SUBSAMPLE_ROWS, max(2 * SUBSAMPLE_ROWS // frame.npartitions, 100))
    tasks = each_partition(frame, partial(_first_pass_partition, schema, most))
    parts = compute(tasks, tasks)
    length, stored, count, missing = np.sum([counts for counts, _, _ in parts], axis=0).tolist()
    if not count:
        raise NonparamError(f"No usable rows remain: {missing} rows have missing values.")
    subsample = []
    for (_, rows, _, _), selection, needed in parts:
        wanted = -(-rows * SUBSAMPLE_ROWS // stored)
        subsample.append(selection.iloc[np.union1d(needed, _evenly(len(selection), wanted))])
    return FirstPass(
        frame,
        _concatenate([part for part in subsample if len(part)]),
        length,
        count,
        missing,
        length - stored - missing,
    )


def _evenly(length: int, count: int) -> IntArray:
    """Pick up to `count` rows. Golden-ratio steps don't fall in with any period in the data."""
    if count >= length:
        return np.arange(length)
    return (np.arange(count) * 0.6180339887498949 % 1 * length).astype(np.intp)


def _first_pass_partition(schema: Schema, most: int, part: pd.DataFrame) -> tuple[Any, ...]:
    """Give the counts, some usable rows, and the places among those of the rows that must stay."""
    data = Data(part, copy=False)
    schema, known = schema.adapted(data)
    sample, placement = schema.assemble(data, known=known)
    columns = [(sample.x[label], source) for label, source in schema.predictors.items()]
    needed: list[Any] = []
    even = _evenly(len(sample), most)
    for values, source in [*columns, (sample.y, schema.response)]:
        if source and source.variable.kind == "factor":
            each = min(max(most // max(len(source.variable.levels), 1), 1), ROWS_A_LEVEL)
            needed += pd.Series(values).groupby(values).head(each).index.tolist()
        elif len(values):
            needed += _extremes(values)
            # Among few values, the rare ones decide what can be fitted.
            if len(np.unique(values[even])) < FEW_VALUES:
                needed += pd.Series(values).drop_duplicates().index[: 2 * FEW_VALUES].tolist()
    chosen = np.sort(pd.unique(np.append(np.array(needed, np.intp), even)))
    rows = chosen if placement.kept is None else np.flatnonzero(placement.kept)[chosen]
    counts = len(part), len(sample), sample.count, placement.missing
    return counts, part.iloc[rows], chosen.searchsorted(needed)


def _extremes(values: FloatArray, block: int = 2**13) -> list[int]:
    """Find the least and the greatest, a block at a time: argmin copies a read-only array."""
    starts, places = np.arange(0, len(values), block), []
    for extreme, find in ((np.minimum, np.argmin), (np.maximum, np.argmax)):
        start = starts[find(extreme.reduceat(values, starts))]
        places.append(int(start + find(values[start : start + block])))
    return places


def _concatenate(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Join frames. Categories that differ between them have no one order, and are sorted."""
    categorical = parts[0].select_dtypes("category")
    return pd.concat(parts).astype(dict.fromkeys(categorical, "category"))
