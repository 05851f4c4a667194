"""One panel for each term of a model, on the link scale."""

from collections.abc import Collection
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.blocks import Indicator
from nonparam.core.protocols import Component
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.inference import bands
from nonparam.inference.intervals import band_settings
from nonparam.inference.model import FittedModel
from nonparam.penalised.scoring import working_values
from nonparam.plotting import Curve, Panel, Points, Rug, Surface
from nonparam.plotting.records import Layer
from nonparam.results.grids import few_values, grid_along, groups, surface_near_data


def term_panels(
    model: FittedModel,
    terms: Any = None,
    band: bool = True,
    level: float = 0.95,
    residuals: bool = False,
    variance: str = "local",
    too_far: float | None = None,
) -> list[Panel]:
    """Draw each term, or those named in `terms`, with its band, and a rug or partial residuals."""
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
        _panel(model, parts[key], settings, noise, too_far)
        for name in names
        for key in _named(name, parts)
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


def multiplier(part: Component) -> Any:
    """Give what multiplies a smooth that has a `by`: a level's indicator, or a number."""
    return getattr(getattr(part, "term", None), "by", None)


def _panel(
    model: FittedModel,
    part: Component,
    settings: dict[str, Any] | None,
    residuals: FloatArray | None,
    too_far: float | None,
) -> Panel:
    sample, held, notes = model.frame.rows.pilot, {}, []
    if (by := multiplier(part)) is not None:
        column = sample.x[by.label]
        held[by.label] = float(by.code) if isinstance(by, Indicator) else 1.0
        rows = column == by.code if isinstance(by, Indicator) else column != 0
        sample, on_curve = sample.take(rows), (column[rows] == held[by.label]).all()
        residuals = residuals[rows] if residuals is not None and on_curve else None

    def is_discrete(variable: Variable) -> bool:
        return few_values(variable, model.frame.rows.pilot.x[variable.label]) is not None

    axis, *others = sorted((v for v in part.variables if v.label not in held), key=is_discrete)
    for variable in others[1:]:
        middle = np.sort(sample.x[variable.label])[len(sample) // 2]
        held[variable.label], residuals = middle, None
        shown = variable.restore(np.array([middle]))[0]
        notes.append(f"{variable.label} = {shown:{'.4g' if variable.kind == 'number' else ''}}")
    if others and not is_discrete(others[0]):
        plane = axis, others[0]
        grid_x, grid_y, z = surface_near_data(
            plane, sample, lambda nodes: part.smoother.predict(_targets(nodes, held)), too_far
        )
        points = Points(sample.x[axis.label], sample.x[others[0].label])
        surface = Surface(grid_x, grid_y, z, part.label)
        return Panel(*plane, [surface, points], title=", ".join([part.label, *notes]))

    group, discrete = others[0] if others else None, is_discrete(axis)
    heights = None if residuals is None else part.smoother.predict(sample.x) + residuals
    layers: list[Layer] = []
    for number, (value, name, shown_rows) in enumerate(groups(group, sample)):
        x, series = sample.x[axis.label][shown_rows], number if group else None
        grid = grid_along(axis, x, part.edf)
        at = _targets({axis.label: grid}, held | ({group.label: value} if group else {}))
        layers.append(Curve(grid, *_heights(part, at, settings), name, series, discrete))
        if heights is not None:
            layers.insert(0, Points(x, heights[shown_rows], "", series))
        elif not discrete:
            layers.insert(0, Rug(x, series))
    effect = part.label if part.label in model.solution.tuning else f"Effect of {part.label}"
    return Panel(axis, effect, layers, ", ".join(notes), legend_title=group.label if group else "")


def _heights(
    part: Component, at: dict[str, FloatArray], settings: dict[str, Any] | None
) -> tuple[FloatArray, FloatArray | None, FloatArray | None]:
    """Give a term's curve and the ends of its band."""
    if settings is None:
        return part.smoother.predict(at), None, None
    fit, _, margin = bands.band(part.smoother, at, **settings)
    return fit, fit - margin, fit + margin


def _targets(varied: dict[str, FloatArray], held: dict[str, Any]) -> dict[str, FloatArray]:
    count = len(next(iter(varied.values())))
    return varied | {label: np.full(count, float(value)) for label, value in held.items()}
