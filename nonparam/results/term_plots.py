"""One panel for each term of a model, on the link scale."""

from collections.abc import Collection
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.blocks import Indicator
from nonparam.core.protocols import Component
from nonparam.data import checks
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.inference import bands
from nonparam.inference.intervals import band_settings
from nonparam.inference.model import FittedModel
from nonparam.penalised.scoring import working_values
from nonparam.plotting import Curve, Panel, Points, Rug, Surface
from nonparam.plotting.records import Layer
from nonparam.results.grids import grid_across, grid_along

SURFACE_NODES = 50


def term_panels(
    model: FittedModel,
    terms: Any = None,
    band: bool = True,
    level: float = 0.95,
    residuals: bool = True,
    variance: str = "local",
) -> list[Panel]:
    """Draw each term, or those named in `terms`, with its band and partial residuals."""
    written = model.frame.term_labels

    def place(part: Component) -> int:  # the smooth of a level is labelled term:level
        label = part.label if part.label in written else part.label[: part.label.rfind("):") + 1]
        return written.index(label) if label in written else len(written)

    parts = {part.label: part for part in sorted(model.solution.components, key=place)}
    names = [terms] if isinstance(terms, str) else list(parts if terms is None else terms)
    if not names:
        raise NonparamError('There are no terms to draw. Use kind="diagnostics".')
    banded = checks.flag("band", band) and model.dispersion >= 0
    noise = _residuals(model) if checks.flag("residuals", residuals) else None
    settings = band_settings(model, level, variance) if banded else None
    return [
        _panel(model, parts[key], settings, noise) for name in names for key in _named(name, parts)
    ]


def _named(name: Any, labels: Collection[str]) -> list[str]:
    """Find terms by their label, with or without its spaces and options: s(x) for s(x, df = 5)."""
    wanted = str(name).replace(" ", "")
    found = [label for label in labels if label.replace(" ", "") == wanted]
    found = found or [k for k in labels if k.replace(" ", "").startswith(f"{wanted[:-1]},")]
    return found or [checks.one_of("terms", name, labels)]


def _residuals(model: FittedModel) -> FloatArray:
    """Give the working residuals, each scaled to the variance of a row of average weight."""
    pilot = model.frame.rows.pilot
    w, z, _ = working_values(model.family, pilot, model.solution.fitted(pilot))
    return np.asarray(z * np.sqrt(w / w.mean()))


def _panel(
    model: FittedModel,
    part: Component,
    settings: dict[str, Any] | None,
    residuals: FloatArray | None,
) -> Panel:
    sample, held, notes = model.frame.rows.pilot, {}, []
    by = getattr(getattr(part, "term", None), "by", None)
    if isinstance(by, Indicator):
        rows = sample.x[by.label] == by.code
        sample, residuals = sample.take(rows), None if residuals is None else residuals[rows]
        held[by.label] = float(by.code)
    elif by is not None:
        held[by.label], residuals = 1.0, None
    free = [variable for variable in part.variables if variable.label not in held]
    axis, *others = sorted(free, key=lambda variable: variable.kind == "factor")
    for variable in others[1:]:
        middle = np.sort(sample.x[variable.label])[len(sample) // 2]
        held[variable.label], residuals = middle, None
        shown = variable.restore(np.array([middle]))[0]
        notes.append(f"{variable.label} = {shown:{'.4g' if variable.kind == 'number' else ''}}")
    title = ", ".join(notes)
    if others and others[0].kind != "factor":
        layers = _surface(part, axis, others[0], sample, held)
        return Panel(axis, others[0], layers, title=", ".join([part.label, *notes]))

    group, layers = others[0] if others else None, []
    heights = None if residuals is None else part.smoother.predict(sample.x) + residuals
    for code, name in enumerate(group.levels if group else [""]):
        shown_rows = sample.x[group.label] == code if group else slice(None)
        x, series = sample.x[axis.label][shown_rows], code if group else None
        grid = grid_along(axis, x, part.edf)
        at = _targets({axis.label: grid}, held | ({group.label: code} if group else {}))
        if settings is None:
            curve = Curve(grid, part.smoother.predict(at), label=str(name), series=series)
        else:
            fit, _, margin = bands.band(part.smoother, at, **settings)
            curve = Curve(grid, fit, fit - margin, fit + margin, str(name), series)
        points = Rug(x, series) if heights is None else Points(x, heights[shown_rows], "", series)
        layers = [points, *layers, curve]
    effect = part.label if part.label in model.solution.tuning else f"Effect of {part.label}"
    limits = None if heights is None or model.family.is_least_squares else _body(heights, layers)
    return Panel(
        axis, effect, layers, title, ylim=limits, legend_title=group.label if group else ""
    )


def _body(heights: FloatArray, layers: list[Layer]) -> tuple[float, float]:
    """Give limits for the curves and most residuals, as a rare event's residual can be huge."""
    shown = [np.quantile(heights, [0.03, 0.97])]
    for curve in (layer for layer in layers if isinstance(layer, Curve)):
        shown += [values for values in (curve.y, curve.lower, curve.upper) if values is not None]
    values = np.concatenate(shown)
    margin = 0.1 * np.ptp(values) or 1.0
    return values.min() - margin, values.max() + margin


def _surface(
    part: Component, across: Variable, up: Variable, sample: Sample, held: dict[str, float]
) -> list[Layer]:
    x, y = sample.x[across.label], sample.x[up.label]
    grids, nodes = grid_across((across, up), sample, SURFACE_NODES)
    z = part.smoother.predict(_targets(nodes, held))
    return [Surface(grids[0], grids[1], z.reshape(SURFACE_NODES, -1), part.label), Points(x, y)]


def _targets(varied: dict[str, FloatArray], held: dict[str, Any]) -> dict[str, FloatArray]:
    count = len(next(iter(varied.values())))
    return varied | {label: np.full(count, float(value)) for label, value in held.items()}
