"""The coordinates that a model is solved in: independent columns with diagonal penalties."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray, IntArray
from nonparam.bases.blocks import Block, Indicator
from nonparam.data.rows import Rows, Sample
from nonparam.errors import NonparamError
from nonparam.penalised.algebra import (
    independent,
    invert_triangle,
    largest_inflation,
    square_root,
    unit_diagonal,
)
from nonparam.penalised.chunk import Chunk
from nonparam.penalised.matrix import DesignMatrix, Part, Weigh, spans_of
from nonparam.penalised.model import Model
from nonparam.penalised.selection import with_null_penalty
from nonparam.terms.penalised import check_columns

ALIASED = 1e-7  # R's tolerance: the share of a column's length that earlier ones leave unexplained
TOLERATED_INFLATION = 1e4  # of a variance; beyond it, cross-products lose the ninth digit
Weigher = Callable[[Sample], Weigh]


@dataclass(frozen=True)
class Coordinates:
    """The design's coefficients are ``transform @ θ``.

    θ starts with the unpenalised coefficients, from which `naming` gives those that R names and
    `estimable` marks. Each smooth then has a span of θ, for the `modes` that it kept, and a
    span of the rows of `penalties`. The columns of `aliases` are combinations of the design's
    columns that vanish on every fitted row.
    """

    design: DesignMatrix
    transform: FloatArray
    means: FloatArray
    total_weight: float
    estimable: BoolArray
    naming: FloatArray
    spans: tuple[slice, ...]
    modes: tuple[IntArray, ...]
    penalties: FloatArray
    penalty_spans: tuple[slice, ...]
    collinear: bool
    aliases: FloatArray

    def dot(self, theta: FloatArray, sample: Sample) -> FloatArray:
        """Give Xθ at some rows, without their offset."""
        return self.design.dot(self.transform @ theta, sample)

    def sums(self, rows: Rows, weigher: Weigher) -> tuple[FloatArray, FloatArray]:
        """Give [X z]ᵀW[X z] in these coordinates, and the sum of the extras."""
        if self.collinear:
            return _sums(rows, self.design, weigher, self.transform)
        products, extra = _sums(rows, self.design, weigher)
        return _project(products, self.transform), extra


def find_coordinates(model: Model, weigher: Weigher) -> tuple[Coordinates, FloatArray]:
    """Centre the smooths and drop aliased columns. Give also the sums, which need prior weights."""
    blocks = [term.block for term in model.terms]
    check_columns(sum(block.size for block in blocks))
    design = DesignMatrix(blocks, model.rows.subsample)
    products, _ = _sums(model.rows, design, weigher)
    if not np.isfinite(products).all():
        raise NonparamError("The model's columns overflow when squared. Rescale the variables.")
    totals = products[0, :-1]
    linear, estimable, naming, collinear, aliases = _linear_part(model, design, weigher, products)

    columns, penalties = [linear], []
    for smooth, span in zip(model.smooths, design.spans[len(model.linear) :], strict=True):
        vectors, penalty, _ = smooth.basis.modes
        placed = np.zeros((design.size, vectors.shape[1]))
        placed[span], means = vectors, None
        if smooth.centred:
            sums = totals[span] @ vectors
            if isinstance(smooth.by, Indicator):  # over every level's rows, as mgcv does
                sums = model.rows.total(partial(_column_sums, smooth.basis)) @ vectors
            means = sums / sums[0]
            placed -= np.outer(placed[:, 0], means)  # the constant itself becomes zero
        if smooth.selected:
            placed, penalty = with_null_penalty(placed, penalty, means)
        columns.append(placed)
        penalties.append(penalty)
    transform = np.hstack(columns)
    if not transform.shape[1]:
        raise NonparamError("The model has nothing to fit. Add a term, or keep the intercept.")
    if collinear:
        products = _sums(model.rows, design, weigher, transform)[0]
    else:
        products = _project(products, transform)

    # A smooth gives up the free modes, such as its line, that earlier terms already span.
    free = np.concatenate([np.ones(linear.shape[1], bool), *[~p.any(axis=0) for p in penalties]])
    kept = np.array(transform.any(axis=0))
    tested = np.flatnonzero(free & kept)
    if penalties:
        unit = unit_diagonal(products[np.ix_(tested, tested)])[0]
        if largest_inflation(unit) > 1e9:
            kept[tested] = independent(square_root(unit), 1e-6)
            kept[: linear.shape[1]] = True

    spans, modes, penalty_spans = [], [], []
    diagonal = np.zeros((sum(map(len, penalties)), kept.sum()))
    before = after = linear.shape[1]
    row = 0
    for penalty in penalties:
        modes.append(np.flatnonzero(kept[before : before + penalty.shape[1]]))
        spans.append(slice(after, after + len(modes[-1])))
        penalty_spans.append(slice(row, row + len(penalty)))
        diagonal[penalty_spans[-1], spans[-1]] = penalty[:, modes[-1]]
        before, after, row = before + penalty.shape[1], spans[-1].stop, row + len(penalty)
    coordinates = Coordinates(
        design,
        np.ascontiguousarray(transform[:, kept]),
        totals / totals[0],
        float(totals[0]),
        estimable,
        naming,
        tuple(spans),
        tuple(modes),
        diagonal,
        tuple(penalty_spans),
        collinear,
        aliases,
    )
    kept = np.append(kept, True)
    return coordinates, products[kept][:, kept]


def _column_sums(block: Block, sample: Sample) -> FloatArray:
    def sums(chunk: Chunk, rows: Part) -> FloatArray:
        return chunk.transposed_dot(sample.weights[rows])

    return DesignMatrix([block]).total(sums, sample)[1:]


def named_spans(model: Model) -> tuple[slice, ...]:
    """Give the place of each linear term among the named coefficients."""
    return spans_of((len(term.names) for term in model.linear), start=int(model.intercept))


def without_aliased_stand_ins(model: Model, estimable: BoolArray) -> Model:
    """Go back to a term's own columns where one is aliased, so that it is the one R reports."""
    linear = tuple(
        term if term.plain is None or estimable[span].all() else term.plain
        for term, span in zip(model.linear, named_spans(model), strict=True)
    )
    changed = any(new is not old for new, old in zip(linear, model.linear, strict=True))
    return replace(model, linear=linear) if changed else model


