"""Put the periodic variables of a density, angles and times of day, on their circles."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample, map_rows
from nonparam.data.variables import Variable
from nonparam.densities.bounds import Circle
from nonparam.formula.clock import Clock
from nonparam.formula.frame import ModelFrame


def on_circles(
    frame: ModelFrame, periods: Mapping[str, float]
) -> tuple[ModelFrame, dict[str, Circle]]:
    """Give the frame with each periodic variable within its circle, and the circles."""
    circles = {}
    for label, period in periods.items():
        schema, subsample = frame.schema, frame.rows.subsample
        is_response = label not in schema.predictors
        source = schema.response if is_response else schema.predictors[label]
        assert source
        values = subsample.y if is_response else subsample.x[label]
        # Angles that were given from −π to π stay so.
        is_signed = -period / 2 <= values.min() < 0 and values.max() <= period / 2
        circles[label] = Circle(-period / 2, period / 2) if is_signed else Circle(0.0, period)
        fold: Callable[[FloatArray], FloatArray] = circles[label].fold
        if source.variable.kind == "date":
            clock = Clock(Variable(label, "duration"), source.node, source, period)
            circles[label], fold = Circle(0.0, period), clock.time
            if is_response:
                schema = replace(schema, response=clock)
            else:
                schema = replace(schema, predictors={**schema.predictors, label: clock})
        rows = map_rows(frame.rows, partial(_changed, None if is_response else label, fold))
        frame = replace(frame, schema=schema, rows=rows)
    return frame, circles


def _changed(
    label: str | None, change: Callable[[FloatArray], FloatArray], sample: Sample
) -> Sample:
    if label is None:
        return replace(sample, y=change(sample.y))
    return replace(sample, x={**sample.x, label: change(sample.x[label])})
