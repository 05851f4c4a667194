"""The options of ``s(x)``, and the knots that they ask for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam import checks
from nonparam.bases import knots as placing
from nonparam.errors import NonparamError
from nonparam.rows import FloatArray, Variable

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
            object.__setattr__(self, "k", checks.whole("k", self.k, 4))

    @property
    def is_tuned(self) -> bool:
        """Whether the amount of smoothing is given."""
        return (self.df, self.spar, self.lam) != (None, None, None)

    def place_knots(self, variable: Variable, distinct: FloatArray, at_least: int = 0) -> FloatArray:
        """Give the knots, boundaries included. The default has `at_least` of them if x allows."""
        if self.knots is not None:
            given = placing.read_points("knots", self.knots, variable)
            placing.require_inside(given, distinct[0], distinct[-1], variable)
            knots = np.unique(np.concatenate((distinct[:1], given, distinct[-1:])))
        elif self.k is not None:
            if self.k - 2 > len(distinct):
                raise NonparamError(
                    f"k={self.k} needs {self.k - 2} distinct values of {variable.label}, and there "
                    f"are {len(distinct)}. Lower k, or use all_knots=True."
                )
            knots = placing.rank_knots(distinct, self.k - 2)
        else:
            wanted = math.ceil(min(2 * (self.df or 0), len(distinct)))
            count = max(placing.r_knot_count(len(distinct)), wanted, at_least)
            if self.all_knots or count > min(len(distinct) - 4, MAX_KNOTS / 2):
                return distinct
            return placing.fill_gaps(placing.rank_knots(distinct, count), distinct)
        checks.within_limit("knots", len(knots), MAX_KNOTS, "all_knots=True has no limit.")
        return knots
