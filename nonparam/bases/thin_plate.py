"""Thin-plate splines in two predictors that share one scale."""

from functools import cached_property

import numpy as np

from nonparam.bases.blocks import ShortRows
from nonparam.bases.penalised import MOST_SURFACE_COLUMNS, Modes
from nonparam.errors import NonparamError
from nonparam.rows import Columns, FloatArray

PRESSED = 0.7  # a surface that uses more than this share of its basis needs a larger one
CANDIDATES = 3000  # the most points that the knots of a low-rank basis are chosen among


class ThinPlate:
    """A plane plus radial functions r² log r / 8π at `knots`, penalised by the bending energy.

    With a knot at every distinct point this is the exact thin-plate spline.
    """

    name = "Thin-plate spline"

    def __init__(self, labels: tuple[str, ...], knots: FloatArray) -> None:
        self.labels = labels
        self.centre = knots.mean(axis=0)
        self.scale = float(np.sqrt(np.mean((knots - self.centre) ** 2))) or 1.0
        self.knots = (knots - self.centre) / self.scale
        if len(knots) < 4 or np.linalg.matrix_rank(self.knots, 1e-9 * np.sqrt(len(knots))) < 2:
            raise NonparamError(
                f"A thin plate needs at least 4 distinct points that are not on one line, which "
                f"{' and '.join(labels)} do not have. Smooth one of them with s(), or use te() if "
                "their units differ widely."
            )

    def standardise(self, x: Columns) -> FloatArray:
        """Give the points in the coordinates of the knots."""
        return np.asarray((points_of(x, self.labels) - self.centre) / self.scale)

    def radial(self, points: FloatArray) -> FloatArray:
        """Evaluate the radial functions at standardised points."""
        squares = _squared_distances(points, self.knots)
        values = np.log(np.maximum(squares, 1e-300))
        values *= squares
        values /= 16 * np.pi
        return values

    @cached_property
    def _eigenfunctions(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give the radial and plane weights of functions orthonormal on the knots, and energies."""
        radial = self.radial(self.knots)
        rotation, triangle = np.linalg.qr(plane(self.knots), mode="complete")
        flat, bent = rotation[:, :3], rotation[:, 3:]
        softness, vectors = np.linalg.eigh(bent.T @ radial @ bent)
        resolved = np.flatnonzero(softness > 1e-14 * softness[-1])[::-1]
        weights = bent @ (vectors[:, resolved] / softness[resolved])
        tilts = -np.linalg.solve(triangle[:3], flat.T @ radial @ weights)
        return weights, tilts, 1 / (softness[resolved] * self.scale**2)

    @property
    def size(self) -> int:
        return 3 + len(self._eigenfunctions[2])

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        points = self.standardise(x)
        weights, tilts, _ = self._eigenfunctions
        flat = plane(points)
        return ShortRows.full(np.hstack((flat, self.radial(points) @ weights + flat @ tilts)))

    @property
    def modes(self) -> Modes:
        return Modes(np.eye(self.size), np.append(np.zeros(3), self._eigenfunctions[2])[None])

    def larger(self, x: Columns, used: FloatArray) -> "ThinPlate | None":
        count = 2 * len(self.knots)
        if used.mean() <= PRESSED or count > MOST_SURFACE_COLUMNS:
            return None
        knots = spread_knots(distinct_points(x, self.labels), count)
        return ThinPlate(self.labels, knots) if len(knots) > len(self.knots) else None


def plane(points: FloatArray) -> FloatArray:
    """Give the columns 1, x₁ and x₂."""
    return np.column_stack((np.ones(len(points)), points))


def points_of(x: Columns, labels: tuple[str, ...]) -> FloatArray:
    """Give two columns as a row a point."""
    return np.column_stack([x[label] for label in labels])


def distinct_points(x: Columns, labels: tuple[str, ...]) -> FloatArray:
    """Give the distinct points, in lexical order."""
    return np.unique(points_of(x, labels).view(complex)).view(float).reshape(-1, 2)


def spread_knots(points: FloatArray, count: int) -> FloatArray:
    """Choose knots that cover distinct points: farthest-first, then a few steps of k-means."""
    if len(points) <= count:
        return points
    if len(points) > CANDIDATES:
        points = points[np.random.default_rng(0).choice(len(points), CANDIDATES, replace=False)]
    centre = points.mean(axis=0)
    scale = np.sqrt(np.mean((points - centre) ** 2))
    points = (points - centre) / scale
    # Ties, as on a grid, must not be settled by rounding, which changes with the units.
    favour = 1 + 1e-6 * np.linspace(0, 1, len(points)) ** 2
    gaps = _squared_distances(np.zeros((1, 2)), points)[0] + 1e3
    knots = np.empty((count, 2))
    for j in range(count):
        knots[j] = points[np.argmax(gaps * favour)]
        gaps = np.minimum(gaps, _squared_distances(knots[j : j + 1], points)[0])
    for _ in range(3):
        nearest = np.argmin(_squared_distances(points, knots) * (1 + 1e-7 * np.arange(count)), 1)
        members = np.bincount(nearest, minlength=count)
        sums = np.column_stack([np.bincount(nearest, axis, count) for axis in points.T])
        knots = np.where(members[:, None] > 0, sums / np.maximum(members, 1)[:, None], knots)
    return np.asarray(centre + scale * knots)


def _squared_distances(a: FloatArray, b: FloatArray) -> FloatArray:
    across, up = a[:, :1] - b[:, 0], a[:, 1:] - b[:, 1]
    across *= across
    up *= up
    across += up
    return np.asarray(across)
