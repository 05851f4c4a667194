"""What an additive model is made of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.bases.blocks import Block, Indicator, Number, Product
from nonparam.bases.penalised import PenalisedBasis
from nonparam.data.copies import count_originals
from nonparam.data.rows import Rows, Sample
from nonparam.data.variables import Variable
from nonparam.families.exponential import Family


@dataclass(frozen=True)
class Linear:
    """An unpenalised term, whose named columns are ``block × coding``.

    If `block` is a better-conditioned stand-in for the columns that the names mean, `restore`
    turns the coefficients of the intercept and the stand-in into theirs, and `plain` is the term
    without the stand-in. `factors` are the labels of what the term multiplies.
    """

    label: str
    variables: tuple[Variable, ...]
    factors: frozenset[str]
    block: Block
    coding: FloatArray
    names: tuple[str, ...]
    restore: FloatArray | None = None
    plain: "Linear | None" = None


@dataclass(frozen=True)
class Smooth:
    """A penalised term, perhaps multiplied `by` a number or the indicator of a level.

    `df` or `lam` (one a penalty) fixes its smoothness. `direction` is 1 or −1 if it is monotone.
    """

    label: str
    variables: tuple[Variable, ...]
    basis: PenalisedBasis
    grows: bool
    df: float | None = None
    lam: tuple[float, ...] | None = None
    direction: int = 0
    by: Number | Indicator | None = None
    centred: bool = True

    @property
    def block(self) -> Block:
        return self.basis if self.by is None else Product(self.basis, self.by)

    @property
    def axes(self) -> tuple[Variable, ...]:
        """The variables that it is a smooth function of."""
        return self.variables if self.by is None else self.variables[:-1]

    def support(self, sample: Sample) -> slice | IntArray:
        """Select the rows that it acts on."""
        if isinstance(self.by, Indicator):
            return np.flatnonzero(sample.x[self.by.label] == self.by.code)
        return slice(None)


@dataclass(frozen=True)
class Model:
    """Terms, a family and the rows to fit them to."""

    rows: Rows
    family: Family
    intercept: bool
    linear: tuple[Linear, ...]
    smooths: tuple[Smooth, ...]

    @property
    def terms(self) -> tuple[Linear | Smooth, ...]:
        return (*self.linear, *self.smooths)

    @cached_property
    def originals(self) -> int:
        """The number of rows that a criterion counts."""
        return count_originals(self.rows) if self.smooths else self.rows.count

    @property
    def is_untuned(self) -> bool:
        """Whether any smoothness is left to be chosen."""
        return any(smooth.df is None and smooth.lam is None for smooth in self.smooths)

    @property
    def is_lone_smooth(self) -> bool:
        """Whether this is one smooth of a Gaussian response, and nothing else."""
        return len(self.terms) == len(self.smooths) == 1 and self.family.is_least_squares
