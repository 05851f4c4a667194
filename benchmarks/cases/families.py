"""Two smooths of a response whose family has parameters of its own."""

from functools import partial

import numpy as np
import pandas as pd
from family_draws import LINKS, MGCV, draw
from harness import Case

import nonparam

FORMULA = "y ~ s(a) + s(b)"
SMOOTHS = 'y ~ s(a, bs = "cr") + s(b, bs = "cr")'
GAMRS = {"nb": "nb", "tweedie": "tw", "t": "scat"}


def responses(family, n):
    rng = np.random.default_rng(n)
    a, b = rng.uniform(size=(2, n))
    return pd.DataFrame({"a": a, "b": b, "y": draw(family, np.sin(6 * a) + b**2, rng, tail=0.4)})


def ours(family, data):
    return nonparam.fit(FORMULA, data, family=family, link=LINKS.get(family))


def with_gamrs(family, method, data):
    from gamrs import Gam

    return Gam(family=GAMRS[family], method=method).fit(data[["a", "b"]], data.y)


def cases():
    for family in MGCV:
        data, fit = partial(responses, family), partial(ours, family)
        name = f"{family}, two smooths"
        if family in GAMRS:
            peers = {
                "R bam": f"bam({SMOOTHS}, {MGCV[family]}, d, discrete = TRUE)",
                "gamrs": partial(with_gamrs, family, "REML"),
                "gamrs fREML": partial(with_gamrs, family, "fREML"),
            }
            yield Case(name, 20_000, data, fit, peers, target=5, r_setup="library(mgcv)")
        yield Case(name, 10**6, data, fit)
