"""Enlarge the bases that a fit presses against."""

from dataclasses import replace

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.copies import merge_copies
from nonparam.data.ordering import sort_with_order
from nonparam.data.rows import Sample
from nonparam.penalised.model import Model, Smooth
from nonparam.penalised.scoring import Scored, working_values

MOST_COLUMNS = 2000  # where a model stops growing
CHECKED_ROWS = 4000
PATTERN_SCORE = 3.5  # in standard deviations


def enlarged(fit: Scored) -> tuple[Model, FloatArray | None] | None:
    """Give the model with larger bases, if any term needs one, and the log λ to search from.

    More knots hardly move the best λ, unless the fit has missed a pattern altogether.
    """
    model, coordinates, trial = fit.model, fit.coordinates, fit.trial
    exact = trial.rss < 1e3 * trial.model.rounding
    if exact or fit.trouble or not any(smooth.grows for smooth in model.smooths):
        return None
    pilot = model.rows.pilot
    checked = pilot if model.originals == model.rows.count else merge_copies(pilot)
    if len(checked) > CHECKED_ROWS:
        checked = checked.take(np.random.default_rng(0).choice(len(checked), CHECKED_ROWS, False))
    eta = coordinates.design.dot(coordinates.transform @ fit.theta, checked)
    w, z, _ = working_values(model.family, checked, eta)
    residuals = np.sqrt(w) * z

    smooths, has_missed = [], False
    for smooth, span, modes in zip(
        model.smooths, coordinates.spans, coordinates.modes, strict=True
    ):
        basis = None
        if smooth.grows:
            support = smooth.support(pilot)
            x = {axis.label: pilot.x[axis.label][support] for axis in smooth.axes}
            used = np.ones(len(smooth.basis.modes.vectors.T))
            used[modes] = trial.mode_edf[span]
            basis = smooth.basis.larger(x, used)
            # Wiggles far too fine for a basis leave its EDF low, and show only in the residuals.
            is_free = smooth.lam is None and not smooth.direction
            if basis is None and is_free and _patterned(smooth, checked, residuals):
                basis = smooth.basis.larger(x, np.ones(len(used)))
                has_missed = True
        smooths.append(smooth if basis is None else replace(smooth, basis=basis))
    added = sum(
        new.basis.size - old.basis.size for new, old in zip(smooths, model.smooths, strict=True)
    )
    if not added or len(fit.theta) + added > min(MOST_COLUMNS, model.originals):
        return None
    return replace(model, smooths=tuple(smooths)), None if has_missed else trial.log_lam


def _patterned(smooth: Smooth, sample: Sample, residuals: FloatArray) -> bool:
    """Test whether residuals agree within cells four times as fine as the basis.

    The statistic sums the products of different residuals in a cell, and its variance is estimated
    from the same products, so uneven noise doesn't upset it.
    """
    if smooth.by is not None:
        residuals = residuals * smooth.by.rows(sample.x).values[:, 0]
    if not residuals.any():
        return False
    rows = smooth.support(sample)
    residuals = residuals[rows] / np.abs(residuals).max()
    slices = round((4 * smooth.basis.size) ** (1 / len(smooth.axes)))
    cell = np.zeros(len(residuals), np.intp)
    for axis in smooth.axes:
        x = sample.x[axis.label][rows]
        ordered, order = sort_with_order(x)
        edges = ordered[np.arange(1, slices) * len(x) // slices]
        cell[order] = cell[order] * slices + edges.searchsorted(ordered)
    squared = residuals**2
    sums, squares, fourths = (np.bincount(cell, r) for r in (residuals, squared, squared**2))
    variance = 2 * max(np.sum(squares**2 - fourths), 0)
    return bool(np.sum(sums**2 - squares) > PATTERN_SCORE * np.sqrt(variance) + 1e-9)
