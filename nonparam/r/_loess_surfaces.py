"""The two surfaces of R's loess, and the traces of their smoother matrices L.

With Q = (I - L)(I - L)ᵀ, the `traces` of a surface are tr L and tr Q, and its `two_delta` is tr Q².
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.data import checks
from nonparam.data.rows import Columns, Sample
from nonparam.local.smoother import LocalSmoother

MAX_EXACT_ROWS = 5000
MAX_VERTICES = 2000


@dataclass(frozen=True, eq=False)
class DirectSurface:
    """A local fit at every target."""

    smoother: LocalSmoother

    def predict(self, x: Columns) -> FloatArray:
        """Evaluate the surface."""
        return self.smoother.predict(x)

    def variance(self, x: Columns) -> FloatArray:
        """Give Σ lᵢ(x)² / wᵢ."""
        return self.smoother.variance(x, None)

    @cached_property
    def traces(self) -> tuple[float, float]:
        sample, trace = self.smoother.design.sample, self.smoother.edf
        squares = float(self.smoother.variance(sample.x, _unit_variance).sum())
        return trace, len(sample) - 2 * trace + squares

    @cached_property
    def two_delta(self) -> float:
        """Past `MAX_EXACT_ROWS` it is taken as tr Q, which is within a few units of it."""
        sample = self.smoother.design.sample
        if len(sample) > MAX_EXACT_ROWS:
            return self.traces[1]
        residual = self.smoother.kernel(sample.x)
        residual[np.diag_indices(len(sample))] -= 1
        return float(np.linalg.norm(residual @ residual.T) ** 2)


@dataclass(frozen=True, eq=False)
class InterpolatedSurface:
    """Cubic Hermite pieces through the local fit's value and slope at a few vertices.

    So L = HV, where V takes the response to those values and slopes and H interpolates them.
    """

    smoother: LocalSmoother
    vertices: FloatArray

    def predict(self, x: Columns) -> FloatArray:
        """Evaluate the surface."""
        cells, u = self._cells(x)
        value, slope = self._at_vertices
        left, right = slope[:-1] * np.diff(self.vertices), slope[1:] * np.diff(self.vertices)
        rise = np.diff(value)
        cubic, square = left + right - 2 * rise, 3 * rise - 2 * left - right
        return ((cubic[cells] * u + square[cells]) * u + left[cells]) * u + value[cells]

    def variance(self, x: Columns) -> FloatArray:
        """Give Σ lᵢ(x)² / wᵢ."""
        places, shares = self._hermite(x)
        pairs = ((a, b) for a in range(4) for b in range(4))
        covariance = self._covariance
        return np.asarray(
            sum(shares[a] * shares[b] * covariance[places[a], places[b]] for a, b in pairs)
        )

    @cached_property
    def traces(self) -> tuple[float, float]:
        half, change = 2 * len(self.vertices), self._change
        return -np.trace(change[half:, half:]), self.smoother.design.count + np.trace(change)

    @cached_property
    def two_delta(self) -> float:
        return float(
            self.traces[1] + np.trace(self._change) + (self._change * self._change.T).sum()
        )

    @cached_property
    def _at_vertices(self) -> tuple[FloatArray, FloatArray]:
        at, smoother = {self._label: self.vertices}, self.smoother
        value = smoother.predict(at)
        return value, smoother.predict(at, 1) if smoother.degree else np.zeros(len(value))

    @cached_property
    def _vertex_weights(self) -> Any:
        """V, as a sparse matrix: the rows for the values, and then those for the slopes."""
        from scipy import sparse  # slow to import

        smoother, vertices = self.smoother, self.vertices
        chunks = np.array_split(
            vertices, min(len(vertices) * smoother.design.count >> 21, len(vertices)) or 1
        )
        return sparse.vstack(
            [
                sparse.csr_array(
                    smoother.kernel({self._label: chunk}, deriv) * (deriv <= smoother.degree)
                )
                for deriv in (0, 1)
                for chunk in chunks
            ]
        )

    @cached_property
    def _covariance(self) -> FloatArray:
        weights, w = self._vertex_weights, self.smoother.design.sample.weights
        return np.asarray((weights.multiply(1 / w) @ weights.T).toarray())

    @cached_property
    def _change(self) -> FloatArray:
        """A small matrix whose powers have the traces of those of Q - I."""
        from scipy import sparse  # slow to import

        sample, weights = self.smoother.design.sample, self._vertex_weights
        places, shares = self._hermite(sample.x)
        rows = np.tile(np.arange(len(sample)), 4)
        hermite = sparse.csr_array((shares.ravel(), (rows, places.ravel())), weights.shape[::-1])
        plain = sample.w is None
        vv = self._covariance if plain else (weights @ weights.T).toarray()
        hh, vh = (hermite.T @ hermite).toarray(), (weights @ hermite).toarray()
        return np.block([[vv @ hh - vh, vv @ vh.T - vv], [-hh, -vh.T]])

    @property
    def _label(self) -> str:
        return self.smoother.design.variables[0].label

    def _cells(self, x: Columns) -> tuple[IntArray, FloatArray]:
        """Give each target's cell, and its place there from 0 to 1."""
        targets, vertices = x[self._label], self.vertices
        cells = vertices[1:-1].searchsorted(targets)
        return cells, (targets - vertices[cells]) / np.diff(vertices)[cells]

    def _hermite(self, x: Columns) -> tuple[IntArray, FloatArray]:
        """Give the four columns of H that each target uses, and their entries."""
        (cells, u), count = self._cells(x), len(self.vertices)
        blend, bump = u * u * (3 - 2 * u), np.diff(self.vertices)[cells] * u * (1 - u)
        places = cells + np.array([[0], [1], [count], [count + 1]])
        return places, np.array([1 - blend, blend, bump * (1 - u), -bump * u])


def place_vertices(x: FloatArray, most: int) -> FloatArray:
    """Halve the sorted values at their medians, between ties, until no cell has over `most`."""
    margin = 0.005 * max(x[-1] - x[0], 1e-10 * max(abs(x[0]), abs(x[-1])) + 1e-30)
    vertices = [x[0] - margin, x[-1] + margin]
    cells = [(0, len(x) - 1, *vertices)]
    while cells:
        first, last, low, high = cells.pop()
        if last - first < most:
            continue
        middle = (first + last) // 2
        # The nearest change of value, looking up before down, until either way leaves the cell.
        up = int(x.searchsorted(x[middle], "right")) - 1 - middle
        down = middle + 1 - int(x.searchsorted(x[middle]))
        found = min(2 * up - 1, 2 * down)
        if found < min(2 * (last - middle) - 1, 2 * (middle - first + 1)):
            middle += up if found % 2 else -down
        if (cut := x[middle]) not in (low, high):
            vertices.append(cut)
            cells += [(first, middle, low, cut), (middle + 1, last, cut, high)]
            remedy = "Raise span or cell, or use surface='direct'."
            checks.within_limit("loess vertices", len(vertices), MAX_VERTICES, remedy)
    return np.unique(vertices)


def _unit_variance(sample: Sample) -> FloatArray:
    """Give the noise under which every row has variance 1, whatever its weight."""
    return sample.weights
