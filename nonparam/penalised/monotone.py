"""Keep splines monotone, convex or concave, by linear inequalities on their coefficients.

A spline rises if its B-spline coefficients do. A cubic's f″ is linear between knots, so it is
convex exactly when f″ ≥ 0 at each of them, and then it rises exactly when it does at its left end.
"""

import numpy as np
from scipy.linalg import null_space

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.penalised import CubicSpline
from nonparam.penalised.coordinates import Coordinates
from nonparam.penalised.model import Model
from nonparam.penalised.working import Trial
from nonparam.terms.bound import Smooth


def constrain(
    model: Model, coordinates: Coordinates, trial: Trial
) -> tuple[FloatArray, FloatArray]:
    """Give the best θ with the shapes asked for, and the root of K under the ties they make."""
    spans = coordinates.design.spans[len(model.linear) :]
    sign = 1 if model.family.link.rises else -1  # the shape is that of the mean
    rises = [
        sign * _inequalities(smooth) @ coordinates.transform[span]
        for smooth, span in zip(model.smooths, spans, strict=True)
        if smooth.is_shaped
    ]
    if not rises:
        return trial.theta, trial.root
    from scipy.optimize import nnls

    # Where the objective is a plain distance this is a projection on a cone, whose dual is NNLS.
    constraints = np.vstack(rises)
    normals = constraints @ trial.root
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    point = np.linalg.solve(trial.root, trial.theta * constraints.any(axis=0))
    pushes = nnls(normals.T, -point, maxiter=30 * len(normals))[0]
    if not pushes.any():
        return trial.theta, trial.root
    theta = trial.theta + trial.root @ (pushes @ normals)
    return theta, trial.root @ null_space(normals[pushes > 0])


def _inequalities(smooth: Smooth) -> FloatArray:
    """Give the combinations of a curve's coefficients that must not be negative."""
    assert isinstance(smooth.basis, CubicSpline)
    steps = smooth.direction * np.diff(np.eye(smooth.basis.size), axis=0)
    if not smooth.curvature:
        return steps
    bends = smooth.curvature * smooth.basis.second_derivatives()
    if not smooth.direction:
        return bends
    return np.vstack((bends, steps[0 if smooth.direction == smooth.curvature else -1]))
