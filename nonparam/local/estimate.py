"""A local regression as an estimate, with the allowance for its bias.

The distance b̂ to the fit of two more degrees, in the same window, estimates the bias (Fan and
Gijbels 1996, section 4.3). Squared, it is noisy, and zero wherever it changes sign. So its own
variance is taken off, and what is left is averaged over about one kernel width: with the squared
correlation between estimates for weights, each times the precision of its b̂².
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.bias import EXCESS_WEIGHT
from nonparam.core.estimate import VALUE, Derivative, Errors, Estimate, count_of
from nonparam.data.ordering import lexical_order
from nonparam.data.rows import Columns, points_of
from nonparam.local.design import LocalDesign
from nonparam.local.smoother import LocalSmoother

if TYPE_CHECKING:
    from scipy.sparse import csc_array

THIN_ROWS = 3000  # enough to know a correlation to about two digits
ROOT_TARGETS = 1000  # at a time
EVEN_BIAS = 0.25  # the squared bias over the variance, at the width that is best for large n
ANCHORS_A_DF, FEWEST_ANCHORS, MOST_ANCHORS = 4, 48, 400


class LocalEstimate(Estimate):
    """The curve or surface of a `smoother`."""

    def __init__(self, smoother: LocalSmoother) -> None:
        self.smoother = smoother
        self._labels = [variable.label for variable in smoother.design.variables]
        self._turned: dict[str, LocalSmoother] = {}
        self._biases: dict[tuple[Errors, Derivative], tuple[Columns, FloatArray]] = {}

    def predict(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        if self._vanishes(deriv):
            return np.zeros(count_of(x))
        smoother, unit = self._along(deriv)
        return smoother.predict(x, deriv.order) * unit

    def variance(self, x: Columns, errors: Errors, deriv: Derivative = VALUE) -> FloatArray:
        if self._vanishes(deriv):
            return np.zeros(count_of(x))
        smoother, unit = self._along(deriv)
        variance = smoother.variance(x, errors.noise, deriv.order)
        if errors.bias != "none":
            variance *= 1 + EVEN_BIAS
        if errors.bias == "local":
            variance += self._squared_bias(x, errors, deriv)
        return variance * unit**2

    def root(
        self,
        x: Columns,
        errors: Errors,
        deriv: Derivative = VALUE,
        weights: "csc_array | None" = None,
    ) -> FloatArray:
        """The variances are exact; on many rows the correlations come from some of them."""
        count = count_of(x)
        if self._vanishes(deriv):
            return np.zeros((count if weights is None else weights.shape[0], 0))
        thin = self._along(deriv)[0].thinned(_some(x, count // ROOT_TARGETS + 1), THIN_ROWS)
        sd, blocks = np.sqrt(self.variance(x, errors, deriv)), []
        for start in range(0, count, ROOT_TARGETS):
            part = slice(start, start + ROOT_TARGETS)
            root = thin.root({k: x[k][part] for k in self._labels}, errors.noise, deriv.order)
            root = _unit_rows(root) * sd[part, None]
            blocks.append(root if weights is None else weights[:, part] @ root)
            if weights is not None:
                blocks = [sum(blocks)]
        return np.vstack(blocks)

    def _vanishes(self, deriv: Derivative) -> bool:
        return bool(deriv.order) and deriv.wrt not in self._labels

    def _along(self, deriv: Derivative) -> tuple[LocalSmoother, float]:
        """Give the smoother with `wrt` as its first axis, and the unit of its derivative."""
        design = self.smoother.design
        if not deriv.order or len(self._labels) == 1:
            return self.smoother, 1.0
        first = self._labels.index(deriv.wrt)
        if deriv.wrt not in self._turned:
            order = np.roll(np.arange(len(self._labels)), -first)
            variables = tuple(design.variables[j] for j in order)
            turned = LocalDesign(variables, design.sample, design.scale[order], design.distinct)
            turned = turned.reloaded(design.sample.y, design.robustness)
            self._turned[deriv.wrt] = LocalSmoother(
                turned, self.smoother.window, self.smoother.degree
            )
        return self._turned[deriv.wrt], float(design.scale[first]) ** -deriv.order

    def _squared_bias(self, x: Columns, errors: Errors, deriv: Derivative) -> FloatArray:
        """Interpolate between the anchors."""
        if (errors, deriv) not in self._biases:
            anchors = self._anchors()
            self._biases[errors, deriv] = anchors, self._bias_at(anchors, errors, deriv)
        anchors, squares = self._biases[errors, deriv]
        if len(self._labels) == 1:
            return np.interp(x[self._labels[0]], anchors[self._labels[0]], squares)
        from scipy.spatial import KDTree  # slow to import

        scale, nearest = self.smoother.design.scale, [*range(1, min(len(squares), 6) + 1)]
        tree = KDTree(points_of(anchors, self._labels) / scale)
        distances, found = tree.query(points_of(x, self._labels) / scale, nearest)
        shares = distances[:, -1:] - distances + 1e-9  # which fade out, so that there are no steps
        return np.asarray(np.sum(shares * squares[found], axis=1) / shares.sum(axis=1))

    def _anchors(self) -> Columns:
        """Pick some rows, a few to a kernel width, and along a line also where rows are sparse."""
        rows = self.smoother.design.pilot.x
        wanted = int(np.clip(ANCHORS_A_DF * self.smoother.edf, FEWEST_ANCHORS, MOST_ANCHORS))
        ranks = np.linspace(0, count_of(rows) - 1, wanted).round().astype(np.intp)
        if len(self._labels) > 1:
            chosen = lexical_order([rows[label] for label in self._labels])[np.unique(ranks)]
            return {label: rows[label][chosen] for label in self._labels}
        ordered = np.sort(rows[self._labels[0]])
        even = ordered.searchsorted(np.linspace(ordered[0], ordered[-1], wanted // 2))
        return {self._labels[0]: np.unique(ordered.take(np.append(ranks, even), mode="clip"))}

    def _bias_at(self, anchors: Columns, errors: Errors, deriv: Derivative) -> FloatArray:
        plain, order = self._along(deriv)[0], deriv.order
        plain = LocalSmoother(plain.design, plain.window, max(plain.degree, order))
        higher = replace(plain, degree=plain.degree + 2)
        bias = plain.predict(anchors, order) - higher.predict(anchors, order)
        variance = plain.variance(anchors, errors.noise, order)
        thin = plain.thinned(anchors, THIN_ROWS // 3)
        root = thin.root(anchors, errors.noise, order)
        other = replace(thin, degree=higher.degree).root(anchors, errors.noise, order)
        with np.errstate(all="ignore"):  # an anchor with an empty window, or no noise, has no say
            noise = variance * np.sum((root - other) ** 2, axis=1) / np.sum(root**2, axis=1)
            precision = np.nan_to_num((variance.mean() / (variance + noise)) ** 2, posinf=0)
            excess = np.nan_to_num(bias**2 - noise)
            unit = np.nan_to_num(_unit_rows(root))
            nearness = (unit @ unit.T) ** 2
            # Where the higher fit is wild at every anchor nearby, the average shrinks toward zero.
            tame = np.nan_to_num((variance.mean() / variance) ** 2, posinf=0)
            total = nearness @ np.maximum(precision, tame / (1 + EXCESS_WEIGHT) ** 2)
        return EXCESS_WEIGHT * np.maximum(nearness @ (precision * excess) / (total + 1e-300), 0)


def _some(x: Columns, step: int) -> Columns:
    return x if step == 1 else {label: values[::step].copy() for label, values in x.items()}


def _unit_rows(matrix: FloatArray) -> FloatArray:
    return np.asarray(matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-300))
