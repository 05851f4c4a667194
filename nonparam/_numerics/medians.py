"""Running medians of odd width k. There is one for each full window, and no value is NaN."""

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.compiler import jit

LANES = 32
WIDEST_UPDATED = 101  # measured: past this, O(log k) a value beats O(k) in vector instructions


def running_medians(x: FloatArray, k: int, out: FloatArray) -> None:
    """Write the median of ``x[i : i + k]`` to ``out[i]``."""
    if k <= WIDEST_UPDATED:
        _update_sorted_windows(x, k, out)
        return
    blocks = np.pad(x, (0, -len(x) % k)).reshape(-1, k)
    _merge_sorted_blocks(blocks, blocks.argsort(), out)


@jit
def _update_sorted_windows(x: FloatArray, k: int, out: FloatArray) -> None:
    """Keep a window sorted without branching, along `LANES` stretches of the series at once."""
    steps = -(-len(out) // LANES)
    starts = np.minimum(np.arange(LANES) * steps, len(out) - steps)
    window = np.full((k + 1, LANES), np.inf)
    leaving, entering, below = np.full(LANES, np.inf), np.empty(LANES), np.empty(LANES)
    for step in range(steps + k - 1):
        for lane in range(LANES):
            entering[lane], below[lane] = x[np.uintp(starts[lane] + step)], -np.inf
        if step >= k:
            for lane in range(LANES):
                leaving[lane] = x[np.uintp(starts[lane] + step - k)]
        for j in range(k):
            for lane in range(len(below)):
                here, above = window[j, lane], window[j + 1, lane]
                kept = here if here < leaving[lane] else above
                window[j, lane] = max(below[lane], min(kept, entering[lane]))
                below[lane] = kept
        if step >= k - 1:
            for lane in range(LANES):
                out[np.uintp(starts[lane] + step - k + 1)] = window[k // 2, lane]


@jit
def _merge_sorted_blocks(blocks: FloatArray, order: IntArray, out: FloatArray) -> None:
    """Apply Suomela's (2014) method, "Median filtering is equivalent to sorting".

    A window is the end of an old block and the start of a new one. Each is a linked list of ranks,
    closed by the rank k, with a pointer to its first value that is not in the window's lower half.
    """
    k = blocks.shape[1]
    values, ranks = np.full((2, k + 1), np.inf), np.empty((2, k), np.uint32)
    after, before = np.empty((2, k + 1), np.uint32), np.empty((2, k + 1), np.uint32)
    new_at = np.uint32(k // 2)
    for block in range(len(blocks)):
        new, old = block & 1, 1 - (block & 1)
        for j in range(k):
            place = np.uintp(order[block, j])
            values[new, j], ranks[new, place] = blocks[block, place], j
            after[new, j], before[new, j + 1] = j + 1, j
        after[new, k], before[new, 0] = 0, k
        if block == 0:
            out[0] = values[new, new_at]
            continue
        for i in range(k - 1, -1, -1):  # emptied in reverse, so each rank remembers its place
            rank = ranks[new, i]
            after[new, before[new, rank]] = after[new, rank]
            before[new, after[new, rank]] = before[new, rank]
        old_at, new_at, old_lower = new_at, np.uint32(k), k // 2
        first = (block - 1) * k + 1
        for i in range(min(k, len(out) - first)):
            rank = ranks[old, i]
            after[old, before[old, rank]] = after[old, rank]
            before[old, after[old, rank]] = before[old, rank]
            # If it can, the old block gives up one of the lower half, which the merge restores.
            is_short, was_upper = old_lower > 0, rank >= old_at
            old_at = after[old, rank] if rank == old_at else old_at
            old_at = before[old, old_at] if is_short & was_upper else old_at
            rank = ranks[new, i]
            after[new, before[new, rank]] = before[new, after[new, rank]] = rank
            new_at = before[new, new_at] if rank < new_at else new_at
            from_old = (old_at < k) & (values[old, old_at] <= values[new, new_at])
            old_at = after[old, old_at] if is_short & from_old else old_at
            new_at = after[new, new_at] if is_short & (not from_old) else new_at
            old_lower -= is_short & (not from_old)
            out[first + i] = min(values[old, old_at], values[new, new_at])
