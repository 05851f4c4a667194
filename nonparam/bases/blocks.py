"""Blocks of a design matrix, each of which gives only the entries of a row that are not zero."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from nonparam._numerics import short_rows
from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.bases.bspline import BSplines
from nonparam.core.estimate import VALUE, Derivative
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


class Block(ABC):
    """Some columns of a design. It can be pickled."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of columns."""

    @abstractmethod
    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        """Evaluate the columns, or their derivatives."""

    def dot(self, x: Columns, coefficients: FloatArray) -> FloatArray:
        """Combine the columns."""
        rows = self.rows(x)
        product = np.zeros((len(rows.first), 1))
        short_rows.add_product(*rows, coefficients.reshape(-1, 1), product)
        return product[:, 0]

    def matrix(self, x: Columns) -> FloatArray:
        """Evaluate the columns in full."""
        rows = self.rows(x)
        full = np.zeros((len(rows.first), self.size))
        short_rows.scatter(*rows, full)
        return full


@dataclass(frozen=True)
class Number(Block):
    """One numeric predictor, less a centre."""

    label: str
    centre: float = 0.0
    size = 1

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        column = x[self.label][:, None]
        if deriv.order:
            return ShortRows.full(np.full_like(column, deriv.along(self.label) == 1))
        return ShortRows.full(column - self.centre)


@dataclass(frozen=True)
class Dense(Block):
    """The columns of an unpenalised basis."""

    basis: Basis

    @property
    def size(self) -> int:
        return len(self.basis.suffixes)

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        return ShortRows.full(np.ascontiguousarray(self.basis.matrix(x, deriv)))


@dataclass(frozen=True)
class Banded(Block):
    """The B-splines of one predictor."""

    label: str
    splines: BSplines

    @property
    def size(self) -> int:
        return self.splines.size

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        order = deriv.along(self.label)
        first, values = self.splines.rows(x[self.label], order or 0)
        if order is None:
            values[:] = 0
        return ShortRows(first, np.arange(values.shape[1]), values)


@dataclass(frozen=True)
class Levels(Block):
    """An indicator for each level of a factor, which is a column or is computed by a term."""

    source: str | FactorTerm
    count: int

    @property
    def size(self) -> int:
        return self.count

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        codes = x[self.source] if isinstance(self.source, str) else self.source.codes(x)
        values = np.full((len(codes), 1), float(not deriv.order))
        unknown = np.isnan(codes)
        if unknown.any():
            values[unknown], codes = np.nan, np.where(unknown, 0, codes)
        return ShortRows(codes.astype(np.intp), np.arange(1), values)


@dataclass(frozen=True)
class Indicator(Block):
    """The indicator of one level of a factor."""

    label: str
    code: int
    size = 1

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        return ShortRows.full((x[self.label][:, None] == self.code) * float(not deriv.order))


@dataclass(frozen=True)
class Product(Block):
    """Every product of a column of one block and a column of another. The first varies fastest."""

    fast: Block
    slow: Block

    @property
    def size(self) -> int:
        return self.fast.size * self.slow.size

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        order, wrt = deriv
        pairs = [
            (self.fast.rows(x, Derivative(k, wrt)), self.slow.rows(x, Derivative(order - k, wrt)))
            for k in range(order + 1)
        ]
        values = [np.einsum("ri,rj->rij", slow.values, fast.values) for fast, slow in pairs]
        for k in range(1, order + 1):  # Leibniz's rule
            values[0] += comb(order, k) * values[k]
        fast, slow = pairs[0]
        offsets = (self.fast.size * slow.offsets[:, None] + fast.offsets).ravel()
        first = self.fast.size * slow.first + fast.first
        return ShortRows(first, offsets, values[0].reshape(len(first), len(offsets)))
