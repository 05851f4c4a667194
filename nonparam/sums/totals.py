"""Plain kernel sums over one variable, at any finite targets, as densities need them."""

from nonparam._numerics.local import LOG_TOTAL
from nonparam.kernels import Kernel
from nonparam.rows import FloatArray
from nonparam.sums.line import Line
from nonparam.sums.windows import Polynomial, Window


def log_kernel_sum(
    x: FloatArray,
    targets: FloatArray,
    width: float,
    kernel: Kernel,
    weights: FloatArray | None = None,
) -> FloatArray:
    """Give log Σ w shape((x - target) / width), right in relative terms however small."""
    line, at = Line(x), Line(targets)
    sums = line.sums(line.merge(weights))
    return sums.fit(at.points, Window(kernel, width), Polynomial(), [LOG_TOTAL])[0][at.group]


def kernel_cdf_sum(
    x: FloatArray,
    targets: FloatArray,
    width: float,
    kernel: Kernel,
    weights: FloatArray | None = None,
) -> FloatArray:
    """Give Σ w cdf((target - x) / width)."""
    line, at = Line(x), Line(targets)
    return line.sums(line.merge(weights)).integrate(at.points, Window(kernel, width))[at.group]
