"""Ruppert, Sheather and Wand's (1995) plug-in bandwidth for local linear regression.

For a normal kernel and n rows on an interval of length L, the asymptotic error is least at

    h = (σ² L / (2√π θ₂₂ n))^(1/5),   where θᵣₛ is the mean of f⁽ʳ⁾ f⁽ˢ⁾ over the rows.

Quartics on a few blocks give first values of σ² and θ₂₄. These set the width g of a local cubic
that estimates θ₂₂, which in turn sets the width k of a local line whose residuals estimate σ².
"""

import math
from itertools import pairwise

import numpy as np

from nonparam._numerics.arrays import NO_WEIGHTS, FloatArray
from nonparam._numerics.binning import Grid
from nonparam._numerics.moments import quartic_sums
from nonparam.data.ordering import sort_with_order
from nonparam.errors import NonparamError
from nonparam.local.binned_polynomial import Bins, solve_hankel

_FEWEST_ROWS = 6  # a quartic, and one degree of freedom for the noise
_WIDEST = 1e3  # extents, at which a kernel is flat
# Measured: the rule copes with gaps of up to five times the length of the clusters between them.
_WIDE_GAP, _NARROWED_GAP = 5, 2
_ROWS_A_CLUSTER = 20  # on average; as many as a block of the paper's has
_STANDS_OUT = 4  # standard errors
_ROOT_PI = math.sqrt(math.pi)
# The paper's constant in k, to the ninth power, for the normal kernel.
_NOISE_PILOT = 4 * (0.5 + 2 * math.sqrt(2) - 4 * math.sqrt(3) / 3) / math.sqrt(2 * math.pi)


