"""REML's derivatives in the variance parameters ψ, and Newton's step along them.

Let P be the matrix that turns the response into weighted residuals, s = ZᵀPz, and Γ the sum over
levels of the diagonal blocks of ZᵀPZ. The criterion's gradient in a term's Σ is Γ − Σ ssᵀ/φ. Its
Hessian is taken as the average information (Gilmour, Thompson and Cullis 1995), which needs no
trace. The step is in the entries of Λ, which have no bounds: at a variance of zero the criterion
has an ordinary minimum in them (Bates et al. 2015).
"""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.core.criteria import Criterion
from nonparam.penalised.mixed.elimination import Elimination
from nonparam.penalised.mixed.sums import by_level, flat
from nonparam.penalised.working import Trial
from nonparam.terms.grouped import Effects

# In units at which a level's effect is as large as the error of its estimate.
ESCAPE = 0.3  # the least step away from a variance of zero that is no minimum
NEGLIGIBLE = 1e-5  # below which an entry of Λ is zero
LARGEST = 1e6  # beyond which the cross-products have no digits left for the noise


class Variances:
    """The derivatives at one elimination, and the `trial` that solves what it leaves."""

    def __init__(self, elimination: Elimination, trial: Trial) -> None:
        self.elimination, self.trial, self.layout = elimination, trial, elimination.layout
        self.arrow, roots = elimination.arrow.compact, elimination.compact_roots
        blocks = self.arrow.blocks
        # I − GN, the share of a level's cross-products that its own effects leave.
        self._left = np.eye(blocks.shape[1]) - by_level(
            by_level(blocks, roots), roots.swapaxes(1, 2)
        )
        self._blocks = by_level(self._left, blocks)
        self._root = elimination.corner_root(trial.root)

    def _products(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give the minor and the major Zᵀ × combinations of the corner, less the major effects."""
        count, border = len(weights), self.arrow.border
        major = (flat(border)[:, :count] @ weights).reshape(*border.shape[:2], -1)
        minor = self.elimination.reduced[: self.layout.minor_size, :count] @ weights
        return minor, by_level(self._left, major)

    def _of(self, term: Effects, products: tuple[FloatArray, FloatArray]) -> FloatArray:
        """Pick a term's rows of `_products`, level by level."""
        if term in self.layout.major:
            return products[1][:, self.layout.major[term]]
        return products[0][self.layout.minor[term]].reshape(term.grouping.count, term.width, -1)

    @cached_property
    def information(self) -> dict[Effects, FloatArray]:
        """Each random term's sum of the levels' blocks, given the coefficients in the corner."""
        layout, sums = self.layout, {}
        for term in layout.parameters:
            if span := layout.major.get(term):
                sums[term] = np.einsum("l,lij->ij", self.arrow.counts, self._blocks[:, span, span])
            else:
                span, shape = layout.minor[term], (term.grouping.count, term.width)
                square = self.elimination.reduced[span, span].reshape(*shape, *shape)
                sums[term] = np.einsum("lilj->ij", square)
        return sums

    @cached_property
    def traces(self) -> dict[Effects, FloatArray]:
        """Each random term's Γ."""
        layout, root = self.layout, self._root
        if layout.width == 1 and not layout.minor:  # a symmetric product is half the work
            left = flat(self.arrow.border)[:, : len(root)] * self._left[:, 0]
            taken = np.vdot(left.T @ left, self.trial.inverse)
            return {term: total - taken for term, total in self.information.items()}
        products, traces = self._products(root), {}
        for term, total in self.information.items():
            own = self._of(term, products)
            traces[term] = total - np.einsum("lik,ljk->ij", own, own)
        return traces

    def edf(self, term: Effects) -> float:
        """Give a random term's effective degrees of freedom, tr ΓΣ."""
        factor = self.layout.factor(term, self.elimination.psi)
        return max(float(np.sum(self.traces[term] @ factor * factor)), 0.0)

    @cached_property
    def units(self) -> FloatArray:
        """For each ψ, the size at which a level's effect equals the error of its estimate."""
        layout, arrow, units = self.layout, self.arrow, []
        for term in layout.parameters:
            if span := layout.major.get(term):
                sums = arrow.counts @ np.einsum("lii->li", arrow.blocks[:, span, span])
            else:
                sums = arrow.corner.diagonal()[layout.minor[term]].reshape(-1, term.width).sum(0)
            sizes = np.sum(term.patterns**2, axis=2) @ np.abs(sums) / term.grouping.count
            units.append((sizes + 1e-300) ** -0.5)
        return np.concatenate(units)

    @property
    def is_unbounded(self) -> bool:
        """Whether the noise has all but vanished beside some effect."""
        return bool((np.abs(self.elimination.psi) > LARGEST / 4 * self.units).any())

    def _slopes(self, term: Effects) -> FloatArray:
        """Give ∂Σ/∂ψⱼ for each of a term's parameters."""
        half = term.patterns @ self.layout.factor(term, self.elimination.psi).T
        return np.asarray(half + half.swapaxes(1, 2))

    def _scores(self) -> tuple[FloatArray, FloatArray]:
        """Give s, and beside it the same for the tilt, which is zero if there is none."""
        trial, tilt, count = self.trial, self.trial.model.tilt, len(self.trial.theta)
        weights = np.zeros((len(self.elimination.products), 2))
        weights[:count, 0], weights[count, 0] = trial.model.base - trial.theta, 1
        if tilt is not None:
            weights[:count, 1], weights[count + 1, 1] = -trial.inverse @ tilt, 1
        return self._products(self.elimination.with_minor(weights))

    def _average_information(self, scores: tuple[FloatArray, FloatArray]) -> FloatArray:
        """Give aᵢᵀ ZᵀPZ aⱼ, where aⱼ = (∂Σ/∂ψⱼ) s."""
        layout, count, size = self.layout, len(self.elimination.psi), len(self._root)
        major = np.zeros((*self._left.shape[:2], count))
        minor = np.zeros((layout.minor_size, count))
        for term, span in layout.parameters.items():
            moved = np.einsum("jab,lb->laj", self._slopes(term), self._of(term, scores)[:, :, 0])
            if term in layout.major:
                major[:, layout.major[term], span] = moved
            else:
                minor[layout.minor[term], span] = flat(moved)
        of_major = flat(self.arrow.border)[:, :size].T @ flat(
            by_level(self._left.swapaxes(1, 2), major)
        )
        of_minor = self.elimination.reduced[:size, : len(minor)] @ minor
        mixed = minor.T @ (of_major + of_minor / 2)[: len(minor)]
        fitted = self._root.T @ (of_major + of_minor)
        own = flat(major).T @ flat(by_level(self._blocks, major))
        return np.asarray(own + mixed + mixed.T - fitted.T @ fitted)

    def covariance_slopes(self) -> FloatArray:
        """Give for each ψⱼ the Aⱼ for which ∂K/∂ψⱼ = RAⱼRᵀ, where R is the trial's root of K."""
        products, slopes = self._products(self.elimination.with_minor(self.trial.root)), []
        for term in self.layout.parameters:
            own = self._of(term, products)
            slopes += [flat(own).T @ flat(by_level(slope, own)) for slope in self._slopes(term)]
        return np.array(slopes)

    def derivatives(self, criterion: Criterion) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give the criterion's gradient and approximate Hessian in ψ, and the gradient of log φ."""
        loss, scores = criterion.loss(self.trial.rss + self.trial.roughness), self._scores()
        hessian = self._average_information(scores) * loss.slope
        gradient, of_misfit = np.empty((2, len(hessian)))
        for term, span in self.layout.parameters.items():
            own, slopes = self._of(term, scores), self._slopes(term)
            squares, tilted = own[:, :, 0].T @ own[:, :, 0], own[:, :, 0].T @ own[:, :, 1]
            in_sigma = self.traces[term] - loss.slope * squares + (tilted + tilted.T) / 2
            gradient[span] = np.einsum("jab,ab->j", slopes, in_sigma)
            of_misfit[span] = np.einsum("jab,ab->j", slopes, squares)
            hessian[span, span] += 2 * np.einsum(
                "iab,jab->ij", term.patterns, in_sigma @ term.patterns
            )
        hessian += loss.slope * loss.bend * np.outer(of_misfit, of_misfit)
        return gradient, hessian, loss.bend * of_misfit

    def step(self, criterion: Criterion, reach: float) -> tuple[FloatArray, float]:
        """Give Newton's step with the eigenvalues made positive, and the fall that it promises."""
        gradient, hessian, _ = self.derivatives(criterion)
        psi, units = self.elimination.psi, self.units
        scale = np.hypot(psi, units) * ((np.abs(psi) < LARGEST * units) | (gradient * psi > 0))
        values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
        slopes = (gradient * scale) @ vectors
        along = -slopes / np.maximum(np.abs(values), 1e-6)
        is_stuck = (values < -1e-3) & (np.abs(along) < ESCAPE)
        along[is_stuck] = np.copysign(ESCAPE, along[is_stuck])
        along = along.clip(-reach, reach)
        fall = -along @ slopes - np.minimum(values, 0) @ along**2
        return scale * (vectors @ along), float(fall)

    def moved(self, step: FloatArray) -> FloatArray:
        """Add a step to ψ."""
        psi = self.elimination.psi + step
        return np.where(np.abs(psi) < NEGLIGIBLE * self.units, 0, psi)
