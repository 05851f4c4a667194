"""Find what would drive a bandwidth to zero: rounding, atoms such as excess zeros, and poles.

Data-driven rules estimate ∫f″², which is infinite if f has an atom or a pole.
"""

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
_RING_NODES = 2**15  # thirty times `_RAREST`, so that no node is that heavy by chance
_GRAIN = 2.0**-20  # of the scale: closer values count as tied
# Of the rows within some distance of its end, a density like x^(α − 1) has a share 64^−α within a
# 64th of that. A pole is taken to have α < ⅔, which is four times the share of a bounded density.
_NEARER, _POLE_SHARE = 64, 1 / 16
_FEWEST_AT_POLE = 10  # rows: chance puts so many there less than once in a thousand times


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
            # Among copies, it is whole values that a heap must outweigh.
            heaped = counts > 2 * math.sqrt(len(values)) * np.median(counts)
            copies = counts[~heaped]
            distinct = (copies.sum() + rest) ** 2 / (copies @ copies + rest)
            return replace(none, distinct=distinct, atoms=tuple(values[heaped]))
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
    run = max(math.ceil(sample.count / _RAREST), 2 if sample.count == count else 1)
    if sample.counts is not None:
        values, which = np.unique(ties.keys(x), return_inverse=True)
        return [values[np.bincount(which, sample.counts) >= run]]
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
    keys = ties.keys(sample.x[label])
    if sample.counts is not None:
        places = values.searchsorted(keys).clip(max=len(values) - 1)
        return np.bincount(places, sample.counts * (values[places] == keys), len(values)).astype(
            float
        )
    keys.sort()
    return np.subtract(keys.searchsorted(values, "right"), keys.searchsorted(values), dtype=float)


def without_atoms(rows: Rows, ties: Mapping[str, Ties]) -> Rows:
    """Give the rows that lie on no atom of any column."""
    return map_rows(rows, partial(_off_atoms, ties))


def _off_atoms(ties: Mapping[str, Ties], sample: Sample) -> Sample:
    on_atom = [np.isin(found.keys(sample.x[label]), found.atoms) for label, found in ties.items()]
    return sample.take(~np.any(on_atom, axis=0))


def find_poles(rows: Rows, label: str, width: float) -> list[float]:
    """List the ends of a column at which its rows pile up, more finely than `width` resolves."""
    x = rows.subsample.x[label]
    ends = float(x.min()), float(x.max())
    nearer = rows.total(partial(_count_near, label, ends, width / _NEARER))
    if max(nearer) < _FEWEST_AT_POLE:
        return []
    near = rows.total(partial(_count_near, label, ends, width))
    return [ends[k] for k in (0, 1) if nearer[k] >= max(_FEWEST_AT_POLE, _POLE_SHARE * near[k])]


def _count_near(
    label: str, ends: tuple[float, float], radius: float, sample: Sample
) -> tuple[int, ...]:
    """Count the rows within the radius of each end, but not on it."""
    x, (low, high) = sample.x[label], ends
    sides = (low < x) & (x < low + radius), (high - radius < x) & (x < high)
    if sample.counts is None:
        return tuple(map(np.count_nonzero, sides))
    return tuple(int(sample.counts @ side) for side in sides)


def without_poles(rows: Rows, poles: Mapping[str, list[float]], widths: FloatArray) -> Rows:
    """Give the rows that lie farther than its width from each pole of each column."""
    return map_rows(rows, partial(_off_poles, poles, widths))


def _off_poles(poles: Mapping[str, list[float]], widths: FloatArray, sample: Sample) -> Sample:
    pairs = zip(poles.items(), widths, strict=True)
    near = [np.abs(sample.x[label] - end) < h for (label, ends), h in pairs for end in ends]
    return sample.take(~np.any(near, axis=0))
