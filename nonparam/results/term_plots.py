"""One panel for each term of a model, on the link scale."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import Component
from nonparam.data import checks
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError
from nonparam.inference import intervals
from nonparam.inference.model import FittedModel
from nonparam.inference.outline import own_rows
from nonparam.inference.question import Question, each_term, find_terms
from nonparam.inference.random import random_effects
from nonparam.plotting import Curve, Guide, Panel, Points, Rug, Surface
from nonparam.plotting.records import Layer
from nonparam.results.grids import grid_along, groups, is_discrete, model_surface
from nonparam.results.random_plots import Heights, level_panel


def term_panels(
    model: FittedModel,
    terms: Any = None,
    band: bool | str = True,
    level: float = 0.95,
    residuals: bool = False,
    variance: str = "local",
    too_far: float | None = None,
    deriv: int = 0,
    wrt: str | None = None,
) -> list[Panel]:
    """Draw each term, or those named in `terms`, with its band, and a rug or partial residuals.

    With `deriv`, the terms that have no such derivative are left out.
    """
    written = model.frame.term_labels

    def place(part: Component) -> int:  # the smooth of a level is labelled term:level
        label = part.label if part.label in written else part.label[: part.label.rfind("):") + 1]
        return written.index(label) if label in written else len(written)

    parts = {part.label: part for part in sorted(model.solution.components, key=place)}
    questions = each_term(model, terms, deriv, wrt) if parts else {}
    labels = [
        label
        for label in (parts if terms is None else find_terms(model, terms))
        if not deriv or questions[label].deriv.wrt in [v.label for v in parts[label].variables]
    ]
    if not labels:
        raise NonparamError('There are no terms to draw. Use kind="diagnostics".')
    is_shown = checks.flag("residuals", residuals) and not deriv
    noise = model.working_residuals(model.frame.rows.subsample) if is_shown else None
    curve = partial(heights, band=band, level=level, variance=variance)
    random = {effect.term.label: effect.term for effect in random_effects(model)}
    return [
        level_panel(
            questions[label], random[label], curve, derivative_name(questions[label], label)
        )
        if label in random
        else _panel(questions[label], parts[label], curve, noise, too_far)
        for label in labels
    ]


def heights(
    question: Question, targets: Sample, band: bool | str, level: float, variance: str
) -> Heights:
    """Give a curve and the ends of its band, if one is wanted and there is noise to go by."""
    if band is False or (band is True and np.isnan(question.model.dispersion)):
        return question.predict(targets), None, None
    kind = checks.one_of("band", "confidence" if band is True else band, intervals.KINDS)
    found = intervals.interval(question, targets, kind, level, variance)
    return found["fit"], found["lower"], found["upper"]


def derivative_name(question: Question, name: str) -> str:
    """Label the axis of a derivative."""
    order, wrt = question.deriv
    if not order:
        return name
    along = f" along {wrt}" * (sum(v.kind != "factor" for v in question.variables) > 1)
    return f"{('Slope', 'Second derivative', 'Third derivative')[order - 1]} of {name}{along}"


def _panel(
    question: Question,
    part: Component,
    curve: Callable[[Question, Sample], Heights],
    residuals: FloatArray | None,
    too_far: float | None,
) -> Panel:
    model, held, notes = question.model, dict(part.held), []
    sample, within = model.shown_rows, own_rows(part)
    for label, value in part.held.items():
        column = sample.x[label]
        rows = column == value if part.variables[-1].kind == "factor" else column != 0
        sample, on_curve = sample.take(rows), (column[rows] == value).all()
        residuals = residuals[rows] if residuals is not None and on_curve else None

    free = (variable for variable in part.variables if variable.label not in held)
    axis, *others = sorted(free, key=partial(is_discrete, model))
    for variable in others[1:]:
        outline = model.outline(variable.label, within)
        middle = outline[len(outline) // 2]
        held[variable.label], residuals = middle, None
        shown = variable.restore(np.array([middle]))[0]
        notes.append(f"{variable.label} = {shown:{'.4g' if variable.kind == 'number' else ''}}")
    if others and not is_discrete(model, others[0]):
        plane = axis, others[0]
        grid_x, grid_y, z = model_surface(
            model, plane, sample, lambda at: question.predict(_targets(at, held)), too_far, within
        )
        points = Points(sample.x[axis.label], sample.x[others[0].label])
        surface = Surface(grid_x, grid_y, z, derivative_name(question, part.label))
        return Panel(
            *plane,
            [surface, points],
            title=", ".join([derivative_name(question, part.label), *notes]),
        )

    group, discrete = others[0] if others else None, is_discrete(model, axis)
    partial_residuals = None if residuals is None else question.predict(sample) + residuals
    layers: list[Layer] = [Guide(y=0)] if question.deriv.order else []
    for number, (value, name, shown_rows) in enumerate(groups(model, group, sample)):
        x, series = sample.x[axis.label][shown_rows], number if group else None
        outline = model.outline(axis.label, (group.label, value) if group else within)
        grid = grid_along(axis, outline, part.edf)
        at = _targets({axis.label: grid}, held | ({group.label: value} if group else {}))
        layers.append(Curve(grid, *curve(question, at), name, series, discrete))
        if partial_residuals is not None:
            layers.insert(0, Points(x, partial_residuals[shown_rows], "", series))
        elif len(sample) and not discrete:
            layers.insert(0, Rug(x, series))
    is_named = part.label in model.solution.tuning or question.deriv.order
    effect = derivative_name(question, part.label) if is_named else f"Effect of {part.label}"
    return Panel(axis, effect, layers, ", ".join(notes), legend_title=group.label if group else "")


def _targets(varied: dict[str, FloatArray], held: dict[str, Any]) -> Sample:
    count = len(next(iter(varied.values())))
    fixed = {label: np.full(count, float(value)) for label, value in held.items()}
    return Sample(varied | fixed, np.empty(0))
