"""Rows that are copies of others, as in a bootstrap sample or a table joined twice.

A criterion that takes copies for independent rows sees no noise between them, and chooses a fit
that passes through every point. So smoothness is chosen with each set of copies as one row.
"""

from dataclasses import replace

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.data.ordering import Distinct, distinct_rows
from nonparam.data.rows import Rows, Sample

_FEWEST_SETS, _SURE_SETS = 8, 50
_COMMON_SHARE = 0.1
_FEWEST_SHARE = 0.1  # of the distinct rows; fewer copies do little harm, and may be chance
_TIMES_CHANCE = 4
_JUDGED_ROWS = 4096


def count_originals(rows: Rows) -> int:
    """Count the rows, with each set of copies as one."""
    pilot = rows.pilot
    return len(merge_copies(pilot)) if len(pilot) == rows.count else rows.count


def merge_copies(sample: Sample) -> Sample:
    """Make each set of copies one row with their total weight, or give the sample back."""
    if not sample.x or not _has_copies(_slab(sample)):
        return sample
    group = distinct_rows(_table(sample))[1]
    one_of_each = np.empty(group.max() + 1, np.intp)
    one_of_each[group] = np.arange(len(sample))
    merged = sample.take(one_of_each)
    return replace(merged, w=np.bincount(group, sample.weights).astype(float))


def _slab(sample: Sample) -> Sample:
    """Keep about `_JUDGED_ROWS`, from the middle of the finest predictor: copies stay together."""
    if len(sample) <= 2 * _JUDGED_ROWS:
        return sample
    step = 128
    x = min(sample.x.values(), key=lambda values: _repeats(values[::step]))
    some, reach = np.sort(x[::step]), _JUDGED_ROWS // step // 2
    low, high = some[len(some) // 2 - reach], some[len(some) // 2 + reach]
    return sample.take(np.flatnonzero((low < x) & (x < high)))


def _has_copies(sample: Sample) -> bool:
    """Tell copies from the equal rows that rounding and common values make by chance."""
    least = max(_FEWEST_SETS, _FEWEST_SHARE * len(sample) / 2)
    if any(_repeats(values) < least for values in (sample.y, *sample.x.values())):
        return False
    # A cell is a distinct row: a place among the predictors, and a response.
    coarsest_first = dict(sorted(sample.x.items(), key=lambda item: -_repeats(item[1])))
    cells, cell = distinct_rows(_table(replace(sample, x=coarsest_first)))
    sizes, rank = np.bincount(cell), Distinct(cells[:, -1]).group
    same_place, rise = (cells[1:, :-1] == cells[:-1, :-1]).all(axis=1), np.diff(rank)
    # Where no place has two responses, though the response keeps changing, that is enough.
    if not same_place.any() and np.sum(sizes > 1) >= _SURE_SETS and np.mean(rise != 0) > 0.25:
        return True
    # A common value, such as a floor, says nothing either way.
    by_rank = np.bincount(rank, sizes).astype(np.intp)
    by_rank[by_rank > _COMMON_SHARE * len(sample)] = 0
    sizes[by_rank[rank] == 0] = 0
    sets, near_miss = np.sum(sizes > 1), same_place & (rise == 1)
    is_coarse = near_miss.sum() > max(same_place.sum() / 2, _FEWEST_SHARE * sets)
    if is_coarse or sets < max(_FEWEST_SETS, _FEWEST_SHARE * np.count_nonzero(sizes)):
        return False
    # Without copies, rows with equal responses share a place about as often as those a rank apart.
    chance = (1 + (sizes[1:] * sizes[:-1]) @ near_miss) / max(by_rank[1:] @ by_rank[:-1], 1)
    return bool(_pairs(sizes) > _TIMES_CHANCE * chance * _pairs(by_rank))


def _table(sample: Sample) -> FloatArray:
    offsets = [] if sample.offset is None else [sample.offset]
    return np.column_stack([*sample.x.values(), *offsets, sample.y])


def _repeats(values: FloatArray) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _pairs(sizes: IntArray) -> float:
    return float(sizes @ (sizes - 1) / 2)
