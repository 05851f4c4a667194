"""Bandwidths by cross-validation: a global search, with a warning if it ends on a bound.

The likelihood rule maximises Σ wᵢ log f₋ᵢ(xᵢ), where f₋ᵢ leaves row i out (Duin 1976).
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.core.search import Search, minimise
from nonparam.data.ordering import distinct_rows
from nonparam.data.rows import Sample, points_of
from nonparam.densities.bandwidth_axis import Axis
from nonparam.densities.bandwidth_pairs import OVERSMOOTHED, Pairs
from nonparam.errors import warn
from nonparam.kernel_sums.kernels import GAUSSIAN
from nonparam.kernel_sums.mixture import Mixture

_LOWEST = 1 / 32  # of the normal-reference bandwidth
_UNMERGED_ROWS = 500  # beyond these, rows are merged in cells no wider than the narrowest kernel


def cross_validate(rule: str, axis: Axis, pairs: Pairs) -> float:
    """Minimise the "ucv" or the "bcv" score."""
    reference = pairs.n**-0.2
    # BCV falls to zero as h grows, so its search ends where no density could call for more.
    most = 4 if rule == "ucv" else OVERSMOOTHED * min(axis.spread.sd / axis.scale, 3)
    lower = max(_LOWEST * reference, axis.least_bandwidth / axis.scale)
    upper = max(most * reference, 2 * lower)
    search = _search(pairs.ucv if rule == "ucv" else pairs.bcv, lower, upper, rule, 1.15)
    h = math.exp(search.best) * axis.scale
    if search.best in (search.trials[0], search.trials[-1]):
        cause = ", as ties can cause" if search.best == search.trials[0] else ""
        warn(
            f'bw="{rule}" found no minimum for {axis.label} and stopped at the end of its '
            f'search, {h:.4g}{cause}. Prefer bw="sj".'
        )
    return h


def likelihood_factor(sample: Sample, labels: Sequence[str], base: FloatArray) -> float:
    """Find the multiple of the bandwidths `base` with the best leave-one-out likelihood."""
    points = points_of(sample.x, labels)
    points = (points - np.median(points, axis=0)) / base
    w = sample.weights / sample.weights.sum()
    cell = 0.0 if sample.count <= _UNMERGED_ROWS else _LOWEST if len(labels) == 1 else 0.25
    finest = _merge(points, w, sample.each(w), cell)

    def score(factor: float) -> float:
        doublings = int(math.log2(factor))  # a wider kernel can do with wider cells
        centres, mass, own = _merge(*finest, cell * 2**doublings) if doublings > 0 else finest
        with np.errstate(divide="ignore"):
            log_mates = np.log(np.maximum(mass - own, 0))
        scaled, cells = centres / factor, np.arange(len(mass))
        others = Mixture(scaled, mass, GAUSSIAN).log_sum(scaled, log_mates, leave_out=cells)
        return len(labels) * math.log(factor) - float(mass @ np.logaddexp(others, log_mates))

    widest = max(2 * float(np.ptp(points, axis=0).max()), 2.0)
    search = _search(score, max(_LOWEST, cell), widest, "mlcv", 2.0)
    factor = math.exp(search.best)
    if factor < 0.5 or np.argmin(search.scores) == 0:
        tied = sample.count - len(distinct_rows(points)[0])
        if tied >= sample.count / 10 or search.best == search.trials[0]:
            cause = f"ties ({tied:,} rows repeat another)" if tied else "near ties"
            warn(f'bw="mlcv" is driven towards zero by {cause}, so the default rule is used.')
            return 1.0
    return factor


def _search(
    score: Callable[[float], float], lower: float, upper: float, rule: str, ratio: float
) -> Search:
    count = math.ceil(math.log(upper / lower, ratio) + 0.1) + 2
    grid = np.linspace(math.log(lower), math.log(upper), count)
    return minimise(lambda log_h: score(math.exp(log_h)), grid, rule, "bandwidth")


def _merge(
    points: FloatArray, w: FloatArray, own: FloatArray, cell: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Merge the points of each cell into their centroid: lone points, which count most, stay.

    Give the centroids, their weights, and the weight of a typical row in each, as in `own`.
    """
    if not cell:
        return points, w, own
    which = np.zeros(len(points), np.intp)
    for column in points.T:
        places = np.floor(column / cell + 0.5)
        which = pd.factorize(which * len(points) + pd.factorize(places)[0])[0]
    mass = np.bincount(which, w).astype(float)
    centres = np.column_stack([np.bincount(which, w * column) / mass for column in points.T])
    return centres, mass, np.bincount(which, own * (w / mass[which])).astype(float)
