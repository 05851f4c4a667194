"""Simulated responses of each family, and mgcv's names for the families."""

import numpy as np
from scipy.special import expit

MGCV = {
    "nb": "nb()",
    "tweedie": "tw()",
    "beta": "betar()",
    "t": "scat()",
    "inverse.gaussian": 'inverse.gaussian("log")',
    "ordinal": "ocat(R = max(d$y))",
}
LINKS = {"inverse.gaussian": "log"}
CUTS = np.array([-1.5, 0.0, 1.0])


def draw(family, eta, rng, noise=1.0, tail=0.5):
    """Draw a response at each η. `noise` scales its variance, and `tail` is from 0 to 1."""
    if family == "nb":
        theta = 2 / noise
        return rng.poisson(np.exp(eta + 1) * rng.gamma(theta, 1 / theta, len(eta))).astype(float)
    if family == "tweedie":
        mu, p = np.exp(eta), 1.02 + 0.96 * tail
        amounts = rng.poisson(mu ** (2 - p) / (noise * (2 - p)))
        return rng.gamma(amounts * (2 - p) / (p - 1), noise * (p - 1) * mu ** (p - 1))
    if family == "beta":
        return rng.beta(10 / noise * expit(eta), 10 / noise * expit(-eta)).clip(1e-10, 1 - 1e-10)
    if family == "t":
        return eta + 0.5 * np.sqrt(noise) * rng.standard_t(1 / max(0.8 * tail**1.5, 0.01), len(eta))
    if family == "inverse.gaussian":
        return rng.wald(np.exp(eta), 5 / noise)
    return 1.0 + CUTS.searchsorted(eta + rng.logistic(size=len(eta)))
