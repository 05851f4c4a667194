"""Rows that stay in the partitions of a Dask frame."""

import pickle
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from nonparam._numerics.threads import ALONE
from nonparam.errors import NonparamError
from nonparam.formula.columns import Data
from nonparam.formula.parse import Formula
from nonparam.formula.reading import Reading
from nonparam.formula.schema import Placement, Schema
from nonparam.formula.syntax import names_in, parse_expression
from nonparam.rows import IntArray, Sample, Sums, add

PILOT_ROWS = 100_000
_FAN_IN = 8
_shipping = ContextVar("shipping", default=False)


@dataclass(frozen=True)
class Survey:
    """What one pass over a Dask frame finds: the counts, and some rows to plan by."""

    frame: Any
    pilot: pd.DataFrame
    length: int
    count: int
    missing: int


def survey(parsed: Formula, frame: Any, weights: Any, subset: Any, screens: Any) -> Survey:
    """Count the usable rows, and gather a bounded, evenly spread selection of them.

    The selection also holds the extremes of each variable, and a row of each level.
    """
    nodes = [*parsed.nodes.values(), *parsed.offsets, *filter(None, [parsed.response])]
    names = {name for node in nodes for name in names_in(node)}
    for argument, given in (("weights", weights), ("subset", subset)):
        if not isinstance(given, str | None):
            raise NonparamError(
                f"With a Dask frame, {argument} must name a column or an expression."
            )
        if given is not None:
            names |= {given} if given in frame.columns else set(names_in(parse_expression(given)))
    # The empty frame freezes the caller's variables, and shows a faulty formula at once.
    schema = Reading(parsed, Data(frame._meta), weights, subset, in_part=True).schema
    schema = replace(schema, screens=screens)
    frame = frame[[column for column in frame.columns if str(column) in names]]

    most = min(PILOT_ROWS, max(2 * PILOT_ROWS // frame.npartitions, 100))
    parts = _compute(_each_partition(frame, partial(_survey_partition, schema, most)))
    length, count, missing = np.sum([counts for counts, _, _ in parts], axis=0).tolist()
    if not count:
        raise NonparamError(f"No usable rows remain: {missing} rows have missing values.")
    pilot = []
    for (_, rows, _), selection, needed in parts:
        wanted = -(-rows * PILOT_ROWS // count)
        pilot.append(selection.iloc[np.union1d(needed, _evenly(len(selection), wanted))])
    return Survey(
        frame, _concatenate([part for part in pilot if len(part)]), length, count, missing
    )


def _evenly(length: int, count: int) -> IntArray:
    """Pick up to `count` rows. Golden-ratio steps don't fall in with any period in the data."""
    if count >= length:
        return np.arange(length)
    return (np.arange(count) * 0.6180339887498949 % 1 * length).astype(np.intp)


def _survey_partition(schema: Schema, most: int, part: pd.DataFrame) -> tuple[Any, ...]:
    """Give the counts, some usable rows, and the places among those of the rows that must stay."""
    data = Data(part, copy=False)
    schema, known = schema.adapted(data)
    sample, placement = schema.assemble(data, known=known)
    columns = [(sample.x[label], source) for label, source in schema.predictors.items()]
    needed: list[Any] = []
    for values, source in [*columns, (sample.y, schema.response)]:
        if source and source.variable.kind == "factor":
            needed += pd.Series(values).drop_duplicates().index.tolist()
        elif len(values):
            needed += [(values == values.min()).argmax(), (values == values.max()).argmax()]
    chosen = np.union1d(np.array(needed, np.intp), _evenly(len(sample), most))
    rows = chosen if placement.kept is None else np.flatnonzero(placement.kept)[chosen]
    return (len(part), len(sample), placement.missing), part.iloc[rows], chosen.searchsorted(needed)


def _concatenate(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Join frames whose categorical columns may each know only their own levels."""
    from dask.dataframe.methods import concat

    return concat(parts)


class Shipped:
    """A function on its way to the workers, pickled without the Dask frames that it refers to.

    A solution holds its rows, and workers must not be sent the whole task graph with each task.
    """

    def __init__(self, function: Callable[[pd.DataFrame], Any]) -> None:
        import cloudpickle

        self._payload = _with(_shipping, cloudpickle.dumps, function)

    def __call__(self, part: pd.DataFrame) -> Any:
        return _with(ALONE, pickle.loads(self._payload), part)


def _with(flag: ContextVar[bool], function: Callable[[Any], Any], argument: Any) -> Any:
    token = flag.set(True)
    try:
        return function(argument)
    finally:
        flag.reset(token)


def map_partitions(frame: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
    """Give a lazy series or frame, with a row for each of those in `frame`."""
    return frame.map_partitions(Shipped(function), meta=function(frame._meta))


def _each_partition(frame: Any, function: Callable[[pd.DataFrame], Any]) -> list[Any]:
    import dask

    shared = dask.delayed(Shipped(function))  # one key, so that it is sent once
    return [dask.delayed(Shipped.__call__)(shared, part) for part in frame.to_delayed()]


def _compute(tasks: list[Any]) -> tuple[Any, ...]:
    import dask

    return tuple(dask.compute(*tasks))


@dataclass(frozen=True)
class PartitionedRows:
    """`Rows` on Dask. Every task is a pure function, so a lost worker's share is done again."""

    frame: Any
    schema: Schema
    pilot: Sample
    count: int

    def whole(self, method: str) -> NoReturn:
        raise NonparamError(
            f"{method} needs all the rows at once, so it cannot run on a Dask frame. These can: "
            "s(x), basis terms and additive models (by GCV or REML), ksmooth(x, h=...) with the "
            "normal kernel, and Gaussian densities of one or two variables. Or call .compute()."
        )

    def total(self, sums: Callable[[Sample], Sums]) -> Sums:
        import dask

        if self.frame is None:
            raise NonparamError(
                "This needs another pass over the fitted rows, which a worker cannot make. "
                "Call it on a pandas frame."
            )
        tasks = _each_partition(self.frame, partial(_partition_sums, self.schema, sums))
        while len(tasks) > 1:
            groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
            tasks = [dask.delayed(_join)(*group) for group in groups]
        total: Sums = _compute(tasks)[0][0]
        return total

    def per_row(self, place: Callable[[Sample, Placement], Any]) -> Any:
        """Give a lazy series or frame with a row for each of the caller's."""
        return map_partitions(self.frame, partial(_partition_values, self.schema, place))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "frame": None} if _shipping.get() else vars(self)


def _partition_sums(schema: Schema, sums: Callable[[Sample], Any], part: pd.DataFrame) -> list[Any]:
    sample, _ = schema.assemble(Data(part))
    return [sums(sample)] if len(sample) else []


def _join(*parts: list[Any]) -> list[Any]:
    present = [part[0] for part in parts if part]
    return [add(present)] if present else []


def _partition_values(
    schema: Schema, place: Callable[[Sample, Placement], Any], part: pd.DataFrame
) -> Any:
    return place(*schema.assemble(Data(part)))
