"""What is asked at each target: a window of rows, and a polynomial to fit in it."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.local import COORDINATES, ESTIMATE, LANES, VARIANCE
from nonparam._numerics.windows import RESOLUTION, Rule
from nonparam.kernel_sums.kernels import Kernel

UNRECORDED = np.empty((0, 0))  # tells the loops not to keep each point's weight


@dataclass(frozen=True)
class Window:
    """A kernel, and its width at a target.

    The width is `width` itself, or if `neighbours` is set, `width` times the distance to that
    neighbour. With `cut`, the window is exactly the points within that many widths.
    With `leave_out`, the target must be one of several points, and that point is left out.
    One that `refills` takes in a further neighbour when a row is dropped from the data.
    """

    kernel: Kernel
    width: float = 1.0
    neighbours: int = 0
    cut: float = 0.0
    leave_out: bool = False
    refills: bool = False

    @property
    def is_smooth(self) -> bool:
        """Whether a fit is twice differentiable in the target and the width."""
        return not (self.cut or self.leave_out or (self.kernel.compact and self.kernel.power < 3))

    def rule(self, spread: float, depth: float) -> Rule:
        """Give what the loops need to size the window among data of this spread.

        `depth` is how far the log of a Gaussian weight must fall before the rest are negligible.
        """
        least = RESOLUTION * spread if self.neighbours else 0.0  # so that ties count in full
        depth = 0.0 if self.kernel.compact else depth
        return float(self.width), least, float(self.cut), float(depth), self.kernel.power > 0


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
        terms = monomial_steps(self.degree, axes)
        return terms, np.empty((len(terms), self.deriv + 2)), scratch(points, axes + len(terms))

    def to_derivative(self, widths: FloatArray, out: FloatArray, weights: FloatArray) -> None:
        """Turn, in place, Taylor coefficients in units of the widths into derivatives."""
        if self.deriv:
            unit = math.factorial(self.deriv) / widths**self.deriv
            out[:, ESTIMATE] *= unit
            out[:, VARIANCE] *= unit**2
            if len(weights):
                weights *= unit[:, None]

    def floor(self, window: Window, spread: float) -> float:
        """Give the resolution in the units of the data."""
        if self.resolution is not None:
            return self.resolution
        return RESOLUTION * (spread if window.neighbours else min(spread, window.width))


def scratch(points: int, rows: int = 2) -> FloatArray:
    """Give the loops' `work` array for so many points, with `rows` for coordinates and terms."""
    return np.empty((COORDINATES + rows, (points // LANES + 4) * LANES + LANES // 2))


@cache
def monomial_steps(degree: int, axes: int) -> IntArray:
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
    # e⁻³⁰ is 1e-13 of the lightest point. Weights that differ by over e⁹⁰ are as good as zero.
    sizes = np.abs(mass)
    return 30 + min(math.log(sizes.sum()) - math.log(max(sizes.min(), 1e-300)), 90)


def robust_spread(ordered: FloatArray) -> float:
    """Give a positive scale of sorted distinct values that outliers do not sway."""
    quarter = len(ordered) // 4
    return float(ordered[-1 - quarter] - ordered[quarter]) or float(np.ptp(ordered)) or 1.0
