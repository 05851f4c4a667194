"""Pictures of random effects: the levels' effects in order, or their curves."""

from collections.abc import Callable

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable, level_name
from nonparam.inference.question import Question
from nonparam.inference.random import random_effects
from nonparam.plotting import Curve, Guide, Layer, Panel, Threads
from nonparam.terms.grouped import Effects, Grouping

Heights = tuple[FloatArray, FloatArray | None, FloatArray | None]
NAMED_LEVELS = 20  # whose names fit along an axis
MOST_LEVELS = 300  # that can be told apart
_NODES = 40


def level_panel(
    question: Question, term: Effects, heights: Callable[[Question, Sample], Heights], name: str
) -> Panel:
    """Draw a term's curves along its predictor or, if it has none, its effects with bands."""
    model, grouping = question.model, term.grouping
    axis, *others = term.variables
    outlines = {v.label: model.outline(v.label) for v in others if not v.is_group}
    held = {label: outline[len(outline) // 2] for label, outline in outlines.items()}
    if not axis.is_group:
        if not len(subsample := model.shown_rows):  # then each level is drawn over the whole range
            ends = {label: codes.repeat(2) for label, codes in grouping.columns().items()}
            ends[axis.label] = np.tile(model.outline(axis.label)[[0, -1]], grouping.count)
            subsample = Sample(ends, np.empty(0))
        threads = Threads(*_threads(question, grouping, axis, subsample, held))
        return Panel(axis, name, [Guide(y=0), threads], _shown(grouping))
    levels = Sample(grouping.columns(), np.empty(0))
    ranks = _evenly(grouping.count)
    order = question.predict(levels).argsort(kind="stable")[ranks]
    across: Variable | str = f"Normal quantile of {grouping.name}"
    x = special.ndtri((ranks + 0.5) / grouping.count)
    if grouping.count <= NAMED_LEVELS:
        names = tuple(map(level_name, grouping.index()[order].tolist()))
        across, x = Variable(grouping.name, "factor", names), ranks.astype(float)
    curve = Curve(x, *heights(question, levels.take(order)), discrete=True)
    return Panel(across, name, [Guide(y=0), curve], _shown(grouping))


def level_curves(
    question: Question, axis: Variable, rows: Sample, series: int | None
) -> list[Layer]:
    """Draw the whole fit for each level of the finest grouping, over the range of its `rows`."""
    frame, effects = question.model.frame, random_effects(question.model)
    is_tied = len(frame.schema.covariate_columns) < len(frame.covariates)  # as x and I(x^2) are
    if axis.kind == "factor" or is_tied:
        return []
    grouping = max((effect.term.grouping for effect in effects), key=lambda g: g.count)
    return [Threads(*_threads(question, grouping, axis, rows, {}), series)]


def _threads(
    question: Question, grouping: Grouping, axis: Variable, rows: Sample, held: dict[str, float]
) -> tuple[FloatArray, FloatArray]:
    """Give a row of nodes and of heights for each level, with the rest as in its first row."""
    codes, values = grouping.codes(rows.x), rows.x[axis.label]
    low, high = np.full(grouping.count, np.inf), np.full(grouping.count, -np.inf)
    np.minimum.at(low, codes, values)
    np.maximum.at(high, codes, values)
    shown, first = np.unique(codes, return_index=True)
    is_drawn = np.isin(shown, _evenly(grouping.count))
    shown, first = shown[is_drawn], first[is_drawn]
    if not len(shown):
        return np.empty((0, 0)), np.empty((0, 0))
    nodes = np.linspace(low[shown], high[shown], _NODES, axis=1)
    if axis.kind == "factor":
        nodes = np.tile(np.arange(float(len(axis.levels))), (len(shown), 1))
    x = {label: column[first].repeat(nodes.shape[1]) for label, column in rows.x.items()}
    x |= {label: np.full(nodes.size, value) for label, value in held.items()}
    heights = question.predict(Sample(x | {axis.label: nodes.ravel()}, np.empty(0)))
    return nodes, heights.reshape(nodes.shape)


def _evenly(count: int) -> IntArray:
    return np.linspace(0, count - 1, min(count, MOST_LEVELS)).round().astype(np.intp)


def _shown(grouping: Grouping) -> str:
    return f"{MOST_LEVELS} of {grouping.count:,} levels" * (grouping.count > MOST_LEVELS)
