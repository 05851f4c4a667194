"""Kernel regression, loess and lowess."""

from functools import partial

import numpy as np
from harness import SHAPES, Case, arrays, curve_data, surface_data

import nonparam
from nonparam import r


def fit(formula, **options):
    return lambda d: nonparam.fit(formula, d, **options).fitted


def fixed_kernel_reg(names, d):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return KernelReg(d.y, d[names], "c" * len(names), bw=[0.5] * len(names)).fit()


def kernel_reg(d):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return KernelReg(d.y, d.x, "c", reg_type="ll", bw="cv_ls").fit()


def statsmodels_lowess(d):
    from statsmodels.nonparametric.smoothers_lowess import lowess

    return lowess(d.y, d.x, delta=0.01 * np.ptp(d.x))


def fast_lowess(d):
    from fastlowess import Lowess

    model = Lowess(fraction=2 / 3, iterations=3, delta=0.01 * np.ptp(d.x))
    return model.fit(d.x.to_numpy(), d.y.to_numpy())


def fast_loess(d):
    from fastloess import Loess

    model = Loess(fraction=0.75, iterations=0, degree="quadratic")
    return model.fit(d.x.to_numpy(), d.y.to_numpy())


def skmisc_loess(d):
    from skmisc.loess import loess

    return loess(d.x.to_numpy(copy=True), d.y.to_numpy(copy=True)).fit()


def neighbours(d, names=("x",)):
    from sklearn.neighbors import KNeighborsRegressor

    points = d[list(names)].to_numpy()
    return KNeighborsRegressor(30).fit(points, d.y).predict(points)


def r_ksmooth(d):
    return r.ksmooth(d.x, d.y, "normal", 0.5, n_points=401)


def r_lowess(d):
    return r.lowess(d.x, d.y)


def r_loess(d):
    return r.loess("y ~ x", d).fitted


R_KSMOOTH = {"R": 'ksmooth(x, y, "normal", 0.5, n.points = 401)'}
R_KSMOOTH_ALL = {"R": 'ksmooth(x, y, "normal", 0.5, x.points = x)'}
R_DIRECT = {"R": 'loess(y ~ x, d, span = 0.3, surface = "direct")'}
LOWESS = {"R": "lowess(x, y)", "statsmodels": statsmodels_lowess, "fastlowess": fast_lowess}
LOESS = {"R": "loess(y ~ x, d)", "scikit-misc": skmisc_loess, "fastloess": fast_loess}
R_QUICK_LOESS = {"R": 'loess(y ~ x, d, statistics = "none")'}
KSMOOTH, DIRECT = "y ~ ksmooth(x, h=0.5)", "y ~ loess(x, span=0.3)"


def uses():
    """A fit keeps what it has computed, so these time the fit as well."""
    model, in_r = partial(nonparam.fit, DIRECT), R_DIRECT["R"]
    kernel, other = partial(nonparam.fit, KSMOOTH), R_KSMOOTH_ALL["R"]
    for name, job, peer in [
        ("loess and predict", lambda d: model(d).predict(d), f"predict({in_r}, d)"),
        ("loess and interval", lambda d: model(d).interval(d), f"predict({in_r}, d, se = TRUE)"),
        (
            "loess and summary",
            lambda d: str(model(d).summary()),
            f"capture.output(summary({in_r}))",
        ),
        (
            "compare loess and ksmooth",
            lambda d: str(nonparam.compare(model(d), kernel(d))),
            f"{in_r}; {other}",
        ),
    ]:
        for n, target in ((200, 1), (10**4, 2), (10**6, None)):
            yield Case(name, n, curve_data, job, {"R": peer} if target else {}, target)


def shapes():
    for h in (0.005, 100):
        formula, peer = f"y ~ ksmooth(x, h={h})", f'ksmooth(x, y, "normal", {h}, x.points = x)'
        yield Case(formula, 10**4, curve_data, fit(formula), {"R": peer}, 2)
        yield Case(formula, 10**6, curve_data, fit(formula))
    peer = {"R": 'loess(y ~ x, d, w, span = 0.3, surface = "direct")'}
    yield Case(f"{DIRECT}, weights", 10**4, curve_data, fit(DIRECT, weights="w"), peer, 2)
    for formula, peers, largest in [
        ("y ~ knn(x, z, k=30)", {"scikit-learn": partial(neighbours, names="xz")}, 10**6),
        ("y ~ locpoly(x, z, h=0.5)", {"statsmodels": partial(fixed_kernel_reg, ["x", "z"])}, 10**4),
    ]:
        for n, target in ((200, 1), (10**4, 2), (10**6, 2)):
            rivals = (peers, target) if n <= largest else ()
            yield Case(formula, n, surface_data, fit(formula), *rivals)


def cases():
    for n, target in ((200, 1), (10**4, 10), (10**6, 30)):
        yield Case("r.ksmooth, 401 points", n, curve_data, r_ksmooth, R_KSMOOTH, target, arrays)
    for n, target in ((200, None), (10**4, 50), (10**5, None), (10**6, None)):
        peers = R_KSMOOTH_ALL if n <= 10**4 else {}
        yield Case(KSMOOTH, n, curve_data, fit(KSMOOTH), peers, target)
    for n, target in ((200, 1), (10**4, 100), (10**6, None)):
        yield Case(DIRECT, n, curve_data, fit(DIRECT), R_DIRECT if target else {}, target)
    for n, target, peers in ((200, 1, LOESS), (10**4, 2, LOESS), (10**6, 2, R_QUICK_LOESS)):
        yield Case("r.loess", n, curve_data, r_loess, peers, target)
    for n, target in ((200, 1), (10**4, 2), (300_000, 5)):
        yield Case("r.lowess", n, curve_data, r_lowess, LOWESS, target, arrays)
    for n, target in ((500, 50), (10**4, None), (10**6, None)):
        peers = {"statsmodels": kernel_reg} if target else {}
        yield Case("y ~ locpoly(x)", n, curve_data, fit("y ~ locpoly(x)"), peers, target)
    for n, target in ((200, 1), (10**4, 2), (10**6, 2)):
        formula = "y ~ knn(x, k=30)"
        yield Case(formula, n, curve_data, fit(formula), {"scikit-learn": neighbours}, target)

    formula, peer = (
        "y ~ loess(x, z, span=0.3)",
        'loess(y ~ x + z, d, span = 0.3, surface = "direct")',
    )
    yield Case(formula, 10**4, surface_data, fit(formula), {"R": peer}, 2)
    for n in (10**3, 10**4):
        yield Case("y ~ loess(x, z)", n, surface_data, fit("y ~ loess(x, z)"))
    for shape in SHAPES[1:]:
        data = partial(curve_data, shape=shape)
        yield Case(f"{KSMOOTH}, {shape}", 10**4, data, fit(KSMOOTH), R_KSMOOTH_ALL, 2)
        yield Case(f"r.ksmooth, {shape}", 10**4, data, r_ksmooth, R_KSMOOTH, 2, arrays)
        yield Case(f"r.lowess, {shape}", 10**4, data, r_lowess, LOWESS, 2, arrays)
    yield from shapes()
    yield from uses()
