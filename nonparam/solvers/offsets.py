"""Take the offset from the response, for smoothers that know nothing of offsets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from nonparam.rows import MemoryRows, Rows, Sample, Sums


def without_offset(rows: Rows) -> Rows:
    """Give rows whose response is y − offset."""
    if rows.pilot.offset is None:
        return rows
    return MemoryRows(_shift(rows.pilot)) if isinstance(rows, MemoryRows) else _Shifted(rows)


def _shift(sample: Sample) -> Sample:
    return sample if sample.offset is None else Sample(sample.x, sample.y - sample.offset, sample.w)


def _shifted_sums(sums: Callable[[Sample], Sums], sample: Sample) -> Sums:
    return sums(_shift(sample))


@dataclass(frozen=True)
class _Shifted:
    rows: Rows

    @property
    def count(self) -> int:
        return self.rows.count

    @cached_property
    def pilot(self) -> Sample:
        return _shift(self.rows.pilot)

    def whole(self, method: str) -> Sample:
        return _shift(self.rows.whole(method))

    def total(self, sums: Callable[[Sample], Sums]) -> Sums:
        return self.rows.total(partial(_shifted_sums, sums))
