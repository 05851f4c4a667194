"""One pass over the rows, for the cross-products of Z, X and the working response."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from nonparam._numerics import short_rows
from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.bases.blocks import ShortRows
from nonparam.data.rows import Columns, Rows, Sample
from nonparam.penalised.algebra import gram
from nonparam.penalised.chunk import Chunk
from nonparam.penalised.coordinates import Coordinates, Weigher
from nonparam.penalised.matrix import DesignMatrix
from nonparam.penalised.mixed.layout import Layout

_SLAB = 2**11  # levels at a time, so that the largest array is never copied whole


@dataclass(frozen=True, eq=False)
class Arrow:
    """A symmetric matrix with diagonal `blocks`, a dense `corner`, and a `border` between them.

    The blocks are the major levels'. The corner's columns are the minor effects, θ, the response,
    and any others that are to be carried along. Each block stands for `counts` levels.
    """

    blocks: FloatArray
    border: FloatArray
    corner: FloatArray
    counts: FloatArray

    @cached_property
    def compact(self) -> "Arrow":
        """Merge the levels that have one block, as intercepts with as many rows do.

        Such levels enter only through the sum of their borders' squares, whose root has no more
        rows than the corner.
        """
        levels, width, size = self.border.shape
        if width > 1 or levels < 8 * size:
            return self
        values, which, counts = np.unique(self.blocks, return_inverse=True, return_counts=True)
        if np.minimum(counts, size).sum() > levels / 2:
            return self
        borders, shares = [], []
        for members in np.split(which.ravel().argsort(kind="stable"), counts.cumsum()[:-1]):
            rows = self.border[members, 0]
            borders.append(_root(rows) if len(rows) > size else rows)
            shares.append(np.full(len(borders[-1]), len(rows) / len(borders[-1])))
        blocks = np.repeat(values, list(map(len, borders))).reshape(-1, 1, 1)
        return Arrow(blocks, np.vstack(borders)[:, None], self.corner, np.concatenate(shares))

    def bordered(self, columns: FloatArray) -> "Arrow":
        """Carry along more columns, given by their products with the corner's and the blocks'."""
        levels, width, size = self.border.shape
        major = len(columns) - levels * width
        more = columns[major:].reshape(levels, width, -1)
        corner = np.zeros((size + columns.shape[1],) * 2)
        corner[:size, :size] = self.corner
        corner[:major, size:], corner[size:, :major] = columns[:major], columns[:major].T
        return Arrow(self.blocks, np.concatenate((self.border, more), 2), corner, self.counts)

    def times(self, first: FloatArray, major: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Multiply a matrix, given as rows for the corner's `first` columns and for the blocks."""
        count, border, shape = len(first), flat(self.border), (*self.blocks.shape[:2], -1)
        to_major = border[:, :count] @ first
        for some in slabs(len(self.blocks)):
            to_major.reshape(shape)[some] += by_level(self.blocks[some], major.reshape(shape)[some])
        return self.corner[:, :count] @ first + border.T @ major, to_major

    def form(self, first: FloatArray, major: FloatArray) -> FloatArray:
        """Multiply such a matrix from both sides."""
        to_corner, to_major = self.times(first, major)
        return np.asarray(first.T @ to_corner[: len(first)] + major.T @ to_major)


def by_level(left: FloatArray, right: FloatArray) -> FloatArray:
    """Multiply each level's two matrices."""
    return left * right if left.shape[-1] == 1 else left @ right


def slabs(count: int) -> list[slice]:
    """Cut the levels into runs."""
    return [slice(start, start + _SLAB) for start in range(0, count, _SLAB)]


def flat(blocks: FloatArray) -> FloatArray:
    """Stack the levels' rows."""
    return blocks.reshape(len(blocks) * blocks.shape[1], blocks.shape[2])


def _root(rows: FloatArray) -> FloatArray:
    """Give a square matrix with the same cross-products."""
    square = rows.T @ rows
    lengths = np.sqrt(square.diagonal()) + 1e-150
    values, vectors = np.linalg.eigh(square / lengths / lengths[:, None])
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0))).T * lengths)


class Inverse(NamedTuple):
    """The entries of the joint inverse of ([X Z]ᵀW[X Z] + penalties) that any one row meets.

    Beyond X's own part these are Z's rows `with_x`, in the design's columns, and `with_minor`
    effects, and the major levels' `blocks`. Where θ is taken as known, X has no part.
    """

    with_x: FloatArray | None
    with_minor: FloatArray
    blocks: FloatArray


