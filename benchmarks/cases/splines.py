"""The smoothing spline, and what is done with a fit."""

from functools import partial

import numpy as np
from harness import SHAPES, Case, arrays, curve_data
from scatter_smooth import SplineSmoother

import nonparam
from nonparam import r

SIZES = (200, 10**4, 10**6)


def ours(term, data, **options):
    return nonparam.fit(f"y ~ {term}", data, **options).fitted


def scatter_smooth(data, df=None):
    x, y = data.x.to_numpy(), data.y.to_numpy()
    spline = SplineSmoother(x, df=df)
    if df is None:
        spline.solve_gcv(y)
    else:
        spline.smooth(y)
    return spline.predict(x)


def in_r(options=""):
    return f"fitted(smooth.spline(x, y{options}))"


def fits():
    for n, by_df, by_gcv, every in zip(SIZES, (1, 2, 5), (1, 10, 50), (1, 4, 4), strict=True):
        peers = {"R": in_r(", df = 8"), "scatter-smooth": partial(scatter_smooth, df=8)}
        yield Case("s(x, df=8)", n, curve_data, partial(ours, "s(x, df=8)"), peers, by_df)
        peers = {"R": in_r(), "scatter-smooth": scatter_smooth}
        yield Case("s(x)", n, curve_data, partial(ours, "s(x)"), peers, by_gcv)
        term, peers = "s(x, all_knots=True)", {"R": in_r(", all.knots = TRUE")}
        yield Case(term, n, curve_data, partial(ours, term), peers, every)
        peers, target = {"R": "smooth.spline(x, y)"}, 1 if n == 200 else 2
        yield Case(
            "r.smooth_spline",
            n,
            curve_data,
            lambda d: r.smooth_spline(d.x, d.y),
            peers,
            target,
            arrays,
        )
    for shape in SHAPES[1:]:
        data, peers = partial(curve_data, shape=shape), {"R": in_r(", df = 8")}
        peers["scatter-smooth"] = partial(scatter_smooth, df=8)
        yield Case(f"s(x, df=8), {shape}", 10**6, data, partial(ours, "s(x, df=8)"), peers, 2)
    for name, option, options in [
        ("weights", ", w", {"weights": "w"}),
        ("leave-one-out", ", cv = TRUE", {"criterion": "loocv"}),
    ]:
        job = partial(ours, "s(x)", **options)
        yield Case(f"s(x), {name}", 10**4, curve_data, job, {"R": in_r(option)}, 2)


def uses():
    """mgcv is the peer that gives a spline's standard errors and summary."""
    gam = 'library(mgcv); m <- bam(y ~ s(x, bs = "cr", k = 20), data = d, discrete = TRUE)'
    for n in SIZES:
        x, target = np.random.default_rng(0).uniform(0, 10, n), 1 if n == 200 else 2
        fitted = partial(nonparam.fit, "y ~ s(x)")
        yield Case(
            "predict", n, curve_data, lambda fit, x=x: fit.predict(x), {"R": "predict(m, x)"},
            target, fitted, "m <- smooth.spline(x, y)",
        )  # fmt: skip
        # A fit keeps what it has computed, so these time the fit as well.
        for name, job, in_mgcv in [
            ("interval", lambda d: fitted(d).interval(d), "predict(m, d, se.fit = TRUE)"),  # noqa: B023
            ("summary", lambda d: str(fitted(d).summary()), "capture.output(summary(m))"),  # noqa: B023
        ]:
            yield Case(
                f"s(x) and {name}", n, curve_data, job, {"mgcv": f"{gam}; {in_mgcv}"}, target
            )


def cases():
    yield from fits()
    yield from uses()
