"""A seeded simulation of Cox models and of models of location and scale.

It gives how often 95% bands cover and 5% tests reject a true null, and counts the fits that fail
among random hard cases.

Usage: python benchmarks/survival_accuracy.py [--runs 400] [--n 100 500] [--hard 1000]
"""

import argparse
import warnings
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

import nonparam

GRID = np.linspace(0.03, 0.97, 25)
NOISES = {  # each has a scale of 1, and then the family that is fitted
    "normal": (lambda rng, n: rng.standard_normal(n), "gaussian"),
    "t on 5 df, as Gaussian": (lambda rng, n: rng.standard_t(5, n) * 0.6**0.5, "gaussian"),
    "t on 5 df": (lambda rng, n: rng.standard_t(5, n), "t"),
    "gamma": (None, "gamma"),
}


def curve(x):
    return np.sin(2 * np.pi * x)


def spread(x):
    return np.exp(np.sin(4 * x) - 1.5)


def covered(band, truth):
    return np.asarray((band["lower"] <= truth) & (truth <= band["upper"]))


def rejects(table, label):
    return table.loc[label].iloc[-1] < 0.05


def cox_run(design, rng, n):
    x, z, u = rng.uniform(size=(3, n))
    life = rng.exponential(np.exp(-curve(x)))
    end = rng.exponential(0.3 if design == "75% censored" else 3, n)
    time = np.minimum(life, end)
    time = np.ceil(10 * time) / 10 if design == "tied times" else time
    data = {"x": x, "z": z, "u": u, "time": time, "status": life < end}
    fit = nonparam.fit("Surv(time, status) ~ s(x) + s(z) + u", data)
    ratios = partial(fit.contrast, {"x": GRID}, {"x": 0.51}, type="ratio")
    truth, tables = np.exp(curve(GRID) - curve(0.51)), fit.summary().tables
    survival = fit.survival(0.3, {"x": GRID, "z": 0.5, "u": 0.5}, level=0.95)
    return {
        "hazard ratio": covered(ratios(), truth).mean(),
        "simultaneous": covered(ratios(kind="simultaneous"), truth).all(),
        "survival": covered(survival, np.exp(-0.3 * np.exp(curve(GRID)))[:, None]).mean(),
        "size, smooth": rejects(tables["smooth_terms"], "s(z)"),
        "size, linear": rejects(tables["coefficients"], "u"),
        "size, proportional": rejects(tables["proportional_hazards"], "All terms"),
    }


def scale_run(design, rng, n):
    noise, family = NOISES[design]

    def draw(x):
        if noise:
            return curve(x) + spread(x) * noise(rng, len(x))
        return np.exp(curve(x)) * rng.gamma(spread(x) ** -2, spread(x) ** 2)

    x, z = rng.uniform(size=(2, n))
    options = {"scale": "~ s(x) + s(z)", "family": family, "link": None if noise else "log"}
    fit = nonparam.fit("y ~ s(x) + s(z)", {"x": x, "z": z, "y": draw(x)}, **options)
    new, tables = {"x": GRID, "z": rng.uniform(size=len(GRID))}, fit.summary().tables
    return {
        "mean": covered(fit.interval(new, type="link"), curve(GRID)).mean(),
        "scale": covered(fit.scale.interval(new), spread(GRID)).mean(),
        "prediction": covered(fit.interval(new, kind="prediction"), draw(GRID)).mean(),
        "size, mean": rejects(tables["smooth_terms"], "s(z)"),
        "size, scale": rejects(tables["scale_smooth_terms"], "s(z)"),
    }


def hard_case(kind, rng):
    """Give the arguments of a fit: few rows, skewed or tied predictors, and strong effects."""
    n = int(rng.choice([40, 80, 200, 500]))
    x, z = rng.uniform(size=(2, n))
    eta = rng.choice([0, 1, 3]) * np.sin(rng.uniform(1, 10) * x) + rng.choice([0, 2]) * z
    log_scale = rng.choice([0, 1, 2]) * np.sin(rng.uniform(1, 6) * x) - 1.5
    data = {"x": [x, np.exp(4 * x), x.round(1)][rng.integers(3)], "z": z}
    options = {"data": data, "criterion": [None, "reml"][rng.integers(2)]}
    if kind == "Cox":
        life = rng.exponential(np.exp(-eta))
        end = rng.exponential(np.median(life) * rng.choice([1, 10]), n)
        time = np.minimum(life, end)
        data |= {"time": np.log(time).round(rng.choice([0, 8])), "status": life < end}
        return {"formula": "Surv(time, status) ~ s(x) + s(z)", **options}
    data["y"] = eta + np.exp(log_scale) * rng.standard_t(rng.choice([3, 100]), n)
    if kind == "gamma":
        data["y"] = np.exp(eta) * rng.gamma(np.exp(-2 * log_scale), np.exp(2 * log_scale))
        options["link"] = "log"
    return {"formula": "y ~ s(x) + s(z)", "scale": "~ s(x)", "family": kind, **options}


def outcome(arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            nonparam.fit(**arguments)
        except (nonparam.NonparamError, nonparam.NonparamWarning) as trouble:
            return " ".join(str(trouble).split()[:5])
    return "converged"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--n", type=int, nargs="*", default=[100, 500])
    parser.add_argument("--hard", type=int, default=1000)
    options = parser.parse_args()
    for run, designs in (
        (cox_run, ("25% censored", "75% censored", "tied times")),
        (scale_run, NOISES),
    ):
        table = {
            (design, n): pd.DataFrame(
                run(design, np.random.default_rng([n, seed]), n) for seed in range(options.runs)
            ).mean()
            for design in designs
            for n in options.n
        }
        print((100 * pd.DataFrame(table).T).round(1).to_string(), end="\n\n", flush=True)
    for kind in ("Cox", "gaussian", "t", "gamma"):
        cases = (hard_case(kind, np.random.default_rng(seed)) for seed in range(options.hard))
        print(kind, dict(Counter(map(outcome, cases))), flush=True)


if __name__ == "__main__":
    main()
