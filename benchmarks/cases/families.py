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
        peers = {"R bam": f"bam({SMOOTHS}, {MGCV[family]}, d, discrete = TRUE)"}
        if family in GAMRS:
            peers["gamrs"] = partial(with_gamrs, family, "REML")
            peers["gamrs fREML"] = partial(with_gamrs, family, "fREML")
        target = 5 if family in GAMRS else None
        yield Case(
            f"{family}, two smooths", 20_000, data, fit, peers, target, None, "library(mgcv)"
        )
        yield Case(f"{family}, two smooths", 10**6, data, fit)
