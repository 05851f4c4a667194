"""The thin plate's radial function, with a logarithm that can use vector instructions."""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.compiler import jit

POWERS = 18
_ONE, _ROOT_HALF, _TWO_52 = np.array([1, 0.5**0.5, 2**52]).view(np.uint64)
_FRACTION_BITS = np.uint64(52)


@jit
def fill_radial(points: FloatArray, across: FloatArray, up: FloatArray, out: FloatArray) -> None:
    """Write r² log r / 8π, for each point and each knot (`across`, `up`), at the left of `out`."""
    for i in range(len(points)):
        a, b = points[i, 0], points[i, 1]
        for j in range(len(across)):
            square = (a - across[j]) ** 2 + (b - up[j]) ** 2
            # Split the square into 2^power · m, with m between √½ and √2.
            bits = np.float64(square).view(np.uint64)
            biased = (bits + (_ONE - _ROOT_HALF)) >> _FRACTION_BITS
            power = np.uint64(biased | _TWO_52).view(np.float64) - (2.0**52 + 1023)
            m = np.uint64(bits + _ONE - (biased << _FRACTION_BITS)).view(np.float64)
            # log m = 2 artanh s, whose series reaches full precision in ten terms.
            s = (m - 1) / (m + 1)
            s2, even, odd = s * s, 0.0, 0.0
            for k in range(17, 0, -4):  # two short chains run faster than one long one
                even, odd = even * (s2 * s2) + 2 / k, odd * (s2 * s2) + 2 / (k + 2)
            out[i, j] = square * (power * np.log(2.0) + s * (even + s2 * odd)) * (1 / (16 * np.pi))


@jit
def fill_powers(points: FloatArray, out: FloatArray) -> None:
    """Write the real and imaginary parts of zᵏ and of |z|² zᵏ, for k < `POWERS`, at the right."""
    first = out.shape[1] - 4 * POWERS
    for i in range(len(points)):
        z, power = complex(points[i, 0], points[i, 1]), 1 + 0j
        square = z.real**2 + z.imag**2
        for at in range(first, first + 4 * POWERS, 4):
            out[i, at], out[i, at + 1] = power.real, power.imag
            out[i, at + 2], out[i, at + 3] = square * power.real, square * power.imag
            power *= z
