"""Reduce any number of rows to four for each piece of a cubic spline basis."""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics import band
from nonparam._numerics.arrays import NO_WEIGHTS, BoolArray, FloatArray
from nonparam._numerics.threads import BLOCK_ROWS, map_blocks
from nonparam.bases.bspline import BSplines
from nonparam.core.estimate import Noise
from nonparam.data.rows import Sample, add

_CROWD = 100  # rows a piece, from which moments pay
# Where each entry of the Gram matrix of 1, u, u², u³ and y stands among the moments.
_GRAM = np.array([[*range(j, j + 4), 7 + j] for j in range(4)] + [[7, 8, 9, 10, 11]])


def as_rows(factor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Read a factor as observations: their values, responses and weights."""
    values = factor[:, :4].copy()
    values[:, 0] = 1
    return values, factor[:, 4].copy(), factor[:, 0].copy()


@dataclass(frozen=True)
class Triangles:
    """Rows reduced to four for each piece of a basis, with the RSS that no coefficients remove."""

    factor: FloatArray
    rss: float
    weight: float

    def __add__(self, other: "Triangles") -> "Triangles":
        factor = self.factor.copy()
        rss = band.absorb(factor, np.arange(len(factor) - 4), *as_rows(other.factor))
        return Triangles(factor, self.rss + other.rss + rss, self.weight + other.weight)

    def banded(self, basis: BSplines) -> tuple[FloatArray, float]:
        """Join the pieces into one factor, and give the whole RSS."""
        factor = np.zeros((basis.size + 3, 5))
        first = (basis.first[:, None] + np.arange(4)).ravel()
        return factor, self.rss + band.absorb(factor, first, *as_rows(self.factor))


def reduce_rows(
    basis: BSplines, label: str, centre: float, noise: Noise | None, sample: Sample
) -> Triangles:
    """Reduce a partition, with its weights multiplied by `noise`."""
    x = sample.x[label]
    w = sample.w if noise is None else noise(sample) * sample.weights

    def block(rows: slice) -> Triangles:
        at, y, weights = x[rows], sample.y[rows], NO_WEIGHTS if w is None else w[rows]
        factor, rss = np.zeros((4 * len(basis.first) + 4, 5)), 0.0
        weight = float(len(y) if w is None else weights.sum())
        left = np.ones(len(basis.first), bool)  # the pieces whose rows are still to be rotated in
        if len(y) > _CROWD * len(basis.first):
            moments = np.zeros((len(basis.first), 12))
            for batch, piece, u in basis.breaks.batches(at):
                band.add_moments(piece, u, y[batch], centre, weights[batch], moments)
            rss, left = _absorb_moments(factor, basis, moments)
            if not left.any():
                return Triangles(factor, rss, weight)
        for batch, piece, u in basis.breaks.batches(at):
            responses, mass = y[batch] - centre, np.ones(len(u)) if w is None else weights[batch]
            if not (chosen := left[piece]).all():
                piece, u = piece[chosen], u[chosen]
                responses, mass = responses[chosen], mass[chosen]
            rss += band.absorb(factor, 4 * piece, basis.pieces.at(piece, u), responses, mass)
        return Triangles(factor, rss, weight)

    return add(map_blocks(block, len(x), max(2 * BLOCK_ROWS, 64 * basis.size)))


def _absorb_moments(
    factor: FloatArray, basis: BSplines, moments: FloatArray
) -> tuple[float, BoolArray]:
    """Reduce the pieces whose moments keep ten digits, at a quarter of the cost of rotations.

    Returns their RSS, and marks the others: those with ties, wild weights or no noise.
    """
    gram, pivots = moments[:, _GRAM], np.empty((len(moments), 5))
    sizes, rows = np.einsum("pjj->pj", gram).copy(), np.empty_like(gram)
    with np.errstate(all="ignore"):
        for j in range(5):
            pivots[:, j], rows[:, j] = gram[:, j, j], gram[:, j] / gram[:, j, j, None]
            gram -= gram[:, j, :, None] * rows[:, j, None, :]
    sound = (pivots > 1e-5 * sizes).all(axis=1)
    values = rows[sound, :4, :4] @ basis.pieces.table[sound].transpose(0, 2, 1)
    first, responses = np.repeat(4 * np.flatnonzero(sound), 4), rows[sound, :4, 4].ravel()
    rss = band.absorb(factor, first, values.reshape(-1, 4), responses, pivots[sound, :4].ravel())
    return rss + float(pivots[sound, 4].sum()), ~sound & (sizes[:, 0] > 0)
