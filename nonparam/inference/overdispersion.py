"""How much more some counts vary than chance allows.

The test is Dean and Lawless's (1989), of Σ(y − μ)² against Σμ. Unlike Pearson's it holds for
person-time, where an event ends its own exposure.
"""

from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample
from nonparam.families.family import Family


class Scatter(NamedTuple):
    """How many times as much as chance allows some counts vary, known on `df` degrees of freedom.

    `excess` is the score test's statistic, in standard errors.
    """

    ratio: float
    df: float
    excess: float

    @classmethod
    def of(cls, sums: FloatArray, df_model: float) -> "Scatter":
        """Read the `scatter_sums` of all the rows."""
        squares, rows, seen, expected, variance, count = sums
        left = max(1 - df_model / count, 1e-9)
        excess = (seen / left - expected) / np.sqrt(variance)
        return cls(squares / (rows * left), max(rows * left, 1.0), excess)


def scatter_sums(family: Family, sample: Sample, mu: FloatArray, pearson: FloatArray) -> FloatArray:
    """Add up what `Scatter` needs, from the rows' means and their squared Pearson residuals."""
    share, repeats = reliability(family, sample, mu), family.repeats(sample)
    squares, m = pearson / family.chance_dispersion(sample), _events(family, sample, mu)
    sums = share @ squares, share @ repeats, m @ squares, m @ repeats, repeats @ (m + 2 * m**2)
    return np.array([*sums, repeats.sum()])


def reliability(family: Family, sample: Sample, mu: FloatArray) -> FloatArray:
    """Say how much a squared residual tells of φ, beside a normal one's.

    Its variance is about 2 + 1/m for a count with mean m, so rows with a tiny mean, whose squares
    are rare and huge, tell next to nothing.
    """
    if not family.is_discrete:
        return np.ones(len(sample))
    return 1 / (1 + 0.5 / _events(family, sample, mu))


def _events(family: Family, sample: Sample, mu: FloatArray) -> FloatArray:
    """Give the variance by chance of the count in one of each row's repeats."""
    trials = sample.weights / family.repeats(sample) / family.chance_dispersion(sample)
    return np.asarray(trials * family.variance(mu))
