"""One penalised least-squares problem, held as sums, and its solution at given penalties.

With A = XᵀWX, S = Σ Sⱼ = Σ λⱼ diag(penaltiesⱼ) and K = (A + S)⁻¹, the derivatives along
ρⱼ = log λⱼ all follow from ∂θ/∂ρⱼ = −KSⱼθ and ∂K/∂ρⱼ = −KSⱼK (Wood 2011, section 3).
"""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.penalised.algebra import inverse_root

Derivatives = tuple[FloatArray, FloatArray]


@dataclass(frozen=True)
class WorkingModel:
    """Minimise ‖z − X(θ − base)‖² + θᵀSθ, given the `products` [X z]ᵀW[X z].

    `tilt` is the gradient of log|A + S| in θ, through the weights, if that is allowed for.
    """

    products: FloatArray
    base: FloatArray
    penalties: FloatArray
    tilt: FloatArray | None = None

    @cached_property
    def gram(self) -> FloatArray:
        return np.ascontiguousarray(self.products[:-1, :-1])

    @cached_property
    def free_count(self) -> int:
        """The number of coefficients that no penalty touches."""
        return int((~self.penalties.any(axis=0)).sum())

    @cached_property
    def halving(self) -> list[FloatArray]:
        """For each penalty, about the λ that shrinks each of its modes by half, in rising order."""
        information = np.maximum(self.gram.diagonal(), 1e-290)
        return [np.sort(information[row > 0] / row[row > 0]) for row in self.penalties]

    @property
    def rounding(self) -> float:
        """The smallest residual sum of squares that the sums can tell from zero."""
        return 1e-13 * float(self.products[-1, -1]) + 1e-290

    def solve(self, log_lam: FloatArray) -> "Trial | None":
        """Solve at these penalties, unless they leave the problem singular."""
        weights = np.exp(log_lam)[:, None] * self.penalties
        hessian = self.gram
        if len(weights):
            # A ridge at the level of rounding holds modes that neither data nor penalty can see.
            hessian = hessian + np.diag(weights.sum(axis=0) + 1e-13 * hessian.diagonal())
        root = inverse_root(hessian)
        return None if root is None else Trial(self, log_lam, weights, root)


class Trial:
    """A solution θ = K XᵀWz with K = (XᵀWX + S)⁻¹, and derivatives with respect to each log λ."""

    def __init__(
        self, model: WorkingModel, log_lam: FloatArray, weights: FloatArray, root: FloatArray
    ) -> None:
        self.model, self.log_lam, self.weights, self.root = model, log_lam, weights, root
        self.penalty: FloatArray = weights.sum(axis=0)
        self._step = self.root @ ((model.products[-1, :-1] - self.penalty * model.base) @ self.root)
        self.theta: FloatArray = model.base + self._step

    @cached_property
    def inverse(self) -> FloatArray:
        """K."""
        return self.root @ self.root.T

    @property
    def log_determinant(self) -> float:
        """log |XᵀWX + S|."""
        return -2 * float(np.log(self.root.diagonal()).sum())

    @cached_property
    def rss(self) -> float:
        """The residual sum of squares."""
        products, step = self.model.products, self._step
        rss = products[-1, -1] - step @ (2 * products[-1, :-1] - self.model.gram @ step)
        return max(float(rss), 0) + self.model.rounding

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are too near to rounding error to say anything of the noise."""
        return self.rss < 1e3 * self.model.rounding

    @property
    def roughness(self) -> float:
        """θᵀSθ."""
        return float(self.penalty @ self.theta**2)

    @cached_property
    def mode_edf(self) -> FloatArray:
        """Each coefficient's share of `edf`."""
        return 1 - self.penalty * self.inverse.diagonal()

    @property
    def edf(self) -> float:
        """The effective degrees of freedom."""
        return float(self.mode_edf.sum())

    @cached_property
    def shares(self) -> FloatArray:
        """Each penalty's share of the whole penalty on each coefficient."""
        return np.asarray(self.weights / np.where(self.penalty > 0, self.penalty, 1))

    @property
    def complexity(self) -> float:
        """log |XᵀWX + S| − log |S|₊, by which Laplace's approximation charges for θ."""
        return self.log_determinant - float(np.log(self.penalty[self.penalty > 0]).sum())

    @property
    def log_determinant_ratio(self) -> float:
        """The `complexity`, with the weights following θ to first order."""
        ratio = self.complexity
        return ratio if self.model.tilt is None else ratio + float(self.model.tilt @ self._step)

    def log_determinant_derivatives(self) -> Derivatives:
        """Differentiate `log_determinant_ratio`."""
        gradient = -self.shares @ self.mode_edf
        traces = self.weights @ self.inverse**2 @ self.weights.T
        hessian = self.shares @ self.shares.T - traces
        if self.model.tilt is not None:
            tilts = self.weights * (self.inverse @ self.model.tilt)
            mixed = tilts @ self.inverse @ (self.weights * self.theta).T
            gradient, hessian = gradient - tilts @ self.theta, hessian + mixed + mixed.T
        return gradient, hessian + np.diag(gradient)

    def objective_derivatives(self) -> Derivatives:
        """Differentiate `rss` + `roughness`."""
        pulls = self.weights * self.theta
        gradient = pulls @ self.theta
        return gradient, np.diag(gradient) - 2 * pulls @ self.inverse @ pulls.T

    def rss_derivatives(self) -> Derivatives:
        """Differentiate `rss`."""
        slopes = -(self.weights * self.theta) @ self.inverse
        gradient = -2 * slopes @ (self.penalty * self.theta)
        mixed = -(self.weights * slopes.sum(axis=0)) @ slopes.T
        curvature = slopes @ self.model.gram @ slopes.T + mixed + mixed.T
        return gradient, np.diag(gradient) + 2 * curvature

    def edf_derivatives(self) -> Derivatives:
        """Differentiate `edf`."""
        sandwich = self.inverse @ self.model.gram @ self.inverse
        gradient = -self.weights @ sandwich.diagonal()
        traces = self.weights @ (self.inverse * sandwich) @ self.weights.T
        return gradient, np.diag(gradient) + 2 * traces

    def mode_edf_slopes(self) -> FloatArray:
        """Differentiate `mode_edf`: a row a penalty."""
        own = self.weights * self.inverse.diagonal()
        return np.asarray(self.weights @ self.inverse**2 * self.penalty - own)
