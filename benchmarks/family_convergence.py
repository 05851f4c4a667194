"""Fit random hard cases of each family, and ask of any that fails whether mgcv converges.

The cases have few rows, skewed or tied predictors, strong signals, and parameters near their
bounds. A fit fails if it raises an error or warns that it has not converged.

    python benchmarks/family_convergence.py [--cases 1000] [--first 0]
"""

import argparse
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from family_draws import LINKS, MGCV, draw
from harness import run_r

import nonparam

FORMULAS = ("y ~ s(a)", "y ~ s(a) + s(b)", "y ~ s(a) + s(b) + g", "y ~ a + b + g")


def hard_case(number):
    rng = np.random.default_rng(number)
    family, n = list(MGCV)[number % len(MGCV)], rng.choice([30, 60, 150, 400])
    a, b = rng.uniform(size=(2, n))
    b = b if rng.uniform() < 0.7 else 0.9 * a + 0.1 * b
    g = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    curve = rng.choice([np.sin(6 * a), 2.0 * (a > 0.5) - 1, 3 * np.exp(-80 * (a - 0.5) ** 2), a])
    eta = rng.choice([0, 0.5, 1.5, 3]) * (curve + b**2 - 0.5 * g) + rng.uniform(-2.5, 2.5)
    y = draw(family, eta, rng, np.exp(rng.uniform(-5, 2.5)), rng.uniform())
    a = rng.choice([a, np.exp(6 * a), (25 * a).round()])
    if family == "ordinal":
        y = np.unique(y, return_inverse=True)[1] + 1.0
    frame = pd.DataFrame({"a": a, "b": b, "g": np.array(list("uvw"))[g], "y": y})
    formula = str(rng.choice(FORMULAS))
    criterion = "reml" if "s(" in formula and rng.uniform() < 0.3 else None
    return formula, frame, {"family": family, "link": LINKS.get(family), "criterion": criterion}


def outcome(formula, frame, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = nonparam.fit(formula, frame, **options)
            fit.summary()
        except nonparam.NonparamError as error:
            return f"failed: {error}"
    said = " ".join(str(warning.message) for warning in caught)
    if "separation" in said:
        return "separation"
    return f"failed: {said}" if said or not np.isfinite(fit.aic) else "converged"


def mgcv_converges(formula, frame, options):
    code = f"""fit <- gam({formula}, {MGCV[options["family"]]}, d, method = "REML")
    cat(fit$converged && fit$outer.info$conv == "full convergence")"""
    try:
        return run_r("library(mgcv);" + code, frame).strip() == "TRUE"
    except RuntimeError:
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    tally = Counter()
    for number in range(options.first, options.first + options.cases):
        case = hard_case(number)
        if (found := outcome(*case)).startswith("failed"):
            verdict = "only mgcv converges" if mgcv_converges(*case) else "both fail"
            print(number, case[0], case[2], len(case[1]), verdict, found[:90], flush=True)
            found = verdict
        tally[case[2]["family"], found] += 1
    print(pd.Series(tally).unstack(fill_value=0))


if __name__ == "__main__":
    main()
