"""The allowance for a penalised spline's bias, as a part of its covariance.

Write the penalty as ‖u‖², where u = Rθ holds the curve's bend near each knot. The bias of θ̂ is
−KRᵀu, with K = (XᵀWX + S)⁻¹. If the uₖ are independent with variance φ, its covariance is φKSK,
which turns the sampling covariance into the Bayesian one (Wahba 1983; Nychka 1988). That covers
on average along the curve, but not at a sharp bend. So we let the variance of uₖ be larger where
the estimated bias is larger than it explains.

With Q = RKRᵀ, the bends of the estimated bias are Qû = Gu + noise, where G = Q(I − Q). The excess
variance is estimated from them by moments, averaged with the weights G², which reach about one
kernel width. Unlike the estimated bias itself, it does not vanish where that changes sign.
"""

from collections.abc import Callable, Iterable

import numpy as np

from nonparam._numerics.arrays import FloatArray

# These three were set by the simulations of benchmarks/band_coverage.py, to the narrowest bands
# that cover in every fifth of x.
CHANCE = 1.5  # times its mean, which a local average of so few squares often reaches
EXCESS_WEIGHT = 2.0  # an estimated bias is itself shrunk, to about 70% at a sharp bend
EVEN_WEIGHT = 1.25  # for bias that is too faint to be seen, and the error in λ
SLOW_MODES = 2  # a bow and an S
_UNSEEN = 1e-28  # the fourth power of an entry of G that is lost in rounding


def bend_variances(
    bends: FloatArray, noise: FloatArray, level: float, gains: Callable[[], Iterable[FloatArray]]
) -> FloatArray:
    """Give the variance to assume for each uₖ, which is at least `level`.

    `noise` is the sampling variance of the bias's `bends`. `gains` yields G by blocks of columns.
    """
    reach = np.concatenate([np.sum(block**2, axis=0) for block in gains()])
    excess = bends**2 - CHANCE * (noise + level * reach)
    more = [excess @ block**2 / (reach @ block**2 + _UNSEEN) for block in gains()]
    return EVEN_WEIGHT * level + EXCESS_WEIGHT * np.maximum(np.concatenate(more), 0)


def missed_variances(
    shrunk: FloatArray, noise: FloatArray, kept: FloatArray, level: float
) -> FloatArray:
    """Give the further variance to assume for the slowest modes, from their unshrunk estimates.

    Near a line, REML and `bend_variances` both go by the first mode, and so miss an S-shaped curve.
    `noise` is the sampling variance of the `shrunk` estimates, which `kept` some of their size.
    """
    excess = shrunk**2 - CHANCE * (noise + level * kept**2)
    return np.asarray(np.maximum(excess, 0) / (kept**2 + _UNSEEN))
