"""A seeded simulation of additive models, beside mgcv's gam(method = "REML") at its defaults.

It reports our mean squared error over mgcv's, how often the 95% term bands cover the true terms,
and how often the 5% tests reject a term that has no effect.

    python benchmarks/additive_accuracy.py [--runs 40] [--no-r]
"""

import argparse
import io

import numpy as np
import pandas as pd
from harness import run_r

import nonparam

TRUTHS = {
    "smooth": (
        lambda x: 2 * np.sin(np.pi * x),
        lambda x: np.exp(2 * x) / 2,
        lambda x: (0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10) / 3,
    ),
    "gentle": (lambda x: x, lambda x: 2 * (x - 0.4) ** 2, lambda x: np.tanh(4 * x - 2)),
    "wiggly": (
        lambda x: np.sin(12 * np.pi * x),
        lambda x: 2 * np.exp(-(((x - 0.5) / 0.04) ** 2)),
        lambda x: 3 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.25)),
    ),
}
NOISES = {"even": lambda x: 0.6, "uneven": lambda x: 0.15 + 0.9 * x, "binomial": None}
COLUMNS = ("a", "b", "c", "idle")
FORMULA = "y ~ s(a) + s(b) + s(c) + s(idle)"


def simulate(truth, noise, n, run):
    """Draw correlated predictors and a response; give also the true terms, centred."""
    rng = np.random.default_rng([n, run])
    x = 0.8 * rng.uniform(size=(4, n)) + 0.2 * rng.uniform(size=n)
    terms = np.array([f(column) for f, column in zip(TRUTHS[truth], x, strict=False)])
    terms -= terms.mean(axis=1, keepdims=True)
    eta = terms.sum(axis=0)
    if noise == "binomial":
        y = rng.binomial(1, 1 / (1 + np.exp(-eta)))
    else:
        y = eta + NOISES[noise](x[0]) * rng.standard_normal(n)
    return pd.DataFrame(
        {**dict(zip(COLUMNS, x, strict=True)), "eta": eta, "y": y, "run": run}
    ), terms


def ours(frame, terms, family):
    """Give the error, each true term's coverage, and the p-values of the idle term."""
    fit = nonparam.fit(FORMULA, frame, family=family)
    bands = [fit.interval(terms=f"s({name})") for name in COLUMNS[:3]]
    coverage = [np.mean((b.lower <= t) & (t <= b.upper)) for b, t in zip(bands, terms, strict=True)]
    error = np.mean((fit.predict(type="link") - frame.eta) ** 2)
    wald = fit.summary().tables["smooth_terms"].iloc[-1, -1]
    return error, *coverage, wald < 0.05, nonparam.anova(fit).tables["anova"].iloc[-1, -1] < 0.05


def mgcv_error(frames, family):
    code = f"""suppressMessages(library(mgcv))
    for (part in split(d, d$run)) {{
      fit <- gam({FORMULA}, {family}, part, method = "REML")
      cat(mean((predict(fit) - part$eta)^2), "\\n")
    }}"""
    return np.loadtxt(io.StringIO(run_r(code, pd.concat(frames)))).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--no-r", action="store_true", help="leave out mgcv")
    options = parser.parse_args()
    print(
        "truth   noise        n  error/mgcv  coverage: all, a, b, c   false alarms: summary, anova"
    )
    for truth in TRUTHS:
        for noise in NOISES:
            family = "binomial" if noise == "binomial" else "gaussian"
            for n in (1000,) if noise == "binomial" else (200, 1000):
                draws = [simulate(truth, noise, n, run) for run in range(options.runs)]
                error, *coverage, wald, drop = np.mean([ours(*draw, family) for draw in draws], 0)
                ratio = (
                    np.nan if options.no_r else error / mgcv_error([d[0] for d in draws], family)
                )
                shares = " ".join(f"{share:.3f}" for share in (np.mean(coverage), *coverage))
                print(
                    f"{truth:7} {noise:8} {n:5} {ratio:11.3f}  {shares}  {wald:20.3f} {drop:6.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
