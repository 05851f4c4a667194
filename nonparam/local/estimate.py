"""A local regression as an estimate, with the allowance for its bias."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import VALUE, Derivative, Errors, Estimate, count_of
from nonparam.data.rows import Columns, points_of
from nonparam.local.bias import EVEN_BIAS, anchor_rows, between, squared_bias, unit_rows
from nonparam.local.design import LocalDesign
from nonparam.local.smoother import LocalSmoother

if TYPE_CHECKING:
    from scipy.sparse import csc_array

THIN_ROWS = 3000  # enough to know a correlation to about two digits
ROOT_TARGETS = 1000  # at a time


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
            root = unit_rows(root) * sd[part, None]
            blocks.append(root if weights is None else weights[:, part] @ root)
            if weights is not None:
                blocks = [sum(blocks)]
        return np.vstack(blocks)

    def weights(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        """Give the weight of each row's response: a row a target."""
        if self._vanishes(deriv):
            return np.zeros((count_of(x), len(self.smoother.design.sample)))
        smoother, unit = self._along(deriv)
        return smoother.kernel(x, deriv.order) * unit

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
        scale = self.smoother.design.scale
        return between(points_of(anchors) / scale, squares, points_of(x, self._labels) / scale)

    def _anchors(self) -> Columns:
        x = self.smoother.design.subsample.x
        rows = anchor_rows([x[label] for label in self._labels], self.smoother.edf)
        return {label: x[label][rows] for label in self._labels}

    def _bias_at(self, anchors: Columns, errors: Errors, deriv: Derivative) -> FloatArray:
        plain, order = self._along(deriv)[0], deriv.order
        plain = LocalSmoother(plain.design, plain.window, max(plain.degree, order))
        higher = replace(plain, degree=plain.degree + 2)
        bias = plain.predict(anchors, order) - higher.predict(anchors, order)
        variance = plain.variance(anchors, errors.noise, order)
        thin = plain.thinned(anchors, THIN_ROWS // 3)
        root = thin.root(anchors, errors.noise, order)
        other = replace(thin, degree=higher.degree).root(anchors, errors.noise, order)
        return squared_bias(bias, variance, root, other)


def _some(x: Columns, step: int) -> Columns:
    return x if step == 1 else {label: values[::step].copy() for label, values in x.items()}
