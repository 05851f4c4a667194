"""The ordinal family: P(y ≤ level k) = F(ζₖ − η), with F logistic or normal (McCullagh 1980).

Its parameters are the cut points ζ, which take the place of the intercept, as in R's polr. A row
between the cut points a and b has the chance P = F(b − η) − F(a − η). Its log is concave in η and
ζ together (Pratt 1981), so the observed information serves throughout.

The fitted value is the expected level: of the numbers if the response holds numbers, and otherwise
of the levels' places, counted from 0.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray, IntArray
from nonparam.data.rows import Rows, Sample
from nonparam.data.variables import Variable, level_name
from nonparam.errors import NonparamError, listing
from nonparam.families.distributions import Levels
from nonparam.families.exponential import EPS
from nonparam.families.family import Curvature, NamedParams, Scores
from nonparam.families.parameters import ParameterFamily, ParameterScores

MOST_LEVELS = 100  # each costs a pass over a chunk's columns at every step
_BEYOND = 1e4  # stands for the infinite distance to the cut points at each end
_LEAST = 1e-100  # chance, so that a row far from its level stays finite


class _Ends(NamedTuple):
    """The first three derivatives of a row's chance P in its lower and upper cut point, over P."""

    first: FloatArray
    second: FloatArray
    third: FloatArray


