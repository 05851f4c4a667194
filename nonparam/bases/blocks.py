"""Blocks of a design matrix, each of which gives only the entries of a row that are not zero."""

from dataclasses import dataclass
from math import comb
from typing import NamedTuple, Protocol

import numpy as np

from nonparam._numerics import short_rows
from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.bases.bspline import BSplines
from nonparam.core.protocols import Basis, FactorTerm
from nonparam.data.rows import Columns


class ShortRows(NamedTuple):
    """Row r has ``values[r]`` in the columns ``first[r] + offsets``, and zeros elsewhere."""

    first: IntArray
    offsets: IntArray
    values: FloatArray

    @classmethod
    def full(cls, values: FloatArray) -> "ShortRows":
        """Wrap a dense matrix."""
        return cls(np.zeros(len(values), np.intp), np.arange(values.shape[1]), values)


class Block(Protocol):
    """Some columns of a design. It can be pickled."""

    @property
    def size(self) -> int:
        """The number of columns."""

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        """Evaluate the columns, or their derivatives in a model's one numeric predictor."""


def dot(block: Block, x: Columns, coefficients: FloatArray) -> FloatArray:
    """Combine a block's columns: by its own `dot`, if it has a way that needs no rows."""
    if hasattr(block, "dot"):
        return np.asarray(block.dot(x, coefficients))
    rows = block.rows(x)
    product = np.zeros((len(rows.first), 1))
    short_rows.add_product(*rows, coefficients.reshape(-1, 1), product)
    return product[:, 0]


@dataclass(frozen=True)
class Number:
    """One numeric predictor, less a centre."""

    label: str
    centre: float = 0.0
    size = 1

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        column = x[self.label][:, None]
        return ShortRows.full(np.full_like(column, deriv == 1) if deriv else column - self.centre)


@dataclass(frozen=True)
class Dense:
    """The columns of an unpenalised basis."""

    basis: Basis

    @property
    def size(self) -> int:
        return len(self.basis.suffixes)

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        return ShortRows.full(np.ascontiguousarray(self.basis.matrix(x, deriv)))


@dataclass(frozen=True)
class Banded:
    """The B-splines of one predictor."""

    label: str
    splines: BSplines

    @property
    def size(self) -> int:
        return self.splines.size

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        first, values = self.splines.rows(x[self.label], deriv)
        return ShortRows(first, np.arange(values.shape[1]), values)


@dataclass(frozen=True)
class Levels:
    """An indicator for each level of a factor, which is a column or is computed by a term."""

    source: str | FactorTerm
    size: int

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        codes = x[self.source] if isinstance(self.source, str) else self.source.codes(x)
        values = np.full((len(codes), 1), float(deriv == 0))
        unknown = np.isnan(codes)
        if unknown.any():
            values[unknown], codes = np.nan, np.where(unknown, 0, codes)
        return ShortRows(codes.astype(np.intp), np.arange(1), values)


@dataclass(frozen=True)
class Indicator:
    """The indicator of one level of a factor."""

    label: str
    code: int
    size = 1

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        return ShortRows.full((x[self.label][:, None] == self.code) * float(deriv == 0))


@dataclass(frozen=True)
class Product:
    """Every product of a column of one block and a column of another. The first varies fastest."""

    fast: Block
    slow: Block

    @property
    def size(self) -> int:
        return self.fast.size * self.slow.size

    def rows(self, x: Columns, deriv: int = 0) -> ShortRows:
        pairs = [(self.fast.rows(x, k), self.slow.rows(x, deriv - k)) for k in range(deriv + 1)]
        values = [np.einsum("ri,rj->rij", slow.values, fast.values) for fast, slow in pairs]
        for k in range(1, deriv + 1):  # Leibniz's rule
            values[0] += comb(deriv, k) * values[k]
        fast, slow = pairs[0]
        offsets = (self.fast.size * slow.offsets[:, None] + fast.offsets).ravel()
        first = self.fast.size * slow.first + fast.first
        return ShortRows(first, offsets, values[0].reshape(len(first), len(offsets)))
