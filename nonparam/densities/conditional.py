"""The density of a response given predictors: the joint estimate over the predictors' own.

f(y | x) = f(x, y) / f(x) is a mixture of the rows' kernels in y, with the weights of the
Nadaraya-Watson fit at x (Rosenblatt 1969; Hyndman, Bashtannyk and Grunwald 1996).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.data.rows import Rows, Sample, map_rows
from nonparam.densities.bounds import Circle, Interval, images
from nonparam.densities.exact import KernelEstimate, select
from nonparam.densities.partition import LogSum, Partition
from nonparam.densities.window import DensityWindow
from nonparam.kernel_sums.kernels import Kernel

# A log density at about 45,000 bandwidths. Beyond it, differences of logs keep under six digits.
_OUT_OF_REACH = -1e9


def joint_rows(rows: Rows, label: str) -> Rows:
    """Give rows whose response is also their last column, under the name `label`."""
    return map_rows(rows, partial(_joined, label))


def _joined(label: str, sample: Sample) -> Sample:
    return replace(sample, x={**sample.x, label: sample.y})


@dataclass(frozen=True, eq=False)
class ConditionalEstimate:
    """The distribution of the last column of `joint`. It is NaN where no row is in reach of x."""

    joint: KernelEstimate

    @cached_property
    def given(self) -> KernelEstimate:
        """The density of the predictors."""
        return self.joint.marginal(slice(-1))

    def logpdf(self, x: FloatArray, y: FloatArray, tails: bool = True) -> FloatArray:
        """Give the log density. Without `tails`, errors are small only beside the peak."""
        log_given = self._log_given(x)
        floor = None if tails else np.nan_to_num(log_given) - np.log(self.joint.window.sd[-1])
        return self.joint.logpdf(np.column_stack([x, y]), floor) - log_given

    def cdf(self, x: FloatArray, y: FloatArray) -> FloatArray:
        """Give the probability of a response up to y."""
        return self._cdf(x, y, self._log_given(x))

    def quantile(self, x: FloatArray, p: FloatArray) -> FloatArray:
        """Give one quantile for each row of x."""
        log_given = self._log_given(x)
        roots = self.joint.invert(lambda y, at: self._cdf(x[at], y, log_given[at]), p)
        return np.where(np.isnan(log_given), np.nan, roots)

    def mean(self, x: FloatArray) -> FloatArray:
        """Give the mean: without bounds the Nadaraya-Watson fit, and on a circle a direction."""
        joint, support = self.joint, self.joint.bounds[-1]
        if isinstance(support, Circle):
            waves = (partial(_wave, support.period, phase) for phase in (0, np.pi / 2))
            sine, cosine = (self._average(x, wave) for wave in waves)
            return support.fold(np.arctan2(sine, cosine) * support.period / (2 * np.pi))
        level = float(np.median(joint.rows.subsample.y))  # taken out first, so that digits are kept
        widths = joint.window.widths[-1] * (1 if joint.factors is None else joint.factors)
        deviations = partial(_deviations, support, widths, joint.window.kernel, level)
        return level + self._average(x, deviations)

    def _average(self, x: FloatArray, values: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Average a function of the rows' responses, with the kernel weights of each x."""
        given, plain = self.given, (False,) * x.shape[1]
        places = [image for _, image in images(given.bounds, given.wrapped(x), given.reach, plain)]
        request = (given.labels, given.window, given.factors, values, np.concatenate(places))
        scale = self._log_given(x) + np.log(given.weight) + given.window.log_volume()
        above, below = (
            np.exp(side.values.reshape(len(places), len(x)) - scale).sum(axis=0)
            for side in given.rows.total(partial(_signed_sums, *request))
        )
        return np.asarray(above - below)

    def _log_given(self, x: FloatArray) -> FloatArray:
        log_density = self.given.logpdf(x)
        return np.where(log_density > _OUT_OF_REACH, log_density, np.nan)

    def _cdf(self, x: FloatArray, y: FloatArray, log_given: FloatArray) -> FloatArray:
        cumulative = (False,) * x.shape[1] + (True,)
        shares = self.joint.share_below(
            np.column_stack([x, y]), cumulative, np.nan_to_num(log_given)
        )
        return np.where(np.isnan(log_given), np.nan, shares)


def _wave(period: float, phase: float, y: FloatArray) -> FloatArray:
    return np.sin(2 * np.pi * y / period + phase)


def _deviations(
    support: Interval, widths: FloatArray, kernel: Kernel, level: float, y: FloatArray
) -> FloatArray:
    return support.folded_mean(y, np.full(len(y), widths), kernel) - level


def _signed_sums(
    labels: tuple[str, ...],
    window: DensityWindow,
    factors: FloatArray | None,
    values: Callable[[FloatArray], FloatArray],
    targets: FloatArray,
    sample: Sample,
) -> tuple[LogSum, ...]:
    """Sum the positive and the negative values apart, so that both sums have logs."""
    predictors, signed, sums = select(sample, labels).x, values(sample.y) * sample.weights, []
    for weights in (signed, -signed):
        kept = weights > 0
        if kept.any() and len(targets):
            side = Sample(predictors, sample.y, weights).take(kept)
            partition = Partition(side, window, None if factors is None else factors[kept])
            sums.append(partition.log_sum(targets, (False,) * len(labels)))
        else:
            sums.append(LogSum(np.full(len(targets), -np.inf)))
    return tuple(sums)
