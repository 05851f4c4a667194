"""The diagnostic of a quantile curve: the share of rows under it, slice by slice."""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.plotting import Curve, Guide, Layer, Panel, Points
from nonparam.quantiles.model import QuantileModel
from nonparam.results.grids import few_values

MOST_SLICES = 12
ROWS_BEYOND = 4  # that a slice should hold on the curve's rarer side


def share_panels(model: QuantileModel, predictors: bool) -> list[Panel]:
    """Draw the shares along the fitted values and along each predictor."""
    subsample = model.frame.rows.subsample
    variables = model.frame.variables if checks.flag("predictors", predictors) else ()
    along = [(Variable("Fitted value"), model.mean(subsample))]
    along += [(variable, subsample.x[variable.label]) for variable in variables]
    return [
        Panel(axis, "Share under", [*_shares(model, axis, x), Guide(y=model.family.level)])
        for axis, x in along
    ]


def _shares(model: QuantileModel, axis: Variable, x: FloatArray) -> list[Layer]:
    """Give each slice's share, with the two standard errors that chance would give it."""
    subsample, level = model.frame.rows.subsample, model.family.level
    edges = few = few_values(axis, x)
    if edges is None:
        count = int(np.clip(subsample.count * min(level, 1 - level) / ROWS_BEYOND, 2, MOST_SLICES))
        edges = np.quantile(x, np.arange(1, count) / count)
    slices, w = np.unique(edges.searchsorted(x), return_inverse=True)[1], subsample.weights
    middle, share, evenness = (
        np.bincount(slices, w * values) / np.bincount(slices, w)
        for values in (x, model.is_under(subsample), subsample.each(w))
    )
    margin = 2 * np.sqrt(level * (1 - level) * evenness / np.bincount(slices, w))
    lower, upper = np.maximum(share - margin, 0), np.minimum(share + margin, 1)
    if few is None:
        return [Curve(middle, share, lower, upper), Points(middle, share, series=0)]
    return [Curve(np.unique(x), share, lower, upper, discrete=True)]
