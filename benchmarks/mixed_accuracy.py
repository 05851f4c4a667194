"""Simulate trials of 30 subjects: how often a placebo is rejected, and how often bands cover.

Usage: python benchmarks/mixed_accuracy.py [RUNS]
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import nonparam

GRID = pd.DataFrame({"t": np.linspace(0.05, 0.95, 19), "arm": 0, "age": 0.5})
# What differs from the plain trial: the formula's random part, and the arguments of `trial`.
DESIGNS = {
    "intercepts": ("(1 | id)", {}),
    "8 subjects": ("(1 | id)", {"subjects": 8}),
    "no differences": ("(1 | id)", {"between": 0}),
    "uneven noise": ("(1 | id)", {"uneven": True}),
    "slopes": ("(t | id)", {"slopes": 1.5}),
    "curves": ('s(t, id, bs="fs", k=6)', {"slopes": 1.0, "bends": 0.6}),
    "Poisson": ("(1 | id)", {"family": "poisson", "between": 0.6}),
    "binary": ("(1 | id)", {"family": "binomial"}),
}


def truth(t):
    return 0.7 + np.sin(2 * np.pi * t)


def trial(rng, subjects=30, between=1.0, slopes=0, bends=0, uneven=False, family="gaussian"):
    """Simulate eight visits a subject. Neither the arm nor the subject's age has any effect."""
    subject = np.repeat(np.arange(subjects), 8)
    t, own = rng.uniform(size=len(subject)), rng.normal(size=(4, subjects))[:, subject]
    eta = truth(t) + between * own[0] + slopes * own[1] * (t - 0.5)
    eta += bends * (own[2] * np.cos(2 * np.pi * t) + own[3] * np.cos(3 * np.pi * t) / 2)
    if family == "gaussian":
        y = eta + rng.normal(size=len(t)) * (0.1 + 1.5 * t if uneven else 0.6)
    else:
        y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(1, special.expit(eta))
    age = rng.uniform(size=subjects)[subject]
    return pd.DataFrame({"id": subject, "arm": subject % 2, "age": age, "t": t, "y": y})


def one_run(rng, random, options):
    family = options.get("family", "gaussian")
    fit = nonparam.fit(f"y ~ s(t) + arm + s(age) + {random}", trial(rng, **options), family=family)
    tables = fit.summary().tables
    band, new = fit.interval(GRID, type="link"), trial(rng, **options).drop(columns="id")[::4]
    limits = fit.interval(new, kind="prediction")
    return (
        tables["coefficients"].loc["arm"].iloc[-1] < 0.05,
        tables["smooth_terms"].loc["s(age)", "p-value"] < 0.05,
        truth(GRID.t).between(band.lower, band.upper).mean(),
        new.y.between(limits.lower, limits.upper).mean(),
        fit.variances["sd"].iloc[0] / (options.get("between", 1) or np.nan),
    )


def main(runs=1000):
    print("| Design | Placebo arm | Placebo curve | Band covers | New row covered | SD / truth |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (random, options) in DESIGNS.items():
        rng = np.random.default_rng(14)
        *shares, ratio = np.mean([one_run(rng, random, options) for _ in range(runs)], axis=0)
        shown = "" if np.isnan(ratio) or name == "slopes" else f"{ratio:.2f}"
        cells = [name, *(f"{share:.1%}" for share in shares), shown]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
