"""Thin-plate splines in two predictors that share one scale (Duchon 1977; Wahba 1990).

f(x) = β₀ + βᵀx + Σ αⱼ η(‖x − xⱼ‖), with η(r) = r² log r / 8π and α orthogonal to planes. Its
bending energy ∬ f₁₁² + 2f₁₂² + f₂₂² is αᵀEα, where Eⱼₖ = η(‖xⱼ − xₖ‖).
"""

from functools import cached_property

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.radial import fill_radial
from nonparam.bases.blocks import ShortRows
from nonparam.bases.patches import factor_patch, split_into_patches
from nonparam.bases.penalised import MOST_SURFACE_COLUMNS, Modes, PenalisedBasis
from nonparam.core.estimate import VALUE, Derivative
from nonparam.data.ordering import distinct_rows
from nonparam.data.rows import Columns, points_of
from nonparam.errors import NonparamError

PRESSED = 0.7  # a surface that uses more than this share of its basis needs a larger one
FEW_KNOTS = 100
PATCH_ROWS = 2**13
CANDIDATES = 3000  # the most points that the knots of a low-rank basis are chosen among


class ThinPlate(PenalisedBasis):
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
        return self._radial_and_plane(points)[:, :-3]

    def _radial_and_plane(self, points: FloatArray) -> FloatArray:
        values = np.empty((len(points), len(self.knots) + 3))
        across, up = self.knots.T.copy()
        fill_radial(points, across, up, values)
        values[:, -3], values[:, -2:] = 1, points
        return values

    @cached_property
    def _eigenfunctions(self) -> tuple[FloatArray, FloatArray]:
        """Give the weights of the plane and of bends orthonormal on the knots, and the energies."""
        radial = self.radial(self.knots)
        rotation, triangle = np.linalg.qr(plane(self.knots), mode="complete")
        flat, bent = rotation[:, :3], rotation[:, 3:]
        softness, vectors = np.linalg.eigh(bent.T @ radial @ bent)
        resolved = np.flatnonzero(softness > 1e-14 * softness[-1])[::-1]
        weights = bent @ (vectors[:, resolved] / softness[resolved])
        tilts = -np.linalg.solve(triangle[:3], flat.T @ radial @ weights)
        columns = np.block([[np.zeros((len(weights), 3)), weights], [np.eye(3), tilts]])
        return columns, 1 / (softness[resolved] * self.scale**2)

    @property
    def size(self) -> int:
        return 3 + len(self._eigenfunctions[1])

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        points = self.standardise(x)
        values = self._slopes(points, deriv) if deriv.order else self._radial_and_plane(points)
        return ShortRows.full(values @ self._eigenfunctions[0])

    def _slopes(self, points: FloatArray, deriv: Derivative) -> FloatArray:
        """Differentiate the radial functions and the plane."""
        slopes = np.zeros((len(points), len(self.knots) + 3))
        if deriv.wrt not in self.labels:
            return slopes
        if deriv.order > 1:
            raise NonparamError("A thin plate has no second derivative at its knots. Use te().")
        axis = self.labels.index(deriv.wrt)
        logs = np.log(_squared_distances(points, self.knots) + 1e-300)
        slopes[:, :-3] = (points[:, axis, None] - self.knots[:, axis]) * (logs + 1) / (8 * np.pi)
        slopes[:, axis - 2] = 1
        return slopes / self.scale

    def places(self) -> tuple[FloatArray, ...]:
        return tuple((self.centre + self.scale * self.knots).T)

    def patches(self, x: Columns) -> list[IntArray]:
        """Group rows that are close together, if they are so many that `factors` pays."""
        pays = len(self.knots) > FEW_KNOTS and len(x[self.labels[0]]) > 8 * PATCH_ROWS
        return split_into_patches(self.standardise(x), PATCH_ROWS) if pays else []

    def factors(self, x: Columns) -> tuple[FloatArray, FloatArray] | None:
        """Give the columns as a product of two matrices, if the rows are close together."""
        found = factor_patch(self.standardise(x), self.knots)
        return found and (found[0], found[1] @ self._eigenfunctions[0])

    def dot(self, x: Columns, coefficients: FloatArray) -> FloatArray:
        weights = self._eigenfunctions[0] @ coefficients
        return np.asarray(np.einsum("ij,j", self._radial_and_plane(self.standardise(x)), weights))

    @cached_property
    def modes(self) -> Modes:
        return Modes(np.eye(self.size), np.append(np.zeros(3), self._eigenfunctions[1])[None])

    def larger(self, x: Columns, used: FloatArray) -> "ThinPlate | None":
        count = 2 * len(self.knots)
        if used.mean() <= PRESSED or count > MOST_SURFACE_COLUMNS:
            return None
        knots = spread_knots(distinct_points(x, self.labels), count)
        return ThinPlate(self.labels, knots) if len(knots) > len(self.knots) else None


def plane(points: FloatArray) -> FloatArray:
    """Give the columns 1, x₁ and x₂."""
    return np.column_stack((np.ones(len(points)), points))


def distinct_points(x: Columns, labels: tuple[str, ...]) -> FloatArray:
    """Give the distinct points, in lexical order."""
    return distinct_rows(points_of(x, labels))[0]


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
