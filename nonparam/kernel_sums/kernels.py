"""The kernels: symmetric densities on [-1, 1], and the standard normal."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.data import checks

# The base of a kernel: exp(-t²/2), 1 - |t|, 1 - t², 1 - |t|³ or cos(πt/2).
NORMAL, LINEAR, QUADRATIC, CUBIC, COSINE = range(5)


@dataclass(frozen=True)
class Kernel:
    """A kernel whose shape is a power of a base function, so that its square is one too.

    The argument t is a distance in widths: half-widths, or for the Gaussian standard deviations.
    """

    name: str
    base: int
    power: int

    @property
    def compact(self) -> bool:
        """Whether the kernel vanishes outside [-1, 1]."""
        return self.base != NORMAL

    @property
    def support(self) -> float:
        """The largest t that has any weight."""
        return 1.0 if self.compact else math.inf

    @property
    def degree(self) -> float:
        """The degree of the shape as a polynomial in |t|, infinite if it is none."""
        return self.base * self.power if NORMAL < self.base < COSINE else math.inf

    @cached_property
    def squared(self) -> "Kernel":
        """The kernel whose shape is the square of this one's."""
        return Kernel(self.name, self.base, 2 * self.power)

    @cached_property
    def coefficients(self) -> FloatArray:
        """A compact shape as a polynomial in |t|, lowest power first; a cosine's to rounding."""
        if self.base == COSINE:
            base = [
                (1, 0, -1, 0)[j % 4] * (math.pi / 2) ** j / math.factorial(j) for j in range(41)
            ]
            series = polynomial.polypow(base, self.power)
            return np.asarray(polynomial.polytrim(series, 1e-18), float)
        base = [1.0] + [0.0] * (self.base - 1) + [-1.0]
        return np.asarray(polynomial.polypow(base, self.power), float)

    @cached_property
    def area(self) -> float:
        """The integral of `shape`."""
        return self._moment(0)

    @cached_property
    def sd(self) -> float:
        """The standard deviation, in widths."""
        return math.sqrt(self._moment(2) / self.area)

    @cached_property
    def roughness(self) -> float:
        """The integral of the squared density."""
        return self.squared.area / self.area**2

    @cached_property
    def canonical(self) -> float:
        """Marron and Nolan's (1988) δ₀: kernels smooth alike at widths in proportion to it."""
        return float((self.roughness / self.sd**4) ** 0.2)

    @cached_property
    def quartile(self) -> float:
        """The upper quartile, in widths."""
        t = 0.0
        for _ in range(8):  # Newton's steps rise to the root, because the cdf is concave
            t += float((0.75 - self.cdf(t)) / self.pdf(t))
        return t

    @property
    def bandwidth_unit(self) -> float:
        """The width that puts the quartiles at ±¼, as `ksmooth` has it; R rounds the Gaussian's."""
        return 0.25 / self.quartile if self.compact else 0.3706506

    def shape(self, t: ArrayLike) -> FloatArray:
        """Evaluate the kernel scaled to 1 at zero. The box includes its edges."""
        t = np.abs(np.asarray(t, dtype=float))
        if not self.compact:
            return np.exp(-0.5 * self.power * np.minimum(t, 40.0) ** 2)
        inside = np.minimum(t, 1.0)
        base = np.sin(np.pi / 2 * (1 - inside)) if self.base == COSINE else 1 - inside**self.base
        return base**self.power * (t <= 1)

    def pdf(self, t: ArrayLike) -> FloatArray:
        """Evaluate the kernel as a density."""
        return self.shape(t) / self.area

    def cdf(self, t: ArrayLike) -> FloatArray:
        """Integrate the density up to t."""
        t = np.asarray(t, dtype=float)
        if not self.compact:
            from scipy.special import ndtr  # slow to import

            return np.asarray(ndtr(t * math.sqrt(self.power)))
        half = polynomial.polyval(np.minimum(np.abs(t), 1), polynomial.polyint(self.coefficients))
        half = np.where(np.abs(t) >= 1, 0.5, np.minimum(half / self.area, 0.5))
        return np.asarray(0.5 + np.sign(t) * half)

    def _moment(self, order: int) -> float:
        """Integrate ``t**order * shape(t)``, for order 0 or 2."""
        if not self.compact:
            return math.sqrt(2 * math.pi / self.power ** (order + 1))
        return 2 * math.fsum(c / (j + order + 1) for j, c in enumerate(self.coefficients))


GAUSSIAN = Kernel("gaussian", NORMAL, 1)
BOX = Kernel("box", LINEAR, 0)
TRIANGULAR = Kernel("triangular", LINEAR, 1)
EPANECHNIKOV = Kernel("epanechnikov", QUADRATIC, 1)
BIWEIGHT = Kernel("biweight", QUADRATIC, 2)
TRIWEIGHT = Kernel("triweight", QUADRATIC, 3)
TRICUBE = Kernel("tricube", CUBIC, 3)

KERNELS = {
    "gaussian": GAUSSIAN,
    "box": BOX,
    "triangular": TRIANGULAR,
    "epanechnikov": EPANECHNIKOV,
    "biweight": BIWEIGHT,
    "triweight": TRIWEIGHT,
    "tricube": TRICUBE,
    "cosine": Kernel("cosine", COSINE, 2),
    "optcosine": Kernel("optcosine", COSINE, 1),
}
ALIASES = {
    "normal": "gaussian",
    "rectangular": "box",
    "uniform": "box",
    "tophat": "box",
    "triangle": "triangular",
    "epanech": "epanechnikov",
    "quartic": "biweight",
    "tri-cube": "tricube",
}


def named(name: Any) -> Kernel:
    """Find a kernel by its name or a common alias, in any case."""
    if isinstance(name, str):
        name = ALIASES.get(name.lower(), name.lower())
    return KERNELS[checks.one_of("kernel", name, KERNELS)]
