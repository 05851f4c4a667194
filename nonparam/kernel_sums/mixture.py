"""Sums of product kernels along any number of axes, where each point may have its own width."""

from functools import cached_property

import numpy as np
from numpy.polynomial import polynomial

from nonparam._numerics import boxes, mixture
from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.threads import map_blocks
from nonparam.kernel_sums.kernels import Kernel

_BLOCK_TARGETS = 2**12  # few enough for Ctrl-C to be heard when many points are in reach
_CACHED_POINTS = 2**14  # past this the tree outgrows the cache, and targets are best taken in order


class Mixture:
    """Σ wᵢ Πₖ K((tₖ − xᵢₖ) / λᵢ), prepared once for any targets t.

    K is the kernel's shape, or its distribution function along the `cumulative` axes. Sums are
    right to about 1e-9 of their own size. With a Gaussian kernel and up to three axes, the time is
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
        leaf = 256 if axes > 2 or kernel.compact else 64
        table, links, low, high, mass = _grow(points, weights, widths, leaf)
        leaves = links[links[:, boxes.CHILD] == 0]
        longest = (leaves[:, boxes.STOP] - leaves[:, boxes.START]).max()
        self._work = (3, max(longest, mixture.WIDE_WINDOW))
        self._fewest_targets = np.inf  # for which lattices pay
        if not kernel.compact and axes < 3:
            self._fewest_targets = 0
        elif not kernel.compact and axes == 3 and not np.ndim(widths):
            self._fewest_targets = mixture.FEWEST_IN_SPACE
        terms = table[boxes.WEIGHT] if kernel.compact else np.log(table[boxes.WEIGHT])
        log_mass, polynomials = np.log(mass), _polynomials(kernel)
        self._boxes, self._integrated = (table, links, low, high), integrated
        self._terms = (log_mass, terms, integrated, polynomials)

    @cached_property
    def _latticed(self) -> tuple[FloatArray, IntArray, FloatArray, FloatArray, FloatArray]:
        """The boxes, with lattices for the crowded ones."""
        table, links, low, high = self._boxes
        links = links.copy()
        lattices = np.zeros(mixture.plan_lattices(links, low, high, np.zeros(len(links), bool)))
        mixture.spread(table, links, low, high, self._integrated, lattices, np.empty(self._work))
        return table, links, low, high, lattices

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
        tree = self._latticed if m >= self._fewest_targets else (*self._boxes, np.empty(0))
        table, links = tree[:2]
        floors, out = np.full(m, floor), np.empty(m)
        left_out = np.full(m, -1)
        if leave_out is not None:
            places = np.empty(table.shape[1], np.intp)
            places[table[boxes.ROW].astype(np.intp)] = np.arange(len(places))
            left_out = places[leave_out]
        order = np.arange(m)
        is_one_plane = links[0, boxes.LATTICE] >= 0 and len(self._integrated) < 3
        if min(m, table.shape[1]) > _CACHED_POINTS and not is_one_plane:
            order = _grow(targets, 1.0, 1.0, 1024)[0][boxes.ROW].astype(np.intp)

        def work(block: slice) -> None:
            at = order[block]
            sums, stack = np.empty(len(at)), np.empty(len(links), np.intp)
            mixture.log_sums(
                *tree, *self._terms, targets.take(at, axis=0), left_out[at], floors[at], stack,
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
