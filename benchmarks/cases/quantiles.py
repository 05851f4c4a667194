"""Quantile curves, beside qgam and quantreg."""

from harness import Case, curve_data, surface_data

import nonparam

CHART = [0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]


def ours(formula, quantile):
    return lambda frame: nonparam.fit(formula, frame, quantile=quantile).fitted


def cases():
    one, qgam = ours("y ~ s(x)", 0.9), "capture.output(qgam(y ~ s(x), d, qu = 0.9))"
    name = "s(x), quantile 0.9"
    yield Case(name, 20_000, curve_data, one, {"qgam": qgam}, 20, r_setup="library(qgam)")
    yield Case(name, 1_000_000, curve_data, one)
    yield Case("s(x), seven quantiles", 20_000, curve_data, ours("y ~ s(x)", CHART))
    line, rq = "y ~ x + z + u", {"rq": 'rq(y ~ x + z + u, 0.9, d, method = "fn")'}
    name = "linear, quantile 0.9"
    yield Case(name, 100_000, surface_data, ours(line, 0.9), rq, r_setup="library(quantreg)")
