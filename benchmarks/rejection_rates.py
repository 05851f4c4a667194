"""A seeded simulation of the size and the power of the tests of an additive model, at 5%.

The model is ``y ~ s(a) + s(b) + s(c) + z``. Under the null hypotheses z and b have no effect, and
c's is a line. ``anova`` of one fit gives the summary's p-values, so it is not run.

    python benchmarks/rejection_rates.py [--runs 400] [--n 200]
"""

import argparse
import io
import warnings

import numpy as np
import pandas as pd
from harness import run_r

import nonparam

FORMULA, LINE = "y ~ s(a) + s(b) + s(c) + z", "y ~ s(a) + s(b) + c + z"
TESTS = ["coefficient", "smooth term", "curve against line"]
FAMILIES = {"overdispersed": "poisson", "binary": "binomial"}
MGCV = f"""suppressMessages(library(mgcv))
for (part in split(d, d$run)) {{
  tables <- summary(gam({FORMULA}, data = part, method = "REML"))
  cat(tables$p.pv["z"], tables$s.pv[2], "\\n")
}}"""


def simulate(noise, n, run, effect=0.0):
    rng = np.random.default_rng([n, run])
    a, b, c = rng.uniform(size=(3, n))
    z = 1.0 * (rng.uniform(size=n) < 0.2)
    eta = np.sin(6 * a) + c + effect * (z + 0.7 * np.sin(6 * b) + 0.8 * np.cos(6 * c)) / n**0.5
    errors = rng.standard_normal(n)
    y = {
        "uneven": lambda: eta + errors * (1 + 2 * z) * (0.2 + 0.6 * b),
        "overdispersed": lambda: rng.negative_binomial(3, 3 / (3 + np.exp(eta + 1))),
        "binary": lambda: rng.binomial(1, 1 / (1 + np.exp(0.5 - eta))),
    }.get(noise, lambda: eta + 0.5 * errors)()
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "z": z, "y": y, "run": run})
    return frame.sample(frac=1, replace=True, random_state=run) if noise == "copies" else frame


def p_values(frame, family):
    fit, line = (nonparam.fit(formula, frame, family=family) for formula in (FORMULA, LINE))
    tables = fit.summary().tables
    nested = nonparam.anova(line, fit).tables["anova"]
    return (
        tables["coefficients"].iloc[1, -1],
        tables["smooth_terms"].iloc[1, -1],
        nested.iloc[1, -1],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--n", type=int, default=200)
    options = parser.parse_args()
    warnings.simplefilter("ignore", nonparam.NonparamWarning)
    runs, found = range(options.runs), {}
    for noise in ("even", "uneven", "overdispersed", "binary", "copies"):
        family = FAMILIES.get(noise, "gaussian")
        found[f"size, {noise}"] = [p_values(simulate(noise, options.n, k), family) for k in runs]
    frames = [simulate("even", options.n, run, effect=3.0) for run in runs]
    found["power, even"] = [p_values(frame, "gaussian") for frame in frames]
    found["power of mgcv"] = np.loadtxt(io.StringIO(run_r(MGCV, pd.concat(frames))))
    rates = {name: pd.Series(np.mean(np.less(p, 0.05), axis=0)) for name, p in found.items()}
    print(pd.DataFrame(rates).T.set_axis(TESTS, axis=1).round(3))


if __name__ == "__main__":
    main()
