"""Choose a density's bandwidths by a named rule."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.rows import Rows
from nonparam.densities.bandwidth_axis import Axis, settle
from nonparam.densities.bandwidth_pairs import direct_plug_in
from nonparam.densities.bandwidth_plane import plug_in_plane
from nonparam.densities.bandwidth_search import cross_validate, likelihood_factor
from nonparam.densities.spread import Spread, describe, is_point
from nonparam.densities.ties import find_ties, without_atoms

RULES = ("nrd0", "silverman", "scott", "sj", "dpi", "ucv", "bcv", "mlcv")
_REFERENCE_FACTORS = {"nrd0": 0.9, "silverman": 0.9, "scott": 1.06}
_FEWEST_OFF_ATOMS = 10


def default_rule(dimensions: int) -> str:
    """Name the rule that serves when none is given."""
    return {1: "sj", 2: "dpi"}.get(dimensions, "scott")


def select_bandwidth(rule: str, rows: Rows, labels: Sequence[str]) -> FloatArray:
    """Give the kernel's standard deviation along each of the columns `labels`.

    Every rule but "mlcv" works from sums over the partitions of `rows`.
    """
    checks.one_of("bw", rule, RULES)
    if rule == "mlcv":
        sample = rows.whole('bw="mlcv"')
        base = select_bandwidth(default_rule(len(labels)), rows, labels)
        return base * likelihood_factor(sample, labels, base)
    spreads = [describe(rows, label) for label in labels]
    if rule in _REFERENCE_FACTORS:
        return np.array([normal_reference(rule, spread, len(labels)) for spread in spreads])
    ties = {label: find_ties(rows, label, s) for label, s in zip(labels, spreads, strict=True)}
    extents = [float(np.ptp(rows.pilot.x[label])) for label in labels]
    if any(found.atoms for found in ties.values()):
        rest = without_atoms(rows, ties)
        if not _can_choose_from(rest, rows, labels):
            return np.array([normal_reference("nrd0", spread, len(labels)) for spread in spreads])
        rows, spreads = rest, [describe(rest, label) for label in labels]
    distinct = max(2, *(found.distinct for found in ties.values()))
    axes = [
        Axis(
            label,
            replace(spread, n=min(spread.n, distinct)),
            extent,
            ties[label].step,
            spread.scale(),
        )
        for label, spread, extent in zip(labels, spreads, extents, strict=True)
    ]
    return np.maximum(_from_pairs(rule, rows, axes), [axis.least_bandwidth for axis in axes])


def normal_reference(rule: str, spread: Spread, dimensions: int = 1) -> float:
    """Apply "nrd0", "silverman" or "scott" to one axis of several."""
    rate = spread.n ** (-1 / (dimensions + 4))
    return float(_REFERENCE_FACTORS[rule] * spread.scale(normal_iqr=1.34) * rate)


def _from_pairs(rule: str, rows: Rows, axes: Sequence[Axis]) -> FloatArray:
    settled = [settle(rows, axis) for axis in axes]
    if len(axes) == 2 and rule in ("sj", "dpi"):
        # One pilot serves both axes, so each is measured by the width of its own features.
        narrowed = [
            replace(axis, scale=axis.scale * min(1, pairs.concentration(h / axis.scale)))
            for axis, pairs, h in settled
        ]
        return plug_in_plane(rows, narrowed)
    if rule == "sj":
        widths = [h for _, _, h in settled]
    elif rule == "dpi":
        widths = [direct_plug_in(pairs, levels=2) * axis.scale for axis, pairs, _ in settled]
    else:
        widths = [cross_validate(rule, axis, pairs) for axis, pairs, _ in settled]
    # With more axes, the best width shrinks more slowly in n.
    return np.multiply(widths, axes[0].spread.n ** (1 / 5 - 1 / (len(axes) + 4)))


def _can_choose_from(rest: Rows, rows: Rows, labels: Sequence[str]) -> bool:
    if rest.count < max(_FEWEST_OFF_ATOMS, rows.count / 100) or not len(rest.pilot):
        return False
    return not any(is_point(rest.pilot.x[k].min(), rest.pilot.x[k].max()) for k in labels)
