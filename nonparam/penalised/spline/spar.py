"""R's `spar`: a scale for λ on which values from 0 to 1 are sensible for most data."""

import math
from dataclasses import dataclass

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.penalised.spline.banded import BandedSystem
from nonparam.penalised.spline.system import System


@dataclass(frozen=True)
class SparScale:
    """λ = ratio · 256^(3 spar − 1).

    The ratio depends on the knots. Where `system` has more than R would take, `r_problem` holds
    R's knots and the predictor's label.
    """

    system: System
    r_problem: tuple[FloatArray, str] | None = None

    @cached_property
    def ratio(self) -> float:
        system = self.system
        return (BandedSystem(*self.r_problem, system.rows) if self.r_problem else system).ratio

    def lam(self, spar: float) -> float:
        """Turn `spar` into λ."""
        return self.ratio * 256.0 ** (3 * min(max(spar, -20), 20) - 1)

    def spar(self, lam: float) -> float:
        """Turn λ into `spar`."""
        return (math.log(lam / self.ratio, 256) + 1) / 3
