"""Binned densities, binned local polynomials and bandwidth rules."""

import numpy as np
import pandas as pd
from harness import Case, arrays, curve_data

from nonparam import r

SWEEP = (200, 10**4, 10**6)


def normal_data(n):
    """Simulate two correlated normal columns."""
    x, noise = np.random.default_rng(n).standard_normal((2, n))
    return pd.DataFrame({"x": x, "y": x + noise})


def kdepy(bw):
    def estimate(d):
        from KDEpy import FFTKDE

        return FFTKDE(bw=bw).fit(d["x"].to_numpy()).evaluate(512)

    return estimate


# name: (data, ours, peers, the targets that differ from the sweep's)
JOBS = {
    "r.bkde2D": (
        normal_data,
        lambda d: r.bkde2D(d.m, (0.3, 0.4)),
        {"R": "bkde2D(m, c(0.3, 0.4))"},
        {10**4: 3, 10**6: 5},
    ),
    "r.bkde": (normal_data, lambda d: r.bkde(d.x), {"R": "bkde(x)", "KDEpy": kdepy(0.1)}, {}),
    "r.density": (
        normal_data,
        lambda d: r.density(d.x),
        {"R": "density(x)", "KDEpy": kdepy("silverman")},
        {},
    ),
    "r.density, bw given": (
        normal_data,
        lambda d: r.density(d.x, 0.1),
        {"R": "density(x, 0.1)", "KDEpy": kdepy(0.1)},
        {},
    ),
    "r.bw_nrd0": (normal_data, lambda d: r.bw_nrd0(d.x), {"R": "bw.nrd0(x)"}, {}),
    "r.bw_nrd": (normal_data, lambda d: r.bw_nrd(d.x), {"R": "bw.nrd(x)"}, {}),
    "r.bw_ucv": (normal_data, lambda d: r.bw_ucv(d.x), {"R": "bw.ucv(x)"}, {}),
    "r.bw_bcv": (normal_data, lambda d: r.bw_bcv(d.x), {"R": "bw.bcv(x)"}, {}),
    "r.bw_SJ": (normal_data, lambda d: r.bw_SJ(d.x), {"R": "bw.SJ(x)"}, {10**6: 4}),
    "r.dpik": (normal_data, lambda d: r.dpik(d.x), {"R": "dpik(x)"}, {}),
    "r.locpoly": (
        curve_data,
        lambda d: r.locpoly(d.x, d.y, bandwidth=0.25),
        {"R": "locpoly(x, y, bandwidth = 0.25)"},
        {300_000: 2},
    ),
    "r.dpill": (curve_data, lambda d: r.dpill(d.x, d.y), {"R": "dpill(x, y)"}, {300_000: 5}),
}


def cases():
    for name, (data, ours, peers, targets) in JOBS.items():
        for n in sorted({*SWEEP, *targets}):
            target = targets.get(n, 1 if n == 200 else 2)
            yield Case(name, n, data, ours, peers, target, arrays, r_setup="m <- as.matrix(d)")
    for name in ("r.bkde", "r.density", "r.bw_SJ", "r.dpill"):
        _, ours, peers, _ = JOBS[name]
        for shape in ("lognormal", "ties", "sorted"):
            yield Case(
                f"{name}, {shape}",
                10**6,
                lambda n, s=shape: curve_data(n, s),
                ours,
                peers,
                4 if (name, shape) == ("r.bw_SJ", "lognormal") else 2,
                arrays,
            )