class WideChunk(Chunk):
    """A chunk of X with the same rows of Z after it, for what a likelihood asks of its design."""

    def __init__(
        self, inner: Chunk, layout: Layout, x: Columns, inverse: Inverse | None = None
    ) -> None:
        self.inner, self.size, self._inverse = inner, inner.size + layout.size, inverse
        self.minor = [layout.rows(term, x) for term in layout.minor]
        first, *others = (layout.rows(term, x) for term in layout.major)
        values = np.hstack([first.values, *(rows.values for rows in others)])
        self.major = ShortRows(first.first, layout.minor_size + np.arange(layout.width), values)
        self.effects = [*self.minor, self.major]

    @property
    def design(self) -> list[ShortRows]:
        """X, in pieces."""
        inner = self.inner
        dense = inner.dense if inner.lift is None else inner.dense @ inner.lift
        return [ShortRows(np.zeros(len(dense), np.intp), inner.columns, dense), *inner.sparse]

    def times(self, matrix: FloatArray) -> FloatArray:
        total = self.inner.times(matrix[: self.inner.size])
        for rows in self.effects:
            short_rows.add_product(*rows, matrix[self.inner.size :], total)
        return total

    def transposed_dot(self, values: FloatArray) -> FloatArray:
        total = np.zeros((self.size, 1))
        total[: self.inner.size, 0] = self.inner.transposed_dot(values)
        ones = ShortRows.full(np.ones((len(values), 1)))
        for rows in self.effects:
            short_rows.add_cross(*rows, *ones, values, total[self.inner.size :])
        return total[:, 0]

    def quadratic(self, matrix: FloatArray) -> FloatArray:
        """Give each row's form in the joint inverse, whose part in X is `matrix`."""
        inverse, major = self._inverse, self.major
        assert inverse
        square, cross = np.zeros((2, len(major.first)))
        if inverse.with_x is not None:
            square += self.inner.quadratic(matrix)
            for piece, rows in product(self.design, self.effects):
                short_rows.add_quadratic(*rows, *piece, inverse.with_x, cross)
        for a, b in combinations_with_replacement(self.effects, 2):
            if a is not major:
                short_rows.add_quadratic(*b, *a, inverse.with_minor, square if a is b else cross)
        own = major._replace(offsets=np.arange(len(major.offsets)))
        short_rows.add_quadratic(*own, *ShortRows.full(major.values), inverse.blocks, square)
        return np.asarray(square + 2 * cross)


def arrow_sums(
    rows: Rows,
    at: Coordinates,
    layout: Layout,
    weigher: Weigher,
    inverse: Inverse | None = None,
    known: FloatArray | None = None,
) -> tuple[Arrow, FloatArray]:
    """Give [Z X z]ᵀW[Z X z] and the weigher's further sums. [X z]ᵀW[X z] may be `known`."""
    turn = at.transform if at.collinear else None
    work = partial(_partition_sums, at.design, turn, layout, weigher, inverse, known is None)
    half, cross, blocks, extra = rows.total(work)
    products, minor, count = half + half.T, layout.minor_size, at.transform.shape[1]
    if turn is None:
        bordered = np.zeros((len(half), count + 1))
        bordered[:-1, :-1], bordered[-1, -1] = at.transform, 1
        products = bordered.T @ products @ bordered
        for some in (cross[slab, minor:] for slab in slabs(len(cross))):
            some[:, : count + 1] = some[:, : len(half)] @ bordered
    size = minor + count + 1
    corner = np.empty((size, size))
    corner[:minor], corner[minor:, :minor] = cross[:minor, :size], cross[:minor, minor:size].T
    corner[minor:, minor:] = products if known is None else known
    shape = layout.grouping.count, layout.width
    border = cross[minor:].reshape(*shape, -1)[:, :, :size]
    return Arrow(blocks.reshape(*shape, -1), border, corner, np.ones(shape[0])), extra


def _partition_sums(
    design: DesignMatrix,
    turn: FloatArray | None,
    layout: Layout,
    weigher: Weigher,
    inverse: Inverse | None,
    with_square: bool,
    sample: Sample,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Sum half of [X z]ᵀW[X z], ZᵀW[minor X z], the major blocks, and the extras."""
    size, minor = 1 + (design.size if turn is None else turn.shape[1]), layout.minor_size
    half, cross = np.zeros((size, size)), np.zeros((layout.size, minor + size))
    blocks, total = np.zeros((layout.size - minor, layout.width)), np.zeros(())
    weigh = weigher(sample)
    # One thread, as each would need its own copy of `cross`.
    for inner, part in design.in_turn(sample):
        chunk = WideChunk(inner, layout, sample.take(part).x, inverse)
        w, z, extra = weigh(chunk, part)
        total = total + extra
        if turn is None:
            response = ShortRows(np.full(len(z), size - 1), np.arange(1), z.reshape(-1, 1))
            pieces = [*chunk.design, response]
            if with_square:
                inner.add_half_gram(w, z, half)
        else:
            pieces = [ShortRows.full(np.column_stack((inner.times(turn), z)))]
            half += gram(pieces[0].values, w / 2)
        pieces = [piece._replace(offsets=piece.offsets + minor) for piece in pieces]
        for effect in chunk.effects:
            for piece in (*chunk.minor, *pieces):
                short_rows.add_cross(*effect, *piece, w, cross)
        own = chunk.major._replace(offsets=np.arange(layout.width))
        short_rows.add_cross(*own, *ShortRows.full(own.values), w, blocks)
    return half, cross, blocks, total
