"""Fit a kernel Bayes classifier from a formula."""

from dataclasses import replace
from typing import Any

import numpy as np

from nonparam.data import checks
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.densities.bayes import fit_bayes
from nonparam.errors import NonparamError
from nonparam.formula.frame import model_frame
from nonparam.kernel_sums import kernels
from nonparam.results.classifier import Classifier

MAX_CLASSES = 1_000


def classify(
    formula: str,
    data: Any = None,
    *,
    priors: Any = None,
    naive: bool = False,
    bw: Any = None,
    kernel: str = "gaussian",
    weights: Any = None,
    counts: Any = None,
) -> Classifier:
    """Classify by the Bayes rule, with one kernel density estimate a class.

    Parameters
    ----------
    formula
        The labels and the predictors, as in ``"species ~ length + width"``.
    data
        A pandas or polars frame, a pyarrow table or a dict of columns. Without it, the formula
        names the caller's own vectors.
    priors
        A probability for each class, as a dict or in the order of `Classifier.classes`.
        By default, each class's share of the weight.
    naive
        Whether to multiply one-dimensional densities, which lets predictors be categories too.
    bw, kernel, weights, counts
        As in `density`. A rule chooses each class's bandwidths from its own rows.

    Examples
    --------
    >>> import numpy as np, nonparam
    >>> rng = np.random.default_rng(1)
    >>> data = {"x": np.r_[rng.normal(0, 1, 60), rng.normal(4, 1, 40)], "y": [0] * 60 + [1] * 40}
    >>> rule = nonparam.classify("y ~ x", data)
    >>> rule.priors.tolist(), rule.predict([0.5, 3.5]).tolist()
    ([0.6, 0.4], [0, 1])
    """
    shape, naive = kernels.named(kernel), checks.flag("naive", naive)
    frame = model_frame(formula, data, weights=weights, counts=counts, plain=True)
    if frame.response is None:
        raise NonparamError(f"Put the column of labels before the ~, as in 'label {formula}'.")
    response, sample = _as_classes(frame.response, frame.rows.whole("classify"))
    rule = fit_bayes(
        sample, response, frame.variables, priors=priors, naive=naive, bw=bw, kernel=shape
    )
    return Classifier(frame, rule, response, sample, naive)


def _as_classes(response: Variable, sample: Sample) -> tuple[Variable, Sample]:
    """Take the distinct values of a numeric response for its levels."""
    levels = response.levels
    if response.kind != "factor":
        values = np.unique(sample.y)
        whole = response.kind == "number" and (values % 1 == 0).all() and abs(values).max() < 2**63
        levels = tuple(response.restore(values.astype(np.int64) if whole else values).tolist())
        sample = replace(sample, y=np.searchsorted(values, sample.y).astype(float))
    remedy = f"{response.label} must hold labels. For a numeric response, use fit."
    checks.within_limit("classes", len(levels), MAX_CLASSES, remedy)
    if np.ptp(sample.y) == 0:
        raise NonparamError(
            f"{response.label} has the one class {levels[int(sample.y[0])]!r}, and a classifier "
            "needs at least two. For the distribution of one class, use density."
        )
    return Variable(response.label, "factor", levels), sample
