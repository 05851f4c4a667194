"""Read ``cluster=`` and ``correlation=``, and fit a model frame whose rows depend on each other."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.api.engines import additive_model, kernel_terms, lone_smoother
from nonparam.api.local_likelihood import is_local_likelihood, solve_locally
from nonparam.backfit.solution import Backfit, backfit
from nonparam.bases.penalised import MOST_KNOTS, CubicSpline
from nonparam.core.criteria import FROM_SUMS, ROBUST_REML
from nonparam.core.protocols import Factor, TermCall
from nonparam.core.search import Search
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import MemoryRows, Rows, without_offset
from nonparam.dependent import widths
from nonparam.dependent.cluster_fit import ClusterSolution, cross_validated
from nonparam.dependent.clusters import ClusterErrors, Clusters
from nonparam.dependent.dependence import DependentAdditive
from nonparam.dependent.kernels import DependentBackfit, DependentLocal
from nonparam.dependent.likelihood import ClusterLikelihood, with_folds
from nonparam.dependent.serial_fit import SerialFit, fit_serial
from nonparam.dependent.serial_solution import SerialSolution
from nonparam.dependent.series import Series
from nonparam.errors import NonparamError
from nonparam.families.family import Family
from nonparam.formula.frame import ModelFrame
from nonparam.inference.dependent import ClusterModel, DependentModel, SerialModel
from nonparam.local.fitting import fit_local
from nonparam.local.likelihood.solution import LikelihoodSolution
from nonparam.local.score import Score, Scorer
from nonparam.local.solution import LocalSolution
from nonparam.penalised.fitting import fit_additive
from nonparam.penalised.model import Model
from nonparam.penalised.spline.fitting import fit_spline
from nonparam.penalised.spline.solution import SplineSolution
from nonparam.terms.grouped import RandomTerm
from nonparam.terms.kernel import KernelTerm
from nonparam.terms.penalised import check_columns
from nonparam.terms.spline import Spline, s
from nonparam.terms.spline_options import SplineOptions
from nonparam.terms.tensor import te

_AR1 = re.compile(r"\s*ar1\(\s*~?\s*([^|\s][^|]*?)\s*(?:\|\s*(\S.*?)\s*)?\)\s*", re.I | re.S)


def dependence_tags(cluster: Any, correlation: Any) -> dict[str, Any]:
    """Give the columns that the arguments name, as tags for the rows."""
    if correlation is None or (isinstance(correlation, str) and correlation == "none"):
        return {} if cluster is None else {"cluster": cluster}
    if not (found := isinstance(correlation, str) and _AR1.fullmatch(correlation)):
        raise NonparamError(
            'correlation must be "ar1(t)" for errors that are correlated along the column t, '
            f'"ar1(t | id)" for a series in each id, or "none"; not {correlation!r}.'
        )
    if cluster is not None:
        raise NonparamError(
            "Give cluster or correlation, not both: a cluster's errors may already be correlated "
            "in any way."
        )
    return {"time": found[1], "series": found[2]}


def fit_dependent(frame: ModelFrame, family: Family, criterion: str | None) -> DependentModel:
    """Fit rows that are tagged with a cluster, or with a time and perhaps a series."""
    if any(isinstance(term[0], RandomTerm) for term in frame.terms):
        raise NonparamError(
            "Random effects do not go with cluster or correlation. cluster= alone already allows "
            "for each group's own level and slope, and for errors that are correlated within it."
        )
    variables = {name: source.variable for name, source in frame.schema.tags.items()}
    if "cluster" in variables:
        tags = frame.rows.whole("cluster=").tags
        clusters = Clusters.of(variables["cluster"].label, tags["cluster"])
        return _fit_clusters(frame, family, criterion, clusters)
    if not family.is_least_squares:
        raise NonparamError(
            "correlation needs the gaussian family and the identity link. For others, make a "
            "cluster of each series, or of each long stretch of one: cluster=."
        )
    if is_local_likelihood(kernels := kernel_terms(frame), family):
        raise NonparamError(f"With correlation, {kernels[0].label} takes no factor or by. Use s().")
    if criterion and not kernel_terms(frame):
        checks.one_of("With correlation, criterion", criterion, FROM_SUMS)
    frame = frame.expanded("correlation=")
    tags = frame.rows.whole("correlation=").tags
    series = Series.of(variables["time"], tags["time"], variables.get("series"), tags.get("series"))
    return serial_model(
        frame, family, criterion, fit_serial(as_bases(frame, family, criterion), series)
    )


def lone_curve(frame: ModelFrame, family: Family) -> KernelTerm | Spline | None:
    """Give the lone smoother, unless it is a thin plate, which reads as an additive model."""
    lone = lone_smoother(frame, family)
    return None if isinstance(lone, Spline) and len(lone.variables) > 1 else lone


def as_bases(frame: ModelFrame, family: Family, criterion: str | None) -> Model:
    """Give the additive model, with penalised stand-ins for any kernel terms."""
    lone = lone_curve(frame, family)
    if kernels := kernel_terms(frame):
        others = [term for term in frame.terms if len(term) > 1 or term[0] not in kernels]
        stand_ins = [(factor,) for term in kernels for factor in _stand_ins(frame, term)]
        terms = (*others, *(term for term in stand_ins if term not in others))
        return additive_model(replace(frame, terms=terms), family, None)
    if not isinstance(lone, Spline):
        return additive_model(frame, family, criterion)
    if lone.options.is_untuned and not criterion:
        # A chosen smoothness hardly depends on the knots, so very many give way to the usual ones.
        if (len(frame.rows.pilot) if lone.options.all_knots else lone.options.k or 0) > MOST_KNOTS:
            frame = replace(frame, terms=((replace(lone, options=SplineOptions()),),))
        return additive_model(frame, family, None)
    # A lone spline whose tuning is given has knots of its own.
    alone, model = _alone(frame, lone, criterion), additive_model(frame, family, None)
    (knots,), (smooth,) = alone.knots[lone.label], model.smooths
    check_columns(len(knots))
    smooth = replace(smooth, basis=CubicSpline(lone.variables[0].label, knots), grows=False)
    return replace(model, smooths=(smooth,), criterion=criterion or model.criterion)


def serial_model(
    frame: ModelFrame, family: Family, criterion: str | None, found: SerialFit
) -> SerialModel:
    """Finish a fit of the model `as_bases`, by putting back any kernel terms."""
    lone = lone_curve(frame, family)
    bases = SerialSolution(found, isinstance(lone, Spline))
    solution: DependentAdditive | DependentLocal | DependentBackfit = bases

    def matching(term: KernelTerm) -> Scorer:
        return partial(widths.Match, _share(frame, bases, term))

    if isinstance(lone, KernelTerm):
        smoother = _kernel_fit(lone, without_offset(frame.rows), criterion, matching(lone))
        solution = DependentLocal.of(smoother, bases.dependence)
    elif kernel_terms(frame):
        plain, search = _backfit(frame, criterion, bases, matching)
        solution = DependentBackfit(plain.equations, bases.dependence, search)
    return SerialModel(frame, family, solution, source=solution, series=found.series, rho=found.rho)


def _fit_clusters(
    frame: ModelFrame, family: Family, criterion: str | None, clusters: Clusters
) -> ClusterModel:
    lone, scorer = lone_curve(frame, family), partial(widths.LeaveClusters, clusters)
    solution: DependentAdditive | DependentLocal | DependentBackfit
    if is_local_likelihood(kernels := kernel_terms(frame), family):
        rows = MemoryRows(with_folds(frame.rows.pilot, clusters))
        found = solve_locally(replace(frame, rows=rows), kernels, family, criterion)
        assert isinstance(found, LikelihoodSolution)
        parts = found.smoother, found.label, found.varying, found.search
        local = ClusterLikelihood(*parts, clusters=clusters)
        return ClusterModel(frame, family, local, source=local, clusters=clusters)
    if isinstance(lone, KernelTerm):
        smoother = _kernel_fit(lone, without_offset(frame.rows), criterion, scorer)
        left_out = widths.left_out(smoother, widths.split(smoother.design, clusters))
        solution = DependentLocal.of(smoother, ClusterErrors(clusters, left_out))
        return ClusterModel(frame, family, solution, source=solution, clusters=clusters)

    model, search = as_bases(frame, family, criterion), None
    if isinstance(lone, Spline) and criterion:  # the very λ that it has without clusters
        alone = _alone(frame, lone, criterion)
        smooth = replace(model.smooths[0], lam=tuple(np.ravel(alone.tuning[lone.label]["lam"])))
        model = replace(model, smooths=(smooth,), criterion=ROBUST_REML)
        search = alone.criterion_curve()
    if model.is_untuned and model.criterion == ROBUST_REML:
        fit, search = cross_validated(model, clusters)
    else:
        fit = fit_additive(model)
    solution = ClusterSolution(fit, clusters, search, isinstance(lone, Spline))
    if kernel_terms(frame):
        # Leaving a cluster out moves the fit about as far as it moves the stand-ins'.
        sample, errors = frame.rows.pilot, solution.dependence
        plain, search = _backfit(frame, criterion, solution, lambda term: scorer)
        left_out = errors.left_out + solution.fitted(sample) - plain.fitted(sample)
        solution = DependentBackfit(plain.equations, replace(errors, left_out=left_out), search)
    return ClusterModel(frame, family, solution, source=solution, clusters=clusters)


def _alone(frame: ModelFrame, term: Spline, criterion: str | None) -> SplineSolution:
    rows = without_offset(frame.rows)
    return fit_spline(term.label, term.variables[0], rows, term.options, criterion)


def _stand_ins(frame: ModelFrame, term: KernelTerm) -> list[Factor]:
    """Give a surface for two predictors, and otherwise a curve or a line for each."""
    x = frame.rows.pilot.x
    curved = tuple(v for v in term.variables if len(distinct_values(x[v.label])) > 3)
    lines: list[Factor] = [v for v in term.variables if v not in curved]
    if len(curved) == 2:
        call = TermCall(f"te for {term.label}", curved, frame.rows)
        return [*lines, te(call)]
    calls = [TermCall(f"s({v.label}) for {term.label}", (v,), frame.rows) for v in curved]
    return [*lines, *(s(call) for call in calls)]


def _share(frame: ModelFrame, bases: DependentAdditive, term: KernelTerm) -> FloatArray:
    """Give the sum of a kernel term's stand-ins at the rows."""
    labels = [factor.label for factor in _stand_ins(frame, term)]
    return bases.estimate(labels).predict(frame.rows.pilot.x)


