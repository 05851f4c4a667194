"""A column made ready for the data-driven rules: binned finely, on a scale that suits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.binning import Ring, bin_rings
from nonparam.data.rows import Rows, Sample
from nonparam.densities.bandwidth_pairs import OVERSMOOTHED, Pairs, SheatherJones, lag_shares
from nonparam.densities.spread import Spread

_NODES_PER_WIDTH = 64  # at the normal-reference bandwidth; binning then errs by under a thousandth
_RING_LENGTH = 64  # scales: the few rows beyond wrap round, and add next to nothing to close pairs
_MOST_RESCALINGS = 8  # each narrows the scale threefold or more
_LAPS = 8  # of a circle, in reach of the widest kernel that a rule tries


@dataclass(frozen=True)
class Axis:
    """A column with its `extent`, the `step` to which it is rounded, and the `scale` of pilots.

    Angles and times of day have a finite `period`.
    """

    label: str
    spread: Spread
    extent: float
    step: float
    scale: float
    period: float = math.inf

    @property
    def least_bandwidth(self) -> float:
        """The narrowest kernel under which rounding leaves no ripple to see (1.4%)."""
        return self.step / 2

    @property
    def most_bandwidth(self) -> float:
        """The kernel under which a circle is as flat as that."""
        return self.period / 2

    @property
    def least_pilot(self) -> float:
        """The narrowest kernel that hides rounding from estimates of derivatives, in scales."""
        return 1.2 * self.step / self.scale

    def ring(self, spacing: float, longest: float) -> Ring:
        """Lay a ring that holds the data with room to spare, or else wraps them; in scales.

        A circle is its own ring, with nodes at most `spacing` apart.
        """
        if self.period <= longest * self.scale:
            size = 1 << int(self.period / self.scale / spacing).bit_length()
            return Ring(self.spread.centre, self.period / size, size)
        nodes = min(longest, 2 * self.extent / self.scale + 4) / spacing
        return Ring(self.spread.centre, spacing * self.scale, 1 << int(nodes).bit_length())


def ring_totals(rows: Rows, axes: Sequence[Axis], rings: list[Ring]) -> FloatArray:
    """Bin all the rows on the rings."""
    return rows.total(partial(_bin, [axis.label for axis in axes], rings))


def settle(rows: Rows, axis: Axis) -> tuple[Axis, Pairs, float]:
    """Give the axis on its final scale, its pairs, and its Sheather-Jones bandwidth.

    Quartiles can overstate the scale without limit, as with two distant clusters. Where the normal
    density as concentrated as the estimate is under a third as wide, it becomes the reference.
    """
    n = axis.spread.n
    spacing = n**-0.2 / _NODES_PER_WIDTH
    upper = OVERSMOOTHED * n**-0.2
    for _ in range(_MOST_RESCALINGS):
        used, ring = axis, axis.ring(spacing, _RING_LENGTH)
        lags = _LAPS * ring.size if ring.size * ring.spacing == axis.period else None
        shares = lag_shares(ring_totals(rows, [axis], [ring]), ring.size, lags)
        most_pilot = axis.most_bandwidth / 2 / axis.scale  # a wider one would see a flat circle
        pairs = Pairs(shares, ring.spacing / axis.scale, n, axis.least_pilot, most_pilot)
        h = SheatherJones(pairs).solve(0.1 * upper, upper, tolerance=1e-11)
        h = max(h, axis.least_bandwidth / axis.scale, spacing)
        concentrated = pairs.concentration(h)
        if concentrated > 1 / 3:
            break
        axis = replace(axis, scale=axis.scale * concentrated)
    return used, pairs, h * used.scale


def _bin(labels: list[str], rings: list[Ring], sample: Sample) -> FloatArray:
    return bin_rings([sample.x[label] for label in labels], sample.w, rings)
