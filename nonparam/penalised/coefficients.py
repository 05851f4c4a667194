"""An additive fit's coefficients under their names, with their columns and penalties.

The unpenalised ones are R's. A smooth's are those of its centred modes, the smoothest first.
"""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import Coefficients, Errors
from nonparam.data.rows import Columns
from nonparam.penalised.covariance import Covariance
from nonparam.penalised.matrix import spans_of


class NamedCoefficients(Coefficients):
    """The coefficients of the fit that `covariance` belongs to."""

    def __init__(self, covariance: Covariance) -> None:
        self._covariance, self._fit = covariance, covariance.fit
        model, at = self._fit.model, self._fit.coordinates
        self._hidden = int(model.family.absorbs_intercept)  # the intercept is then zero
        self.names = ["(Intercept)"] * (model.intercept and not self._hidden)
        self.names += [name for term in model.linear for name in term.names]
        self.parametric = len(self.names)
        for smooth, modes in zip(model.smooths, at.modes, strict=True):
            self.names += [f"{smooth.label}.{number + 1}" for number in range(len(modes))]

    @property
    def linear_spans(self) -> dict[str, slice]:
        """Each linear term's place among the `names`, by its label."""
        model = self._fit.model
        spans = spans_of((len(term.names) for term in model.linear), model.intercept - self._hidden)
        return {term.label: span for term, span in zip(model.linear, spans, strict=True)}

    def named(self, matrix: FloatArray) -> FloatArray:
        """Turn rows for θ into rows for `names`, with NaN in those that are aliased."""
        at = self._fit.coordinates
        linear = np.full((len(at.estimable), *matrix.shape[1:]), np.nan)
        linear[at.estimable] = at.naming @ matrix[: len(at.naming)]
        return np.concatenate((linear[self._hidden :], matrix[len(at.naming) :]))

    @property
    def values(self) -> FloatArray:
        return self.named(self._fit.theta)

    def root(self, errors: Errors) -> FloatArray:
        return self.named(self._covariance.root(errors))

    def design(self, x: Columns, count: int) -> FloatArray:
        model, at = self._fit.model, self._fit.coordinates
        columns = [np.ones((count, model.intercept - self._hidden))]
        for term in (term.plain or term for term in model.linear):
            columns.append(term.block.matrix(x) @ term.coding)
        own_rows = at.design.spans[len(model.linear) :]
        for smooth, rows, span in zip(model.smooths, own_rows, at.spans, strict=True):
            columns.append(smooth.block.matrix(x) @ at.transform[rows, span])
        return np.hstack(columns)

    def penalties(self) -> list[tuple[float, slice, FloatArray]]:
        model, at, found = self._fit.model, self._fit.coordinates, []
        lam = np.exp(self._fit.trial.log_lam) * model.rows.count / at.total_weight
        shift = self.parametric - len(at.naming)
        for span, rows in zip(at.spans, at.penalty_spans, strict=True):
            named = slice(span.start + shift, span.stop + shift)
            for j in range(rows.start, rows.stop):
                found.append((float(lam[j]), named, np.diag(at.penalties[j, span])))
        return found
