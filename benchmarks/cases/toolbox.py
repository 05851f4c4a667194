"""The smaller functions of `nonparam.r`, and loess of several predictors."""

from functools import partial

from harness import Case, arrays, curve_data, surface_data

from nonparam import r

SIZES = (10**4, 10**6)

# name: (ours, R's)
JOBS = {
    "r.supsmu": (lambda d: r.supsmu(d.x, d.y), "supsmu(x, y)"),
    "r.supsmu, periodic": (
        lambda d: r.supsmu(d.x / 10, d.y, periodic=True, bass=5),
        "supsmu(x / 10, y, periodic = TRUE, bass = 5)",
    ),
    "r.runmed, k=7": (lambda d: r.runmed(d.y, 7), "runmed(y, 7)"),
    "r.runmed, k=101": (lambda d: r.runmed(d.y, 101), "runmed(y, 101)"),
    "r.runmed, k=1001": (lambda d: r.runmed(d.y, 1001), "runmed(y, 1001)"),
    "r.isoreg": (lambda d: r.isoreg(d.x, d.y), "isoreg(x, y)"),
    "r.ecdf": (lambda d: r.ecdf(d.x), "ecdf(x)"),
    "r.ecdf and its values": (lambda d: r.ecdf(d.x)(d.x), "ecdf(x)(x)"),
    "r.kde2d": (lambda d: r.kde2d(d.x, d.y), "MASS::kde2d(x, y)"),
    "r.dpih": (lambda d: r.dpih(d.x), "dpih(x)"),
    "r.loess_smooth": (lambda d: r.loess_smooth(d.x, d.y), "loess.smooth(x, y)"),
    "r.bs": (lambda d: r.bs(d.x, df=8), "bs(x, df = 8)"),
    "r.ns": (lambda d: r.ns(d.x, df=8), "ns(x, df = 8)"),
    "r.poly": (lambda d: r.poly(d.x, 5), "poly(x, 5)"),
}


def cases():
    for name, (ours, peer) in JOBS.items():
        for n in SIZES:
            yield Case(name, n, curve_data, ours, {"R": peer}, 2, arrays)
    yield from loess_cases()


def loess_cases():
    # R's default statistics take time quadratic in n, so the fits alone are timed without them.
    for formula, ours, in_r in [
        ("y ~ x * z", {}, ""),
        ("y ~ x * z * u", {}, ""),
        (
            "y ~ x * z",
            {"parametric": "z", "drop_square": "z"},
            'parametric = "z", drop.square = "z",',
        ),
    ]:
        name = ", ".join([f"r.loess {formula}", *ours])
        peer = {"R": f'loess({formula}, d, {in_r} statistics = "none")'}
        for n in SIZES:
            yield Case(name, n, surface_data, partial(fitted, formula, **ours), peer, 2)
    peer = {"R": 'loess(y ~ x * z, d, span = 0.3, surface = "direct", statistics = "none")'}
    direct = partial(fitted, "y ~ x * z", span=0.3, surface="direct")
    yield Case("r.loess y ~ x * z, direct", 10**4, surface_data, direct, peer, 2)
    peer = {"R": "anova(loess(y ~ x, d), loess(y ~ x * z, d))"}
    yield Case("r.loess twice and anova", 10**4, surface_data, fit_and_compare, peer, 2)


def fitted(formula, d, **options):
    return r.loess(formula, d, **options).fitted


def fit_and_compare(d):
    return r.anova(r.loess("y ~ x", d), r.loess("y ~ x * z", d))