def _linear_part(
    model: Model, design: DesignMatrix, weigher: Weigher, products: FloatArray
) -> tuple[FloatArray, BoolArray, FloatArray, bool, FloatArray]:
    """Give the unpenalised terms' transform, `estimable`, `naming`, `collinear` and `aliases`."""
    count = model.intercept + sum(len(term.names) for term in model.linear)
    coding, naming = np.zeros((design.size, count)), np.eye(count)
    coding[0, : model.intercept] = 1
    for term, rows, columns in zip(model.linear, design.spans, named_spans(model), strict=False):
        coding[rows, columns] = term.coding
        if term.restore is not None:
            naming[0, columns], naming[columns, columns] = term.restore[0, 1:], term.restore[1:, 1:]
    unit, lengths = unit_diagonal(coding.T @ products[:-1, :-1] @ coding)
    if largest_inflation(unit) < TOLERATED_INFLATION:
        return coding, np.ones(count, bool), naming, False, coding[:, :0]

    # Cross-products square the condition number, so take them again of nearly orthogonal columns.
    rough = np.asarray(np.linalg.cholesky(unit + 1e-11 * count * np.eye(count)).T, float)
    whitened = (coding / lengths) @ invert_triangle(rough)
    refined = _sums(model.rows, design, weigher, whitened)[0][:-1, :-1]
    root = square_root(refined) @ rough
    estimable = independent(root, ALIASED)
    combinations = np.eye(count)[:, ~estimable]
    combinations[estimable] = -np.linalg.lstsq(root[:, estimable], root[:, ~estimable])[0]
    # Scaled so that a column's typical entry counts for 1.
    aliases = coding / lengths @ combinations * np.sqrt(products[0, 0])
    coding, naming = np.ascontiguousarray(coding[:, estimable]), naming[estimable][:, estimable]
    if largest_inflation(unit[estimable][:, estimable]) < TOLERATED_INFLATION:
        return coding, estimable, naming, False, aliases
    triangle = np.linalg.qr(root[:, estimable] * lengths[estimable], mode="r")
    whitening = invert_triangle(np.asarray(triangle))
    return coding @ whitening, estimable, naming @ whitening, True, aliases


def _sums(
    rows: Rows, design: DesignMatrix, weigher: Weigher, transform: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    return rows.total(partial(_partition_sums, design, weigher, transform))


def _partition_sums(
    design: DesignMatrix, weigher: Weigher, transform: FloatArray | None, sample: Sample
) -> tuple[FloatArray, FloatArray]:
    return design.sums(sample, weigher(sample), transform)


def _project(products: FloatArray, transform: FloatArray) -> FloatArray:
    bordered = np.zeros((len(products), transform.shape[1] + 1))
    bordered[:-1, :-1], bordered[-1, -1] = transform, 1
    return np.asarray(bordered.T @ products @ bordered)
