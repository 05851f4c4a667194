"""Loess of several predictors in wide windows, by matrix products.

Neighbouring targets share their monomials b(x), taken about the middle of their block. The sums
S = Σ w K bbᵀ and Σ wy K b of the whole block are then one product of the kernel's values with a
table, and the fit at t is b(t)ᵀS⁻¹ Σ wy K b. Normal equations lose digits, so a fit whose S is
poorly conditioned is left to the caller.
"""

import math

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.local import ESTIMATE, INFLUENCE, VARIANCE
from nonparam._numerics.sweeps import invert, times
from nonparam._numerics.threads import even_slices, map_blocks, one_blas_thread
from nonparam._numerics.tricube import from_squares
from nonparam.kernel_sums.windows import monomial_steps

# Measured: with smaller windows, a smaller share of the points or fewer targets, a k-d tree wins.
FEWEST_NEIGHBOURS, LEAST_SHARE, FEWEST_TARGETS = 256, 0.02, 256
BLOCK_TARGETS = 256  # which share their monomials
TEAM_TARGETS, TABLE_POINTS = 64, 1024  # the sides of a matrix of K that stays in the cache
MOST_MONOMIALS = 100
MOST_INFLATION = 1e4  # of a variance by collinearity, which leaves eleven digits


def fit_by_products(
    points: FloatArray,
    values: FloatArray,
    rows: FloatArray,
    targets: FloatArray,
    neighbours: int,
    factor: float,
    degree: int,
) -> FloatArray:
    """Fit in tri-cube windows of `factor` times the distance to that neighbour among the `rows`.

    The result has a row a target and the columns of `local`, with NaN where it would not pay or
    cannot be trusted. Neighbouring targets should come together.
    """
    out, axes = np.full((len(targets), 4), np.nan), points.shape[1]
    is_wide = neighbours >= max(FEWEST_NEIGHBOURS, LEAST_SHARE * len(rows))
    count = math.comb(axes + 2 * degree, axes)
    if not is_wide or len(targets) < FEWEST_TARGETS or count > MOST_MONOMIALS:
        return out
    steps, size = monomial_steps(2 * degree, axes)[1:], math.comb(axes + degree, axes)
    monomials: list[tuple[int, ...]] = [()]
    for parent, axis in steps.tolist():
        monomials.append((*monomials[parent], axis))
    basis = monomials[:size]
    pairs = np.array([[monomials.index(tuple(sorted(a + b))) for a in basis] for b in basis])
    rows_by_axis, points_by_axis = np.ascontiguousarray(rows.T), np.ascontiguousarray(points.T)

    def fit_block(block: slice) -> None:
        centre = np.median(targets[block], axis=0)
        at = (targets[block] - centre).T
        # The product of these with a lifted point is its squared distance.
        lifted = np.vstack([-2 * at, np.ones(at.shape[1]), (at**2).sum(axis=0)]).T.copy()
        near_rows = _lifted(rows_by_axis - centre[:, None])
        widths = factor**2 * _squared_widths(lifted, near_rows, neighbours)
        widest, near = np.sqrt(widths.max()), _lifted(points_by_axis - centre[:, None])
        reach = 1.000001 * np.max(np.sqrt(widths) + np.sqrt(lifted[:, -1]))
        kept = np.flatnonzero(near[-2] <= reach**2)
        near, own = near.take(kept, axis=1), values.take(kept, axis=1)
        sums, spreads = np.zeros((count + size, len(lifted))), np.zeros((count, len(lifted)))
        for start in range(0, len(kept), TABLE_POINTS):
            part = slice(start, start + TABLE_POINTS)
            table = _evaluate(steps, near[:axes, part] / widest)
            tables = np.vstack([table * own[0, part], table[:size] * own[1, part]])
            for team in even_slices(slice(0, len(lifted)), -(-len(lifted) // TEAM_TARGETS)):
                kernel = lifted[team] @ near[:, part]
                from_squares(kernel, widths[team])
                sums[:, team] += tables @ kernel.T
                if len(own) > 2:
                    spreads[:, team] += table * own[2, part] @ np.square(kernel, out=kernel).T
        gram, readout = sums[pairs], _evaluate(steps[: size - 1], at / widest)
        inverse = invert(gram)
        pulls, found = times(inverse, readout), out[block]
        found[:, ESTIMATE] = np.sum(pulls * sums[count:], axis=0)
        found[:, INFLUENCE] = np.sum(pulls * readout, axis=0)
        if len(own) > 2:
            found[:, VARIANCE] = np.sum(pulls * times(spreads[pairs], pulls), axis=0)
        inflation = np.einsum("jjt,jjt->jt", gram, inverse)
        # A window that is tiny in its block has lost its distances, and one with no weight its K.
        is_sound = (widths > 1e-3 * widest**2) & (gram[0, 0] > 1e-4 * own[0].sum())
        found[~(is_sound & ((inflation > 0) & (inflation < MOST_INFLATION)).all(axis=0))] = np.nan

    def quietly(block: slice) -> None:
        with np.errstate(all="ignore"):  # a fit that fails is not trusted
            fit_block(block)

    with one_blas_thread():
        map_blocks(quietly, len(targets), BLOCK_TARGETS)
    return out


def _lifted(x: FloatArray) -> FloatArray:
    return np.vstack([x, np.einsum("am,am->m", x, x), np.ones(x.shape[1])])


def _squared_widths(lifted: FloatArray, rows: FloatArray, neighbours: int) -> FloatArray:
    """Give each target's squared distance to that neighbour among the lifted `rows`.

    It is within the target's distance from the centre of the centre's own, so only a shell of rows
    is in question.
    """
    distances, margin = np.sqrt(rows[-2]), 2.000001 * np.sqrt(lifted[:, -1].max())
    own = np.partition(distances, neighbours - 1)[neighbours - 1]
    inside = distances < own - margin
    shell, rank = rows[:, ~inside & (distances <= own + margin)], neighbours - 1 - inside.sum()
    widths, step = np.empty(len(lifted)), max(TEAM_TARGETS * TABLE_POINTS // shell.shape[1], 4)
    for start in range(0, len(lifted), step):
        squares = lifted[start : start + step] @ shell
        squares.partition(rank)
        widths[start : start + step] = squares[:, rank]
    return np.abs(widths)


def _evaluate(steps: IntArray, x: FloatArray) -> FloatArray:
    """Give a row for 1, and one for each step: an earlier row times an axis of `x`."""
    table = np.empty((len(steps) + 1, x.shape[1]))
    table[0] = 1
    for row, (parent, axis) in zip(table[1:], steps.tolist(), strict=True):
        np.multiply(table[parent], x[axis], out=row)
    return table
