"""Rows that are copies of others, as in a bootstrap sample or a table joined twice.

A criterion that takes copies for independent rows sees no noise between them, and chooses a fit
that passes through every point. So smoothness is chosen with each set of copies as one row.
"""

import numpy as np

from nonparam.ordering import lexical_order
from nonparam.rows import BoolArray, FloatArray, IntArray, Rows, Sample

_FEWEST_SHARE = 0.05  # fewer copies than this do no harm
_FEWEST_VALUES = 10
_TIMES_CHANCE = 3
_JUDGED_ROWS = 2**12


def count_originals(rows: Rows) -> int:
    """Count the rows, with each set of copies as one."""
    pilot = rows.pilot
    return len(merge_copies(pilot)) if len(pilot) == rows.count else rows.count


def merge_copies(sample: Sample) -> Sample:
    """Make each set of copies one row with their total weight, or give the sample back."""
    if not _has_copies(_middle(sample)):
        return sample
    order, same_x, rise = _neighbours(sample)
    starts = np.flatnonzero(np.append(True, ~same_x | (rise > 0)))
    merged = sample.take(order[starts])
    return Sample(merged.x, merged.y, np.add.reduceat(sample.weights[order], starts), merged.offset)


def _middle(sample: Sample) -> Sample:
    """Keep a few thousand rows, chosen by their response so that copies stay together."""
    if len(sample) <= 2 * _JUDGED_ROWS:
        return sample
    some = np.sort(sample.y[:: _JUDGED_ROWS // 32])
    low, high = some[len(some) // 2 - 16], some[len(some) // 2 + 16]
    return sample.take(np.flatnonzero((low < sample.y) & (sample.y < high)))


def _has_copies(sample: Sample) -> bool:
    """Tell whether rows agree far more often than rounding and common values would make them."""
    least = _FEWEST_SHARE * len(sample)
    ordered = np.sort(sample.y)
    steps = ordered[1:] - ordered[:-1]
    if not _FEWEST_VALUES <= np.count_nonzero(steps) < len(steps) - least:
        return False
    if any(np.count_nonzero(np.diff(np.sort(x))) >= len(steps) - least for x in sample.x.values()):
        return False
    _, same_x, rise = _neighbours(sample)
    same, step = same_x & (rise == 0), steps[steps > 0].min()
    is_close = (same_x & (rise < 1.5 * step))[~same]  # of each run of equal rows, to the next
    # Where replicates mostly differ by one step of rounding, equal ones are no surprise.
    if same.sum() < least or 2 * is_close.sum() > same_x[~same].sum():
        return False
    runs = _run_lengths(same)
    by_rounding = (runs[:-1] * runs[1:]) @ is_close / 2
    apart = len(sample) * len(steps) / 2 - _pairs(same_x)
    by_common_values = (_pairs(steps == 0) - _pairs(same)) * _pairs(same_x) / max(apart, 1)
    return bool(_pairs(same) > _TIMES_CHANCE * max(by_rounding, by_common_values))


def _neighbours(sample: Sample) -> tuple[IntArray, BoolArray, FloatArray]:
    """Order the rows. Mark those whose predictors are the next row's, and give the rise in y."""
    columns = [*sample.x.values(), *([] if sample.offset is None else [sample.offset])]
    order = lexical_order([*columns, sample.y])
    same_x = np.logical_and.reduce([np.diff(x[order]) == 0 for x in columns])
    return order, same_x, np.diff(sample.y[order])


def _run_lengths(is_like_next: BoolArray) -> IntArray:
    return np.diff(np.flatnonzero(np.r_[True, ~is_like_next, True]))


def _pairs(is_like_next: BoolArray) -> float:
    """Count the pairs within runs of like rows."""
    runs = _run_lengths(is_like_next)
    return float(runs @ (runs - 1) / 2)
