"""How well a standard error is known, as degrees of freedom (Satterthwaite 1946).

A variance φv(ψ) that is estimated with the relative variance 2/ν behaves as a χ² on ν degrees of
freedom. The delta method gives ν from the covariance of ψ, which is twice the inverse Hessian of
the REML criterion (Giesbrecht and Burns 1985). So a comparison between ten subjects has about
eight, however many rows they have.
"""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.criteria import Criterion
from nonparam.penalised.mixed.variances import Variances


@dataclass(frozen=True, eq=False)
class Degrees:
    """The `slopes` of K and of log φ along axes on which ψ has the variance 2.

    φ would have `rows` degrees of freedom if ψ were known.
    """

    slopes: FloatArray
    dispersion_slopes: FloatArray
    rows: float

    @classmethod
    def of(cls, variances: Variances, criterion: Criterion) -> "Degrees":
        """Differentiate at the estimate."""
        _, hessian, of_dispersion = variances.derivatives(criterion)
        scale = np.hypot(variances.elimination.psi, variances.units)
        values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
        kept = values > 1e-6  # along the others nothing changes, as when a term is written twice
        axes = (vectors[:, kept] / np.sqrt(values[kept])).T * scale
        is_known = criterion.dispersions[0] == criterion.dispersions[1]
        rows = np.inf if is_known else max(criterion.count - criterion.free_count, 1)
        slopes = np.tensordot(axes, variances.covariance_slopes(), 1)
        return cls(slopes, axes @ of_dispersion, rows)

    def each(self, root: FloatArray, others: FloatArray | float = 0.0) -> FloatArray:
        """Give ν for functionals, from their rows of K's root and any `others` in v."""
        variances = np.sum(root**2, axis=1) + others + 1e-300
        slopes = [np.sum(root @ slope * root, axis=1) for slope in self.slopes]
        return self._from_slopes(np.reshape(slopes, (-1, len(root))) / variances)

    def together(self, root: FloatArray) -> float:
        """Give ν for a test of several functionals, from the mean slope of their log variances."""
        axes = np.linalg.qr(root.T)[0]
        slopes = np.sum(self.slopes @ axes * axes, axis=(1, 2)) / axes.shape[1]
        return float(self._from_slopes(slopes[:, None])[0])

    def _from_slopes(self, slopes: FloatArray) -> FloatArray:
        inverse = np.sum((slopes + self.dispersion_slopes[:, None]) ** 2, axis=0) + 1 / self.rows
        return np.asarray(1 / np.clip(inverse, 1e-15, 1))
