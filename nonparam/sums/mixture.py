"""Sums of product kernels along any number of axes, where each point may have its own width."""

import numpy as np
from numpy.polynomial import polynomial

from nonparam._numerics import boxes, mixture
from nonparam._numerics.threads import map_blocks
from nonparam.kernels import Kernel
from nonparam.rows import FloatArray, IntArray

_BLOCK_TARGETS = 2**12  # few enough for Ctrl-C to be heard when many points are in reach
_CACHED_POINTS = 2**14  # past this the tree outgrows the cache, and targets are best taken in order


class Mixture:
    """Σ wᵢ Πₖ K((tₖ − xᵢₖ) / λᵢ), prepared once for any targets t.

    K is the kernel's shape, or its distribution function along the `cumulative` axes. Sums are
    right to about 1e-9 of their own size. With a Gaussian kernel and one or two axes, the time is
    about linear in the points and the targets.
    """

    def __init__(
        self,
        points: FloatArray,
        weights: FloatArray | float,
        kernel: Kernel,
        widths: FloatArray | float = 1.0,
        cumulative: tuple[bool, ...] = (),
    ) -> None:
        axes = points.shape[1]
        integrated = np.array(cumulative or [False] * axes)
        latticed = axes <= 2 and not kernel.compact
        table, links, low, high, mass = _grow(points, weights, widths, 64 if latticed else 256)
        leaves = links[links[:, boxes.CHILD] == 0]
        longest = (leaves[:, boxes.STOP] - leaves[:, boxes.START]).max()
        self._work = (3, max(longest, mixture.WIDE_WINDOW))
        lattices = np.empty(0)
        if latticed:
            lattices = np.zeros(mixture.plan_lattices(links, low, high, np.zeros(len(links), bool)))
            mixture.spread(table, links, low, high, integrated, lattices, np.empty(self._work))
        terms = table[boxes.WEIGHT] if kernel.compact else np.log(table[boxes.WEIGHT])
        log_mass, polynomials = np.log(mass), _polynomials(kernel)
        self._tree = (table, links, low, high, log_mass, lattices, terms, integrated, polynomials)

    def log_sum(
        self,
        targets: FloatArray,
        floor: FloatArray | float = -np.inf,
        leave_out: IntArray | None = None,
    ) -> FloatArray:
        """Give the log of the sum at each target, without the point `leave_out` names for it.

        A `floor` saves time in the tails: errors are then small beside the sum plus exp(floor).
        """
        m = len(targets)
        table, links = self._tree[:2]
        floors, out = np.full(m, floor), np.empty(m)
        left_out = np.full(m, -1)
        if leave_out is not None:
            places = np.empty(table.shape[1], np.intp)
            places[table[boxes.ROW].astype(np.intp)] = np.arange(len(places))
            left_out = places[leave_out]
        order = np.arange(m)
        if min(m, table.shape[1]) > _CACHED_POINTS and links[0, boxes.LATTICE] < 0:
            order = _grow(targets, 1.0, 1.0, 1024)[0][boxes.ROW].astype(np.intp)

        def work(block: slice) -> None:
            at = order[block]
            sums, stack = np.empty(len(at)), np.empty(len(links), np.intp)
            mixture.log_sums(
                *self._tree, targets.take(at, axis=0), left_out[at], floors[at], stack,
                np.empty(self._work), sums,
            )  # fmt: skip
            out[at] = sums

        map_blocks(work, m, _BLOCK_TARGETS)
        return out


def _grow(
    points: FloatArray, weights: FloatArray | float, widths: FloatArray | float, leaf: int
) -> tuple[FloatArray, IntArray, FloatArray, FloatArray, FloatArray]:
    n, axes = points.shape
    table = np.empty((axes + 3, n))
    table[:axes], table[boxes.ROW] = points.T, np.arange(n)
    table[boxes.WIDTH], table[boxes.WEIGHT] = widths, weights
    room = 6 * n // leaf + 64
    while True:
        links, mass = np.empty((room, 4), np.intp), np.empty(room)
        low, high = np.empty((2, room, axes + 1))
        if count := boxes.grow(table, leaf, links, low, high, mass):
            return table, links[:count], low[:count], high[:count], mass[:count]
        room *= 3


def _polynomials(kernel: Kernel) -> FloatArray:
    """Give a compact kernel's shape, and the mean of its density from 0 to t, in powers of |t|."""
    if not kernel.compact:
        return np.empty((2, 0))
    shape = kernel.coefficients
    return np.array([shape, polynomial.polyint(shape)[1:] / kernel.area])