def plug_in_bandwidth(
    x: FloatArray,
    y: FloatArray,
    w: FloatArray | None = None,
    *,
    blockmax: int = 5,
    divisor: float = 20,
    trim: float = 0.01,
    proptrun: float = 0.05,
    gridsize: int = 401,
    span: tuple[float, float] | None = None,
    truncate: bool = True,
) -> float:
    """Give the standard deviation of a normal kernel; the options are those of R's ``dpill``.

    Weights are precision weights. Where no curvature or no noise can be seen, the result is held
    between the range of x and the spacing of the grid.
    """
    dropped = int(trim * len(x))
    n = len(x) - 2 * dropped
    if n < _FEWEST_ROWS:
        raise NonparamError(f"The plug-in rule needs {_FEWEST_ROWS} rows or more, but has {n}.")
    most = max(min(int(n / divisor), blockmax, n // _FEWEST_ROWS), 1)
    partitions = [[*range(0, n // count * count, n // count), n] for count in range(1, most + 1)]
    x, order = sort_with_order(x)
    x, order = x[dropped : dropped + n], order[dropped : dropped + n]
    y = y[order]
    y -= y.mean()
    w = None if w is None else w[order] / w[order].mean()
    if x[0] == x[-1]:
        raise NonparamError(f"x is constant ({x[0]:g}) apart from its ends: give a bandwidth.")
    grid = Grid(*(span or (float(x[0]), float(x[-1]))), gridsize)
    extent = grid.high - grid.low
    variance, theta24 = _blocked_quartics(x, y, w, partitions, extent)

    def width(top: float, bottom: float, power: int) -> float:
        """Take a root of a ratio as a share of the extent; a vanishing divisor gives the extent."""
        return extent * (top / bottom) ** (1 / power) if top < 1e30 * bottom else extent

    g = width((3 / 8 if theta24 < 0 else 15 / 16) * variance, _ROOT_PI * abs(theta24) * n, 7)
    g = min(max(g, grid.spacing / 2), _WIDEST * extent)  # a window must hold a cubic
    bins = Bins.of(x, y, w, grid, truncate)
    if not bins.counts.any():
        raise NonparamError(f"No value of x lies in range_x, {grid.low:g} to {grid.high:g}.")
    inner = slice(int(proptrun * grid.size), grid.size - int(proptrun * grid.size))

    def pilots(curvature: FloatArray) -> tuple[float, float]:
        """Give the mean of f″², and the width at which to estimate the noise."""
        theta22 = float(bins.counts[inner] @ (curvature[inner] * extent**2) ** 2) / n
        k = width(_NOISE_PILOT * variance**2, (n * theta22) ** 2, 9)
        return theta22, max(k, grid.spacing / 4)

    theta22, k = pilots(np.nan_to_num(bins.estimate(g, degree=3, deriv=2)))
    inside = slice(x.searchsorted(grid.low), x.searchsorted(grid.high, "right"))
    used = inside if truncate else slice(None)
    has_gaps = bins.empty(g)[inner].any() or bins.empty(k).any()  # where R gives no answer
    misses_most = bins.counts[inner].sum() < bins.counts.sum() / 2
    if has_gaps or misses_most:
        weights = None if w is None else w[used]
        if closer := _closed_up(x[used], y[used], weights):
            return plug_in_bandwidth(
                *closer, weights, blockmax=blockmax, divisor=divisor, trim=0, proptrun=proptrun,
                gridsize=gridsize,
            )  # fmt: skip
    if has_gaps:
        inner = slice(None) if misses_most else inner
        theta22, k = pilots(_curvature_across_gaps(bins, g, extent, variance))
    squares = float(y[used] @ (y[used] if w is None else y[used] * w[used]))
    variance = _residual_variance(bins, k, squares, len(y[used])) or variance
    return width(variance, 2 * _ROOT_PI * theta22 * n, 5) or grid.spacing


def _quartic_sums(
    x: FloatArray, y: FloatArray, w: FloatArray | None, blocks: list[slice], extent: float
) -> tuple[FloatArray, list[float]]:
    """Give `quartic_sums` with a column a block, and each block's scale on a range of length 1."""
    columns, scales = [], []
    for block in blocks:
        part, level = x[block], y[(block.start + block.stop) // 2]
        scale = 2 / (part[-1] - part[0] or extent)
        weights = NO_WEIGHTS if w is None else w[block]
        columns.append(quartic_sums(part, y[block], weights, part[len(part) // 2], scale, level))
        scales.append(scale * extent)
    return np.array(columns).T, scales


def _blocked_quartics(
    x: FloatArray, y: FloatArray, w: FloatArray | None, partitions: list[list[int]], extent: float
) -> tuple[float, float]:
    """Estimate the noise's variance and the mean of f″f⁗, on the partition with the best Cp."""
    blocks = [slice(*ends) for cuts in partitions for ends in pairwise(cuts)]
    sums, scales = _quartic_sums(x, y, w, blocks, extent)
    b, _ = solve_hankel(sums[:9], sums[9:14])
    seconds = 2 * b[2] * sums[0] + 6 * b[3] * sums[1] + 12 * b[4] * sums[2]
    counts, n = np.arange(1, len(partitions) + 1), len(x)
    starts = counts.cumsum() - counts
    theta24 = np.add.reduceat(24 * b[4] * seconds * np.power(scales, 6), starts) / n
    rss = np.add.reduceat(np.maximum(sums[14] - (b * sums[9:14]).sum(axis=0), 0), starts)
    variances = rss / (n - 5 * counts)
    best = np.argmin(rss + 10 * counts * variances[-1])  # Mallows's Cp, times the variance
    return float(variances[best]), float(theta24[best])


def _closed_up(
    x: FloatArray, y: FloatArray, w: FloatArray | None
) -> tuple[FloatArray, FloatArray] | None:
    """Move far clusters of sorted rows closer together, if the curve bends within them.

    No window then spans a gap, so its length has no bearing on the best width. Left as it is, it
    would coarsen the grid, and push the clusters into the ends that the rule ignores.
    """
    gaps = np.diff(x)
    widest = np.sort(gaps)[::-1][: np.count_nonzero(gaps) // _ROWS_A_CLUSTER]
    # The clusters' mean length, if the rows are parted at the widest gap, at the two widest, ...
    lengths = (gaps.sum() - widest.cumsum()) / np.arange(2, len(widest) + 2)
    if not (parted := (widest > _WIDE_GAP * lengths) & (lengths > 0)).any():
        return None
    narrowed = _NARROWED_GAP * lengths[parted][-1]
    ends = [0, *np.flatnonzero(gaps >= widest[parted][-1]) + 1, len(x)]
    clusters = [slice(*pair) for pair in pairwise(ends)]
    sums, _ = _quartic_sums(x, y, w, clusters, x[-1] - x[0])
    (line, line_df), (quartic, df) = (_explained(sums, degree) for degree in (1, 4))
    variance, extra = (sums[14].sum() - quartic) / max(len(x) - df, 1), df - line_df
    if quartic - line <= variance * (extra + _STANDS_OUT * math.sqrt(2 * extra)):  # a χ² test
        return None
    centred = np.concatenate([y[cluster] - y[cluster].mean() for cluster in clusters])
    return np.append(0, np.minimum(gaps, narrowed).cumsum()), centred


def _explained(sums: FloatArray, degree: int) -> tuple[float, int]:
    """Give the sum of squares that a polynomial on each block explains, and their coefficients."""
    right = sums[9 : 10 + degree]
    coefficients, supported = solve_hankel(sums[: 2 * degree + 1], right)
    return float((coefficients * right).sum()), int(supported.sum())


def _curvature_across_gaps(bins: Bins, g: float, extent: float, variance: float) -> FloatArray:
    """Estimate f″ at each node by the narrowest pilot from `g` up at which it stands out.

    Beside a gap, a cubic through a few points is all noise, and would swamp the mean of f″².
    """
    curvature, pending = np.zeros_like(bins.counts), bins.counts > 0
    while pending.any() and g < extent:
        estimate = bins.estimate(g, degree=3, deriv=2)
        noise = variance * np.abs(bins.influence(g, degree=3, deriv=2)[1])
        clear = pending & (estimate**2 > _STANDS_OUT**2 * noise)
        curvature[clear] = estimate[clear]
        pending &= ~clear
        g *= 2
    if pending.any():
        curvature[pending] = np.nan_to_num(bins.estimate(extent, degree=3, deriv=2)[pending])
    return curvature


def _residual_variance(bins: Bins, h: float, squares: float, n: int) -> float | None:
    """Estimate the noise's variance from a local linear fit, unless that interpolates."""
    fit = np.nan_to_num(bins.estimate(h, degree=1))
    trace, trace_of_square = (float(bins.counts @ part) for part in bins.influence(h, degree=1))
    rss = squares - float(fit @ (2 * bins.sums - bins.counts * fit))
    freedom = n - 2 * trace + trace_of_square
    return rss / freedom if rss > 0 and freedom > 1 else None
