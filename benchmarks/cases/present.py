"""Reading files, drawing many points and the scikit-learn estimators."""

import atexit
import io
import shutil
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from harness import Case, curve_data
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import nonparam
from nonparam import estimators, r

SIZES = (200, 10_000, 1_000_000)
# For each kind of file: how R writes it, how R reads it, and how pandas writes it.
FILES = {
    "spaces": (
        "write.table(d, f, row.names = FALSE)",
        "read.table(f, header = TRUE)",
        {"sep": " "},
    ),
    "commas": ("write.csv(d, f, row.names = FALSE)", "read.csv(f)", {}),
    "decimal commas": (
        "write.csv2(d, f, row.names = FALSE)",
        "read.csv2(f)",
        {"sep": ";", "decimal": ","},
    ),
}


def grouped_data(n):
    frame = curve_data(n)
    return frame.assign(g=np.where(frame.y > 0, "high", "low"))


def saved(frame, **options):
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    path = Path(folder, "table.txt")
    frame.to_csv(path, index=False, float_format="%.15g", **options)
    return path


def rendered(ax):
    ax.figure.savefig(io.BytesIO(), format="png")
    plt.close(ax.figure)


def scatter(frame):
    ax = plt.subplots()[1]
    ax.plot(frame.x, frame.y, ".")
    rendered(ax)


def regress(estimator, frame):
    return estimator.fit(frame[["x"]], frame.y).predict(frame[["x"]])


def log_density(estimator, frame):
    return estimator.fit(frame[["x"]]).score_samples(frame[["x"]])


def classify(frame):
    columns = frame[["x"]]
    return estimators.KernelBayesClassifier().fit(columns, frame.g).predict_proba(columns)


def cases():
    spline = partial(nonparam.fit, "y ~ s(x, df=8)")
    for n in SIZES:
        target = 1 if n == 200 else 2
        for name, (write, read, options) in FILES.items():
            yield Case(
                f"r.read_table, {name}",
                n,
                grouped_data,
                partial(r.read_table, header=True),
                {"R": read},
                target,
                setup=partial(saved, **options),
                r_setup=f"f <- tempfile(); {write}",
            )
        yield Case(
            "plot of a spline with its band, saved as PNG",
            n,
            curve_data,
            lambda fit: rendered(fit.plot()),
            {"matplotlib, the points alone": scatter},
            setup=spline,
        )
        ridge = make_pipeline(SplineTransformer(n_knots=20), RidgeCV())
        yield Case(
            "FormulaRegressor, fit and predict",
            n,
            curve_data,
            partial(regress, estimators.FormulaRegressor()),
            {"scikit-learn splines and RidgeCV": partial(regress, ridge)},
            target,
        )
        affordable = n <= 10_000
        peer = {"scikit-learn": partial(log_density, KernelDensity(bandwidth=0.3))}
        yield Case(
            "KernelDensity, fit and score_samples",
            n,
            curve_data,
            partial(log_density, estimators.KernelDensity(0.3)),
            peer if affordable else {},
            target if affordable else None,
        )
        yield Case("KernelBayesClassifier, fit and predict_proba", n, grouped_data, classify)
