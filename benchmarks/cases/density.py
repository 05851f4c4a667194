"""Densities and classifiers, beside the peers that also sum their kernels exactly."""

import io
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from harness import Case
from scipy.stats import gaussian_kde

import nonparam

SHAPES = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "cauchy": lambda rng, size: rng.standard_cauchy(size),
    "ties": lambda rng, size: rng.standard_normal(size).round(1),
}
SIZES = (200, 10**4, 10**6)
NAIVE_BAYES = (
    'predict(naivebayes::naive_bayes(label ~ ., d, usekernel = TRUE), d[-1], type = "prob")'
)


def points(n, shape="normal"):
    rng = np.random.default_rng(n)
    x, y = SHAPES[shape](rng, (2, n))
    return pd.DataFrame({"x": x, "y": y + x / 2, "w": rng.uniform(0.5, 2, n)})


def classes(n):
    rng = np.random.default_rng(n)
    code = rng.integers(0, 3, n)
    columns = {name: rng.normal(code * gap) for gap, name in enumerate("abce")}
    return pd.DataFrame({"label": pd.Categorical.from_codes(code, list("uvw")), **columns})


def with_scipy(names, data, weights=None):
    return gaussian_kde(data[names].T, weights=weights and data[weights])(data[names].T)


def with_sklearn(names, data):
    from sklearn.neighbors import KernelDensity

    return KernelDensity(bandwidth="scott", rtol=1e-8).fit(data[names]).score_samples(data[names])


def with_statsmodels(names, data):
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    return KDEMultivariate(data[names], "c" * len(names), bw="normal_reference").pdf()


def epanechnikov_with_sklearn(names, data):
    from sklearn.neighbors import KernelDensity

    estimate = KernelDensity(bandwidth=0.2 * 5**0.5, kernel="epanechnikov").fit(data[names])
    return estimate.score_samples(data[names])


def conditional_with_statsmodels(data):
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    return KDEMultivariateConditional(data.y, data.x, "c", "c", bw="normal_reference").pdf()


def bayes_with_scipy(data):
    groups = data.groupby("label", observed=True)[["a", "b"]]
    return [len(rows) * gaussian_kde(rows.T)(data[["a", "b"]].T) for _, rows in groups]


def pdf(formula, data, **options):
    return nonparam.density(formula, data, **options).pdf(data)


def posterior(formula, data, **options):
    return nonparam.classify(formula, data, **options).predict_proba(data)


def draw(result):
    figure = np.ravel(result.plot())[0].figure
    figure.savefig(io.BytesIO())
    plt.close(figure)


def pdf_cases(names, headline):
    formula = "~ " + " + ".join(names)
    job, name = partial(pdf, formula), f"density({formula}).pdf"
    scipy = {"scipy": partial(with_scipy, names)}
    peers = scipy | {
        "scikit-learn": partial(with_sklearn, names),
        "statsmodels": partial(with_statsmodels, names),
    }
    yield Case(name, 200, points, job, peers, 1)
    yield Case(name, 10**4, points, job, peers, headline)
    for n in (10**5, 10**6):  # the peers are quadratic
        yield Case(name, n, points, job)
    for shape in list(SHAPES)[1:]:
        yield Case(f"{name}, {shape}", 10**4, partial(points, shape=shape), job, scipy, 2)
        yield Case(f"{name}, {shape}", 10**6, partial(points, shape=shape), job)
    for options in ({"bw": 1e-3}, {"bw": 30}, {"adaptive": True}, {"bounds": (-9, None)}):
        yield Case(f"{name}, {options}", 10**4, points, partial(job, **options), scipy, 2)
    weighted = {"scipy": partial(with_scipy, names, weights="w")}
    yield Case(f"{name}, weights", 10**4, points, partial(job, weights="w"), weighted, 2)
    yield Case(f"{name}, period", 10**5, points, partial(job, period=6))
    compact = partial(job, kernel="epanechnikov", bw=0.2)
    tree = {"scikit-learn": partial(epanechnikov_with_sklearn, names)}
    yield Case(f"{name}, epanechnikov", 10**4, points, compact, tree, 2)


def other_methods():
    def scipy_cdf(data):
        estimate = gaussian_kde(data.x)
        return [estimate.integrate_box_1d(-np.inf, x) for x in data.x]

    line, space = partial(nonparam.density, "~ x"), ["x", "y", "w"]
    for name, job, peer, largest in [
        ("~ x).cdf", lambda d: line(d).cdf(d), scipy_cdf, 10**4),
        (
            "~ x, bw='scott').sample",
            lambda d: line(d, bw="scott").sample(len(d)),
            lambda d: gaussian_kde(d.x).resample(),
            10**6,
        ),
        ("~ x).quantile", lambda d: line(d).quantile([0.05, 0.5, 0.95]), None, 0),
        ("~ x + y + w).pdf", partial(pdf, "~ x + y + w"), partial(with_scipy, space), 10**4),
    ]:
        for n, target in zip(SIZES, (1, 2, 2), strict=True):
            rivals = ({"scipy": peer}, target) if n <= largest else ()
            yield Case(f"density({name}", n, points, job, *rivals)


def cases():
    yield from pdf_cases(["x"], 200)
    yield from pdf_cases(["x", "y"], 10)
    yield from other_methods()
    naive = partial(posterior, "label ~ .", naive=True)
    yield Case("naive Bayes", 10**5, classes, naive, {"R naivebayes": NAIVE_BAYES}, 2)
    for n, target in zip(SIZES, (1, 2, 2), strict=True):
        yield Case("naive Bayes", n, classes, naive, {"R naivebayes": NAIVE_BAYES}, target)
        for name, data, job, peers in (
            ("density(y ~ x).pdf", points, pdf, {"statsmodels": conditional_with_statsmodels}),
            ("Bayes", classes, posterior, {"scipy": bayes_with_scipy}),
        ):
            job = partial(job, "y ~ x" if data is points else "label ~ a + b")
            yield Case(name, n, data, job, *((peers, target) if n < 10**6 else ()))
    for formula in ("~ x", "~ x + y", "y ~ x"):
        estimate = partial(nonparam.density, formula)
        yield Case(f"density({formula}).plot", 10**6, points, draw, setup=estimate)
    rule = partial(nonparam.classify, "label ~ a + b")
    yield Case("Bayes plot", 10**6, classes, draw, setup=rule)
    yield Case("Bayes summary", 10**5, classes, lambda result: result.summary(), setup=rule)
