"""The cross-products of a design under AR(1) errors.

The inverse correlation matrix Q is tridiagonal, so XᵀQX needs only the products of each row with
itself and with the next. Rows that are one step apart share their entries of Q. They are summed
once, and then a value of ρ costs nothing that grows with their number.
"""

from itertools import product

import numpy as np

from nonparam._numerics import short_rows
from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.bases.blocks import ShortRows
from nonparam.data.rows import Sample
from nonparam.dependent.series import Series, links
from nonparam.penalised.coordinates import Coordinates


class LaggedProducts:
    """[X z]ᵀQ[X z] in some coordinates, for rows scaled by the roots of their weights."""

    def __init__(self, at: Coordinates, sample: Sample, z: FloatArray, series: Series) -> None:
        self._series, ordered = series, sample.take(series.order)
        z, transform = z[series.order], at.transform
        if at.collinear:  # whose cross-products would lose their digits
            columns = at.design.map(lambda chunk: chunk.times(at.transform), ordered.x, len(z))
            parts = [ShortRows.full(np.column_stack((columns, z)))]
            transform = np.eye(columns.shape[1])
        else:
            ends = ShortRows.full(np.column_stack((np.ones(len(z)), z)))
            parts = [ends._replace(offsets=np.array([0, at.design.size]))]
            for block, span in at.design.parts:
                rows = block.rows(ordered.x)
                parts.append(rows._replace(offsets=rows.offsets + span.start))
        if ordered.w is not None:
            parts = [p._replace(values=p.values * np.sqrt(ordered.w)[:, None]) for p in parts]
        self._parts, self._transform = parts, np.pad(transform, (0, 1))
        self._transform[-1, -1] = 1

        usual = (series.lags == 1).astype(float)
        self._usual_count = usual.sum()
        self._own = self._cross(parts, parts, np.ones(len(z)))
        self._usual_own = self._cross(parts, parts, np.append(usual, 0) + np.append(0, usual))
        self._usual_next = self._with_next(usual)
        others = np.flatnonzero((series.lags != 1) & (series.lags < np.inf))
        self._lags = series.lags[others]
        self._earlier, self._later = _take(parts, others), _take(parts, others + 1)

    def at(self, rho: float) -> tuple[FloatArray, float]:
        """Give the products, and the log determinant of the correlation matrix."""
        fresh = (1 - rho) * (1 + rho)
        products = self._own + rho / fresh * (rho * self._usual_own - self._usual_next)
        log_determinant = self._usual_count * np.log(fresh)
        if len(self._lags):
            link, shares = links(rho, self._lags)
            for side in (self._earlier, self._later):
                products += self._cross(side, side, link**2 / shares)
            cross = self._cross(self._earlier, self._later, link / shares)
            products -= cross + cross.T
            log_determinant += np.log(shares).sum()
        return products, float(log_determinant)

    def weighted(self, rho: float, w: FloatArray) -> FloatArray:
        """Give the products with a weight on each row's innovation."""
        diagonal, beside = self._series.precision(rho, w[self._series.order])
        return self._cross(self._parts, self._parts, diagonal) + self._with_next(beside)

    def _with_next(self, w: FloatArray) -> FloatArray:
        cross = self._cross(_take(self._parts, slice(-1)), _take(self._parts, slice(1, None)), w)
        return cross + cross.T

    def _cross(self, left: list[ShortRows], right: list[ShortRows], w: FloatArray) -> FloatArray:
        out = np.zeros((len(self._transform),) * 2)
        for a, b in product(left, right):
            short_rows.add_cross(*a, *b, w, out)
        return np.asarray(self._transform.T @ out @ self._transform)


def _take(parts: list[ShortRows], rows: slice | IntArray) -> list[ShortRows]:
    return [ShortRows(part.first[rows], part.offsets, part.values[rows]) for part in parts]
