"""Integrate the effects out of the cross-products: the major levels, then the minor effects.

With Σ = ΛΛᵀ (Bates et al. 2015), effects whose cross-products are G with themselves and C with
the other columns have the conditional covariance N = Λ(ΛᵀGΛ + I)⁻¹Λᵀ. They take CᵀNC from the
others' cross-products, and add log|ΛᵀGΛ + I| to the log determinant. Nothing inverts Λ, so a
variance of zero is no special case. For fixed effects N = G⁻¹.
"""

import numpy as np
from scipy.linalg import block_diag

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.penalised.algebra import invert_triangle
from nonparam.penalised.mixed.layout import Layout
from nonparam.penalised.mixed.sums import Arrow, Inverse, by_level, flat, slabs


class Elimination:
    """An arrow at some ψ. It raises `LinAlgError` if the effects' part is not positive definite.

    `reduced` is the corner without the major levels, and `products` is that without the minor
    effects, which `follow` the remaining columns by regression.
    """

    def __init__(self, arrow: Arrow, layout: Layout, psi: FloatArray) -> None:
        self.arrow, self.layout, self.psi = arrow, layout, psi
        compact, minor = arrow.compact, layout.minor_size
        self.compact_roots, logs = self._roots(compact.blocks)
        taken = flat(by_level(self.compact_roots.swapaxes(1, 2), compact.border))
        self.reduced = self.products = compact.corner - taken.T @ taken
        self.log_determinant = float(logs @ compact.counts)
        self.minor_root, self.follow = np.zeros((0, 0)), np.zeros((0, len(self.reduced)))
        if minor:
            inner = self._by_minor_factor(self._by_minor_factor(self.reduced[:minor, :minor]).T)
            lower = np.asarray(np.linalg.cholesky(inner + np.eye(minor)), float)
            self.log_determinant += 2 * float(np.log(lower.diagonal()).sum())
            self.minor_root = self._by_minor_factor(invert_triangle(lower.T), transpose=False)
            taken = self.minor_root.T @ self.reduced[:minor, minor:]
            self.products = self.reduced[minor:, minor:] - taken.T @ taken
            self.follow = self.minor_root @ taken

    def _roots(self, blocks: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give each level's root of N, and its log determinant."""
        layout, width = self.layout, blocks.shape[1]
        factors = [layout.factor(term, self.psi) for term in layout.major]
        factor = factors[0] if len(factors) == 1 else block_diag(*factors)
        # A fixed effect without rows, such as the reference level's, stays at zero.
        is_empty = np.einsum("lii->li", blocks) == 0
        ridge = is_empty[:, None] * np.eye(width) if layout.fixed else np.eye(width)
        inner = by_level(by_level(factor.T, blocks), factor) + ridge
        if width == 1 and inner.min() > 0:
            lower, inverse = np.sqrt(inner), inner**-0.5
        else:
            lower = np.asarray(np.linalg.cholesky(inner), float)
            inverse = np.asarray(np.linalg.inv(lower), float)
        roots = by_level(factor, inverse.swapaxes(1, 2))
        logs = 2 * np.log(np.einsum("lii->li", lower)).sum(axis=1)
        return roots * ~is_empty[:, None] if layout.fixed else roots, logs

    def _by_minor_factor(self, matrix: FloatArray, transpose: bool = True) -> FloatArray:
        """Multiply from the left by the minor effects' Λᵀ, or Λ."""
        product = np.empty(matrix.shape)
        for term, span in self.layout.minor.items():
            factor = self.layout.factor(term, self.psi)
            rows = matrix[span].reshape(term.grouping.count, term.width, -1)
            product[span] = flat(by_level(factor.T if transpose else factor, rows))
        return product

    @cached_property
    def roots(self) -> FloatArray:
        """The root of N for every major level."""
        is_whole = self.arrow.compact is self.arrow
        return self.compact_roots if is_whole else self._roots(self.arrow.blocks)[0]

    @cached_property
    def conditional(self) -> FloatArray:
        """N for every major level."""
        return by_level(self.roots, self.roots.swapaxes(1, 2))

    def with_minor(self, weights: FloatArray) -> FloatArray:
        """Extend combinations of the columns of `products` by minus their minor effects."""
        return np.concatenate((-self.follow[:, : len(weights)] @ weights, weights))

    def effects(self, weights: FloatArray) -> FloatArray:
        """Give all the effects that fit combinations of the first columns of `products`."""
        return -self.effects_root(self.with_minor(weights))

    def corner_root(self, root: FloatArray, minor: FloatArray | None = None) -> FloatArray:
        """Extend a root of θ's covariance to one for the minor effects and θ."""
        own = self.minor_root if minor is None else minor
        return np.hstack((self.with_minor(root), np.pad(own, ((0, len(root)), (0, 0)))))

    def effects_root(self, corner: FloatArray) -> FloatArray:
        """Give Z's rows of a `corner_root`, as the major effects make up for the others' errors."""
        minor, border, width = self.layout.minor_size, self.arrow.border, corner.shape[1]
        root = np.empty((self.layout.size, width))
        root[:minor], major = corner[:minor], root[minor:].reshape(*border.shape[:2], width)
        for some in slabs(len(border)):
            sums = (flat(border[some])[:, : len(corner)] @ corner).reshape(major[some].shape)
            major[some] = by_level(-self.conditional[some], sums)
        return root

    def inverse(self, root: FloatArray, transform: FloatArray) -> Inverse:
        """Give what rows meet of the joint inverse, from a root of its part in θ."""
        minor, corner = self.layout.minor_size, self.corner_root(root)
        effects = self.effects_root(corner)
        major = effects[minor:].reshape(*self.roots.shape[:2], -1)
        blocks = self.conditional + np.einsum("lik,ljk->lij", major, major)
        with_x = effects[:, : root.shape[1]] @ (transform @ root).T if root.size else None
        return Inverse(with_x, effects @ corner[:minor].T, flat(blocks))
