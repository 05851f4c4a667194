"""Read the two settings of a contrast, each of which may name only some of the predictors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nonparam.data.columns import Data, as_vector, is_frame
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError, listing, suggestion
from nonparam.formula.schema import Placement, Schema, Source
from nonparam.formula.syntax import names_in


def read_pair(schema: Schema, newdata: Any, reference: Any) -> tuple[Sample, Sample, Placement]:
    """Give both sides' named predictors, in the rows where neither has a missing value."""
    sides = [_columns(schema, "newdata", newdata), _columns(schema, "reference", reference)]
    lengths = {len(column) for side in sides for column in side.values()} - {1}
    if len(lengths) > 1:
        raise NonparamError(
            "The columns of newdata and reference must have one length, or one value, but they "
            f"have {listing(sorted(lengths))}."
        )
    count, named = max(lengths, default=1), sides[0].keys() | sides[1].keys()
    labels = [label for label, source in schema.predictors.items() if _is_named(source, named)]
    offsets = [_is_named(source, named) for source in schema.offsets]
    if any(offsets) and not all(offsets):
        raise NonparamError("Name the columns of every offset, or of none.")
    recipe = schema.only(labels, offsets=any(offsets))
    filled = [{**other, **side} for side, other in (sides, sides[::-1])]
    frames = [{k: v if len(v) == count else v.repeat(count) for k, v in f.items()} for f in filled]
    read = [recipe.read(frame) for frame in frames]
    kept = [np.ones(count, bool) if where.kept is None else where.kept for _, where in read]
    both = kept[0] & kept[1]
    new, base = (sample.take(both[own]) for (sample, _), own in zip(read, kept, strict=True))
    indexed = [
        s
        for s in (newdata, reference)
        if isinstance(s, pd.DataFrame | pd.Series) and len(s) == count
    ]
    placement = Placement(indexed[0].index if indexed else pd.RangeIndex(count))
    return new, base, placement if both.all() else replace(placement, kept=both)


def _columns(schema: Schema, name: str, given: Any) -> dict[str, Any]:
    """Give the model's columns that a side names. A dict must name nothing else."""
    known = schema.columns
    if not is_frame(given):
        if len(schema.covariate_columns) != 1:
            raise NonparamError(f"{name} must be a frame or a dict with some of {listing(known)}.")
        given = {schema.covariate_columns[0]: given}
    if isinstance(given, Mapping):
        for key in given.keys() - set(known):
            hint = suggestion(key, known) or f" Its columns are {listing(known)}."
            raise NonparamError(f"{name} names {key!r}, which the model does not use.{hint}")
    keys = Data(given).keys
    columns = {}
    for column in (column for column in known if column in keys):
        values = given[keys[column]]
        values = as_vector(column, [values] if pd.api.types.is_scalar(values) else values)
        columns[column] = values.array if isinstance(values, pd.Series) else values
    if not columns:
        raise NonparamError(f"{name} must name some of the model's columns: {listing(known)}.")
    return columns


def _is_named(source: Source, named: set[str]) -> bool:
    needed = set(names_in(source.node))
    if needed & named and needed - named:
        raise NonparamError(
            f"{source.variable.label} needs {listing(sorted(needed - named))} as well. Name it on "
            "either side."
        )
    return bool(needed & named)
