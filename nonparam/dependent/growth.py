"""Enlarge the bases that a fit presses against."""

from dataclasses import replace

import numpy as np

from nonparam.penalised.model import Model
from nonparam.penalised.newton import Step
from nonparam.penalised.review import MOST_COLUMNS


def enlarged(model: Model, fit: Step, along: str | None = None) -> Model | None:
    """Give the `model` with larger bases, if its `fit` needs any. Those `along` a label all do."""
    subsample, at, smooths = model.rows.subsample, fit.coordinates, []
    for smooth, span, modes in zip(model.smooths, at.spans, at.modes, strict=True):
        used, labels = np.ones(len(smooth.basis.modes.vectors.T)), [a.label for a in smooth.axes]
        if not (labels == [along] and smooth.is_untuned):
            used[modes] = fit.trial.mode_edf[span]
        x = {label: subsample.x[label][smooth.support(subsample)] for label in labels}
        larger = smooth.basis.larger(x, used) if smooth.grows else None
        smooths.append(replace(smooth, basis=larger) if larger else smooth)
    added = sum(new.basis.size for new in smooths) - sum(old.basis.size for old in model.smooths)
    if added <= 0 or len(fit.theta) + added > min(MOST_COLUMNS, model.rows.count):
        return None
    return replace(model, smooths=tuple(smooths))
