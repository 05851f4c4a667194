"""Choose the width or the number of neighbours of a local regression."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.search import Search, minimise
from nonparam.errors import warn
from nonparam.kernel_sums.windows import robust_spread
from nonparam.local.design import LocalDesign
from nonparam.local.score import Score, Scorer
from nonparam.terms.kernel import DEGREES, KernelTerm

# With more distinct points than this a criterion is smooth, so the scan takes longer steps, and it
# tries windows narrower than these many points allow only if the score still falls towards them.
MANY_POINTS = 4000


def search(
    options: KernelTerm, design: LocalDesign, criterion: str, scorer: Scorer = Score
) -> Search:
    """Minimise the criterion over the parameter's whole range."""
    many, score = len(design.sums.points) > MANY_POINTS, scorer(options, design, criterion)
    score_value = cache(score.__call__)
    values, rough = trial_values(options, design, many)
    values = values[options.unit * values >= design.least_width]
    for first in (min(values.searchsorted(rough), len(values) - 1), 0):
        found = minimise(
            lambda log: score_value(nearest_value(options, design, math.exp(log))),
            np.log(values[first:]),
            score.criterion,
            options.parameter,
            tolerance=0.02 if many else 1e-4 if options.parameter == "h" else 2e-3,
            pick=partial(score.pick_steady, values[first:]),
        )
        if found.best > found.trials[0]:
            break
    best = nearest_value(options, design, math.exp(found.best))
    return replace(found, trials=values[first:], best=best)


def balance_axes(
    options: KernelTerm, design: LocalDesign, criterion: str, scorer: Scorer = Score
) -> LocalDesign:
    """Rescale several predictors, one at a time, so that each has the width that suits it."""
    score = scorer(options, design, criterion)
    scale, axes = design.scale * search(options, design, criterion, scorer).best, len(design.scale)

    def score_stretch(axis: int, power: float) -> float:
        stretched = scale * np.where(np.arange(axes) == axis, 2.0**power, 1.0)
        return score(1.0, LocalDesign(design.variables, score.design.sample, stretched))

    for powers in (np.array([-3.0, -2, -1, 0, 1, 2, 4, 8]), np.array([-2.0, -1, 0, 1, 2])):
        for axis in range(axes):
            stretch = partial(score_stretch, axis)
            found = minimise(stretch, powers, criterion, "h", tolerance=0.05, pick=score.pick)
            scale[axis] *= 2**found.best
    return LocalDesign(design.variables, design.sample, scale)


def warn_on_bound(options: KernelTerm, found: Search) -> None:
    """Say so if the choice is an end of the range that was searched."""
    scored = found.trials[np.isfinite(found.scores)]
    name = f"The criterion for {options.label} is best on the"
    if len(scored) < 2:
        return
    if found.best >= scored[-1] * (1 - 1e-9):
        shape = DEGREES[options.degree]
        warn(
            f"{name} upper bound of {options.parameter}, where the fit is nearly {shape}. "
            f"A {shape} model may do; to see more detail, give {options.parameter}."
        )
    elif found.best <= scored[0] * (1 + 1e-9):
        warn(
            f"{name} lower bound of {options.parameter}, where the fit follows each point. The "
            f"data may be coarse, repeated or noiseless; to smooth more, give {options.parameter}."
        )


def nearest_value(options: KernelTerm, design: LocalDesign, value: float) -> float:
    """Round to a whole number of neighbours."""
    if options.parameter == "h":
        return value
    return (
        round(value)
        if options.parameter == "k"
        else round(value * design.candidates) / design.candidates
    )


def trial_values(options: KernelTerm, design: LocalDesign, many: bool) -> tuple[FloatArray, float]:
    """Give the values to scan, and the one to start from."""
    n, step = design.candidates, 2.0 if many else 1.2
    if options.parameter != "h":
        fewest = min(options.coefficients + (options.degree > 0 or options.kernel.power > 0), n)
        counts = np.unique(np.round(_ladder(fewest, n, step if many else 1.06)))
        unit = 1.0 if options.parameter == "k" else n
        return counts / unit, n / MANY_POINTS / unit if many else 0.0
    points = design.sums.points.reshape(len(design.sums.points), -1)
    axes = [np.unique(axis) for axis in points.T]
    spread = max(map(robust_spread, axes))
    extent = max(float(np.ptp(points, axis=0).max()), spread)
    spacing = 2 * spread / len(points) ** (1 / len(axes)) / len(axes) ** 2
    if len(axes) == 1 and len(points) > 1:
        spacing = max(min(spacing, float(np.median(np.diff(axes[0])))), 1e-4 * spacing)
    if options.kernel.compact and not many:
        step = 1.05  # a window with edges makes the criterion ragged
    body = min(4 * spread, extent)
    sds = np.append(_ladder(spacing / 4, body, step), _ladder(body, 4 * extent, 2.5)[1:])
    unit = options.unit * options.kernel.sd
    return sds / unit, spread / MANY_POINTS / unit if many else 0.0


def _ladder(low: float, high: float, step: float) -> FloatArray:
    return np.geomspace(low, high, math.ceil(math.log(high / low) / math.log(step) - 1e-6) + 1)
