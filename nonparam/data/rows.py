"""The clean numeric rows that every solver works on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import attrgetter
from typing import Any, Protocol, TypeVar

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam.data import checks

MAX_EXPANDED_ROWS = 20_000_000
Columns = Mapping[str, FloatArray]
Sums = TypeVar("Sums")


@dataclass(frozen=True)
class Sample:
    """Rows in memory: finite values and positive weights, in the caller's order.

    The arrays are the package's own, contiguous and writable, so that each loop compiles once.
    Nothing writes to them. Without a response `y` is empty; without weights `w` is None. With
    `counts`, each row stands for so many equal ones, and `w` is their total weight. `tags` are
    columns that place a row without predicting it, such as its cluster or its time.
    """

    x: Columns
    y: FloatArray
    w: FloatArray | None = None
    offset: FloatArray | None = None
    counts: FloatArray | None = None
    tags: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.x.values()), self.y))

    @property
    def weights(self) -> FloatArray:
        """The weights, with ones where none were given."""
        return np.ones(len(self)) if self.w is None else self.w

    @property
    def count(self) -> int:
        """The number of rows that these stand for."""
        return len(self) if self.counts is None else round(self.counts.sum())

    @property
    def frequencies(self) -> FloatArray:
        """The counts, with ones where none were given."""
        return np.ones(len(self)) if self.counts is None else self.counts

    def each(self, totals: FloatArray) -> FloatArray:
        """Share a total, such as `w`, among the equal rows that each row stands for."""
        return totals if self.counts is None else totals / self.counts

    def plus_offset(self, values: FloatArray) -> FloatArray:
        """Add the offset to a value for each row. Without one, this is the same array."""
        return values if self.offset is None else values + self.offset

    def less_offset(self, values: FloatArray) -> FloatArray:
        """Undo `plus_offset`."""
        return values if self.offset is None else values - self.offset

    def expanded(self) -> "Sample":
        """Write out each counted row as often as it counts."""
        if self.counts is None:
            return self
        remedy = "Use s(), which takes counts of any size."
        checks.within_limit("counted rows to write out", self.count, MAX_EXPANDED_ROWS, remedy)
        w = self.each(self.weights)
        single = replace(self, w=None if (w == 1).all() else w, counts=None)
        return single.take(np.repeat(np.arange(len(self)), self.counts.astype(np.intp)))

    def take(self, rows: slice | IntArray | BoolArray) -> "Sample":
        """Select some rows."""
        return Sample(
            {label: values[rows] for label, values in self.x.items()},
            self.y[rows] if len(self.y) else self.y,
            None if self.w is None else self.w[rows],
            None if self.offset is None else self.offset[rows],
            None if self.counts is None else self.counts[rows],
            {name: values[rows] for name, values in self.tags.items()},
        )


def points_of(x: Columns, labels: Iterable[str] | None = None) -> FloatArray:
    """Give some columns, by default all, as a matrix with a row a point."""
    return np.column_stack([x[label] for label in labels or x])


def sum_of_squares(values: FloatArray, w: FloatArray | None, centre: float = 0.0) -> float:
    """Give Σ w (values − centre)², in blocks small enough for the cache and for one BLAS thread."""
    total = 0.0
    for start in range(0, len(values), 10_000):
        block = slice(start, start + 10_000)
        deviation = values[block] - centre
        total += float(deviation.dot(deviation if w is None else deviation * w[block]))
    return total


class Rows(Protocol):
    """All the rows of a model, in one partition or in many."""

    @property
    def count(self) -> int:
        """The number of rows."""

    @property
    def subsample(self) -> Sample:
        """Rows to place knots by and to draw: all of them, or for Dask a bounded selection.

        A selection holds the smallest and largest value of each variable, and every level.
        """

    def whole(self, method: str) -> Sample:
        """Give all rows at once. Partitioned data refuses, naming `method`."""

    def total(self, sums: Callable[[Sample], Sums]) -> Sums:
        """Apply `sums` to each non-empty partition and `add` the results."""


@dataclass(frozen=True)
class MemoryRows:
    """The one-partition case of `Rows`."""

    subsample: Sample

    @property
    def count(self) -> int:
        return self.subsample.count

    def whole(self, method: str) -> Sample:
        return self.subsample

    def total(self, sums: Callable[[Sample], Sums]) -> Sums:
        return sums(self.subsample)


@dataclass(frozen=True)
class _MappedRows:
    rows: Rows
    change: Callable[[Sample], Sample]

    @cached_property
    def count(self) -> int:
        is_kept = len(self.subsample) == len(self.rows.subsample)
        return self.rows.count if is_kept else self.total(attrgetter("count"))

    @cached_property
    def subsample(self) -> Sample:
        return self.change(self.rows.subsample)

    def whole(self, method: str) -> Sample:
        return self.change(self.rows.whole(method))

    def total(self, sums: Callable[[Sample], Sums]) -> Sums:
        return self.rows.total(partial(_changed_sums, self.change, sums))


def _changed_sums(change: Callable[..., Sample], sums: Callable[[Sample], Sums], s: Sample) -> Sums:
    return sums(change(s))


def map_rows(rows: Rows, change: Callable[[Sample], Sample]) -> Rows:
    """Give the rows with each partition changed."""
    return (
        MemoryRows(change(rows.subsample))
        if isinstance(rows, MemoryRows)
        else _MappedRows(rows, change)
    )


def without_offset(rows: Rows) -> Rows:
    """Give rows whose response is y − offset, for smoothers that know nothing of offsets."""
    return rows if rows.subsample.offset is None else map_rows(rows, _less_offset)


def _less_offset(sample: Sample) -> Sample:
    return replace(sample, y=sample.less_offset(sample.y), offset=None)


def add(parts: list[Any]) -> Any:
    """Add results: plain tuples item by item, anything else with ``+``."""
    if type(parts[0]) is tuple:
        return tuple(add(list(items)) for items in zip(*parts, strict=True))
    return reduce(lambda total, part: total + part, parts)
