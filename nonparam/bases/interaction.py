"""Tensor products without their main effects (Wood 2017, section 5.6.3).

Each margin is centred before the margins are multiplied, so the product holds no function of
fewer predictors. Its penalty along one margin is summed over the knots of the others.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.bases.penalised import CubicSpline, Modes, TensorProduct


class Distribution(NamedTuple):
    """The shares of the rows that lie at some values of a predictor."""

    values: FloatArray
    shares: FloatArray


@dataclass(frozen=True)
class Interaction(TensorProduct):
    """Products of splines that each have a mean of zero under their predictor's distribution."""

    distributions: tuple[Distribution, ...]
    name = "Tensor-product interaction"

    @cached_property
    def margin_modes(self) -> list[Modes]:
        return list(map(_centred_modes, self.margins, self.distributions))


def _centred_modes(margin: CubicSpline, over: Distribution) -> Modes:
    """Give modes of mean zero that are still orthonormal in their values at the knots."""
    vectors, (penalty,), _ = margin.modes
    means = over.shares @ margin.matrix({margin.label: over.values}) @ vectors[:, 1:]
    # Taking off the means adds a multiple of the constant, which is orthogonal to the other modes.
    # With a triangle, the line stays first and each bend is mixed only with smoother modes.
    triangle = np.linalg.cholesky(np.eye(len(means)) + np.outer(means, means)).T
    mixing, penalty = np.linalg.inv(triangle), penalty[1:].copy()
    bent = penalty > 0
    _, roughness, rotation = np.linalg.svd((np.sqrt(penalty)[:, None] * mixing)[bent][:, bent])
    mixing[:, bent], penalty[bent] = mixing[:, bent] @ rotation[::-1].T, roughness[::-1] ** 2
    return Modes((vectors[:, 1:] - means) @ mixing, penalty[None])