def _kernel_fit(
    term: KernelTerm, rows: Rows, criterion: str | None, scorer: Scorer
) -> LocalSolution:
    return fit_local(term, rows, criterion, Score if criterion else scorer)


def _backfit(
    frame: ModelFrame,
    criterion: str | None,
    bases: DependentAdditive,
    scorer_of: Callable[[KernelTerm], Scorer],
) -> tuple[Backfit, Search | None]:
    """Backfit, with each width chosen on the stand-ins' partial residuals, and their fit's EDFs."""
    model, kernels = additive_model(frame, bases.model.family, None), kernel_terms(frame)
    if criterion:
        return backfit(model, kernels, criterion), None
    sample, searches = without_offset(frame.rows).pilot, []
    residuals = sample.y - bases.fitted(sample)
    for j, term in enumerate(kernels):
        rows = MemoryRows(replace(sample, y=residuals + _share(frame, bases, term)))
        smoother = _kernel_fit(term, rows, None, scorer_of(term))
        if smoother.search:
            value = np.atleast_1d(smoother.tuning[term.label][term.parameter])
            kernels[j] = replace(term, value=tuple(value.tolist()))
            searches.append(smoother.search)
    if model.is_untuned:
        searches.append(bases.criterion_curve())
    tuned = {smooth.label: smooth for smooth in bases.model.smooths}
    smooths = tuple(
        replace(own, lam=None, df=np.ravel(bases.tuning[own.label]["df"]).item(), grows=False)
        if smooth.is_untuned and (own := tuned[smooth.label])
        else smooth
        for smooth in model.smooths
    )
    return backfit(replace(model, smooths=smooths), kernels, None), next(iter(searches), None)
