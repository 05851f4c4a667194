"""Wand and Jones's (1994) two-stage plug-in rule for a width on each of two axes."""

import math
from collections.abc import Sequence

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Rows
from nonparam.densities.bandwidth_axis import Axis, ring_totals
from nonparam.densities.bandwidth_pairs import ROUGHNESS, normal_psi, peak_derivative

_NODES_PER_WIDTH = 3  # at the normal-reference bandwidth; the pilots are about twice as wide
_PERIOD = 16  # scales


def plug_in_plane(rows: Rows, axes: Sequence[Axis]) -> FloatArray:
    """Choose the two standard deviations that minimise the asymptotic integrated squared error."""
    n = axes[0].spread.n
    spacing = n ** (-1 / 6) / _NODES_PER_WIDTH
    rings = [axis.ring(spacing, _PERIOD) for axis in axes]
    totals = ring_totals(rows, axes, rings)
    power = np.abs(np.fft.rfft2(totals / totals.sum())) ** 2 / (totals.size * spacing**2)
    power[:, 1:-1] *= 2  # the negative frequencies
    across = 2 * np.pi * np.fft.fftfreq(rings[0].size, spacing)
    along = 2 * np.pi * np.fft.rfftfreq(rings[1].size, spacing)
    squares = across**2, along**2

    def estimate(a: int, b: int, higher: float) -> float:
        """Give |ψ| of order (a, b), by Parseval's identity, from the size of those two above it."""
        g = abs(2 * peak_derivative(a) * peak_derivative(b) / (n * higher)) ** (1 / (a + b + 4))
        left, right = (
            np.exp(-0.5 * max(g, axis.least_pilot) ** 2 * square) * square ** (order // 2)
            for square, order, axis in zip(squares, (a, b), axes, strict=True)
        )
        return max(float(left @ power @ right), math.ulp(1.0))

    psi = {(a, 8 - a): abs(normal_psi(a) * normal_psi(8 - a)) for a in range(0, 9, 2)}
    for order in (6, 4):
        for a in range(0, order + 1, 2):
            b = order - a
            psi[a, b] = estimate(a, b, psi[a + 2, b] + psi[a, b + 2])
    ratio = (psi[4, 0] / psi[0, 4]) ** 0.25
    mixed = psi[2, 2] + math.sqrt(psi[4, 0] * psi[0, 4])
    first = (ROUGHNESS**2 / (n * ratio**3 * mixed)) ** (1 / 6)
    return np.array([first * axes[0].scale, first * ratio * axes[1].scale])
