"""Gaussian local polynomials of two predictors at a fixed width, in linear time."""

import numpy as np

from nonparam._numerics import lattice
from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.lattice import STEP, WINDOW
from nonparam._numerics.local import ESTIMATE, INFLUENCE, VARIANCE
from nonparam._numerics.threads import map_blocks, map_threads

REACH = 11.0  # widths, beyond which a point adds nothing to any moment
NODES_A_PAIR = 4  # with more nodes than this for each point and target, direct sums are quicker
MOST_EXTRAPOLATION = 1e3  # the fit's variance over a local mean's, which magnifies rounding alike
BLOCK_TARGETS = 2**11


def fit_plane(
    points: FloatArray, values: FloatArray, targets: FloatArray, degree: int
) -> FloatArray:
    """Fit at each target, with everything measured in widths, and give a row a target.

    The columns are those of `local`. A row is NaN where the moments cannot be trusted or would not
    pay: far from the body of the points, and where these are few or nearly on a curve.
    """
    out = np.full((len(targets), 4), np.nan)
    most = NODES_A_PAIR * len(points) * len(targets) / (len(points) + len(targets))
    body = _body(points, most)
    if body is None:
        return out
    low, high = body
    near = np.flatnonzero(((low - REACH <= points) & (points <= high + REACH)).all(axis=1))
    served = np.flatnonzero(((low <= targets) & (targets <= high)).all(axis=1))
    points = points[near]
    corners = np.minimum(points.min(axis=0), low), np.maximum(points.max(axis=0), high)
    # The variance's weights are squared, which narrows the Gaussian.
    plans = [(2 * degree, 1.0), (degree, 1.0), (2 * degree, 2**0.5)][: len(values)]
    moments = map_threads(
        lambda c: _Moments(points, values[c, near], corners, *plans[c]), range(len(plans))
    )
    powers = np.array([(a, total - a) for total in range(degree + 1) for a in range(total + 1)]).T
    pairs = tuple(powers[:, :, None] + powers[:, None])
    least = 1e-10 * values[0].sum()

    def fit_block(block: slice) -> None:
        at = served[block]
        mass, response, *noise = (each.about(targets[at]) for each in moments)
        weights = _first_column_of_inverse(mass[pairs], least)
        weights[:, weights[0] * mass[0, 0] > MOST_EXTRAPOLATION] = np.nan
        out[at, ESTIMATE] = np.einsum("jm,jm->m", weights, response[tuple(powers)])
        out[at, INFLUENCE] = weights[0]
        if noise:
            out[at, VARIANCE] = np.einsum("jm,jkm,km->m", weights, noise[0][pairs], weights)

    map_blocks(fit_block, len(served), BLOCK_TARGETS)
    return out


def _body(points: FloatArray, most_nodes: float) -> tuple[FloatArray, FloatArray] | None:
    """Find the corners of a box around as many points as a lattice of `most_nodes` can serve."""
    for share in (0, 0.002, 0.02) if most_nodes > WINDOW**2 else ():
        low, high = np.quantile(points, [share, 1 - share], axis=0)
        if np.prod((high - low) / STEP + WINDOW) <= most_nodes:
            return low - 1, high + 1
    return None


class _Moments:
    """The moments up to an `order` of values at points, under a Gaussian `narrowed` so much."""

    def __init__(
        self,
        points: FloatArray,
        values: FloatArray,
        corners: tuple[FloatArray, FloatArray],
        order: int,
        narrowed: float,
    ) -> None:
        self._low, self._size, self._narrowed = corners[0], order + 1, narrowed
        self._nodes = np.zeros(self._places(corners[1]).astype(int) + WINDOW // 2 + 1)
        lattice.spread(self._places(points), values, np.empty((2, 1, WINDOW)), self._nodes)

    def _places(self, points: FloatArray) -> FloatArray:
        return np.ascontiguousarray((points - self._low) * (self._narrowed / STEP) + WINDOW // 2)

    def about(self, targets: FloatArray) -> FloatArray:
        """Give the moments by their order along each axis, and by target."""
        size, orders = self._size, np.arange(self._size)
        out = np.zeros((size, size, len(targets)))
        lattice.gather(self._nodes, self._places(targets), np.empty((3, size, WINDOW)), out)
        return np.asarray(out / self._narrowed ** (orders[:, None] + orders)[..., None])


def _first_column_of_inverse(gram: FloatArray, least: float) -> FloatArray:
    """Solve matrices stacked along the last axis. A pivot that has lost its digits gives NaN."""
    size, _, count = gram.shape
    # Rounding in a moment scales with the weight in the window, however small the moment is.
    floors = np.maximum(1e-5 * np.einsum("jjm->jm", gram), np.maximum(1e-6 * gram[0, 0], least))
    system = np.concatenate(
        (gram, np.broadcast_to(np.eye(size, 1)[..., None], (size, 1, count))), 1
    )
    for j in range(size):
        row = system[j, j:] / np.where(system[j, j] > floors[j], system[j, j], np.nan)
        system[:, j:] -= system[:, j, None] * row
        system[j, j:] = row
    return system[:, -1]
