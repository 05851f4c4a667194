"""The design matrix, which exists only as short rows and a few thousand of them at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from nonparam._numerics import short_rows
from nonparam._numerics.threads import map_blocks
from nonparam.bases.blocks import Block, ShortRows
from nonparam.rows import Columns, FloatArray, Sample

CHUNK_ROWS = 2**13
CHUNK_ENTRIES = 2**20
THREAD_ROWS = 2**16


class Chunk:
    """Some rows of a design. The dense blocks, and the leading column of ones, are merged."""

    def __init__(self, design: "Design", x: Columns, count: int, deriv: int) -> None:
        self.size = design.size
        self.sparse: list[ShortRows] = []
        dense, columns = [np.full((count, 1), float(deriv == 0))], [np.arange(1)]
        for block, span in zip(design.blocks, design.spans, strict=True):
            first, offsets, values = block.rows(x, deriv)
            if len(offsets) == block.size:
                dense.append(values)
                columns.append(offsets + span.start)
            else:
                self.sparse.append(ShortRows(first, offsets + span.start, values))
        self.dense = ShortRows(np.zeros(count, np.intp), np.concatenate(columns), np.hstack(dense))

    def times(self, matrix: FloatArray) -> FloatArray:
        """Give XM, for a contiguous M."""
        product = self.dense.values @ matrix[self.dense.offsets]
        for rows in self.sparse:
            short_rows.add_product(*rows, matrix, product)
        return product

    def dot(self, coefficients: FloatArray) -> FloatArray:
        """Give Xβ."""
        return self.times(coefficients.reshape(-1, 1))[:, 0]

    def quadratic(self, matrix: FloatArray) -> FloatArray:
        """Give the diagonal of XMXᵀ, for a symmetric M."""
        _, columns, values = self.dense
        square, cross = np.zeros((2, len(values)))
        square += np.einsum("ij,ij->i", values @ matrix[np.ix_(columns, columns)], values)
        for rows in self.sparse:
            short_rows.add_quadratic(*self.dense, *rows, matrix, cross)
        for a, b in combinations_with_replacement(self.sparse, 2):
            short_rows.add_quadratic(*a, *b, matrix, square if a is b else cross)
        return np.asarray(square + 2 * cross)

    def add_half_gram(self, w: FloatArray, z: FloatArray, out: FloatArray) -> None:
        """Add A to `out`, where A + Aᵀ is [X z]ᵀW[X z]."""
        first, columns, values = self.dense
        dense = ShortRows(first, np.append(columns, self.size), np.column_stack((values, z)))
        half = w / 2
        out[np.ix_(dense.offsets, dense.offsets)] += gram(dense.values, half)
        for rows in self.sparse:
            short_rows.add_cross(*dense, *rows, w, out)
        for a, b in combinations_with_replacement(self.sparse, 2):
            short_rows.add_cross(*a, *b, half if a is b else w, out)


# For a chunk and its place among the rows: weights, a response, and anything else to be summed.
Weigh = Callable[[Chunk, slice], tuple[FloatArray, FloatArray, float]]


class Design:
    """A column of ones, then the columns of each block."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = tuple(blocks)
        edges = list(accumulate((block.size for block in blocks), initial=1))
        self.spans = tuple(slice(*ends) for ends in pairwise(edges))
        self.size = edges[-1]

    def _chunks(self, x: Columns, rows: slice, deriv: int = 0) -> Iterator[tuple[Chunk, slice]]:
        step = min(CHUNK_ROWS, CHUNK_ENTRIES // self.size)
        for start in range(rows.start, rows.stop, step):
            part = slice(start, min(start + step, rows.stop))
            columns = {label: values[part] for label, values in x.items()}
            yield Chunk(self, columns, part.stop - start, deriv), part

    def map(
        self, work: Callable[[Chunk], FloatArray], x: Columns, count: int, deriv: int = 0
    ) -> FloatArray:
        """Stack what `work` gives for each chunk of `count` targets."""

        def run(rows: slice) -> list[FloatArray]:
            return [work(chunk) for chunk, _ in self._chunks(x, rows, deriv)]

        return np.concatenate([r for part in map_blocks(run, count, THREAD_ROWS) for r in part])

    def dot(self, coefficients: FloatArray, sample: Sample) -> FloatArray:
        """Give Xβ."""
        return self.map(lambda chunk: chunk.dot(coefficients), sample.x, len(sample))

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


def gram(columns: FloatArray, w: FloatArray) -> FloatArray:
    """Give XᵀWX for a dense X."""
    scaled = columns * np.sqrt(w)[:, None]
    return np.asarray(scaled.T @ scaled)
