"""Bases with a roughness penalty: cubic splines and their tensor products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Protocol

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.blocks import Banded, Block, Indicator, Product, ShortRows
from nonparam.bases.bspline import BSplines
from nonparam.bases.knots import knots_by_need
from nonparam.data.rows import Columns

MOST_KNOTS = 400  # where a spline stops growing
MOST_SURFACE_COLUMNS = 1000  # where a surface stops growing


class Modes(NamedTuple):
    """Combinations of a block's columns in which each of its penalties is diagonal.

    `vectors` has a column a mode, the constant first. `penalties` has a row a penalty, with exact
    zeros for the modes that it leaves free.
    """

    vectors: FloatArray
    penalties: FloatArray


class PenalisedBasis(Block, Protocol):
    """A block with roughness penalties."""

    @property
    def name(self) -> str:
        """What it is, for a title."""

    @property
    def modes(self) -> Modes:
        """The functions that are fitted, and their roughness."""

    def larger(self, x: Columns, used: FloatArray) -> "PenalisedBasis | None":
        """Give a richer basis, if one is needed and possible. `used` is each mode's EDF."""


def usual_size(n: int, predictors: int) -> int:
    """Give the number of functions that a basis starts with. It rises with n as REML's EDF does."""
    size = max(5 * n**0.2, 10)
    return round(size if predictors == 1 else min(2.5 * size, 120))


def is_pressed(edf: float, size: int) -> bool:
    """Tell whether a curve uses so much of its basis that a larger one would fit it better."""
    return edf > max(0.6 * size + 1, 0.85 * size - 3)


class CubicSpline:
    """Natural cubic splines on `knots`, or periodic ones that repeat from the last knot on."""

    def __init__(self, label: str, knots: FloatArray, *, periodic: bool = False) -> None:
        self.label, self.knots, self.periodic = label, knots, periodic
        self.block = Banded(label, BSplines(knots))
        self.size = self.block.size
        self.name = "Periodic cubic spline" if periodic else "Penalised cubic spline"

    def wrap(self, x: FloatArray) -> FloatArray:
        """Move x into the first period, if there are periods."""
        start, stop = self.knots[0], self.knots[-1]
        return start + (x - start) % (stop - start) if self.periodic else x

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        return self.block.rows({self.label: self.wrap(x[self.label])}, deriv)

    def dot(self, x: Columns, coefficients: FloatArray) -> FloatArray:
        return self.block.splines.curve(coefficients)(self.wrap(x[self.label]))

    @cached_property
    def modes(self) -> Modes:
        # Modes that are orthogonal in their values at the knots are nearly so on the data, however
        # uneven. The SVD of the penalty's root resolves smooth modes that the penalty would lose.
        splines, ends = self.block.splines, self.knots[[0, -1]]
        sites = self.knots[:-1] if self.periodic else self.knots
        free = np.ones((len(sites), 1))
        if self.periodic:
            barred = np.array([np.subtract(*splines.matrix(ends, order)) for order in range(3)])
        else:
            barred = splines.matrix(ends, 2)
            free = np.column_stack((free, (sites - sites.mean()) / sites.std()))
        conditions = np.vstack((splines.matrix(sites), barred / np.abs(barred).max(1)[:, None]))
        cardinal = np.linalg.inv(conditions)[:, : len(sites)]
        count = free.shape[1]
        bent = cardinal @ np.linalg.qr(free, mode="complete")[0][:, count:] * np.sqrt(len(sites))
        _, roughness, rotation = np.linalg.svd(splines.penalty_root() @ bent, full_matrices=False)
        vectors = np.hstack((cardinal @ free, bent @ rotation[::-1].T))
        vectors[:, 0] = 1
        return Modes(vectors, np.append(np.zeros(count), roughness[::-1] ** 2)[None])

    def larger(self, x: Columns, used: FloatArray) -> "CubicSpline | None":
        return self.doubled(x) if is_pressed(used.sum(), len(used)) else None

    def doubled(self, x: Columns) -> "CubicSpline | None":
        """Place about twice as many knots, if x has room for more."""
        count = min(2 * len(self.knots), MOST_KNOTS)
        values = self.wrap(x[self.label])
        if self.periodic:
            values = np.append(values, self.knots[[0, -1]])
        knots = knots_by_need(values, count)
        if len(knots) <= len(self.knots) or count <= len(self.knots):
            return None
        return CubicSpline(self.label, knots, periodic=self.periodic)


@dataclass(frozen=True)
class SplinesByLevel:
    """Splines side by side, one for each of a factor's first levels. A row meets only its own."""

    factor: str
    splines: tuple[CubicSpline, ...]

    @property
    def size(self) -> int:
        return sum(spline.size for spline in self.splines)

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        codes, start = x[self.factor], 0
        first, values = np.zeros(len(codes), np.intp), np.zeros((len(codes), 4))
        for code, spline in enumerate(self.splines):
            (own,) = (codes == code).nonzero()
            rows = spline.rows({spline.label: x[spline.label][own]}, deriv)
            first[own], values[own] = rows.first + start, rows.values
            start += spline.size
        return ShortRows(first, np.arange(4), values)


def join_levels(blocks: Sequence[Block]) -> list[Block]:
    """Give the same columns, with the splines of each ``s(x, by=factor)`` as one block."""
    joined: list[Block] = []
    for block in blocks:
        match block, joined[-1:]:
            case Product(CubicSpline() as spline, Indicator(factor, 0)), _:
                joined.append(SplinesByLevel(factor, (spline,)))
            case Product(CubicSpline() as spline, Indicator(factor, code)), [
                SplinesByLevel() as last
            ] if (factor, code) == (last.factor, len(last.splines)):
                joined[-1] = SplinesByLevel(factor, (*last.splines, spline))
            case _:
                joined.append(block)
    return joined


@dataclass(frozen=True)
class TensorProduct:
    """Products of one spline from each margin, with a penalty along each."""

    margins: tuple[CubicSpline, ...]
    name = "Tensor-product spline"

    @property
    def _block(self) -> Block:
        blocks: tuple[Block, ...] = self.margins
        return reduce(Product, blocks)

    @property
    def size(self) -> int:
        return self._block.size

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        return self._block.rows(x, deriv)

    @cached_property
    def modes(self) -> Modes:
        slowest_first = [margin.modes for margin in reversed(self.margins)]
        vectors = reduce(lambda a, b: np.asarray(np.kron(a, b)), [m.vectors for m in slowest_first])
        grids = np.meshgrid(*[modes.penalties[0] for modes in slowest_first], indexing="ij")
        return Modes(vectors, np.array([grid.ravel() for grid in reversed(grids)]))

    def larger(self, x: Columns, used: FloatArray) -> "TensorProduct | None":
        table = used.reshape([len(margin.knots) for margin in self.margins], order="F")
        margins = tuple(
            # The smoothest modes of the other margins leave this one the most freedom.
            (is_pressed(table.sum(axis).max(), len(margin.knots)) and margin.doubled(x)) or margin
            for axis, margin in enumerate(self.margins)
        )
        product = TensorProduct(margins)
        return product if self.size < product.size <= MOST_SURFACE_COLUMNS else None
