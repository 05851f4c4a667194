"""A seeded simulation of each family's 95% bands, its quantiles, and the size of its tests at 5%.

The model is ``y ~ s(a) + s(b) + z``, in which b and z have no effect. With uneven noise, its
variance grows along a and is four times as large where z is 1.

    python benchmarks/family_coverage.py [--runs 400] [--n 200] [--families nb t]
"""

import argparse

import numpy as np
import pandas as pd
from family_draws import CUTS, LINKS, MGCV, draw
from scipy.special import expit

import nonparam

GRID = pd.DataFrame({"a": np.linspace(0.02, 0.98, 50), "b": 0.5, "z": 0.0})
MEANS = {
    "nb": lambda eta: np.exp(eta + 1),
    "beta": expit,
    "t": lambda eta: eta,
    "ordinal": lambda eta: 1 + expit(eta[:, None] - CUTS).sum(axis=1),
}


def simulate(family, is_uneven, n, rng):
    a, b = rng.uniform(size=(2, n))
    z = 1.0 * (rng.uniform(size=n) < 0.2)
    noise = (0.2 + a) * (1 + 3 * z) if is_uneven else 1.0
    return pd.DataFrame({"a": a, "b": b, "z": z, "y": draw(family, np.sin(6 * a), rng, noise, 0.4)})


def one_run(family, is_uneven, n, run):
    rng = np.random.default_rng([n, run])
    data, new = (simulate(family, is_uneven, n, rng) for _ in range(2))
    fit = nonparam.fit("y ~ s(a) + s(b) + z", data, family=family, link=LINKS.get(family))
    truth = MEANS.get(family, np.exp)(np.sin(6 * GRID.a.to_numpy()))
    point, whole = (fit.interval(GRID, kind=kind) for kind in ("confidence", "simultaneous"))
    covered = ((point.lower <= truth) & (truth <= point.upper)).to_numpy()
    ahead, tables = fit.interval(new, kind="prediction"), fit.summary().tables
    return {
        **dict(enumerate(covered.reshape(5, -1).mean(axis=1))),
        "pointwise": covered.mean(),
        "simultaneous": ((whole.lower <= truth) & (truth <= whole.upper)).all(),
        "prediction": new.y.between(ahead.lower, ahead.upper).mean(),
        "under 0.9": (new.y <= fit.quantile(0.9, new)[0.9]).mean(),
        "size of z": tables["coefficients"].iloc[-1, -1] < 0.05,
        "size of s(b)": tables["smooth_terms"].iloc[-1, -1] < 0.05,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--n", type=int, default=200)
    parser.add_argument("--families", nargs="+", default=list(MGCV))
    options = parser.parse_args()
    found = {}
    for family in options.families:
        for is_uneven in (False, True)[: 1 + (family != "ordinal")]:
            runs = [one_run(family, is_uneven, options.n, run) for run in range(options.runs)]
            means = pd.DataFrame(runs).mean()
            means["worst fifth"] = means.iloc[:5].min()
            found[family, "uneven" if is_uneven else "even"] = 100 * means.iloc[5:]
    print(pd.DataFrame(found).T.round(1).to_string())


if __name__ == "__main__":
    main()
