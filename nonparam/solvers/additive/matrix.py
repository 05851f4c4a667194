"""The design matrix, which exists only as short rows and some thousands of them at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from nonparam._numerics import short_rows
from nonparam._numerics.threads import map_blocks
from nonparam.bases.blocks import Block, ShortRows, dot
from nonparam.bases.penalised import join_levels
from nonparam.rows import Columns, FloatArray, Sample
from nonparam.solvers.additive.algebra import gram

NARROW = 32
FEW_ROWS = 500
CHUNK_ROWS = 2**15
CHUNK_ENTRIES = 2**20  # that a chunk holds
SPREAD_ENTRIES = 2**23  # that it would hold with its zeros, as some products of it do
THREAD_ROWS = 2**16
KEPT_ENTRIES = 2**20


class Chunk:
    """Some rows of a design: the `dense` values of the `columns` listed, and `sparse` blocks."""

    def __init__(self, design: "Design", x: Columns, count: int, deriv: int) -> None:
        self.size, self.columns = design.size, np.zeros(1, np.intp)
        self.sparse: list[ShortRows] = []
        filled = []
        # In a small design one matrix product beats a loop for each pair of blocks.
        is_small = design.size <= NARROW and len(design.blocks) > 1 and count <= FEW_ROWS
        for block, span in design.parts:
            first, offsets, values = block.rows(x, deriv)
            if is_small or len(offsets) == block.size:
                filled.append(ShortRows(first, offsets + len(self.columns), values))
                self.columns = np.concatenate((self.columns, np.arange(span.start, span.stop)))
            else:
                self.sparse.append(ShortRows(first, offsets + span.start, values))
        self.dense = np.zeros((count, len(self.columns)))
        self.dense[:, 0] = deriv == 0
        for rows in filled:
            short_rows.scatter(*rows, self.dense)

    def times(self, matrix: FloatArray) -> FloatArray:
        """Give XM, for a contiguous M."""
        product = self.dense @ matrix[self.columns]
        for rows in self.sparse:
            short_rows.add_product(*rows, matrix, product)
        return product

    def dot(self, coefficients: FloatArray) -> FloatArray:
        """Give Xβ."""
        return self.times(coefficients.reshape(-1, 1))[:, 0]

    def quadratic(self, matrix: FloatArray) -> FloatArray:
        """Give the diagonal of XMXᵀ, for a symmetric M."""
        columns, values = self.columns, self.dense
        square = np.einsum("ij,ij->i", values @ matrix[columns[:, None], columns], values)
        cross, first = np.zeros(len(values)), np.zeros(len(values), np.intp)
        for rows in self.sparse:
            short_rows.add_quadratic(first, columns, values, *rows, matrix, cross)
        for a, b in combinations_with_replacement(self.sparse, 2):
            short_rows.add_quadratic(*a, *b, matrix, square if a is b else cross)
        return np.asarray(square + 2 * cross)

    def add_half_gram(self, w: FloatArray, z: FloatArray, out: FloatArray) -> None:
        """Add A to `out`, where A + Aᵀ is [X z]ᵀW[X z]."""
        columns = np.concatenate((self.columns, [self.size]))
        values, half = np.concatenate((self.dense, z[:, None]), axis=1), w / 2
        out[columns[:, None], columns] += gram(values, half)
        for rows in self.sparse:
            short_rows.add_cross(np.zeros(len(w), np.intp), columns, values, *rows, w, out)
        for a, b in combinations_with_replacement(self.sparse, 2):
            short_rows.add_cross(*a, *b, half if a is b else w, out)


# For a chunk and its place among the rows: weights, a response, and anything else to be summed.
Weigh = Callable[[Chunk, slice], tuple[FloatArray, FloatArray, float]]


def _spans(blocks: Sequence[Block]) -> tuple[slice, ...]:
    edges = accumulate((block.size for block in blocks), initial=1)
    return tuple(slice(*ends) for ends in pairwise(edges))


class Design:
    """A column of ones, then the columns of each block.

    The chunks of a small `fitted` sample are kept, as scoring goes over them again and again.
    """

    def __init__(self, blocks: Sequence[Block], fitted: Sample | None = None) -> None:
        self.blocks = tuple(blocks)
        self.spans, joined = _spans(blocks), join_levels(blocks)
        self.parts = tuple(zip(joined, _spans(joined), strict=True))
        self.size = self.spans[-1].stop if blocks else 1
        self._kept: tuple[Columns, list[tuple[Chunk, slice]]] | None = None
        if fitted and len(fitted) <= min(THREAD_ROWS, KEPT_ENTRIES // self.size):
            self._kept = fitted.x, list(self._chunks(fitted.x, slice(0, len(fitted))))

    def __reduce__(self) -> tuple[type["Design"], tuple[Sequence[Block]]]:
        return Design, (self.blocks,)

    def _chunks(self, x: Columns, rows: slice, deriv: int = 0) -> Iterator[tuple[Chunk, slice]]:
        if self._kept and x is self._kept[0] and x and not deriv:
            yield from self._kept[1]
            return
        for columns, part in self._cut(x, rows):
            yield Chunk(self, columns, part.stop - part.start, deriv), part

    def _cut(self, x: Columns, rows: slice) -> Iterator[tuple[Columns, slice]]:
        step = min(CHUNK_ROWS, CHUNK_ENTRIES // self.size)
        if rows.stop - rows.start > step:
            row = {label: values[:1] for label, values in x.items()}
            width = 1 + sum(len(block.rows(row).offsets) for block, _ in self.parts)
            step = min(CHUNK_ROWS, CHUNK_ENTRIES // width, SPREAD_ENTRIES // self.size)
        for start in range(rows.start, rows.stop, step):
            part = slice(start, min(start + step, rows.stop))
            yield {label: values[part] for label, values in x.items()}, part

    def map(
        self, work: Callable[[Chunk], FloatArray], x: Columns, count: int, deriv: int = 0
    ) -> FloatArray:
        """Stack what `work` gives for each chunk of `count` targets."""

        def run(rows: slice) -> list[FloatArray]:
            return [work(chunk) for chunk, _ in self._chunks(x, rows, deriv)]

        return np.concatenate([r for part in map_blocks(run, count, THREAD_ROWS) for r in part])

    def dot(self, coefficients: FloatArray, sample: Sample) -> FloatArray:
        """Give Xβ."""
        if self._kept and sample.x is self._kept[0]:
            return self.map(lambda chunk: chunk.dot(coefficients), sample.x, len(sample))
        total = np.full(len(sample), coefficients[0])

        def run(rows: slice) -> None:
            for columns, part in self._cut(sample.x, rows):
                for block, span in self.parts:
                    total[part] += dot(block, columns, coefficients[span])

        map_blocks(run, len(sample), THREAD_ROWS)
        return total

    def sums(
        self, sample: Sample, weigh: Weigh, transform: FloatArray | None = None
    ) -> tuple[FloatArray, float]:
        """Give [X z]ᵀW[X z] and the sum of the extras.

        A `transform` T puts XT for X, row by row, which is slower but keeps the digits that nearly
        collinear columns lose in their cross-products.
        """
        size = 1 + (self.size if transform is None else transform.shape[1])

        def run(rows: slice) -> tuple[FloatArray, float]:
            half, total = np.zeros((size, size)), 0.0
            for chunk, part in self._chunks(sample.x, rows):
                w, z, extra = weigh(chunk, part)
                total += extra
                if transform is None:
                    chunk.add_half_gram(w, z, half)
                else:
                    half += gram(np.column_stack((chunk.times(transform), z)), w / 2)
            return half, total

        halves, totals = zip(
            *map_blocks(run, len(sample), max(THREAD_ROWS, size**2 // 8)), strict=True
        )
        half = sum(halves[1:], halves[0])
        return half + half.T, sum(totals)
