"""What is asked at each target: a window of rows, and a polynomial to fit in it."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from nonparam._numerics.local import COORDINATES
from nonparam.kernels import Kernel
from nonparam.rows import FloatArray, IntArray

# Distances below this share of a width, or of the data's spread, are taken for rounding.
RESOLUTION = 1e-9


@dataclass(frozen=True)
class Window:
    """A kernel, and its width at a target.

    The width is `width` itself, or if `neighbours` is set, `width` times the distance to that
    neighbour. With `cut`, the window is exactly the points within that many widths.
    A `hollow` window, whose target must be one of several points, leaves that point out.
    """

    kernel: Kernel
    width: float = 1.0
    neighbours: int = 0
    cut: float | None = None
    hollow: bool = False

    def extents(
        self,
        distances: FloatArray,
        closest: FloatArray,
        size: FloatArray,
        spread: float,
        depth: float,
    ) -> tuple[FloatArray, FloatArray]:
        """Give each target's width, and the distance within which points count.

        Parameters
        ----------
        distances
            To the neighbour that sets the width, or ones.
        closest
            The distance to the nearest point that a fit cannot do without.
        size
            The magnitude of each target, which sets the rounding in distances from it.
        spread
            The spread of the data.
        depth
            How far the log of a Gaussian weight must fall before the rest are negligible.
        """
        widths = self.width * distances
        if self.neighbours:
            widths = np.maximum(widths, RESOLUTION * spread)  # so that ties count in full
        if self.cut is not None:
            return widths, self.cut * widths
        slack = RESOLUTION * widths + 2 * np.finfo(float).eps * size
        if not self.kernel.compact:
            return widths, np.hypot(closest + slack, math.sqrt(2 * depth) * widths)
        if not self.kernel.power:
            return widths, widths + slack
        # The kernel vanishes on the edge. If all the neighbours lie there, they count equally.
        stranded = closest >= widths - slack if self.neighbours else False
        reaches = np.where(stranded, widths + slack, np.maximum(widths - slack, 0))
        return np.where(stranded, 2 * widths, widths), reaches


@dataclass(frozen=True)
class Polynomial:
    """The local polynomial, and the derivative to take of it.

    A degree is dropped where the points, beyond what lower degrees explain, spread by less than
    `resolution`; by default that is rounding.
    """

    degree: int = 0
    deriv: int = 0
    resolution: float | None = None

    def workspace(self, axes: int, points: int) -> tuple[IntArray, FloatArray, FloatArray]:
        """Give the terms, and the two scratch arrays that the loops need for so many points."""
        terms = _terms(self.degree, axes)
        work = np.empty((COORDINATES + axes + len(terms), points // 16 * 16 + 24))
        return terms, np.empty((len(terms), self.deriv + 2)), work

    def floor(self, window: Window, spread: float) -> float:
        """Give the resolution in the units of the data."""
        if self.resolution is not None:
            return self.resolution
        return RESOLUTION * (spread if window.neighbours else min(spread, window.width))


@cache
def _terms(degree: int, axes: int) -> IntArray:
    """List the monomials, each as the number of an earlier one and the axis that multiplies it."""
    monomials = [
        monomial
        for power in range(degree + 1)
        for monomial in combinations_with_replacement(range(axes), power)
    ]
    later = [(monomials.index(monomial[:-1]), monomial[-1]) for monomial in monomials[1:]]
    return np.array([(0, 0), *later], dtype=np.intp)


def gaussian_depth(mass: FloatArray) -> float:
    """Give the fall in log weight past which all the mass together is lost in rounding."""
    sizes = np.abs(mass)
    return 30 + min(math.log(sizes.sum() / max(sizes.min(), 1e-300)), 90)


def spread_of(ordered: FloatArray) -> float:
    """Give a positive scale of sorted distinct values that outliers do not sway."""
    quarter = len(ordered) // 4
    return float(ordered[-1 - quarter] - ordered[quarter]) or float(np.ptp(ordered)) or 1.0