@dataclass(frozen=True)
class Ordinal(ParameterFamily):
    """`values` are the responses that occur, in order, and `labels` a factor's names for them."""

    values: tuple[float, ...] = field(default=(), compare=False)
    labels: tuple[Any, ...] = field(default=(), compare=False)
    shares: tuple[float, ...] = field(default=(), compare=False)  # of the rows up to each level

    name, links = "ordinal", ("logit", "probit")
    needs = "ordered labels or whole numbers"
    takes_labels = needs_whole = absorbs_intercept = True
    is_orthogonal = False

    @property
    def is_canonical(self) -> bool:
        return True

    @property
    def fits_spread(self) -> bool:
        return False

    @property
    def can_overdisperse(self) -> bool:
        return False

    @property
    def can_separate(self) -> bool:
        return True

    @property
    def bounds(self) -> tuple[FloatArray, FloatArray]:
        return np.full(len(self.params), -np.inf), np.full(len(self.params), np.inf)

    @property
    def is_possible(self) -> bool:
        return bool((np.diff(self.params) > 0).all())

    def for_response(self, variable: Variable, sample: Sample) -> Self:
        levels = variable.levels
        is_text = len(levels) > 2 and all(isinstance(level, str) for level in levels)
        if is_text and not variable.ordered and list(levels) in (sorted(levels), _folded(levels)):
            raise NonparamError(
                f"The labels of {variable.label} have no order but the alphabet's: "
                f"{listing(levels, 5)}. Give it, as in ordered({variable.label}, levels=c(...)), "
                "or use an ordered Categorical."
            )
        return replace(self, labels=levels)

    def starting(self, rows: Rows) -> Self:
        tally = rows.total(_tally)
        if not 2 <= len(tally) <= MOST_LEVELS:
            raise NonparamError(
                f"The ordinal family needs from 2 to {MOST_LEVELS} levels, but the response has "
                f"{'1' if len(tally) < 2 else 'more'}. Use another family, or merge levels."
            )
        values = sorted(tally)
        shares = np.cumsum([tally[value] for value in values]) / tally.total()
        cuts = tuple(self.link(shares[:-1]).tolist())
        return replace(self, values=tuple(values), shares=tuple(shares.tolist()), params=cuts)

    def for_null(self, rows: Rows, average: float) -> tuple[Self, float]:
        return replace(self, params=tuple(self.link(np.array(self.shares[:-1])).tolist())), 0.0

    @property
    def levels(self) -> list[Any]:
        """Each level as the caller has it."""
        return [self.labels[int(v)] if self.labels else int(v) for v in self.values]

    def named_params(self, dispersion: float) -> NamedParams:
        names = [level_name(level) for level in self.levels]
        cuts = zip(names, names[1:], self.params, strict=False)
        return {"cut_points": {f"{low}|{high}": cut for low, high, cut in cuts}}

    def allows(self, y: FloatArray) -> BoolArray:
        return y == np.rint(y)

    def start(self, y: FloatArray, w: FloatArray, average: float) -> FloatArray:
        edges = np.array([0, *self.shares])
        return ((edges[1:] + edges[:-1]) / 2)[self._places(y)]

    def location(self, eta: FloatArray) -> FloatArray:
        return eta

    def _steps(self) -> list[tuple[float, float]]:
        return list(zip(self.params, np.diff(self.values).tolist(), strict=True))

    def mean(self, eta: FloatArray) -> FloatArray:
        rises = (gap * self.link.mean(eta - cut) for cut, gap in self._steps())
        return np.asarray(sum(rises, self.values[0]))

    def slope(self, eta: FloatArray) -> FloatArray:
        return np.asarray(sum(gap * self.link.slope(eta - cut) for cut, gap in self._steps()))

    def bend(self, eta: FloatArray) -> FloatArray:
        link, steps = self.link, self._steps()
        return np.asarray(sum(g * link.slope(eta - c) * link.higher(eta - c)[0] for c, g in steps))

    def variance(self, mu: FloatArray) -> FloatArray:
        return self.distribution(mu, mu, mu).deviation() ** 2

    def _places(self, y: FloatArray) -> IntArray:
        return np.searchsorted(self.values, y)

    def _chance(self, places: IntArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give each row's two cut points less its η, and the chance between them."""
        cuts = np.array([-np.inf, *self.params, np.inf])
        ends = (np.stack((cuts[places], cuts[places + 1])) - eta).clip(-_BEYOND, _BEYOND)
        side = np.where(ends[0] + ends[1] > 0, -1.0, 1.0)  # the lower tail keeps its digits
        low, high = self.link.mean(side * ends)
        return ends, np.maximum(side * (high - low), _LEAST)

    def _ends(self, places: IntArray, eta: FloatArray) -> _Ends:
        ends, chance = self._chance(places, eta)
        first = self.link.slope(ends) / chance * [[-1], [1]]
        second, third = self.link.higher(ends)
        return _Ends(first, first * second, first * third)

    def scores(self, y: FloatArray, eta: FloatArray, w: FloatArray) -> Scores:
        first, second, _ = (both.sum(axis=0) for both in self._ends(self._places(y), eta))
        return Scores(eta, -w * first, w * np.maximum(first**2 - second, EPS))

    def curvature(self, y: FloatArray, eta: FloatArray, scores: Scores) -> Curvature:
        first, second, third = (both.sum(axis=0) for both in self._ends(self._places(y), eta))
        w = scores.information / np.maximum(first**2 - second, EPS)
        return Curvature(scores.information, w * (third - 3 * first * second + 2 * first**3))

    def parameter_scores(
        self, sample: Sample, eta: FloatArray, scores: Scores, curvature: Curvature | None
    ) -> ParameterScores:
        places, w, size = self._places(sample.y), sample.weights, len(self.params) + 2
        first, second, third = self._ends(places, eta)
        pull, bend, cuts = first.sum(axis=0), second.sum(axis=0), np.stack((places, places + 1))

        def by_cut(values: FloatArray) -> FloatArray:
            return np.asarray(np.bincount(cuts.ravel(), (w * values).ravel(), size)[1:-1], float)

        between = np.bincount(places, w * first[0] * first[1], size)[1:-2]
        information = (
            np.diag(by_cut(first**2 - second)) + np.diag(between, 1) + np.diag(between, -1)
        )
        pull_slopes = second - pull * first
        slopes, rows = np.zeros((2, size, len(eta))), np.arange(len(eta))
        slopes[0, cuts, rows] = -w * pull_slopes
        slopes[1, cuts, rows] = w * (2 * pull * pull_slopes - third + bend * first)
        chance = self._chance(places, eta)[1]
        # A row on the floor would feel no pull back, so no step may put it there.
        value = float(w @ np.log(chance)) if chance.min() > _LEAST else -np.inf
        return ParameterScores(value, by_cut(first), information, *slopes[:, 1:-1])

    def pearson_squares(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        def squared_score(places: IntArray) -> FloatArray:
            return np.asarray(self._ends(places, mu).first.sum(axis=0) ** 2)

        every = (np.full(len(mu), place) for place in range(len(self.values)))
        expected = sum(self._chance(places, mu)[1] * squared_score(places) for places in every)
        return w * squared_score(self._places(y)) / (expected + _LEAST)

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return -2 * self.log_likelihood(y, mu, w, 1.0)

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        return w * np.log(self._chance(self._places(y), mu)[1])

    def distribution(self, mu: FloatArray, w: FloatArray, dispersion: FloatArray) -> Levels:
        up_to = self.link.mean(np.array(self.params) - mu[:, None])
        return Levels(
            np.array(self.values), np.pad(up_to, ((0, 0), (1, 1)), constant_values=(0, 1))
        )

    def probabilities(self, eta: FloatArray) -> dict[Any, FloatArray]:
        return {
            level: self._chance(np.full(len(eta), place), eta)[1]
            for place, level in enumerate(self.levels)
        }


def _folded(levels: tuple[str, ...]) -> list[str]:
    return sorted(levels, key=str.casefold)


def _tally(sample: Sample) -> Counter[float]:
    """Give the weight of each response, or of enough of them to show that there are too many."""
    values, places = np.unique(sample.y, return_inverse=True)
    weights = np.bincount(places, sample.weights)[: MOST_LEVELS + 1]
    return Counter(dict(zip(values.tolist(), weights.tolist(), strict=False)))
