"""Radial functions on a small patch of the plane, where those of distant knots are polynomials.

A patch of rows then needs about a hundred columns, however many knots there are.
"""

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.radial import POWERS, fill_powers, fill_radial

NEAR = 3.0  # radii of the patch; beyond this the series has ten digits


def split_into_patches(points: FloatArray, most: int) -> list[IntArray]:
    """Halve the rows across their longer side until no patch has over `most`."""
    axes, patches = np.ascontiguousarray(points.T), [np.arange(len(points))]
    while len(patches[-1]) > most:
        halves = []
        for rows in patches:
            side = np.ptp(axes[:, rows[::64]], axis=1).argmax()
            halves += np.split(
                rows[axes[side, rows].argpartition(len(rows) // 2)], [len(rows) // 2]
            )
        patches = halves
    return patches


def factor_patch(points: FloatArray, knots: FloatArray) -> tuple[FloatArray, FloatArray] | None:
    """Give two factors of the matrix of radial functions, 1, x₁ and x₂, if that is narrower."""
    centre = np.array([(axis.min() + axis.max()) / 2 for axis in points.T])
    z = (points - centre).view(complex)[:, 0]
    radius = float(np.sqrt((z.real**2 + z.imag**2).max())) or 1e-100
    places = (knots - centre).view(complex)[:, 0] / radius
    near = np.abs(places) < NEAR
    count = int(near.sum())
    if count + 4 * POWERS > len(knots):
        return None
    values = np.empty((len(points), count + 4 * POWERS))
    across, up = knots[near].T.copy()
    fill_radial(points, across, up, values)
    fill_powers((z / radius).view(float).reshape(-1, 2), values)
    coding = np.zeros((values.shape[1], len(knots) + 3))
    coding[np.arange(count), np.flatnonzero(near)] = 1
    coding[count:, np.flatnonzero(~near)] = _series(places[~near], radius).T
    one, real, imaginary = count, count + 4, count + 5  # each power of z has four columns
    coding[one, -3:] = 1, *centre
    coding[real, -2] = coding[imaginary, -1] = radius
    return values, coding


def _series(w: np.ndarray, radius: float) -> FloatArray:
    """Expand r² log r / 8π about zero, for knots at `radius` × w, in the columns of `fill_powers`.

    It is a multiple of Re[(z̄ − w̄) g(z)], where g(z) = (z − w) log(w − z) = Σ aₖ zᵏ.
    """
    log, k = np.log(radius * np.abs(w)), np.arange(2, POWERS + 1)
    a = np.column_stack([-w * log, log + 1, -np.vander(1 / w, POWERS, True)[:, 1:] / (k * (k - 1))])
    plain = -w.conj()[:, None] * a[:, :-1]
    plain[:, 1] += a[:, 0].conj()
    # Re(c z) is Re c Re z − Im c Im z.
    terms = np.stack([plain, a[:, 1:]], axis=2).conj()
    return np.asarray(terms.reshape(len(w), -1).view(float) * radius**2 / (8 * np.pi))
