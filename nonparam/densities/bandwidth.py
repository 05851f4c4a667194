"""Choose a density's bandwidths by a named rule."""

from collections.abc import Sequence

import numpy as np

from nonparam import checks
from nonparam.densities.spread import describe
from nonparam.rows import FloatArray, Rows

RULES = ("nrd0", "silverman", "scott", "sj", "dpi", "ucv", "bcv", "mlcv")


def default_rule(dimensions: int) -> str:
    """Name the rule that serves when none is given."""
    return {1: "sj", 2: "dpi"}.get(dimensions, "scott")


def select_bandwidth(rule: str, rows: Rows, labels: Sequence[str]) -> FloatArray:
    """Give the kernel's standard deviation along each of the columns `labels`."""
    checks.one_of("bw", rule, RULES)
    spreads = [describe(rows, label) for label in labels]
    factor = 0.9 if rule in ("nrd0", "silverman") else 1.06
    return np.array([factor * s.scale(1.34) * s.n ** (-1 / (len(labels) + 4)) for s in spreads])
