"""Terms that give each level of a grouping some coefficients of its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from nonparam._numerics import short_rows
from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.bases.blocks import Block, ShortRows
from nonparam.core.estimate import VALUE, Derivative, count_of
from nonparam.core.protocols import Factor, Term
from nonparam.data.rows import Columns
from nonparam.data.variables import POPULATION, Variable, level_name

Structure = Literal["correlated", "independent", "curves"]


@dataclass(frozen=True)
class RandomTerm(Term):
    """A formula's random effect: for each level of `groups`, an `intercept` and some `products`.

    For ``"curves"`` the one product is the predictor, and `k` is the size of its basis.
    """

    label: str
    variables: tuple[Variable, ...]
    groups: tuple[Variable, ...]
    intercept: bool
    products: tuple[tuple[Factor, ...], ...]
    structure: Structure
    k: int | None = None


@dataclass(frozen=True, eq=False)
class Grouping:
    """The levels of one factor, or the combinations of several that occur, as sorted `keys`."""

    factors: tuple[Variable, ...]
    keys: FloatArray | None = None

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @property
    def count(self) -> int:
        return len(self.factors[0].levels if self.keys is None else self.keys)

    def key(self, x: Columns) -> FloatArray:
        """Number each row's combination among all that there could be."""
        key = x[self.factors[0].label]
        for factor in self.factors[1:]:
            codes = x[factor.label]
            key = np.where(codes == POPULATION, POPULATION, key * len(factor.levels) + codes)
        return key

    def codes(self, x: Columns) -> IntArray:
        """Give each row's level, which is negative if the fit has not seen it."""
        key = self.key(x)
        if self.keys is None:
            return key.astype(np.intp)
        place = np.minimum(self.keys.searchsorted(key), len(self.keys) - 1)
        return np.where(self.keys[place] == key, place, POPULATION)

    def columns(self) -> dict[str, FloatArray]:
        """Give each factor's code at every level."""
        keys = np.arange(self.count) if self.keys is None else self.keys.astype(np.intp)
        codes = np.unravel_index(keys, [len(factor.levels) for factor in self.factors])
        return {f.label: c.astype(float) for f, c in zip(self.factors, codes, strict=True)}

    def index(self) -> pd.Index:
        """Name the levels, as lme4 does."""
        if self.keys is None:
            return pd.Index(self.factors[0].levels, name=self.name)
        codes = self.columns()
        parts = [[level_name(f.levels[int(c)]) for c in codes[f.label]] for f in self.factors]
        return pd.Index(map(":".join, zip(*parts, strict=True)), name=self.name)


@dataclass(frozen=True, eq=False)
class Effects(Block):
    """The columns ``[1, blocks] × coding``, once for each level of a `grouping` from the `first`.

    A level's coefficients have the covariance φΛΛᵀ, where Λ = Σ ψⱼ `patterns`ⱼ. Without patterns
    they are fixed effects. `restore` turns them into those of the columns that `names` mean.
    """

    label: str
    variables: tuple[Variable, ...]
    grouping: Grouping
    blocks: tuple[Block, ...]
    coding: FloatArray
    names: tuple[str, ...]
    restore: FloatArray
    patterns: FloatArray
    structure: Structure | None = None
    first: int = 0

    @property
    def width(self) -> int:
        """The number of coefficients that a level has."""
        return len(self.names)

    @property
    def size(self) -> int:
        return self.width * self.grouping.count

    def shared(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        """Evaluate the columns that each level has a copy of."""
        values = np.full((count_of(x), self.width), self.coding[0] * (not deriv.order))
        start = 1
        for block in self.blocks:
            coding = self.coding[start : start + block.size]
            short_rows.add_product(*block.rows(x, deriv), np.ascontiguousarray(coding), values)
            start += block.size
        return values

    def rows(self, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        codes, values = self.grouping.codes(x), self.shared(x, deriv)
        if (outside := codes < self.first).any():
            values[outside], codes = 0, np.maximum(codes, 0)
        return ShortRows(codes * self.width, np.arange(self.width), values)


@dataclass(frozen=True, eq=False)
class RandomEffect:
    """A fitted random term: a `root` of a level's covariance, and the levels' `values`.

    The root is in the term's own columns, and the values are in those that its names mean.
    """

    term: Effects
    root: FloatArray
    values: FloatArray

    @property
    def covariance(self) -> FloatArray:
        """The covariance of a level's `values`."""
        root = self.term.restore @ self.root
        return np.asarray(root @ root.T)

    def spread(self, x: Columns) -> FloatArray:
        """Give the variance that it adds at each target, which is zero in a level that was seen."""
        variances = np.sum((self.term.shared(x) @ self.root) ** 2, axis=1)
        return np.where(self.term.grouping.codes(x) < 0, variances, 0)


class HasEffects(ABC):
    """A solution with effects for the levels of some groupings."""

    @property
    @abstractmethod
    def random_effects(self) -> tuple[RandomEffect, ...]:
        """Those of them that are random."""
