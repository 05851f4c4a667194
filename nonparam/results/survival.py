"""A Cox model's survival curves, as a frame and as a picture."""

from dataclasses import replace
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.columns import Data
from nonparam.data.rows import Sample, points_of
from nonparam.errors import NonparamError, warn
from nonparam.families.risk_sets import STRATUM
from nonparam.formula.evaluate import Evaluator
from nonparam.formula.schema import Source
from nonparam.formula.syntax import Node
from nonparam.inference.hazards import HazardModel
from nonparam.inference.model import FittedModel
from nonparam.inference.survival import SurvivalCurves
from nonparam.plotting import Curve, Panel
from nonparam.plotting.records import Layer

MOST_CURVES = 12  # that a legend can tell apart
MOST_STEPS = 2000  # more than a picture has pixels across


def as_hazard_model(model: FittedModel) -> HazardModel:
    """Refuse any model but Cox's."""
    if not isinstance(model, HazardModel):
        raise NonparamError("Survival curves need a Cox model: a response Surv(time, status).")
    return model


def survival_columns(
    model: HazardModel, times: Any, level: float | None, sample: Sample
) -> dict[Any, FloatArray]:
    """Give each row's chance of outliving each time and, with a `level`, its band."""
    values, labels = _read_times(model, times)
    curves = SurvivalCurves(model, sample, values)
    if np.isnan(curves.cumulative_hazard).any():
        warn(
            "Survival is unknown after the last follow-up of a row's stratum, or in a stratum "
            "with no fitted rows. It is NaN there."
        )
    if level is None:
        return dict(zip(labels, curves.values.T, strict=True))
    return {
        (name, label): column
        for name, table in curves.band(checks.level(level)).items()
        for label, column in zip(labels, table.T, strict=True)
    }


def _read_times(model: HazardModel, times: Any) -> tuple[FloatArray, list[Any]]:
    """Give times as numbers, and as the labels of columns."""
    variable = replace(model.follow_up.time, label="times")
    data = Data({"times": times})
    values = Source(variable, Node("name", "times", 0)).read(Evaluator(data), strict=True)
    if not len(values) or not np.isfinite(values).all() or len(np.unique(values)) < len(values):
        raise NonparamError("times must be one or more different times, with none missing.")
    is_whole = variable.kind == "number" and not np.any(values % 1)
    return values, list(values.astype(int) if is_whole else variable.restore(values))


def survival_panels(
    fitted: FittedModel, newdata: Any = None, band: bool = True, level: float = 0.95
) -> list[Panel]:
    """Draw a curve for each row of `newdata`: by default, for each distinct fitted row."""
    model = as_hazard_model(fitted)
    targets, baseline = _targets(model, newdata), model.baseline
    events = np.unique(baseline.times)
    times = np.union1d(
        events[:: -(-len(events) // MOST_STEPS)], baseline.last[np.isfinite(baseline.last)]
    )
    curves = SurvivalCurves(model, targets, times)
    tables = [curves.values]
    if checks.flag("band", band):
        found = curves.band(checks.level(level))
        tables += [found["lower"], found["upper"]]
    start = baseline.first if model.follow_up.time.kind == "date" else min(baseline.first, 0)
    steps = np.append(start, np.repeat(times, 2))
    layers: list[Layer] = []
    for row, name in enumerate(_names(model, targets)):
        y, *ends = (_stairs(table[row]) for table in tables)
        lower, upper = ends or (None, None)
        layers.append(Curve(steps, y, lower, upper, name, row if name else None))
    return [Panel(model.follow_up.time, "Probability of survival", layers, ylim=(0, 1.02))]


def _stairs(heights: FloatArray) -> FloatArray:
    """Give the corners of a curve that holds each height until the next, if that is known."""
    held = np.where(np.isnan(heights), np.nan, np.append(1, heights[:-1]))
    return np.append(1, np.column_stack((held, heights)))


def _targets(model: HazardModel, newdata: Any) -> Sample:
    if newdata is None and not model.follow_up.schema.predictors:
        return Sample({}, np.zeros(1))
    if newdata is None:
        sample, follow_up = model.frame.rows.subsample, model.follow_up
        strata = sample.tags.get(STRATUM, np.zeros(len(sample))).astype(np.intp)
        x = {**sample.x, **follow_up.levels(strata)}
        rows = np.unique(points_of(x), axis=0, return_index=True)[1]
        targets = replace(sample, x=x, offset=None).take(rows)
    else:
        targets = model.follow_up.schema.read(newdata)[0]
    if not 0 < len(targets) <= MOST_CURVES:
        raise NonparamError(
            f"That would be {len(targets)} survival curves. Give newdata with from 1 to "
            f"{MOST_CURVES} complete rows: a curve is drawn for each."
        )
    return targets


def _names(model: HazardModel, targets: Sample) -> list[str]:
    """Name each curve by the predictors in which the curves differ."""
    parts = []
    for label, values in targets.x.items():
        if np.ptp(values):
            variable = model.follow_up.schema.predictors[label].variable
            if variable in model.follow_up.strata:
                label = label.removeprefix("factor(").removesuffix(")")
            spec = ".4g" if variable.kind == "number" else ""
            parts.append([f"{label} = {value:{spec}}" for value in variable.restore(values)])
    return [", ".join(part[row] for part in parts) for row in range(len(targets))]
