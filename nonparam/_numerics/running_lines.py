"""The loop of Friedman's running-lines smoother."""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.compiler import jit


@jit
def running_lines(
    x: FloatArray,
    y: FloatArray,
    w: FloatArray,
    size: int,
    least_spread: float,
    tails: FloatArray,
    fit: FloatArray,
    errors: FloatArray,
) -> None:
    """Fit a line through the `size` sorted points around each, or the first or last `size`.

    A line is level where Σ w (x − x̄)² is at most `least_spread`. If `errors` is not empty, it gets
    the size of each leave-one-out residual. `tails` is scratch space of shape (size, 5).

    A window is the tail of one block of `size` points and the head of the next, and is summed about
    the point where they meet. Nothing is ever subtracted, so an outlier leaves no trace behind it.
    """
    n, half = len(x), size // 2
    for block in range(0, n - size + 1, size):
        last = block + size - 1
        x0, y0 = x[last], y[last]
        sw = sx = sy = sxx = sxy = 0.0
        for offset in range(size - 1, -1, -1):
            i, row = np.uintp(block + offset), np.uintp(offset)
            dx, dy = x[i] - x0, y[i] - y0
            sw, sx, sy = sw + w[i], sx + w[i] * dx, sy + w[i] * dy
            sxx, sxy = sxx + w[i] * dx * dx, sxy + w[i] * dx * dy
            tails[row, 0], tails[row, 1], tails[row, 2] = sw, sx, sy
            tails[row, 3], tails[row, 4] = sxx, sxy
        sw = sx = sy = sxx = sxy = 0.0
        for offset in range(min(size, n - last)):
            if offset:
                i = np.uintp(last + offset)
                dx, dy = x[i] - x0, y[i] - y0
                sw, sx, sy = sw + w[i], sx + w[i] * dx, sy + w[i] * dy
                sxx, sxy = sxx + w[i] * dx * dx, sxy + w[i] * dx * dy
            row = np.uintp(offset)
            total, first_moment = sw + tails[row, 0], sx + tails[row, 1]
            share = 1 / total if total > 0 else 0.0
            mean_x, mean_y = first_moment * share, (sy + tails[row, 2]) * share
            spread = sxx + tails[row, 3] - first_moment * mean_x
            inverse = 1 / spread if spread > least_spread else 0.0
            slope = (sxy + tails[row, 4] - first_moment * mean_y) * inverse
            start = block + offset
            # The first and last windows serve the points out to the ends as well.
            for target in range(
                start + half if start else 0, n if start + size == n else start + half + 1
            ):
                j = np.uintp(target)
                distance = x[j] - x0 - mean_x
                fit[j] = y0 + mean_y + slope * distance
                if len(errors):
                    rest = 1 - w[j] * (share + distance * distance * inverse)
                    previous = errors[np.uintp(target - 1)] if target else 0.0
                    errors[j] = abs(y[j] - fit[j]) / rest if rest > 0 else previous
