"""Evaluate a smooth, costly function at many sorted targets, to eleven digits, from a few.

As in Chebfun, a piece is split until its Chebyshev coefficients have decayed (Trefethen 2013).
"""

from collections.abc import Callable

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.proxies import NODES, ORDER, TO_SERIES, evaluate_series

TOLERANCE = 1e-11  # a hundred times the rounding in the sums that are interpolated
CROWD = 2 * ORDER  # a piece with fewer targets is cheaper to evaluate directly


def evaluate_piecewise(
    function: Callable[[FloatArray], FloatArray],
    targets: FloatArray,
    length: float,
    floors: FloatArray,
    tolerance: float = TOLERANCE,
) -> FloatArray:
    """Give ``function(targets)``, a row an output, from Chebyshev series on pieces of `length`.

    A piece is halved until the last terms of its series are negligible beside the output's
    smallest size there plus its entry in `floors`.
    """
    out = np.empty((len(floors), len(targets)))
    starts, stops = _pieces(targets, length)
    direct = np.ones(len(targets), dtype=bool)
    while True:
        crowded = (stops - starts > CROWD) & (targets[stops - 1] > targets[starts])
        starts, stops = starts[crowded], stops[crowded]
        if not len(starts):
            break
        low, half = targets[starts], (targets[stops - 1] - targets[starts]) / 2
        nodes = low[:, None] + half[:, None] * (1 + NODES)
        values = function(nodes.ravel()).reshape(len(floors), -1, ORDER)
        with np.errstate(invalid="ignore"):  # a piece with an infinite value is simply not settled
            series = values @ TO_SERIES.T
        allowed = tolerance * (np.abs(values).min(axis=2) + floors[:, None])
        settled = (np.abs(series[..., -3:]).max(axis=2) <= allowed).all(axis=0)
        for row, result in zip(series, out, strict=True):
            evaluate_series(row[settled], targets, starts[settled], stops[settled], result)
        for start, stop in zip(starts[settled].tolist(), stops[settled].tolist(), strict=True):
            direct[start:stop] = False
        starts, stops = starts[~settled], stops[~settled]
        middles = np.clip(targets.searchsorted((low + half)[~settled]), starts + 1, stops - 1)
        starts, stops = np.ravel([starts, middles], "F"), np.ravel([middles, stops], "F")
    if direct.any():
        out[:, direct] = function(targets[direct])
    return out


def _pieces(targets: FloatArray, length: float) -> tuple[IntArray, IntArray]:
    """Give the starts and stops of those steps of `length` that may hold a crowd of targets."""
    cells = np.floor((targets[:: CROWD // 2] - targets[0]) / length)
    cells = cells[np.append(True, cells[1:] > cells[:-1])]
    starts, stops = (targets.searchsorted(targets[0] + length * (cells + end)) for end in (0, 1))
    return starts[stops > starts], stops[stops > starts]
