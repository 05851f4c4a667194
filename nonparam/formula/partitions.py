"""Rows that stay in the partitions of a Dask frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import pandas as pd

from nonparam.data.columns import Data
from nonparam.data.dask import SHIPPING, compute, each_partition, map_partitions
from nonparam.data.rows import Sample, Sums, add
from nonparam.errors import NonparamError
from nonparam.formula.schema import Placement, Schema

_FAN_IN = 8


@dataclass(frozen=True)
class PartitionedRows:
    """`Rows` on Dask. Every task is a pure function, so a lost worker's share is done again."""

    frame: Any
    schema: Schema
    subsample: Sample
    count: int

    def whole(self, method: str) -> NoReturn:
        raise NonparamError(
            f"{method} needs all the rows at once, so it cannot run on a Dask frame. These can: "
            "s(x), basis terms and additive models (by GCV or REML), ksmooth(x, h=...) with the "
            "normal kernel, and densities without adaptive widths. Or call .compute()."
        )

    def total(self, sums: Callable[[Sample], Sums]) -> Sums:
        import dask

        if self.frame is None:
            raise NonparamError(
                "This needs another pass over the fitted rows, which a worker cannot make. "
                "Call it on a pandas frame."
            )
        tasks = steps = each_partition(self.frame, partial(_partition_sums, self.schema, sums))
        while len(tasks) > 1:
            groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
            tasks = [dask.delayed(_join)(*group) for group in groups]
        total: Sums = compute(tasks, steps)[0][0]
        return total

    def per_row(self, place: Callable[[Sample, Placement], Any]) -> Any:
        """Give a lazy series or frame with a row for each of the caller's."""
        return map_partitions(self.frame, partial(_partition_values, self.schema, place))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "frame": None} if SHIPPING.get() else vars(self)


def _partition_sums(schema: Schema, sums: Callable[[Sample], Any], part: pd.DataFrame) -> list[Any]:
    sample, _ = schema.assemble(Data(part, copy=False))
    return [sums(sample)] if len(sample) else []


def _join(*parts: list[Any]) -> list[Any]:
    present = [part[0] for part in parts if part]
    return [add(present)] if present else []


def _partition_values(
    schema: Schema, place: Callable[[Sample, Placement], Any], part: pd.DataFrame
) -> Any:
    return place(*schema.assemble(Data(part)))
