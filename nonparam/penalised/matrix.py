"""The design matrix, which exists only one chunk of rows at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.threads import even_slices, map_threads
from nonparam.bases.blocks import Block
from nonparam.bases.penalised import join_levels
from nonparam.bases.thin_plate import ThinPlate
from nonparam.core.estimate import VALUE, Derivative
from nonparam.data.rows import Columns, Sample, add
from nonparam.penalised.algebra import gram
from nonparam.penalised.chunk import Chunk

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHUNK_ROWS = 2**15
CHUNK_ENTRIES = 2**20  # that a chunk holds
SPREAD_ENTRIES = 2**23  # that it would hold with its zeros, as some products of it do
THREAD_ROWS = 2**16

Result = TypeVar("Result")
Part = slice | IntArray
Chunks = Iterator[tuple[Chunk, Part]]
NOTHING = np.empty(0)
# For a chunk and its place among the rows: weights, a response, and any further sums.
Weigh = Callable[[Chunk, Part], tuple[FloatArray, FloatArray, FloatArray]]


def by_weights(w: FloatArray) -> Weigh:
    """Weigh the rows by `w`, with no response, where only XᵀWX is wanted."""
    return lambda chunk, rows: (w[rows], np.zeros(len(w[rows])), NOTHING)


def spans_of(sizes: Iterable[int], start: int = 0) -> tuple[slice, ...]:
    """Lay runs of these lengths end to end."""
    return tuple(slice(*ends) for ends in pairwise(accumulate(sizes, initial=start)))


def _spans(blocks: Sequence[Block]) -> tuple[slice, ...]:
    return spans_of((block.size for block in blocks), start=1)


class DesignMatrix:
    """A column of ones, then the columns of each block.

    A small `fitted` sample is kept as one chunk, as scoring goes over it again and again.
    """

    def __init__(self, blocks: Sequence[Block], fitted: Sample | None = None) -> None:
        self.blocks = tuple(blocks)
        self.spans, joined = _spans(blocks), join_levels(blocks)
        self.parts = tuple(zip(joined, _spans(joined), strict=True))
        self.size = self.spans[-1].stop if blocks else 1
        self._kept: tuple[Columns, Chunk] | None = None
        if fitted and fitted.x and self._is_one_chunk(fitted.x, len(fitted), THREAD_ROWS):
            self._kept = fitted.x, Chunk(self.parts, fitted.x, len(fitted))

    def __reduce__(self) -> tuple[type["DesignMatrix"], tuple[Sequence[Block]]]:
        return DesignMatrix, (self.blocks,)

    def map(
        self, work: Callable[[Chunk], FloatArray], x: Columns, count: int, deriv: Derivative = VALUE
    ) -> FloatArray:
        """Gather what `work` gives for each chunk of `count` targets, a row a target."""
        tasks = self._run(lambda chunks: [(work(c), part) for c, part in chunks], x, count, deriv)
        out = np.empty((count, *tasks[0][0][0].shape[1:]))
        for task in tasks:
            for values, part in task:
                out[part] = values
        return out

    def sparse(self, x: Columns, count: int, deriv: Derivative = VALUE) -> "csr_array":
        """Give the rows of `count` targets."""
        from scipy.sparse import csr_array  # slow to import

        columns, values = [np.zeros((count, 1), np.intp)], [np.full((count, 1), not deriv.order)]
        for block, span in self.parts:
            rows = block.rows(x, deriv)
            columns.append(rows.first[:, None] + (span.start + rows.offsets))
            values.append(rows.values)
        entries = np.hstack(values, dtype=float)
        starts = np.arange(count + 1) * entries.shape[1]
        return csr_array((entries.ravel(), np.hstack(columns).ravel(), starts), (count, self.size))

    def dot(self, coefficients: FloatArray, sample: Sample) -> FloatArray:
        """Give Xβ."""
        if self._kept and sample.x is self._kept[0]:
            return self._kept[1].dot(coefficients)
        total = np.full(len(sample), coefficients[0])

        def run(parts: list[slice]) -> None:
            for part in parts:
                x = _take(sample.x, part)
                for block, span in self.parts:
                    total[part] += block.dot(x, coefficients[span])

        map_threads(run, self._cut(sample.x, len(sample), THREAD_ROWS))
        return total

    def total(self, work: Callable[[Chunk, Part], FloatArray], sample: Sample) -> FloatArray:
        """Add up what `work` gives for each chunk and its place among the rows."""
        tasks = self._run(lambda chunks: [work(*c) for c in chunks], sample.x, len(sample), VALUE)
        return np.asarray(add([part for task in tasks for part in task]))

    def in_turn(self, sample: Sample) -> Chunks:
        """Give the chunks one after another, for work that cannot be shared among threads."""
        return self._run(lambda chunks: chunks, sample.x, len(sample), VALUE, len(sample))[0]

    def sums(
        self, sample: Sample, weigh: Weigh, transform: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Give [X z]ᵀW[X z] and the sum of the extras.

        A `transform` T puts XT for X, row by row, which is slower but keeps the digits that nearly
        collinear columns lose in their cross-products.
        """
        size = 1 + (self.size if transform is None else transform.shape[1])

        def run(chunks: Chunks) -> tuple[FloatArray, FloatArray]:
            half, total = np.zeros((size, size)), np.zeros(())
            for chunk, part in chunks:
                w, z, extra = weigh(chunk, part)
                total = total + extra
                if transform is None:
                    chunk.add_half_gram(w, z, half)
                else:
                    half += gram(np.column_stack((chunk.times(transform), z)), w / 2)
            return half, total

        # Each task holds a matrix, so a wide design has few of them.
        task_rows = max(THREAD_ROWS, min(size**2 // 8, len(sample) // 2 + 1))
        half, total = add(self._run(run, sample.x, len(sample), VALUE, task_rows))
        return half + half.T, total

    def _run(
        self,
        work: Callable[[Chunks], Result],
        x: Columns,
        count: int,
        deriv: Derivative,
        task_rows: int = THREAD_ROWS,
    ) -> list[Result]:
        """Share the chunks among tasks of about `task_rows`, and do `work` on those of each."""
        if self._kept and x is self._kept[0] and not deriv.order:
            return [work(iter([(self._kept[1], slice(None))]))]
        plate = next((block for block in self.blocks if isinstance(block, ThinPlate)), None)
        tasks: Sequence[Sequence[Part]] = self._cut(x, count, task_rows)
        if patches := plate.patches(x) if plate else []:
            tasks = [patches[share] for share in even_slices(slice(0, len(patches)), len(tasks))]

        def chunk(part: Part) -> tuple[Chunk, Part]:
            rows = part.stop - part.start if isinstance(part, slice) else len(part)
            return Chunk(self.parts, _take(x, part), rows, deriv, plate if patches else None), part

        return map_threads(lambda parts: work(map(chunk, parts)), tasks)

    def _is_one_chunk(self, x: Columns, count: int, most: int) -> bool:
        return count <= most and (count * self.size <= CHUNK_ENTRIES or count <= self._room(x))

    def _room(self, x: Columns) -> int:
        """Give the number of rows whose entries fill a chunk."""
        row = _take(x, slice(1))
        width = 1 + sum(len(block.rows(row).offsets) for block, _ in self.parts)
        return min(CHUNK_ENTRIES // width, SPREAD_ENTRIES // self.size)

    def _cut(self, x: Columns, count: int, task_rows: int) -> list[list[slice]]:
        """Cut the rows into tasks, and each of those into chunks."""
        if self._is_one_chunk(x, count, CHUNK_ROWS):
            return [[slice(0, count)]]
        most = min(CHUNK_ROWS, self._room(x))
        tasks = even_slices(slice(0, count), -(-count // task_rows))
        return [even_slices(task, -((task.start - task.stop) // most)) for task in tasks]


def _take(x: Columns, part: Part) -> Columns:
    return {label: values[part] for label, values in x.items()}
