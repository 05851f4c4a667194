"""What a Cox model has beyond its coefficients: its strata, baseline hazard and frailties."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from nonparam.data.rows import MemoryRows
from nonparam.families.risk_sets import STRATUM
from nonparam.formula.frame import ModelFrame
from nonparam.formula.survival import FollowUp
from nonparam.inference.hazards import Baseline, HazardModel
from nonparam.storage.bases import factors, labels_of
from nonparam.storage.coefficients import SavedSolution
from nonparam.storage.record import Document, Record
from nonparam.storage.schema import (
    Functions,
    read_schema,
    read_variable,
    write_schema,
    write_variable,
)
from nonparam.terms.grouped import Effects, HasEffects, RandomEffect


@dataclass(frozen=True, eq=False)
class _WithFrailties(SavedSolution, HasEffects):
    """Coefficients of which some are random effects."""

    frailties: tuple[RandomEffect, ...]

    @property
    def random_effects(self) -> tuple[RandomEffect, ...]:
        return self.frailties


def _read_frailty(record: Record, solution: SavedSolution) -> RandomEffect:
    blocks = {t.part.label: t.block for t in solution.terms if isinstance(t.block, Effects)}
    term = replace(record.named("term", blocks), label=record.text("term"))
    values = record.array("values", term.grouping.count, term.width)
    return RandomEffect(term, record.array("level_root", term.width, term.width), values)


def write_survival(model: HazardModel, data: bool) -> Document:
    follow_up, baseline = model.follow_up, model.baseline
    found = {
        "time": write_variable(follow_up.time),
        "schema": write_schema(replace(follow_up.schema, response=None, weights=None)),
        "strata": labels_of(follow_up.strata),
        "combinations": follow_up.codes,
        "event_strata": baseline.strata,
        "event_times": baseline.times,
        "increments": baseline.increments,
        "increment_variances": baseline.variances,
        "reference_links": baseline.levels,
        "first_time": baseline.first,
        "last_times": baseline.last,
        "frailties": [
            {"term": effect.term.label, "values": effect.values, "level_root": effect.root}
            for effect in model.solution.random_effects
        ],
    }
    if data:
        count, directions = len(baseline.times), np.eye(len(model.solution.covariance.theta))
        shifts = np.reshape(list(model.baseline_shifts(directions)), (len(directions), count))
        found["rows"] = {"strata": model.family.sets.stratum, "shifts": shifts}
    return found


def read_survival(
    record: Record, frame: ModelFrame, solution: SavedSolution, functions: Functions
) -> dict[str, Any]:
    """Give the fields that make a saved model a Cox model."""
    frailties = tuple(_read_frailty(each, solution) for each in record.records("frailties"))
    schema = read_schema(record.record("schema"), functions)
    variables = {label: source.variable for label, source in schema.predictors.items()}
    record.require(set(variables.values()) >= set(frame.variables), "schema", "of every predictor")
    strata, codes = record.each_named("strata", factors(variables)), record.rising("combinations")
    is_sound = codes[0] >= 0 and codes[-1] < prod(len(v.levels) for v in strata)
    record.require(is_sound, "combinations", "of the levels of the strata")
    times = record.array("event_times", None)
    baseline = Baseline(
        record.indices("event_strata", len(codes), len(times)),
        times,
        record.array("increments", len(times)),
        record.shaped("increment_variances", float, len(times)),
        record.array("reference_links", len(codes)),
        record.number("first_time"),
        record.array("last_times", len(codes)),
    )
    record.require(len(times), "event_times", "one or more")
    shifts = None
    if isinstance(frame.rows, MemoryRows):
        own, sample = record.record("rows"), frame.rows.subsample
        shifts = own.array("shifts", len(solution.covariance.theta), len(times))
        tags = {STRATUM: own.indices("strata", len(codes), len(sample)).astype(float)}
        frame = replace(frame, rows=MemoryRows(replace(sample, tags=tags)))
    follow_up = FollowUp(read_variable(record.record("time")), strata, codes, schema)
    return {
        "frame": frame,
        "solution": _WithFrailties(**vars(solution), frailties=frailties),
        "follow_up": follow_up,
        "stored_baseline": baseline,
        "shifts": shifts,
    }
