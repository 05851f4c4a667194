"""Adaptive splines, interactions, selection, shapes and thin plates of three predictors.

On simulated data, gives the squared error beside mgcv's, the coverage of 95% bands, and the size
of the 5% tests of terms that have no effect.

Usage: python benchmarks/term_accuracy.py [RUNS]
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import RSCRIPT, run_r

import nonparam

ADAPTIVE = 's(x, bs="ad")'
INTERACTION = "s(x) + s(z) + ti(x, z)"
THREE = "s(x) + s(z) + s(u)"


class Design(NamedTuple):
    """Terms, the true mean as a function of a frame, and the noise. `idle` is a term to test."""

    terms: str
    mean: object
    sd: float
    select: bool = False
    idle: str = ""


DESIGNS = {
    # Donoho and Johnstone's (1994).
    "Doppler": Design(
        ADAPTIVE, lambda d: np.sqrt(d.x * (1 - d.x)) * np.sin(2.1 * np.pi / (d.x + 0.05)), 0.1
    ),
    "step": Design(ADAPTIVE, lambda d: 1.0 * (d.x > 0.25 + d.u[0] / 2), 0.2),  # at a random place
    "peak": Design(ADAPTIVE, lambda d: d.x + 2 * np.exp(-((16 * d.x - 8) ** 2)), 0.3),
    "idle adaptive": Design(f"{ADAPTIVE} + z", lambda d: d.z, 0.3, idle="s(x"),
    "interaction": Design(INTERACTION, lambda d: np.sin(5 * d.x + 3 * d.z), 0.3),
    "no interaction": Design(INTERACTION, lambda d: np.sin(6 * d.x) + d.z**2, 0.3, idle="ti("),
    "selection": Design(THREE, lambda d: np.sin(6 * d.x) + d.z, 0.3, select=True, idle="s(u"),
    "solid": Design("s(x, z, u)", lambda d: np.sin(4 * d.x + 2 * d.z) * np.cos(3 * d.u), 0.3),
    "convex": Design('s(x, shape="convex")', lambda d: np.exp(4 * d.x - 3), 0.3),
}


def simulate(design, n, seed):
    rng = np.random.default_rng([n, seed])
    frame = pd.DataFrame(rng.uniform(size=(n, 3)), columns=list("xzu"))
    truth = design.mean(frame)
    return frame.assign(truth=truth, y=truth + rng.normal(0, design.sd, n), run=seed)


def mgcv_error(design, frames):
    """Give the mean squared error of gam by REML, or of scasm for a shape."""
    call = f'gam(y ~ {design.terms}, data = r, method = "REML", select = {str(design.select)[0]})'
    if "shape" in design.terms:
        call = 'scasm(y ~ s(x, bs = "sc", xt = "c+"), data = r)'
    code = f"""suppressMessages(library(mgcv))
    cat(mean(sapply(split(d, d$run), function(r) mean((fitted({call}) - r$truth)^2))))"""
    return float(run_r(code, pd.concat(frames)))


def score(design, n, runs):
    frames, errors, covered, rejected = [simulate(design, n, s) for s in range(runs)], [], [], []
    for frame in frames:
        fit = nonparam.fit(f"y ~ {design.terms}", frame, select=design.select)
        band = fit.interval()
        errors.append(np.mean((band.fit - frame.truth) ** 2))
        covered.append(frame.truth.between(band.lower, band.upper).mean())
        if design.idle:
            table = fit.summary().tables["smooth_terms"]
            rejected.append(table[table.index.str.startswith(design.idle)].iloc[0, -1] < 0.05)
    compared = min(runs, 12)  # mgcv takes most of the time
    theirs = mgcv_error(design, frames[:compared]) if RSCRIPT else np.nan
    return {
        "error / mgcv's": np.mean(errors[:compared]) / theirs,
        "coverage": np.mean(covered),
        "size": np.mean(rejected) if rejected else np.nan,
    }


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for name, design in DESIGNS.items():
        for n in (200, 1000):
            found = score(design, n, runs if design.idle else runs // 8)
            figures = (f"{key} {value:.3f}" for key, value in found.items() if np.isfinite(value))
            print(f"{name:16}{n:5}", *figures, sep="   ", flush=True)
