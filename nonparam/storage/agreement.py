"""A check, before a file is written, that the model in it gives the answers of the one in hand.

It makes a kind of model that the format does not cover an error at `save`, and not a wrong number
after `load`.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError
from nonparam.inference.intervals import interval
from nonparam.inference.model import VARIANCES, FittedModel
from nonparam.inference.question import Question
from nonparam.storage.record import refusal

_ROWS = 8
# Answers agree to about 1e-13. This is for a different method, not for the rounding of a hard fit.
_TOLERANCE = 1e-6


def require_agreement(fresh: FittedModel, loaded: FittedModel) -> None:
    """Compare the fit, its terms and each kind of band, at a few of the fitted rows."""
    subsample = fresh.frame.rows.subsample
    some = subsample.take(np.linspace(0, len(subsample) - 1, _ROWS).astype(np.intp))
    targets = Sample(some.x, some.y, offset=some.offset)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for ours, theirs in zip(_calls(fresh), _calls(loaded), strict=True):
            expected, found = _answer(ours, targets), _answer(theirs, targets)
            sizes = np.abs(np.nan_to_num(expected, posinf=0, neginf=0)).max(initial=0)
            if expected.shape != found.shape or not np.allclose(
                found, expected, _TOLERANCE, 1e-3 * _TOLERANCE * sizes, equal_nan=True
            ):
                raise refusal("This model would not give the same answers once loaded, so it")


def _calls(model: FittedModel) -> Iterator[Callable[[Sample], Any]]:
    whole = Question.of(model)
    yield whole.predict
    for part in model.solution.components:
        yield Question(model, (part.label,), on_link_scale=True).predict
    for variance in VARIANCES:
        yield partial(interval, whole, variance=variance)
    yield partial(interval, whole, kind="prediction")


def _answer(call: Callable[[Sample], Any], targets: Sample) -> FloatArray:
    try:
        found = call(targets)
    except NonparamError:  # as for a band that this model does not have
        return np.empty(0)
    return np.array(list(found.values()) if isinstance(found, dict) else found)
