"""Clusters and serial correlation for a kernel smoother. Coefficients have theirs in their root."""

import numpy as np

from nonparam.backfit.solution import Backfit
from nonparam.core.estimate import Solution
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.dependent.clusters import ClusterErrors, Clusters
from nonparam.dependent.dependence import Dependence
from nonparam.dependent.kernels import DependentBackfit, DependentLocal
from nonparam.dependent.series import SerialErrors, Series
from nonparam.local.solution import LocalSolution
from nonparam.storage.record import Damaged, Document, Record


def write_dependence(errors: Dependence) -> Document:
    if isinstance(errors, ClusterErrors):
        return {"clusters": errors.clusters.codes, "left_out_residuals": errors.left_out}
    assert isinstance(errors, SerialErrors)
    series = {"order": errors.series.order, "lags": errors.series.lags}
    return series | {"rho": errors.rho, "inflation": errors.inflation}


def with_dependence(record: Record, plain: Solution, sample: Sample) -> Solution:
    errors = _read_dependence(record, sample)
    if isinstance(plain, LocalSolution):
        return DependentLocal.of(plain, errors)
    if isinstance(plain, Backfit):
        return DependentBackfit(plain.equations, errors, None)
    raise Damaged(f"{record.path} should be absent")


def _read_dependence(record: Record, sample: Sample) -> Dependence:
    """What only a summary would show is left blank, as the summaries are stored."""
    count = len(sample)
    if record.has("clusters"):
        clusters = Clusters.of("", record.indices("clusters", count, count).astype(float))
        return ClusterErrors(clusters, record.array("left_out_residuals", count))
    order, lags = record.indices("order", count, count), record.shaped("lags", float, count - 1)
    record.require((lags > 0).all(), "lags", "positive")
    series = Series(Variable(""), None, order, lags, 1.0, not np.any(lags[lags < np.inf] % 1))
    rho, inflation = record.number("rho", -1, 1), record.positive("inflation")
    return SerialErrors(sample, series, rho, inflation, (np.nan, np.nan))
