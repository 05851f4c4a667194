"""R's ``isoreg``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import isotonic_regression

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.data.ordering import lexical_order
from nonparam.errors import NonparamError
from nonparam.plotting import Curve, Panel, Points, draw_each
from nonparam.r._arguments import matched, xy, xy_labels
from nonparam.r._lists import RList
from nonparam.r._steps import StepFunction

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Isoreg(RList):
    """An isotonic regression, with R's components.

    `x` and `y` are in the caller's order, and `ord` sorts them unless `isOrd`. The fit `yf` and
    the cumulative sums `yc` are in order of x. `iKnots` has the last place of each step.
    Places count from 0, so that ``yf[iKnots]`` and ``x[ord]`` mean what they do in R.

    Examples
    --------
    >>> fit = isoreg([1, 3, 2, 4])
    >>> fit.yf[fit.iKnots]
    array([1. , 2.5, 4. ])
    """

    x: FloatArray
    y: FloatArray
    yf: FloatArray
    yc: FloatArray
    iKnots: IntArray
    isOrd: bool
    ord: IntArray | None
    call: str
    _labels: tuple[str, str]

    def fitted(self) -> FloatArray:
        """Give the fitted value of each row, in the caller's order."""
        fitted = np.empty(len(self.yf))
        fitted[self._order] = self.yf
        return fitted

    def residuals(self) -> FloatArray:
        """Give y − fitted for each row."""
        return self.y - self.fitted()

    def as_stepfun(self) -> StepFunction:
        """Give the fit as a function of x. Between two steps it has the higher level."""
        knots, levels = self.x[self._order][self.iKnots], self.yf[self.iKnots]
        return StepFunction(knots, np.append(levels, levels[-1]), "left", self._labels, self.call)

    def plot(self, ax: "Axes | None" = None, plot_type: str = "single", **style: Any) -> Any:
        """Draw the steps over the data, and return the axes.

        With `plot_type` "row.wise" or "col.wise", a second panel beside it shows the cumulative
        sums and their convex minorant, whose slopes are the fit. To stack the two, give `ax`.
        """
        x = self.x[self._order]
        steps = self.as_stepfun().staircase(True, (x[0], x[-1]))
        panels = [Panel(*self._labels, [Points(self.x, self.y), steps], "Isotonic regression")]
        if matched("plot_type", plot_type, ("single", "row.wise", "col.wise")) != "single":
            counts, touching = np.arange(len(x) + 1.0), np.append(0, self.iKnots + 1)
            layers = Points(counts, self.yc), Curve(counts[touching], self.yc[touching])
            labels = f"Rank of {self._labels[0]}", f"Cumulative {self._labels[1]}"
            panels.append(Panel(*labels, layers, "Convex minorant"))
        return draw_each(panels, ax, **style)

    def __repr__(self) -> str:
        knots = " ".join(map(str, self.iKnots[:20])) + " ..." * (len(self.iKnots) > 20)
        return (
            f"Isotonic regression from {self.call},\n"
            f"  with {len(self.iKnots)} knots / breaks at the places {knots} (from 0) in order of x"
        )

    @property
    def _order(self) -> IntArray | slice:
        return slice(None) if self.ord is None else self.ord


def isoreg(x: Any, y: Any = None) -> Isoreg:
    """Fit the rising step function of least squares, as R's ``isoreg``.

    Parameters
    ----------
    x, y : array_like
        Finite values; or `x` alone, with two columns or with the responses in order.

    Returns
    -------
    Isoreg
        With R's components, `fitted`, `residuals`, `as_stepfun` and `plot`.

    Examples
    --------
    >>> isoreg([1, 0, 4, 3, 3, 5, 4, 2, 0]).yf
    array([0.5, 0.5, 3. , 3. , 3. , 3. , 3. , 3. , 3. ])
    """
    labels, alone, (x, y) = xy_labels(x, y), y is None, xy(x, y)
    if not len(x):
        raise NonparamError("No usable rows remain: x is empty.")
    # Tied x are put in falling order of y, which pools them.
    order = None if (x[1:] > x[:-1]).all() else lexical_order([x, -y])
    ordered = y if order is None else y[order]
    fit, sums = isotonic_regression(ordered), np.zeros(len(y) + 1)
    np.cumsum(ordered, out=sums[1:])
    call = "isoreg(x)" if alone else f"isoreg(x = {labels[0]}, y = {labels[1]})"
    knots = _touching(sums, fit.blocks)
    return Isoreg(x.copy(), y.copy(), fit.x, sums, knots, order is None, order, call, labels)


def _touching(sums: FloatArray, blocks: IntArray) -> IntArray:
    """Find where the cumulative sums touch their minorant: a block's mean so far is its whole mean.

    That is at the end of each block, and in whole numbers also inside some, where R has knots too.
    """
    sizes = np.diff(blocks)
    means = sums[1:] - sums[blocks[:-1]].repeat(sizes)
    means /= np.arange(1, len(sums)) - blocks[:-1].repeat(sizes)
    return np.flatnonzero(means == means[blocks[1:] - 1].repeat(sizes))
