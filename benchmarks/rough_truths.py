"""A seeded simulation of what the default smoothness costs on rough truths, beside GCV's.

It prints the mean squared error of ``y ~ s(x)`` over that with ``criterion="gcv"``.

    python benchmarks/rough_truths.py [--runs 30]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import nonparam

PEAKS = np.array([0.1, 0.25, 0.4, 0.65, 0.8])
TRUTHS = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "Doppler": lambda x: 3 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
    "bumps": lambda x: 2 * np.exp(-(((x[:, None] - PEAKS) / 0.015) ** 2)).sum(axis=1),
    "step": lambda x: 2.0 * (x > 0.5),
    "8 waves": lambda x: np.sin(16 * np.pi * x),
    "25 waves": lambda x: np.sin(50 * np.pi * x),
}


def error_ratio(truth, n, runs):
    errors = np.zeros(2)
    for run in range(runs):
        rng = np.random.default_rng([n, run])
        x = rng.uniform(size=n)
        data = {"x": x, "y": truth(x) + 0.3 * rng.standard_normal(n)}
        fits = (nonparam.fit("y ~ s(x)", data, criterion=name) for name in (None, "gcv"))
        errors += [np.mean((fit.fitted - truth(x)) ** 2) for fit in fits]
    return errors[0] / errors[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore", nonparam.NonparamWarning)
    ratios = {
        n: {name: error_ratio(truth, n, runs) for name, truth in TRUTHS.items()}
        for n in (100, 200, 500, 2000, 10_000)
    }
    print(pd.DataFrame(ratios).round(2))


if __name__ == "__main__":
    main()
