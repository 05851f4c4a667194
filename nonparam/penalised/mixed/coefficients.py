"""The coefficients of a fit whose largest factor was eliminated, with R's names and order."""

from collections.abc import Sequence

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.core.estimate import VALUE, Coefficients, Errors
from nonparam.data import checks
from nonparam.data.rows import Columns
from nonparam.data.variables import level_name
from nonparam.penalised.coefficients import NamedCoefficients
from nonparam.penalised.mixed.covariance import MixedCovariance
from nonparam.penalised.mixed.layout import Layout
from nonparam.terms.grouped import Effects

MAX_ENTRIES = 10**8  # of a dense matrix with a column for each level


def fixed_places(layout: Layout, term: Effects) -> IntArray:
    """Give the columns of Z that have a fixed term's coefficients."""
    return layout.places(term)[term.first :, 0]


def _name(term: Effects, level: str) -> str:
    (factor,) = term.grouping.factors
    return ":".join(v.label + level * (v is factor) for v in term.variables)


class MixedCoefficients(NamedCoefficients):
    """The population's coefficients. As in lme4, the random effects are not among them."""

    def __init__(self, covariance: MixedCovariance) -> None:
        super().__init__(covariance)
        self._degrees = covariance.degrees

    def degrees(self) -> FloatArray | None:
        return self._degrees.each(self.named(self._fit.trial.root)) if self._degrees else None


class FactorCoefficients(Coefficients):
    """θ's coefficients, with the fixed effects' among them where the `written` labels put them."""

    def __init__(self, covariance: MixedCovariance, written: Sequence[str]) -> None:
        self._covariance, self._common = covariance, NamedCoefficients(covariance)
        self._layout = covariance.elimination.layout
        names, spans = list(self._common.names), self._common.linear_spans
        intercept = slice(names.count("(Intercept)"))
        for term in self._layout.fixed:
            levels = term.grouping.factors[0].levels[term.first :]
            spans[term.label] = slice(len(names), len(names) + len(levels))
            names += [_name(term, level_name(level)) for level in levels]
        rank = {label: place for place, label in enumerate(written)}
        ordered = (spans[label] for label in sorted(spans, key=lambda k: rank.get(k, len(rank))))
        smooth = slice(self._common.parametric, len(self._common.names))
        self._order = np.r_[(intercept, *ordered, smooth)]
        self._places = np.concatenate([fixed_places(self._layout, t) for t in self._layout.fixed])
        self.names = [names[place] for place in self._order]
        self.parametric = self._common.parametric + len(self._places)

    def joined(self, common: FloatArray, effects: FloatArray) -> FloatArray:
        """Put rows for θ's names and for the effects in the order of `names`."""
        return np.concatenate((common, effects[self._places]))[self._order]

    @property
    def values(self) -> FloatArray:
        return self.joined(self._common.values, self._covariance.fit.effects)

    def _shared_root(self, errors: Errors) -> FloatArray:
        common = np.pad(self._common.root(errors), ((0, 0), (0, self._layout.minor_size)))
        return self.joined(common, self._covariance.effects_root(errors))

    def standard_errors(self, errors: Errors) -> FloatArray:
        own = self._covariance.own_root(errors).power(2).sum(axis=1)
        shared = np.sum(self._shared_root(errors) ** 2, axis=1)
        return np.sqrt(shared + self.joined(np.zeros(len(self._common.names)), own))

    def root(self, errors: Errors) -> FloatArray:
        self._check(len(self.names))
        own = self._covariance.own_root(errors).toarray()
        own = self.joined(np.zeros((len(self._common.names), own.shape[1])), own)
        return np.hstack((self._shared_root(errors), own))

    def design(self, x: Columns, count: int) -> FloatArray:
        self._check(count)
        effects = self._layout.sparse(self._layout.fixed, x, VALUE).toarray()
        return self.joined(self._common.design(x, count).T, effects.T).T

    def penalties(self) -> list[tuple[float, slice, FloatArray]]:
        self._check(len(self.names))
        shift = len(self._places)
        return [
            (lam, slice(span.start + shift, span.stop + shift), matrix)
            for lam, span, matrix in self._common.penalties()
        ]

    def _check(self, rows: int) -> None:
        remedy = "summary(), conf_int() and contrast() need no such matrix."
        checks.within_limit("entries of the matrix", rows * len(self.names), MAX_ENTRIES, remedy)
