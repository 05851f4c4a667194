"""Keep splines monotone, by keeping their B-spline coefficients in order."""

import numpy as np
from scipy.linalg import null_space

from nonparam._numerics.arrays import FloatArray
from nonparam.penalised.coordinates import Coordinates
from nonparam.penalised.model import Model
from nonparam.penalised.working import Trial


def constrain(
    model: Model, coordinates: Coordinates, trial: Trial
) -> tuple[FloatArray, FloatArray]:
    """Give the best θ with the shapes asked for, and the root of K under the ties they make."""
    spans = coordinates.design.spans[len(model.linear) :]
    sign = 1 if model.family.link.rises else -1  # the shape is that of the mean
    rises = [
        sign * smooth.direction * np.diff(coordinates.transform[span], axis=0)
        for smooth, span in zip(model.smooths, spans, strict=True)
        if smooth.direction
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
