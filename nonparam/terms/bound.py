"""The terms of an additive model, as its engine takes them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.bases.blocks import Block, Indicator, Number, Product
from nonparam.bases.penalised import PenalisedBasis
from nonparam.core.protocols import SmoothTerm
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable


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

    `nodes` has, for each axis, values so close together that no fit can tell their neighbours
    apart. `df` or `lam` (one a penalty) fixes its smoothness. `direction` is 1 or −1 if it is
    monotone, and `curvature` if it is convex or concave. If it is `selected`, a further penalty
    can remove it altogether. The engine sets the last two: the `dispersion` of the noise as this
    term sees it, and whether its `lam` is `cross_validated` rather than the caller's.
    """

    label: str
    variables: tuple[Variable, ...]
    basis: PenalisedBasis
    nodes: tuple[FloatArray, ...]
    grows: bool
    df: float | None = None
    lam: tuple[float, ...] | None = None
    direction: int = 0
    by: Number | Indicator | None = None
    centred: bool = True
    curvature: int = 0
    selected: bool = False
    dispersion: float | None = None
    cross_validated: bool = False

    @property
    def block(self) -> Block:
        return self.basis if self.by is None else Product(self.basis, self.by)

    @property
    def axes(self) -> tuple[Variable, ...]:
        """The variables that it is a smooth function of."""
        return self.variables if self.by is None else self.variables[:-1]

    @property
    def is_untuned(self) -> bool:
        """Whether its smoothness is left to be chosen."""
        return self.cross_validated or (self.df is None and self.lam is None)

    @property
    def is_shaped(self) -> bool:
        """Whether it must be monotone, convex or concave."""
        return bool(self.direction or self.curvature)

    def support(self, sample: Sample) -> slice | IntArray:
        """Select the rows that it acts on."""
        if isinstance(self.by, Indicator):
            return np.flatnonzero(sample.x[self.by.label] == self.by.code)
        return slice(None)


class PenalisedTerm(SmoothTerm, ABC):
    """A formula's term of penalised columns."""

    @abstractmethod
    def smooths(self) -> tuple[Smooth, ...]:
        """Give its smooth, or one for each level of a factor."""
