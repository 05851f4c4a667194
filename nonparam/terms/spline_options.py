"""The options of ``s(x)``, and the knots that they ask for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases import knots as placing
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError

MAX_KNOTS = 20_000


@dataclass(frozen=True)
class SplineOptions:
    """At most one of `df`, `spar` and `lam`, and at most one of `k`, `knots` and `all_knots`."""

    df: Any = None
    spar: Any = None
    lam: Any = None
    k: Any = None
    knots: Any = None
    all_knots: Any = False

    def __post_init__(self) -> None:
        checks.at_most_one(df=self.df, spar=self.spar, lam=self.lam)
        all_knots = checks.flag("all_knots", self.all_knots)
        checks.at_most_one(k=self.k, knots=self.knots, all_knots=all_knots)
        for name in ("df", "spar", "lam"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.number(name, getattr(self, name)))
        if self.lam is not None and self.lam < 0:
            raise NonparamError(f"lam must not be negative, not {self.lam:g}.")
        if self.k is not None:
            object.__setattr__(self, "k", checks.whole("k", self.k, 3))

    @property
    def is_untuned(self) -> bool:
        """Whether the smoothness is left to be chosen."""
        return self.df is None and self.spar is None and self.lam is None

    @property
    def has_own_knots(self) -> bool:
        """Whether the caller fixed the basis."""
        return self.k is not None or self.knots is not None or bool(self.all_knots)

    def requested_knots(self, variable: Variable, distinct: FloatArray) -> FloatArray:
        """Give the knots asked for, or else R's, boundaries included."""
        if self.knots is not None:
            given = placing.read_points("knots", self.knots, variable)
            placing.require_inside(given, distinct[0], distinct[-1], variable)
            knots = np.unique(np.concatenate((distinct[:1], given, distinct[-1:])))
        elif self.k is not None:
            if self.k > len(distinct):
                raise NonparamError(
                    f"k={self.k} needs at least {self.k} distinct values of {variable.label}, and "
                    f"there are {len(distinct)}. Lower k, or use all_knots=True."
                )
            knots = placing.rank_knots(distinct, self.k)
        else:
            count = placing.r_knot_count(len(distinct))
            every = self.all_knots or count == len(distinct)
            return distinct if every else placing.rank_knots(distinct, count)
        checks.within_limit("knots", len(knots), MAX_KNOTS, "all_knots=True has no limit.")
        return knots

    def enrich(self, knots: FloatArray, distinct: FloatArray, at_least: float) -> FloatArray:
        """Add to the default knots: in wide gaps, and until there are `at_least` of them."""
        if self.knots is not None or self.k is not None or knots is distinct:
            return knots
        if at_least > min(len(distinct) - 4, MAX_KNOTS / 3):
            return distinct
        if at_least > len(knots):
            knots = placing.rank_knots(distinct, math.ceil(at_least))
        return placing.fill_gaps(knots, distinct)
