"""The exact minimum of the pinball loss, for a model without penalties.

It is a linear program, whose dual is: maximise rᵀa with Xᵀa = 0 and (τ − 1)w ≤ a ≤ τw. A row that
is far above the smoothed fit has a = τw, and one far below (τ − 1)w. So only the near rows need
enter the program, provided that no other turns out to have changed sides (Portnoy and Koenker
1997).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError
from nonparam.families.pinball import Pinball
from nonparam.penalised.matrix import DesignMatrix
from nonparam.penalised.solution import AdditiveSolution
from nonparam.quantiles.covariance import QuantileSolution

NEAR_ROWS = 4  # times √(np), which is about how many rows lie within a standard error of the fit


class ExactSolution(QuantileSolution):
    """A linear model at the minimum of the loss itself. Its covariance is the smoothed fit's."""

    @classmethod
    def near(cls, smoothed: AdditiveSolution) -> "ExactSolution":
        """Find the minimum, from that of the smoothed loss."""
        fit, rows, family = smoothed.fit, smoothed.model.rows, smoothed.model.family
        assert isinstance(family, Pinball)
        design, transform = fit.coordinates.design, fit.coordinates.transform
        distances = partial(_distances, family, design, transform @ fit.theta)
        share = NEAR_ROWS * np.sqrt(len(fit.theta) / rows.count)
        reach = (
            np.quantile(np.abs(distances(rows.subsample)), min(share, 1)) + family.blur.width / 100
        )
        # In these coordinates the columns are orthonormal, whatever their units.
        axes = fit.root * np.sqrt(fit.coordinates.total_weight)
        unit = fit.coordinates.total_weight / rows.count
        while True:
            split = partial(_split, family, design, transform @ axes, distances, reach)
            near, pull, far = rows.total(split)
            step = _solve(np.vstack(near), pull, family.level, family.blur.width, unit)
            if step is not None:
                theta = fit.theta + axes @ step
                moved = partial(_distances, family, design, transform @ theta)
                if not rows.total(partial(_crossings, distances, moved, reach)):
                    return cls(replace(fit, theta=theta, trouble={}))
            if not far:
                raise NonparamError("The quantile's linear program failed. Rescale the variables.")
            reach *= 2

    def without(self, label: str) -> "ExactSolution":
        return self.near(super().without(label))


def _distances(
    family: Pinball, design: DesignMatrix, coefficients: FloatArray, sample: Sample
) -> FloatArray:
    """Give the residuals over their spreads."""
    return (sample.less_offset(sample.y) - design.dot(coefficients, sample)) / family.spread(sample)


def _split(
    family: Pinball,
    design: DesignMatrix,
    transform: FloatArray,
    distances: "partial[FloatArray]",
    reach: float,
    sample: Sample,
) -> tuple[list[FloatArray], FloatArray, int]:
    """Give the near rows as [X r w], the others' Xᵀa, and the number of those."""
    found = distances(sample)
    is_far, near = np.abs(found) > reach, sample.take(np.abs(found) <= reach)
    a = is_far * sample.weights * (family.level - (found < 0))
    pull = design.total(lambda chunk, rows: chunk.transposed_dot(a[rows]), sample) @ transform
    if not len(near):
        return [np.empty((0, len(pull) + 2))], pull, len(sample)
    columns = design.map(lambda chunk: chunk.times(transform), near.x, len(near))
    residuals = found[~is_far] * family.spread(near)
    return [np.column_stack((columns, residuals, near.weights))], pull, int(is_far.sum())


def _solve(
    near: FloatArray, pull: FloatArray, level: float, width: float, weight: float
) -> FloatArray | None:
    """Give the step to the minimum, if there is one. `width` and `weight` are units of r and w."""
    from scipy.optimize import linprog  # slow to import

    columns, residuals, w = near[:, :-2], near[:, -2] / width, near[:, -1] / weight
    bounds = np.column_stack(((level - 1) * w, level * w))
    found = linprog(
        -residuals, A_eq=columns.T, b_eq=-pull / weight, bounds=bounds, options={"presolve": False}
    )
    return -width * np.asarray(found.eqlin.marginals) if found.success else None


def _crossings(
    before: "partial[FloatArray]", after: "partial[FloatArray]", reach: float, sample: Sample
) -> int:
    distances = before(sample)
    return int(np.sum((np.abs(distances) > reach) & (distances * after(sample) < 0)))
