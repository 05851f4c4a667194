"""Integrated squared error of the default density bandwidth, beside R's bw.SJ.

Samples are simulated from Marron and Wand's fifteen normal mixtures, for which the error of a
normal kernel estimate has a closed form. Both rules see the same samples.

Usage: python benchmarks/density_accuracy.py [runs]
"""

import sys

import numpy as np
import pandas as pd
from harness import RSCRIPT, run_r

from nonparam import r
from nonparam.data.rows import MemoryRows, Sample
from nonparam.densities.bandwidth import default_rule, select_bandwidth

SIZES = (100, 1000)

# (weight, mean, sd) of each component
MIXTURES = {
    "Gaussian": [(1, 0, 1)],
    "skewed": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)],
    "kurtotic": [(2 / 3, 0, 1), (1 / 3, 0, 0.1)],
    "outlier": [(0.1, 0, 1), (0.9, 0, 0.1)],
    "bimodal": [(0.5, -1, 2 / 3), (0.5, 1, 2 / 3)],
    "separated bimodal": [(0.5, -1.5, 0.5), (0.5, 1.5, 0.5)],
    "skewed bimodal": [(0.75, 0, 1), (0.25, 1.5, 1 / 3)],
    "trimodal": [(0.45, -1.2, 0.6), (0.45, 1.2, 0.6), (0.1, 0, 0.25)],
    "claw": [(0.5, 0, 1)] + [(0.1, k / 2 - 1, 0.1) for k in range(5)],
    "double claw": [(0.49, -1, 2 / 3), (0.49, 1, 2 / 3)]
    + [(1 / 350, (k - 3) / 2, 0.01) for k in range(7)],
    "asymmetric claw": [(0.5, 0, 1)]
    + [(2 ** (1 - k) / 31, k + 0.5, 2**-k / 10) for k in range(-2, 3)],
    "asymmetric double claw": [(0.46, -1, 2 / 3), (0.46, 1, 2 / 3)]
    + [(1 / 300, -k / 2, 0.01) for k in (1, 2, 3)]
    + [(7 / 300, k / 2, 0.07) for k in (1, 2, 3)],
    "smooth comb": [(2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)],
    "discrete comb": [(2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)]
    + [(1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)],
}


def squared_error(x, h, mixture):
    """Integrate the square of the estimate minus the mixture, itself a signed normal mixture."""
    weights, means, sds = mixture.T
    weights = np.r_[np.full(len(x), 1 / len(x)), -weights]
    means, variances = np.r_[x, means], np.r_[np.full(len(x), h), sds] ** 2
    spread = variances[:, None] + variances
    overlap = np.exp(-0.5 * (means[:, None] - means) ** 2 / spread) / np.sqrt(2 * np.pi * spread)
    return weights @ overlap @ weights


def our_bandwidth(x):
    return select_bandwidth(default_rule(1), MemoryRows(Sample({"x": x}, x[:0])), ["x"])[0]


def r_bandwidths(samples):
    if RSCRIPT is None:
        return [r.bw_SJ(x) for x in samples]
    code = f"cat(apply(matrix(x, {samples.shape[1]}), 2, bw.SJ))"
    return [float(h) for h in run_r(code, pd.DataFrame({"x": samples.ravel()})).split()]


def error_ratio(mixture, n, runs, rng):
    weights, means, sds = mixture.T
    parts = rng.choice(len(mixture), (runs, n), p=weights)
    samples = rng.normal(means[parts], sds[parts])
    ours = sum(squared_error(x, our_bandwidth(x), mixture) for x in samples)
    theirs = zip(samples, r_bandwidths(samples), strict=True)
    return ours / sum(squared_error(x, h, mixture) for x, h in theirs)


def main(runs=50):
    rng = np.random.default_rng(1992)
    ratios = {
        name: {f"n = {n}": error_ratio(np.array(parts, float), n, runs, rng) for n in SIZES}
        for name, parts in MIXTURES.items()
    }
    table = pd.DataFrame(ratios).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    peer = "R's bw.SJ" if RSCRIPT else "r.bw_SJ (R was not found)"
    print(f"Mean integrated squared error over that of {peer}, {runs} simulated samples each")
    print(table.round(3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
