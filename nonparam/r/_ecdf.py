"""R's ``ecdf``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.plotting import Guide, Layer, Panel, Points, draw
from nonparam.plotting.style import read_style
from nonparam.r._arguments import name_of, vector
from nonparam.r._lists import six_numbers
from nonparam.r._steps import StepFunction, brief

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKED = 1000  # R's limit for marking each step with a point


@dataclass(frozen=True, repr=False, eq=False)
class Ecdf(StepFunction):
    """The share of a sample that is at most v. Call it on a number or a vector.

    Examples
    --------
    >>> ecdf([1, 2, 2, 5]).quantile([0.25, 0.5]).to_dict()
    {'25%': 1.75, '50%': 2.0}
    """

    _sample: FloatArray

    def quantile(self, probs: Any = (0, 0.25, 0.5, 0.75, 1)) -> pd.Series:
        """Give the sample's quantiles, of R's default type."""
        shares = vector("probs", probs)
        if ((shares < 0) | (shares > 1)).any():
            raise NonparamError(f"probs must lie from 0 to 1, not {probs!r}.")
        names = [f"{100 * share:.7g}%" for share in shares]
        ranks = shares * (len(self._sample) - 1)
        low, high = (self._sample[end(ranks).astype(int)] for end in (np.floor, np.ceil))
        with np.errstate(invalid="ignore"):  # the sample may hold infinities
            between = (1 - ranks % 1) * low + ranks % 1 * high
        return pd.Series(np.where(low == high, low, between), names)

    def summary(self) -> pd.Series:
        """Give the extremes, quartiles and mean of the distinct values, as R does."""
        return pd.Series(six_numbers(self._knots), name=f"{len(self._knots)} unique values")

    def plot(
        self,
        ax: "Axes | None" = None,
        verticals: bool | None = None,
        do_points: bool | None = None,
        **style: Any,
    ) -> "Axes":
        """Draw the steps and return the axes.

        By default fewer than 1,000 steps each start with a point, and more are joined.
        """
        few = len(self._knots) < _MOST_MARKED
        joined = not few if verticals is None else checks.flag("verticals", verticals)
        layers: list[Layer] = [Guide(y=0.0), Guide(y=1.0), self.staircase(joined)]
        if few if do_points is None else checks.flag("do_points", do_points):
            layers.append(Points(self._knots, self._levels[1:], series=0))
            style = {"points": True, "point_color": read_style(style).color, "cex": 1.4} | style
        return draw(Panel(*self._labels, layers, title=self._call), ax, **style)

    def __repr__(self) -> str:
        knots = self._knots
        return f"Empirical CDF\nCall: {self._call}\n x[1:{len(knots)}] = {brief(knots)}"


def ecdf(x: Any) -> Ecdf:
    """Give the empirical distribution function, as R's ``ecdf``.

    Parameters
    ----------
    x : array_like
        The sample. Missing values are left out.

    Returns
    -------
    Ecdf
        A function, with `knots`, `quantile`, `summary` and `plot`.

    Examples
    --------
    >>> Fn = ecdf([1, 2, 2, 5])
    >>> Fn(2), Fn([0, 1.5, 9])
    (0.75, array([0.  , 0.25, 1.  ]))
    """
    label, ordered = name_of(x, "x"), np.sort(vector("x", x, finite=False))
    ordered = ordered[: ordered.searchsorted(np.nan)]
    if not len(ordered):
        raise NonparamError("x has no usable rows.")
    counts = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    knots, levels = ordered[counts[:-1]], counts / len(ordered)
    return Ecdf(knots, levels, "right", (label, "Fn(x)"), f"ecdf({label})", ordered)
