"""A second penalty, on what a smooth's own leaves free, so that the term can vanish.

This is the double penalty of Marra and Wood (2011). It is the squared length of the part of the
coefficients that lies in the null space of the roughness, once the smooth is centred. As in mgcv,
lengths are those of the values at the knots, in which a spline's modes are orthonormal.
"""

import numpy as np

from nonparam._numerics.arrays import FloatArray


def with_null_penalty(
    columns: FloatArray, penalties: FloatArray, means: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Give modes in which that penalty too is diagonal, and all the penalties.

    `means` are the multiples of the constant that centring took from the modes in `columns`.
    """
    free = ~penalties.any(axis=0) & columns.any(axis=0)
    if not free.any():  # a periodic curve
        return columns, penalties
    if means is not None:
        # Centring made the modes' inner products I + mmᵀ. Adding free modes changes no roughness.
        bent, own = penalties.any(axis=0), means[free]
        inner, lines = np.eye(len(own)) + np.outer(own, own), columns[:, free]
        columns = columns.copy()
        columns[:, bent] -= lines @ np.linalg.solve(inner, np.outer(own, means[bent]))
        columns[:, free] = lines @ np.linalg.inv(np.linalg.cholesky(inner).T)
    return columns, np.vstack((penalties, free))
