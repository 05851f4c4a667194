"""The two surfaces of R's loess, and the traces of their smoother matrices L.

With Q = (I − L)(I − L)ᵀ, a surface's `trace` is tr L, `one_delta` tr Q and `two_delta` tr Q².
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.data import checks
from nonparam.data.rows import Columns
from nonparam.r._loess_cells import FEWER_VERTICES, Cells
from nonparam.r._loess_fits import BLOCK_ENTRIES, Fits

MAX_EXACT_ROWS = 5000
MAX_COVARIANCE_SIDE = 5000


@dataclass(frozen=True, eq=False)
class DirectSurface:
    """A local fit at every target."""

    fits: Fits

    def predict(self, x: Columns) -> FloatArray:
        """Evaluate the surface."""
        return self.fits.predict(x)

    def variance(self, x: Columns) -> FloatArray:
        """Give Σ lᵢ(x)² / wᵢ."""
        return self.fits.variance(x)

    @cached_property
    def trace(self) -> float:
        return self.fits.trace()

    @cached_property
    def one_delta(self) -> float:
        sample = self.fits.sample
        return float(len(sample) - 2 * self.trace + self.fits.variance(sample.x, False).sum())

    @cached_property
    def two_delta(self) -> float:
        """Past `MAX_EXACT_ROWS` it is taken as tr Q, which is within a few units of it."""
        sample = self.fits.sample
        if len(sample) > MAX_EXACT_ROWS:
            return self.one_delta
        residual = self.fits.kernel(sample.x)
        residual[np.diag_indices(len(sample))] -= 1
        return float(np.linalg.norm(residual @ residual.T) ** 2)


@dataclass(frozen=True, eq=False)
class InterpolatedSurface:
    """Cubic pieces through the local fit's value and slopes at a few vertices.

    So L = HV, where V takes the response to those values and slopes and H interpolates them.
    """

    fits: Fits
    cells: Cells

    def predict(self, x: Columns) -> FloatArray:
        """Evaluate the surface."""
        return self.cells.interpolate(self._at_vertices, self.fits.points(x))

    def variance(self, x: Columns) -> FloatArray:
        """Give Σ lᵢ(x)² / wᵢ."""
        points, covariance = self.fits.points(x), self._covariance
        parts = np.array_split(points, points.shape[1] * len(covariance) // BLOCK_ENTRIES + 1, 1)
        hermites = map(self.cells.matrix, parts)
        return np.concatenate([h.multiply(h @ covariance).sum(axis=1) for h in hermites])

    @cached_property
    def trace(self) -> float:
        return float(sum(hermite.multiply(weights.T).sum() for hermite, weights in self._blocks()))

    @cached_property
    def one_delta(self) -> float:
        return float(len(self.fits.sample) + np.trace(self._change))

    @cached_property
    def two_delta(self) -> float:
        change = self._change
        return float(self.one_delta + np.trace(change) + (change * change.T).sum())

    @cached_property
    def _at_vertices(self) -> FloatArray:
        return self.fits.at_vertices(self.cells.vertices)

    def _blocks(self) -> Iterator[tuple[Any, Any]]:
        """Give the rows of H and the columns of V for some of the data at a time."""
        points = self.fits.points(self.fits.sample.x)
        for rows, weights in self.fits.vertex_weights(self.cells.vertices):
            yield self.cells.matrix(points[:, rows]), weights

    @cached_property
    def _covariance(self) -> FloatArray:
        total, w = self._square(), self.fits.sample.weights
        for rows, weights in self.fits.vertex_weights(self.cells.vertices):
            total += _dense((weights * (1 / w[rows])) @ weights.T)
        return total

    @cached_property
    def _change(self) -> FloatArray:
        """A small matrix whose powers have the traces of those of Q − I."""
        vv, hh, vh = self._square(), self._square(), self._square()
        for hermite, weights in self._blocks():
            vv += _dense(weights @ weights.T)
            hh += _dense(hermite.T @ hermite)
            vh += _dense(weights @ hermite)
        return np.block([[vv @ hh - vh, vv @ vh.T - vv], [-hh, -vh.T]])

    def _square(self) -> FloatArray:
        side = self._at_vertices.size
        checks.within_limit("loess values and slopes", side, MAX_COVARIANCE_SIDE, FEWER_VERTICES)
        return np.zeros((side, side))


def _dense(matrix: Any) -> FloatArray:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
