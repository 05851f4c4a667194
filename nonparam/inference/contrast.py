"""The difference that a fit makes between two settings of its predictors.

A predictor that neither setting names is averaged over the fitted rows, which gives a predictive
margin (Graubard and Korn 1999). On the link scale, terms without a named predictor cancel.
A random effect whose group is not named is zero, as in any prediction.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam.core.estimate import VALUE, Estimate, Part
from nonparam.data import checks
from nonparam.data.ordering import distinct_rows
from nonparam.data.rows import Columns, Sample, points_of
from nonparam.inference.functional import Functional, Reference, band, spread_out
from nonparam.inference.model import FittedModel

if TYPE_CHECKING:
    from scipy.sparse import csc_array

COLUMNS = ("fit", "se", "lower", "upper", "p-value")
_MOST_TARGETS, _MOST_PAIRS = 4096, 2**18  # at a time: targets, and targets × rows averaged over


def contrast(
    model: FittedModel,
    new: Sample,
    reference: Sample,
    type: str,
    kind: str,
    level: float,
    variance: str,
) -> dict[str, FloatArray]:
    """Compare each row of `new` with the same row of `reference`. Both hold named predictors."""
    checks.one_of("type", type, ("response", "link", "ratio"))
    checks.one_of("kind", kind, ("confidence", "simultaneous"))
    errors, count, level = model.errors(variance), len(new), checks.level(level)
    if not count:
        return dict.fromkeys(COLUMNS, np.empty(0))
    is_linear = type != "response" or model.family.link_name == "identity"
    difference = Difference(model, new, reference, is_linear)
    curve = difference.at(spread_out(count)) if kind == "simultaneous" else None
    distribution = Reference(errors, curve)
    step = int(np.clip(_MOST_PAIRS // len(difference.shares), 1, _MOST_TARGETS))
    fit, se, margin, df = band(difference.at, count, step, errors, distribution.quantile(level))
    with np.errstate(invalid="ignore", divide="ignore"):  # a setting against itself has no test
        p = distribution.p_values(np.where(se > 0, fit / se, np.nan), df)
    ends = [fit - margin, fit + margin]
    if type == "ratio":
        with np.errstate(over="ignore"):
            fit, *ends = map(np.exp, (fit, *ends))
        se = fit * se
    return dict(zip(COLUMNS, (fit, se, *ends, p), strict=True))


@dataclass(frozen=True)
class Difference:
    """The link's difference or, unless it `is_linear`, the mean's, averaged over the other rows.

    Terms are `moved` if they have a named predictor, and the rest stay as in the fitted rows.
    """

    model: FittedModel
    new: Sample
    reference: Sample
    is_linear: bool

    @cached_property
    def _moved(self) -> list[str]:
        named = set(self.new.x)
        parts = self.model.solution.components
        return [part.label for part in parts if named & {v.label for v in part.variables}]

    @cached_property
    def _beside(self) -> list[str]:
        """The predictors of the moved terms that are not named."""
        parts = (part for part in self.model.solution.components if part.label in self._moved)
        return list(
            {v.label: 0 for part in parts for v in part.variables if v.label not in self.new.x}
        )

    @cached_property
    def _others(self) -> tuple[Sample, FloatArray]:
        """The distinct fitted rows, as far as the difference depends on them, and their shares."""
        frame, labels = self.model.frame, self._beside
        if not self.is_linear:
            labels = [v.label for v in frame.variables if v.label not in self.new.x]
        is_offset = not self.is_linear and self.new.offset is None and bool(frame.schema.offsets)
        if not is_offset and not any(variable.label in labels for variable in frame.covariates):
            population = frame.in_population({})
            return Sample({label: population[label] for label in labels}, np.zeros(1)), np.ones(1)
        rows = frame.rows.whole("A contrast that averages over predictors that it does not name")
        fitted = frame.in_population(rows.x)
        columns = {
            **{label: fitted[label] for label in labels},
            **({"": rows.offset} if is_offset else {}),
        }
        points, group = distinct_rows(points_of(columns))  # type: ignore[arg-type]
        x = dict(zip(columns, np.ascontiguousarray(points.T), strict=True))
        repeats = np.bincount(group, self.model.family.repeats(rows))
        return Sample(x, np.zeros(len(points)), offset=x.pop("", None)), repeats / repeats.sum()

    @property
    def shares(self) -> FloatArray:
        """The weights of the average."""
        return self._others[1]

    @cached_property
    def _staying(self) -> Estimate:
        labels = [p.label for p in self.model.solution.components if p.label not in self._moved]
        return self.model.solution.estimate(labels, with_constant=True)

    @cached_property
    def _background(self) -> FloatArray:
        """The link without the moved terms, at each of the other rows."""
        others = self._others[0]
        return others.plus_offset(self._staying.predict(others.x))

    def at(self, targets: IntArray | slice) -> Functional:
        """Give the difference at some of the targets."""
        moved, family = self.model.solution.estimate(self._moved), self.model.family
        sides = self.new.take(targets), self.reference.take(targets)
        x, place = self._points(sides)
        eta = moved.predict(x)[place]  # a side, a target, and a row if the moved terms need one
        for side, sample in zip(eta, sides, strict=True):
            side += 0 if sample.offset is None else sample.offset[:, None]
        if self.is_linear:
            values, slopes = eta, np.ones(eta.shape)
        else:
            eta = eta + self._background
            values, slopes = family.mean(eta), family.slope(eta)
        slopes *= np.array([1, -1])[:, None, None] * self.shares
        weights = slopes if self._beside else slopes.sum(axis=2, keepdims=True)
        parts = [Part(moved, x, VALUE, _sparse(weights, place))]
        if not self.is_linear:
            staying = np.sum(slopes, axis=0, keepdims=True)
            # Rows that differ in their offset alone share the one point of a constant.
            points = np.arange(len(self.shares)) * bool(self._others[0].x)
            every = np.broadcast_to(points, staying.shape)
            parts.append(Part(self._staying, self._others[0].x, VALUE, _sparse(staying, every)))
        return Functional((values[0] - values[1]) @ self.shares, parts)

    def _points(self, sides: tuple[Sample, Sample]) -> tuple[Columns, IntArray]:
        """Give the distinct points at which the moved terms are needed, and which is whose."""
        labels, count = list(self.new.x), len(sides[0])
        if not labels:  # only the offset moves, so a lone smoother cancels at any one point
            x: Columns = self.model.frame.rows.subsample.take(slice(1)).x
            return x if self.model.solution.is_lone_smoother else {}, np.zeros(
                (2, count, 1), np.intp
            )
        settings, number = distinct_rows(np.vstack([points_of(side.x, labels) for side in sides]))
        others = {label: self._others[0].x[label] for label in self._beside}
        rows = len(self.shares) if others else 1
        x = {
            label: np.repeat(column, rows) for label, column in zip(labels, settings.T, strict=True)
        }
        x |= {label: np.tile(column, len(settings)) for label, column in others.items()}
        return x, number.reshape(2, count, 1) * rows + np.arange(rows)


def _sparse(weights: FloatArray, place: IntArray) -> "csc_array":
    """Gather weights by side, target and row into a row a target and a column a point."""
    from scipy.sparse import csc_array  # slow to import

    target = np.broadcast_to(np.arange(weights.shape[1])[:, None], weights.shape)
    return csc_array((weights.ravel(), (target.ravel(), place.ravel())))
