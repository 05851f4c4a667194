"""Check a response against a family, and suit the family to it."""

from functools import partial
from typing import Any

import numpy as np

from nonparam.data.rows import Sample
from nonparam.errors import NonparamError
from nonparam.families.family import Family
from nonparam.formula.frame import ModelFrame
from nonparam.formula.schema import Placement


def suited(family: Family, frame: ModelFrame) -> Family:
    """Give the family ready to fit, or name the first row that it cannot have."""
    response, rows = frame.response, frame.rows
    assert response
    if response.kind == "factor":
        family = family.for_response(response, rows.subsample)
    # The subsample holds the extremes, so only a gap in the support needs a pass over every row.
    count = partial(_count_unsuited, family)
    if count(rows.subsample) or (family.needs_whole and rows.total(count)):
        found = frame.per_row(partial(_unsuited, family)).dropna()
        first = found if frame.placement else found.head(1, npartitions=-1)
        if response.label.startswith("cbind("):
            raise NonparamError(
                f"{response.label} holds a negative count in row {first.index[0]}. Its columns are "
                "the successes and the failures."
            )
        raise NonparamError(
            f"The {family.name} family needs {family.needs}, but the response {response.label} "
            f"holds {first.iloc[0]:.10g} in row {first.index[0]}. Recode it, or use "
            f"{_suitable(np.append(rows.subsample.y, first.iloc[0]))}."
        )
    if family.absorbs_intercept and not frame.intercept:
        raise NonparamError(
            f"The {family.name} family has its own intercepts. Remove the 0 or -1 from the formula."
        )
    return family.for_response(response, rows.subsample).starting(rows)


def _count_unsuited(family: Family, sample: Sample) -> int:
    return len(sample) - int(np.count_nonzero(family.allows(sample.y)))


def _unsuited(family: Family, sample: Sample, placement: Placement) -> Any:
    return placement.series(np.where(family.allows(sample.y), np.nan, sample.y), "y")


def _suitable(y: Any) -> str:
    """Name the families whose support holds every response."""
    low, high = y.min(), y.max()
    if low < 0:
        return 'family="gaussian" or "t", which take any number'
    if (y == np.rint(y)).all():
        if high <= 1:
            return 'family="binomial", which takes 0 and 1'
        return 'family="poisson" or "nb" for counts, or "ordinal" for ratings'
    if high <= 1:
        if low > 0 and high < 1:
            return 'family="beta", which takes proportions'
        return 'family="quasibinomial", which takes proportions with 0 and 1 among them'
    if low == 0:
        return 'family="tweedie", which takes amounts with zeros among them'
    return 'family="gamma", which takes positive numbers'
