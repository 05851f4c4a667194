"""Bounds on a density's support, and the reflections that fold stray mass back inside."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, listing
from nonparam.kernel_sums.kernels import Kernel

MAX_REFLECTIONS = 10_000


@dataclass(frozen=True)
class Interval:
    """The support along one axis. An open end is infinite."""

    low: float = -math.inf
    high: float = math.inf

    def fold(self, values: FloatArray) -> FloatArray:
        """Reflect values at the ends until they are inside."""
        if math.isfinite(length := self.high - self.low):
            values = self.low + (values - self.low) % (2 * length)
        values = np.where(values < self.low, 2 * self.low - values, values)
        return np.where(values > self.high, 2 * self.high - values, values)

    def mirrors(self, reach: float, cumulative: bool) -> list[tuple[int, float]]:
        """List the maps t → sign·t + shift to the places that fold onto t, the identity first.

        The folded distribution function is the sum of the plain one there, with these signs.
        """
        if math.isfinite(length := self.high - self.low):
            laps = math.ceil(min(reach / (2 * length), MAX_REFLECTIONS))
            shifts = [2 * length * lap for lap in sorted(range(-laps, laps + 1), key=abs)]
            return [(1, s) for s in shifts] + [(-1, 2 * self.low + s) for s in shifts]
        if math.isfinite(self.low):
            return [(1, 0.0), (-1, 2 * self.low)]
        if math.isfinite(self.high):
            return [(1, 0.0), (-1, 2 * self.high)] + [(1, math.inf)] * cumulative
        return [(1, 0.0)]

    def folded_mean(self, centres: FloatArray, widths: FloatArray, kernel: Kernel) -> FloatArray:
        """Give the mean of a kernel at each centre, once it is folded."""
        reach = min(kernel.support, 9.0)
        nodes, shares = np.polynomial.legendre.leggauss(32)
        length = self.high - self.low
        means = centres.copy()
        for inwards, distance in ((1, centres - self.low), (-1, self.high - centres)):
            # Each fold turns back the mass beyond it, which moves twice its mean overshoot.
            while (near := distance < reach * widths).any():
                start = distance[near] / widths[near]
                half = (reach - start) / 2
                overshoot = half * sum(
                    share * kernel.cdf(-start - half * (node + 1))
                    for node, share in zip(nodes, shares, strict=True)
                )
                means[near] += 2 * inwards * widths[near] * overshoot
                inwards, distance = -inwards, distance + length
        return means


Bounds = tuple[Interval, ...]


def images(
    bounds: Bounds, targets: FloatArray, reach: FloatArray, cumulative: Sequence[bool]
) -> Iterator[tuple[int, FloatArray]]:
    """Give the targets and each of their mirror images, with its sign in a sum."""
    mirrors = [i.mirrors(r, c) for i, r, c in zip(bounds, reach, cumulative, strict=True)]
    yield 1, targets
    for maps in itertools.islice(itertools.product(*mirrors), 1, None):
        signs, shifts = np.array(maps).T
        yield int(signs[list(cumulative)].prod()), signs * targets + shifts


def require_few_images(bounds: Bounds, reach: FloatArray) -> None:
    """Refuse kernels so wide that they would be folded over and over."""
    count = math.prod(len(i.mirrors(r, False)) for i, r in zip(bounds, reach, strict=True))
    remedy = "Give a bandwidth well below the distance between the bounds, or bound fewer axes."
    checks.within_limit("reflections", count, MAX_REFLECTIONS, remedy)


def read_bounds(bounds: Any, variables: Sequence[Variable], extremes: Sample) -> Bounds:
    """Read the bounds, and check that the data are inside them."""
    intervals = read_intervals("bounds", bounds, variables)
    for interval, variable in zip(intervals, variables, strict=True) if bounds is not None else ():
        values = extremes.x[variable.label]
        if len(outside := values[(values < interval.low) | (values > interval.high)]):
            raise NonparamError(
                f"{variable.label} has the value {variable.restore(outside[:1])[0]}, outside "
                f"bounds={bounds!r}. Widen the bounds, or leave such rows out."
            )
    return intervals


def read_intervals(name: str, given: Any, variables: Sequence[Variable]) -> Bounds:
    """Read one pair for all axes, a pair for each, or a dict of pairs."""
    labels = [variable.label for variable in variables]
    if isinstance(given, Mapping):
        if unknown := [key for key in given if key not in labels]:
            raise NonparamError(f"{name} names {listing(unknown)}; it can name {listing(labels)}.")
        pairs = [given.get(label) for label in labels]
    elif _is_list(given) and any(map(_is_list, given)) and len(given) == len(labels):
        pairs = list(given)
    else:
        pairs = [given] * len(labels)
    return tuple(read_interval(name, *each) for each in zip(pairs, variables, strict=True))


def read_interval(name: str, pair: Any, variable: Variable) -> Interval:
    """Read (low, high), where None leaves an end open."""
    if pair is None:
        return Interval()
    try:
        low, high = (
            default if end is None else variable.places(end).item()
            for end, default in zip(pair, (-math.inf, math.inf), strict=True)
        )
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise NonparamError(
            f"{name} for {variable.label} must be a pair (low, high) with low below high, "
            f"where None leaves an end open, not {pair!r}."
        )
    return Interval(low, high)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0
