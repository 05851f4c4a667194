"""Cox models, and models of location and scale."""

import numpy as np
import pandas as pd
from harness import Case

import nonparam

SMOOTHS = 's(x, bs = "cr", k = 20) + s(z, bs = "cr", k = 20)'


def cohort(n):
    """Simulate times with a hazard that is curved in x and z, of which a third are censored."""
    rng = np.random.default_rng(n)
    x, z = rng.uniform(size=(2, n))
    life, end = rng.exponential(np.exp(-np.sin(6 * x) - z**2)), rng.exponential(2, n)
    time = np.minimum(life, end)
    status = (life < end).astype(int)
    return pd.DataFrame(
        {"x": x, "z": z, "time": time, "day": np.ceil(365 * time), "status": status}
    )


def uneven(n):
    """Simulate a curve in x whose noise follows a curve in z."""
    rng = np.random.default_rng(n)
    x, z = rng.uniform(size=(2, n))
    y = np.sin(6 * x) + np.exp(np.sin(4 * z) - 1) * rng.standard_normal(n)
    return pd.DataFrame({"x": x, "z": z, "y": y})


def cox(formula):
    return lambda frame: nonparam.fit(formula, frame).fitted


def location_scale(frame):
    return nonparam.fit("y ~ s(x)", frame, scale="~ s(z)").scale.fitted


def with_gamrs(frame):
    from gamrs import CrTerm, fit_gaulss

    columns, y = frame[["x", "z"]].to_numpy(), frame.y.to_numpy()
    return fit_gaulss(columns, y, [CrTerm(0, k=20)], [CrTerm(1, k=20)])


def cases():
    for name, time in (("Cox", "time"), ("Cox, tied days", "day")):
        ours = cox(f"Surv({time}, status) ~ s(x) + s(z)")
        peers = {"mgcv": f"gam({time} ~ {SMOOTHS}, cox.ph, d, weights = status)"}
        yield Case(f"{name}, two s()", 20_000, cohort, ours, peers, 20, r_setup="library(mgcv)")
    ours, peers = cox("Surv(day, status) ~ x + z"), {"coxph": "coxph(Surv(day, status) ~ x + z, d)"}
    yield Case("Cox, linear", 20_000, cohort, ours, peers, r_setup="library(survival)")
    yield Case("Cox, two s()", 1_000_000, cohort, cox("Surv(time, status) ~ s(x) + s(z)"))

    gaulss = 'gam(list(y ~ s(x, bs = "cr", k = 20), ~ s(z, bs = "cr", k = 20)), gaulss(), d)'
    peers = {"mgcv": gaulss, "gamrs": with_gamrs}
    name = "location and scale, two s()"
    yield Case(name, 20_000, uneven, location_scale, peers, 4, r_setup="library(mgcv)")
    yield Case(name, 1_000_000, uneven, location_scale)
