"""The density of a response given predictors: the joint estimate over the predictors' own."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Rows, Sample, map_rows
from nonparam.densities.bounds import Interval
from nonparam.densities.exact import KernelEstimate, select
from nonparam.densities.partition import LogSum, Partition
from nonparam.densities.window import DensityWindow

# A log density at about 45,000 bandwidths. Beyond it, differences of logs keep under six digits.
_OUT_OF_REACH = -1e9


def joint_rows(rows: Rows, label: str) -> Rows:
    """Give rows whose response is also their last column, under the name `label`."""
    return map_rows(rows, partial(_joined, label))


def _joined(label: str, sample: Sample) -> Sample:
    return Sample({**sample.x, label: sample.y}, sample.y, sample.w)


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
        """Give the mean, which without bounds is the Nadaraya-Watson fit."""
        joint = self.joint
        level = float(np.median(joint.rows.pilot.y))
        request = (joint.labels[:-1], joint.window, joint.bounds[-1], joint.factors, level, x)
        above, below = joint.rows.total(partial(_deviation_sums, *request))
        scale = self._log_given(x) + np.log(joint.weight) + self.given.window.log_volume()
        return level + np.exp(above.values - scale) - np.exp(below.values - scale)

    def _log_given(self, x: FloatArray) -> FloatArray:
        log_density = self.given.logpdf(x)
        return np.where(log_density > _OUT_OF_REACH, log_density, np.nan)

    def _cdf(self, x: FloatArray, y: FloatArray, log_given: FloatArray) -> FloatArray:
        cumulative = (False,) * x.shape[1] + (True,)
        shares = self.joint.share_below(
            np.column_stack([x, y]), cumulative, np.nan_to_num(log_given)
        )
        return np.where(np.isnan(log_given), np.nan, shares)


def _deviation_sums(
    labels: tuple[str, ...],
    window: DensityWindow,
    interval: Interval,
    factors: FloatArray | None,
    level: float,
    targets: FloatArray,
    sample: Sample,
) -> tuple[LogSum, ...]:
    """Sum the kernels' means above `level` and those below it apart, so that both have logs."""
    widths = np.full(len(sample), window.widths[-1]) * (1 if factors is None else factors)
    deviations = (interval.folded_mean(sample.y, widths, window.kernel) - level) * sample.weights
    predictors, across = select(sample, labels).x, DensityWindow(window.kernel, window.sd[:-1])
    sums = []
    for weights in (deviations, -deviations):
        kept = weights > 0
        if kept.any() and len(targets):
            side = Sample(predictors, sample.y, weights).take(kept)
            partition = Partition(side, across, None if factors is None else factors[kept])
            sums.append(partition.log_sum(targets, (False,) * len(labels)))
        else:
            sums.append(LogSum(np.full(len(targets), -np.inf)))
    return tuple(sums)
