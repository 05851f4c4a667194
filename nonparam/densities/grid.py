"""Nodes at which to tabulate or draw a density."""

from collections.abc import Sequence

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.densities.bounds import Circle, Interval
from nonparam.densities.exact import KernelEstimate
from nonparam.errors import warn

MAX_GRID_NODES = 2**24  # 128 MB a column
_DEFAULT_NODES = 2**21  # the most that a grid has unless more are asked for
_MARGIN = 4.0  # standard deviations of the Gaussian kernel beyond the extremes
_COARSE = 1.5  # bandwidths between nodes, at which the trapezoid rule errs by 3e-4


def mesh(nodes: Sequence[FloatArray]) -> FloatArray:
    """List every combination of nodes, the last axis varying fastest."""
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*nodes, indexing="ij")])


def grid_nodes(
    estimate: KernelEstimate, counts: Sequence[int] | None, limits: Sequence[Interval]
) -> list[FloatArray]:
    """Give each axis its count of even nodes, or by default enough to resolve every kernel."""
    axes = len(estimate.labels)
    most = max(int(_DEFAULT_NODES ** (1 / axes)), 2)
    remedy = "Ask for fewer points, or call pdf where you need it."
    size = np.prod(counts or [2] * axes, dtype=float)
    checks.within_limit("grid nodes", size, MAX_GRID_NODES, remedy)
    factors = np.ones(1) if estimate.factors is None else estimate.factors
    window, nodes = estimate.window, []
    for axis, label in enumerate(estimate.labels):
        x, sd = estimate.rows.subsample.x[label], window.sd[axis]
        margin = factors * (1.05 * window.reach[axis] if window.kernel.compact else _MARGIN * sd)
        span = _span(x, margin, estimate.bounds[axis], limits[axis])
        finest = sd * factors.min() * _thinness(estimate, axis)
        step = finest / (4 if axes == 1 else 1)  # enough to draw a curve, or else to integrate
        count = counts[axis] if counts else min({1: 512, 2: 101}.get(axes, 11), most)
        needed = (span.high - span.low) / step + 1
        if not counts and needed > count:
            reach = np.full(len(x), factors * window.reach[axis] + step)
            if isinstance(support := estimate.bounds[axis], Circle):  # mass comes round its ends
                x = np.r_[x, support.low, support.high]
                reach = np.r_[reach, reach.max(), reach.max()]
            near = _near_data(x, reach, span, step, most)
            if near is not None:
                nodes.append(near)
                continue
            count = most
        nodes.append(np.linspace(span.low, span.high, count))
        if (spacing := (span.high - span.low) / (count - 1)) > _COARSE * finest:
            warn(
                f"The grid is too coarse for the bandwidth along {label}: its nodes are "
                f"{spacing:.3g} apart, and peaks are {finest:.3g} wide. The values are exact, but "
                "their sum and picture mislead. Give narrower limits or more points."
            )
    return nodes


def _span(x: FloatArray, margin: FloatArray, bounds: Interval, limits: Interval) -> Interval:
    """Close the open ends of `limits` just beyond the data."""
    low, high = bounds.around((x - margin).min(), (x + margin).max())
    if np.isfinite(limits.low):
        low, high = limits.low, max(high, limits.low + margin.min())
    if np.isfinite(limits.high):
        low, high = min(low, limits.high - margin.min()), limits.high
    return Interval(limits.low if np.isfinite(limits.low) else low, high)


def _thinness(estimate: KernelEstimate, axis: int) -> float:
    """Give the width of a sheared kernel along an axis, as a share of its standard deviation."""
    correlation = estimate.window.correlation
    return 1.0 if correlation is None else float(np.linalg.inv(correlation)[axis, axis] ** -0.5)


def _near_data(
    x: FloatArray, reach: FloatArray, span: Interval, step: float, most: int
) -> FloatArray | None:
    """Cover only the stretches in reach of a point, or give None if that takes too many nodes."""
    starts, stops = (np.sort(np.clip(x + side * reach, span.low, span.high)) for side in (-1, 1))
    gaps = starts[1:] > stops[:-1]
    starts, stops = starts[np.append(True, gaps)], stops[np.append(gaps, True)]
    counts = np.ceil((stops - starts) / step) + 1
    if counts.sum() + 2 > most:
        return None
    stretches = map(np.linspace, starts, stops, counts.astype(int))
    return np.unique(np.concatenate([[span.low, span.high], *stretches]))
