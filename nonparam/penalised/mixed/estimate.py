"""A fit with effects, or some of its terms, as a function of θ and b."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import VALUE, Derivative, Errors, Estimate, Part, count_of
from nonparam.data.rows import Columns, add
from nonparam.penalised.estimate import BasisEstimate
from nonparam.penalised.mixed.degrees import Degrees
from nonparam.penalised.mixed.layout import Layout
from nonparam.terms.grouped import Effects

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

_ROOT_ENTRIES = 2**20  # at a time
_MANY_LEVELS = 1000  # with which Student's 95% point is the normal one to a thousandth


class EffectsCovariance(Protocol):
    """The effects' errors, from a fit or from a file. `MixedCovariance` explains each member."""

    @property
    def degrees(self) -> Degrees | None: ...

    @property
    def unit_roots(self) -> "tuple[FloatArray, FloatArray, csr_array]": ...

    def effects_root(self, errors: Errors) -> FloatArray: ...

    def own_root(self, errors: Errors) -> "csr_array": ...


@dataclass(frozen=True)
class MixedEstimate(Estimate):
    """The `common` part, plus Zb for some `terms`, plus `centre` · b.

    A centre is a mean over hundreds of fixed levels, so their own errors in it are left out.
    """

    common: BasisEstimate
    covariance: EffectsCovariance
    layout: Layout
    terms: tuple[Effects, ...]
    effects: FloatArray
    centre: FloatArray | None = None

    def of_terms(
        self,
        labels: Collection[str],
        means: Mapping[Effects, FloatArray | None],
        with_constant: bool,
    ) -> "MixedEstimate":
        """Keep some of the effects' terms, and centre them as `BasisEstimate.of_terms` does."""
        centre = None
        for term, mean in means.items():
            if mean is not None and (sign := with_constant - (term.label in labels)):
                centre = np.zeros(self.layout.size) if centre is None else centre
                centre[self.layout.places(term)] = sign * mean
        chosen = tuple(term for term in self.terms if term.label in labels)
        return replace(self, terms=chosen, centre=centre)

    def predict(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        value = self.common.predict(x, deriv) + self.layout.dot(x, self.effects, self.terms, deriv)
        return value if self.centre is None or deriv.order else value + self.centre @ self.effects

    def variance(self, x: Columns, errors: Errors, deriv: Derivative = VALUE) -> FloatArray:
        if self.centre is None and all(term.grouping.codes(x).max() < 0 for term in self.terms):
            return self.common.variance(x, errors, deriv)
        own = self.layout.sparse(self.terms, x, deriv) @ self.covariance.own_root(errors)
        variance = np.asarray(own.power(2).sum(axis=1))
        step = max(_ROOT_ENTRIES // self.covariance.effects_root(errors).shape[1], 1)
        for part in (slice(start, start + step) for start in range(0, len(variance), step)):
            root = self.root({label: column[part] for label, column in x.items()}, errors, deriv)
            variance[part] += np.einsum("ij,ij->i", root, root)
        return variance

    def root(
        self,
        x: Columns,
        errors: Errors,
        deriv: Derivative = VALUE,
        weights: "csc_array | None" = None,
    ) -> FloatArray:
        root = self.common.root(x, errors, deriv, weights)
        width = self.covariance.effects_root(errors).shape[1]
        root = np.pad(root, ((0, 0), (0, width - root.shape[1])))
        if (rows := self._rows(x, deriv, weights)).count_nonzero():
            root += rows @ self.covariance.effects_root(errors)
        if self.centre is not None and not deriv.order:
            total = np.ones(count_of(x)) if weights is None else weights.sum(axis=1)
            root += np.outer(total, self.centre @ self.covariance.effects_root(errors))
        return root

    def sparse_root(
        self,
        x: Columns,
        errors: Errors,
        deriv: Derivative = VALUE,
        weights: "csc_array | None" = None,
    ) -> "csr_array":
        return self._rows(x, deriv, weights) @ self.covariance.own_root(errors)

    def degrees(self, parts: Sequence[Part], errors: Errors) -> FloatArray | None:
        degrees = self.covariance.degrees
        if not degrees or min(t.grouping.count for t in self.layout.parameters) > _MANY_LEVELS:
            return None
        (unit, unit_effects, unit_own), roots, effects = self.covariance.unit_roots, [], []
        for estimate, x, deriv, weights in parts:
            assert isinstance(estimate, MixedEstimate)
            common = estimate.common
            rows = common.design.sparse(x, count_of(x), deriv)
            roots.append((rows if weights is None else weights @ rows) @ (common.transform @ unit))
            effects.append(estimate._rows(x, deriv, weights))
        root, rows = add(roots), add(effects)
        if not rows.count_nonzero():
            return degrees.each(root)
        # The levels' own errors rest on many rows, so they count as known.
        shared, count = rows @ unit_effects, len(unit)
        own = (rows @ unit_own).power(2).sum(axis=1)
        return degrees.each(root + shared[:, :count], own + np.sum(shared[:, count:] ** 2, axis=1))

    def aliased(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray | None:
        return self.common.aliased(x, deriv)

    def _rows(self, x: Columns, deriv: Derivative, weights: "csc_array | None") -> "csr_array":
        rows = self.layout.sparse(self.terms, x, deriv)
        return rows if weights is None else (weights @ rows).tocsr()
