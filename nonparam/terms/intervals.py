"""``step()`` and R's ``cut()``: a number as a factor of intervals."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.core.protocols import FactorTerm, TermCall
from nonparam.data import checks
from nonparam.data.rows import Columns
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.terms.inner_knots import basis_size, read_knots


@dataclass(frozen=True, eq=False)
class Intervals(FactorTerm):
    """Intervals that are closed on the left. Only those with data are levels."""

    label: str
    variables: tuple[Variable, ...]
    edges: FloatArray
    names: tuple[str, ...]
    filled: IntArray

    @property
    def factor(self) -> Variable:
        return Variable(self.label, "factor", tuple(self.names[i] for i in self.filled))

    def breaks(self) -> FloatArray:
        return self.edges[np.isfinite(self.edges)]

    def codes(self, x: Columns) -> FloatArray:
        interval = self.edges.searchsorted(x[self.variables[0].label], "right") - 1
        table = np.full(len(self.edges), np.nan)
        table[self.filled] = np.arange(len(self.filled))
        return table[interval]


def step(call: TermCall, df: Any = None, knots: Any = None) -> Intervals:
    """Bind a step function that jumps at each knot; `df` puts that many at quantiles."""
    if df is None and knots is None:
        raise NonparamError(f"{call.label} needs knots=, or df= to put them at quantiles.")
    edges = np.unique([-np.inf, *read_knots(call, df, knots, 0)[1:-1], np.inf])
    names = [f"[{low},{high})" for low, high in pairwise(_spell(edges, call.variables[0], 3))]
    return _intervals(call, edges, names)


def cut(
    call: TermCall,
    breaks: Any = None,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
    dig_lab: Any = 3,
) -> Intervals:
    """Bind R's intervals: `breaks` of equal width, or those between the given breaks."""
    (variable,) = call.numeric()
    right, lowest = checks.flag("right", right), checks.flag("include.lowest", include_lowest)
    if np.size(breaks) == 1:
        low, high = read_knots(call, None, None, 1)
        edges = np.linspace(low, high, basis_size("breaks", breaks, 2) + 1)
        edges[[0, -1]] = low - (high - low) / 1000, high + (high - low) / 1000
    else:
        try:
            edges = np.sort(variable.places(breaks))
        except (TypeError, ValueError):
            edges = np.empty(0)
        if edges.ndim != 1 or not len(edges) or not (edges[1:] > edges[:-1]).all():
            raise NonparamError(f"breaks must be a count or distinct values, not {breaks!r}.")
        basis_size("breaks", len(edges), 2)

    spelled = _spell(edges, variable, checks.whole("dig.lab", dig_lab, 1, 17))
    # Whether each edge belongs to the interval on its left.
    leftward = np.full(len(edges), right)
    if lowest:
        leftward[0 if right else -1] = not right
    names = [
        f"{'(' if opens else '['}{low},{high}{']' if closes else ')'}"
        for (low, opens), (high, closes) in pairwise(zip(spelled, leftward, strict=True))
    ]
    if labels is not None:
        if np.size(labels) != len(names) or len(np.unique(labels)) != len(names):
            raise NonparamError(f"labels must give {len(names)} distinct names, one an interval.")
        names = [str(label) for label in np.atleast_1d(labels)]
    return _intervals(call, np.where(leftward, np.nextafter(edges, np.inf), edges), names)


def _intervals(call: TermCall, edges: FloatArray, names: list[str]) -> Intervals:
    label = call.variables[0].label
    counts = call.rows.total(
        lambda sample: np.bincount(
            edges.searchsorted(sample.x[label], "right"), None, len(edges) + 1
        )
    )
    return Intervals(call.label, call.variables, edges, tuple(names), np.flatnonzero(counts[1:-1]))


def _spell(edges: FloatArray, variable: Variable, digits: int) -> list[str]:
    """Write the edges with as many digits as it takes to tell them apart."""
    while len(set(spelled := [f"{edge:.{digits}g}" for edge in edges])) < len(edges):
        digits += 1
    for i, edge in enumerate(edges):
        if np.isinf(edge):
            spelled[i] = "-Inf" if edge < 0 else " Inf"
        elif variable.kind != "number":
            spelled[i] = str(variable.restore(edges[i : i + 1])[0]).removesuffix(" 00:00:00")
    return spelled
