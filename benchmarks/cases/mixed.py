"""Random effects, and a fixed factor of many levels."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Case

import nonparam

R_SETUP = "library(lme4); library(mgcv); d$g <- factor(d$g)"
SMOOTHS = "s(a) + s(b) + (1 | g)"
BASES = "ns(a, 9) + ns(b, 9) + (1 | g)"  # as large as mgcv's default


def grouped_data(n, rows_a_level):
    """Simulate two curves and an intercept for each of groups that differ in size."""
    rng, levels = np.random.default_rng(n), n // rows_a_level
    (a, b), g = rng.uniform(size=(2, n)), rng.integers(levels, size=n)
    mean = np.sin(2 * np.pi * a) + np.exp(b) - 1 + rng.normal(0, 0.5, levels)[g]
    y, count = mean + rng.standard_normal(n), rng.poisson(np.exp(mean))
    return pd.DataFrame({"a": a, "b": b, "g": g, "y": y, "count": count})


def curves_data(n):
    """Simulate 60 subjects, whose curves depart smoothly from a common one."""
    rng = np.random.default_rng(n)
    a, g = rng.uniform(size=n), np.arange(n) % 60
    own = rng.normal(0, [0.5, 0.4, 0.3, 0.15], (60, 4))[g] * np.cos(np.pi * np.outer(a, range(4)))
    y = np.sin(2 * np.pi * a) + own.sum(axis=1) + 0.3 * rng.standard_normal(n)
    return pd.DataFrame({"a": a, "g": g, "y": y})


def fitted(formula, family, frame):
    return nonparam.fit(formula, frame, family=family).fitted


def gamrs(frame):
    from gamrs import CrTerm, Gam, ReTerm

    return Gam(terms=[CrTerm("a"), CrTerm("b"), ReTerm("g")]).fit(frame[list("abg")], frame.y)


def cases():
    small, large = (partial(grouped_data, rows_a_level=rows) for rows in (20, 10))
    name, gaussian = "two s(), random intercepts", partial(fitted, f"y ~ {SMOOTHS}", "gaussian")
    lmer = {"lmer": f"lmer(y ~ {BASES}, d)"}
    yield Case(name, 20_000, small, gaussian, lmer | {"gamrs": gamrs}, 10, r_setup=R_SETUP)
    poisson = partial(fitted, f"count ~ {SMOOTHS}", "poisson")
    glmer = {"glmer": f"glmer(count ~ {BASES}, d, poisson, nAGQ = 0)"}
    yield Case(f"{name}, Poisson", 20_000, small, poisson, glmer, 5, r_setup=R_SETUP)
    yield Case(name, 1_000_000, large, gaussian, lmer, 20, r_setup=R_SETUP)

    curves = 'y ~ s(a) + s(a, g, bs = "fs")'
    ours, bam = partial(fitted, curves, "gaussian"), f"bam({curves}, data = d, discrete = TRUE)"
    yield Case("60 level curves", 3000, curves_data, ours, {"bam": bam}, 10, r_setup=R_SETUP)
    fixed = partial(fitted, "y ~ s(a) + factor(g)", "gaussian")
    yield Case("s() and a fixed factor of 3,000 levels", 30_000, large, fixed)
