"""Interactions, adaptive splines, selection, shapes and thin plates of three predictors."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Case

import nonparam

FOUR = "s(a) + s(b) + s(c) + s(e)"
FOUR_IN_R = " + ".join(f's({x}, bs = "cr")' for x in "abce")
# Terms whose bases have one size here and in mgcv. They carry the target.
EQUAL = {
    "ti()": 's(a, bs="cr", k=10) + s(b, bs="cr", k=10) + ti(a, b, k=5)',
    "cyclic te()": 'te(a, b, bs=c("cc", "cr"), k=8)',
    "adaptive": 's(c, bs="ad", k=40)',
    "thin plate of three": "s(a, b, c, k=110)",
}
# Left to itself ours grows with the rows, to several times mgcv's size. These are only reported.
DEFAULT = {
    "ti()": 's(a, bs="cr") + s(b, bs="cr") + ti(a, b)',
    "cyclic te()": 'te(a, b, bs=c("cc", "cr"))',
    "adaptive": 's(c, bs="ad")',
    "thin plate of three": "s(a, b, c)",
}


def term_data(n):
    """Simulate an interaction of a and b, a sharp peak in c, a convex trend and an idle e."""
    rng = np.random.default_rng(n)
    a, b, c, e = rng.uniform(size=(4, n))
    mean = (1 + b) * np.sin(2 * np.pi * a) + 3 * b**2 + 2 * np.exp(-100 * (c - 0.4) ** 2)
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "e": e, "y": mean + rng.standard_normal(n)})
    return frame.assign(event=rng.binomial(1, 1 / (1 + np.exp(1.5 - mean))))


def fitted(formula, frame, **options):
    return nonparam.fit(formula, frame, **options).fitted


def case(name, n, ours, peers, target=2):
    return Case(name, n, term_data, ours, peers, target, r_setup="library(mgcv)")


def bam(formula, family, more=""):
    return {"bam": f"bam({formula}, {family}, d, discrete = TRUE{more})"}


def cases():
    for n in (1000, 20_000):
        for y, family in (("y", "gaussian"), ("event", "binomial")):
            for size, table, target in (("equal k", EQUAL, 2), ("default k", DEFAULT, None)):
                for name, terms in table.items():
                    job = partial(fitted, f"{y} ~ {terms}", family=family)
                    peers = bam(f"{y} ~ {terms}", family)
                    yield case(f"{name}, {size}, {family}", n, job, peers, target)
            job = partial(fitted, f"{y} ~ {FOUR}", family=family, select=True)
            peers = bam(f"{y} ~ {FOUR_IN_R}", family, ", select = TRUE")
            yield case(f"select, {family}", n, job, peers)
        job = partial(fitted, "y ~ s(b, shape='convex')")
        yield case("convex", n, job, {"scasm": 'scasm(y ~ s(b, bs = "sc", xt = "c+"), data = d)'})
