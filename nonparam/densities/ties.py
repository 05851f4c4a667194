"""Find the ties that would drive a bandwidth to zero: rounding, and atoms such as excess zeros."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.binning import Ring, bin_rings
from nonparam.data.rows import Rows, Sample, map_rows
from nonparam.densities.spread import Spread

_RAREST = 1000  # a common value is held by at least one row in so many
_RING_NODES = 2**15
_GRAIN = 2.0**-20  # of the scale: closer values count as tied


@dataclass(frozen=True)
class Ties:
    """Why a column has ties: it is rounded to a `step`, it heaps on `atoms`, or its rows are
    copies that amount to `distinct` values. Values are compared by their `keys`.
    """

    origin: float
    grain: float
    step: float = 0.0
    atoms: tuple[float, ...] = ()
    distinct: float = math.inf

    def keys(self, x: FloatArray) -> FloatArray:
        """Number the values, so that near ties are ties."""
        keys = x - self.origin
        keys /= self.grain
        return np.rint(keys, out=keys)


def find_ties(rows: Rows, label: str, spread: Spread) -> Ties:
    """Count the common values exactly, whatever the partitioning, and say what they show."""
    none = Ties(spread.centre, _GRAIN * spread.scale())
    values = np.concatenate(rows.total(partial(_candidates, label, none, rows.count)))
    if not len(values):
        return none
    values = np.unique(values)
    counts = rows.total(partial(_counts, label, none, values))
    common = counts >= max(2, rows.count / _RAREST)
    values, counts = values[common], counts[common]
    rest = rows.count - counts.sum()
    # Past √n rows, the pairs in one heap outweigh those of all the points with themselves.
    heaped = counts > 2 * math.sqrt(rows.count)
    # A few heaps among many other values are atoms, even if they hold most of the rows.
    if len(values) > 1 and rest <= (counts.sum() if len(values) >= 5 else len(values)):
        if rows.count >= 4 * (len(values) + rest) and _is_irregular(values, counts):
            return replace(none, distinct=rows.count**2 / (counts @ counts + rest))
        gaps = np.diff(values, prepend=-np.inf, append=np.inf)
        nearest = np.minimum(gaps[:-1], gaps[1:])
        # Rounded data have an atom where one value stands far above both of its neighbours.
        beside = np.pad(counts, 1)
        heaped &= (counts > 4 * np.maximum(beside[:-2], beside[2:])) & (len(values) >= 10)
        step = np.quantile(nearest[~heaped], 0.5, weights=counts[~heaped], method="inverted_cdf")
        return replace(none, step=float(step) * none.grain, atoms=tuple(values[heaped]))
    return replace(none, atoms=tuple(values[heaped]))


def _is_irregular(values: FloatArray, counts: FloatArray) -> bool:
    """Tell scattered values from rounded ones, where even after a logarithm gaps match the next."""
    gaps = np.diff(values)
    alike = np.minimum(gaps[:-1], gaps[1:]) > 0.7 * np.maximum(gaps[:-1], gaps[1:])
    return len(values) >= 10 and bool(counts[1:-1] @ alike < counts[1:-1].sum() / 2)


def _candidates(label: str, ties: Ties, count: int, sample: Sample) -> list[FloatArray]:
    """List the values that are common here: one that is common overall is so somewhere."""
    x = sample.x[label]
    run = max(math.ceil(len(x) / _RAREST), 2 if len(x) == count else 1)
    # A common value puts half its rows or more on one node of a ring, which spares most sorts.
    ring = Ring(ties.origin, ties.grain, _RING_NODES)
    if len(x) > _RING_NODES and bin_rings([x], None, [ring]).max() < 0.49 * run:
        return [np.empty(0)]
    keys = ties.keys(x)
    keys.sort()
    starts = keys[: len(keys) - run + 1]
    common = starts[starts == keys[run - 1 :]]
    return [np.unique(common) if len(common) else common]


def _counts(label: str, ties: Ties, values: FloatArray, sample: Sample) -> FloatArray:
    keys = np.sort(ties.keys(sample.x[label]))
    return np.subtract(keys.searchsorted(values, "right"), keys.searchsorted(values), dtype=float)


def without_atoms(rows: Rows, ties: Mapping[str, Ties]) -> Rows:
    """Give the rows that lie on no atom of any column."""
    return map_rows(rows, partial(_off_atoms, ties))


def _off_atoms(ties: Mapping[str, Ties], sample: Sample) -> Sample:
    on_atom = [np.isin(found.keys(sample.x[label]), found.atoms) for label, found in ties.items()]
    return sample.take(~np.any(on_atom, axis=0))
