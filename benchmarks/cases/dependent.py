"""Serial correlation and clusters."""

import numpy as np
import pandas as pd
from harness import Case
from scipy.signal import lfilter

import nonparam


def series_data(n):
    """Simulate a curve in AR(1) noise with ρ = 0.6, and a cluster for each run of 20 rows."""
    t, shocks = np.arange(n), np.random.default_rng(n).standard_normal(n)
    y = np.sin(10 * t / n) + lfilter([0.8], [1, -0.6], shocks)
    return pd.DataFrame({"t": t, "y": y, "id": t // 20})


def cases():
    told = {"bam, told ρ": 'bam(y ~ s(t, bs = "cr", k = 40), data = d, rho = 0.6)'}
    binned = {"bam, binned, told ρ": told["bam, told ρ"].replace("rho", "discrete = TRUE, rho")}
    for name, correlation, target in (("s(t), AR(1)", "ar1(t)", 10), ("s(t), unasked", None, None)):
        yield Case(
            name,
            100_000,
            series_data,
            lambda d, c=correlation: nonparam.fit("y ~ s(t)", d, correlation=c).fitted,
            told if target else binned,
            target,
            r_setup="library(mgcv)",
        )
    yield Case(
        "linear model, clustered",
        100_000,
        series_data,
        lambda d: nonparam.fit("y ~ ns(t, 8)", d, cluster="id").cov_params(),
        {"vcovCL": "sandwich::vcovCL(lm(y ~ ns(t, 8), d), ~id)"},
    )
