"""A seeded simulation of how often the 95% bands cover, and how often the tests reject.

Usage: python benchmarks/band_coverage.py [--runs 100] [--n 200 2000] [--terms s loess] [--alone]
"""

import argparse
import io
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from harness import run_r

import nonparam

CURVES = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "bump": lambda x: 2 * x + 2 * np.exp(-64 * (x - 0.5) ** 2),
    "bend": lambda x: 2 / (1 + np.exp(-20 * (x - 0.4))),
    "chirp": lambda x: np.sin(10 * x**2),
    "corner": lambda x: 2 * np.tanh(12 * x),  # which bends where growing noise is low
}
SPREADS = {
    "even": lambda x: np.full_like(x, 0.3),
    "growing": lambda x: 0.1 + 0.5 * x,
    "hump": lambda x: 0.15 + 0.45 * np.exp(-25 * (x - 0.5) ** 2),
    "heavy": lambda x: np.full_like(x, 0.3),
    "outliers": lambda x: np.full_like(x, 0.2),
    "skewed x": lambda x: np.full_like(x, 0.3),
}
DESIGNS = [
    *product(list(CURVES)[:4], list(SPREADS)[:4]),
    *product(("sine", "bump"), ("outliers", "skewed x")),
    ("corner", "growing"),
]
TERMS = {"s": None, "locpoly": None, "ksmooth": None, "loess": "loocv"}
GRID = (np.arange(50) + 0.5) / 50
PEERS = """
library(mgcv)
new <- data.frame(x = ((1:50 - 0.5) / 50)^power)
for (part in split(d, d$run)) {
  a <- predict(gam(y ~ s(x), data = part, method = "REML"), new, se.fit = TRUE)
  b <- predict(loess(y ~ x, part, surface = "direct"), new, se = TRUE)
  cat(a$fit, a$se.fit, b$fit, b$se.fit, "\\n")
}
"""


def power_of(noise):
    """Give the power of a uniform variable that x is. The grid is at the same quantiles."""
    return 3 if noise == "skewed x" else 1


def observe(rng, curve, noise, x):
    errors = rng.standard_t(4, len(x)) / 2**0.5 if noise == "heavy" else rng.normal(size=len(x))
    if noise == "outliers":
        errors *= np.where(rng.uniform(size=len(x)) < 0.05, 6, 1)
    return curve(x) + SPREADS[noise](x) * errors


def samples(curve, noise, n, runs):
    for run in range(runs):
        rng = np.random.default_rng([n, run, list(SPREADS).index(noise)])
        x, grid = rng.uniform(size=n) ** power_of(noise), GRID ** power_of(noise)
        yield {"x": x, "y": observe(rng, curve, noise, x)}, observe(rng, curve, noise, grid)


def pointwise(covered, widths):
    by_fifth = np.reshape(covered, (-1, 5, 10)).mean(axis=(0, 2))
    return {"pointwise": by_fifth.mean(), "worst fifth": by_fifth.min(), "width": np.mean(widths)}


def ours(term, name, noise, n, runs):
    curve, grid, results = CURVES[name], GRID ** power_of(noise), []
    truth, slope = curve(grid), (curve(grid + 1e-6) - curve(grid - 1e-6)) / 2e-6
    warnings.simplefilter("ignore", nonparam.NonparamWarning)
    for data, future in samples(curve, noise, n, runs):
        fit = nonparam.fit(f"y ~ {term}(x)", data, criterion=TERMS[term])
        bands = [
            (fit.interval(grid), truth),
            (fit.interval(grid, deriv=1), slope),
            (fit.interval(grid, kind="simultaneous"), truth),
            (fit.interval(grid, kind="prediction"), future),
        ]
        inside = [(band.lower <= value) & (value <= band.upper) for band, value in bands]
        results.append([*inside, bands[0][0].upper - bands[0][0].lower])
    covered, slopes, whole, futures, widths = np.swapaxes(results, 0, 1)
    return pointwise(covered, widths) | {
        "derivative": slopes.mean(),
        "simultaneous": whole.all(axis=1).mean(),
        "prediction": futures.mean(),
    }


def peers(name, noise, n, runs):
    data = samples(CURVES[name], noise, n, runs)
    frame = pd.concat(pd.DataFrame({**columns, "run": i}) for i, (columns, _) in enumerate(data))
    code, truth = f"power <- {power_of(noise)}{PEERS}", CURVES[name](GRID ** power_of(noise))
    output = np.loadtxt(io.StringIO(run_r(code, frame))).reshape(runs, 2, 2, -1)
    return {
        peer: pointwise(np.abs(fit - truth) <= 1.96 * se, 2 * 1.96 * se)
        for peer, (fit, se) in zip(("R mgcv", "R loess"), np.moveaxis(output, 0, 2), strict=True)
    }


def scenario(job):
    terms, with_peers, name, noise, n, runs = job
    results = {term: ours(term, name, noise, n, runs) for term in terms}
    results |= peers(name, noise, n, runs) if with_peers else {}
    return [{"n": n, "smoother": k, "curve": name, "noise": noise, **v} for k, v in results.items()]


def rejections(job):
    warnings.simplefilter("ignore", nonparam.NonparamWarning)
    noise, n, runs = job
    rates = {"n": n, "noise": noise}
    for row, (null, curve) in enumerate({"constant": np.zeros_like, "line": lambda x: x}.items()):
        fits = (nonparam.fit("y ~ s(x, df=4)", data) for data, _ in samples(curve, noise, n, runs))
        p_values = [fit.summary().tables["tests"]["p-value"].iloc[row] for fit in fits]
        rates[null] = np.mean(np.less(p_values, 0.05))
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each design; half above n = 500")
    parser.add_argument("--n", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--terms", nargs="*", default=list(TERMS))
    parser.add_argument("--alone", action="store_true", help="skip R")
    parser.add_argument("--each", action="store_true", help="also show each curve and noise")
    options = parser.parse_args()
    sizes = [(n, options.runs if n <= 500 else options.runs // 2) for n in options.n]
    designs = [(curve, noise, *size) for (curve, noise), size in product(DESIGNS, sizes)]
    with ProcessPoolExecutor() as pool:
        done = pool.map(scenario, [(options.terms, not options.alone, *d) for d in designs])
        table = pd.DataFrame([row for rows in done for row in rows])
        tests = pd.DataFrame(pool.map(rejections, product(SPREADS, options.n, [10 * options.runs])))
    table = table.set_index(["n", "smoother", "curve", "noise"]).sort_index()
    if not options.alone:
        table["width"] /= (
            table["width"]
            .xs("R mgcv", level="smoother")
            .reindex(table.index.droplevel("smoother"))
            .to_numpy()
        )
    if options.each:
        print(table.round(3).to_string(), end="\n\n")
    for title, how in {"Mean": "mean", "Lowest": "min", "Highest": "max"}.items():
        print(f"{title} over the designs" + " (width as a share of mgcv's)" * (not options.alone))
        print(table.groupby(["n", "smoother"]).agg(how).round(3).to_string(), end="\n\n")
    print("Rejections of a true null at 5%")
    print(tests.set_index(["n", "noise"]).sort_index().round(3).to_string())


if __name__ == "__main__":
    main()
