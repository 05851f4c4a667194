"""The order of the columns of Z, and of the parameters ψ of their covariance."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nonparam._numerics import short_rows
from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam._numerics.threads import map_blocks
from nonparam.bases.blocks import ShortRows
from nonparam.core.estimate import VALUE, Derivative, count_of
from nonparam.data.rows import Columns, Sample
from nonparam.penalised.matrix import spans_of
from nonparam.terms.grouped import Effects, Grouping

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Layout:
    """Z has the columns of the `minor` terms, and then level by level those of the `major` ones.

    The major terms share the grouping that has the most coefficients.
    """

    terms: tuple[Effects, ...]

    @cached_property
    def grouping(self) -> Grouping:
        """That of the major terms."""
        sizes = dict.fromkeys((term.grouping for term in self.terms), 0)
        for term in self.terms:
            sizes[term.grouping] += term.size
        return max(sizes, key=sizes.__getitem__)

    @cached_property
    def major(self) -> dict[Effects, slice]:
        """Each major term's place in a level's block."""
        terms = [term for term in self.terms if term.grouping is self.grouping]
        return dict(zip(terms, spans_of([term.width for term in terms]), strict=True))

    @cached_property
    def minor(self) -> dict[Effects, slice]:
        """Each minor term's columns of Z."""
        terms = [term for term in self.terms if term.grouping is not self.grouping]
        return dict(zip(terms, spans_of([term.size for term in terms]), strict=True))

    @cached_property
    def parameters(self) -> dict[Effects, slice]:
        """Each random term's span of ψ."""
        terms = [term for term in self.terms if term.structure]
        return dict(zip(terms, spans_of([len(term.patterns) for term in terms]), strict=True))

    @property
    def width(self) -> int:
        """The size of a level's block."""
        return sum(term.width for term in self.major)

    @property
    def minor_size(self) -> int:
        return sum(term.size for term in self.minor)

    @property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def fixed(self) -> list[Effects]:
        """The terms that are not random, which are all major."""
        return [term for term in self.terms if not term.structure]

    @property
    def fixed_count(self) -> int:
        """The number of their coefficients."""
        return sum(term.size - term.first * term.width for term in self.fixed)

    @property
    def start(self) -> FloatArray:
        """The ψ at which every effect varies as much as the noise."""
        traces = (np.trace(term.patterns, axis1=1, axis2=2) for term in self.parameters)
        return np.concatenate([np.empty(0), *(trace > 0 for trace in traces)])

    def factor(self, term: Effects, psi: FloatArray) -> FloatArray:
        """Give a term's Λ, or for a fixed one the identity."""
        if not term.structure:
            return np.eye(term.width)
        return np.asarray(term.patterns.T @ psi[self.parameters[term]]).T

    def places(self, term: Effects) -> IntArray:
        """Give a term's columns of Z, a row a level."""
        levels, own = np.arange(term.grouping.count)[:, None], np.arange(term.width)
        if term in self.minor:
            return self.minor[term].start + levels * term.width + own
        return self.minor_size + self.major[term].start + levels * self.width + own

    def rows(self, term: Effects, x: Columns, deriv: Derivative = VALUE) -> ShortRows:
        """Evaluate a term's columns of Z."""
        first, offsets, values = term.rows(x, deriv)
        if term in self.minor:
            return ShortRows(first, offsets + self.minor[term].start, values)
        if self.width > term.width:
            first = first // term.width * self.width
        return ShortRows(first, offsets + self.minor_size + self.major[term].start, values)

    def sparse(self, terms: Iterable[Effects], x: Columns, deriv: Derivative) -> "csr_array":
        """Give Z, with zeros for all but some terms."""
        from scipy.sparse import csr_array  # slow to import

        rows, count = [self.rows(term, x, deriv) for term in terms], count_of(x)
        if not rows:
            return csr_array((count, self.size))
        columns = np.hstack([first[:, None] + offsets for first, offsets, _ in rows])
        entries = np.hstack([values for _, _, values in rows]).ravel()
        starts = np.arange(count + 1) * columns.shape[1]
        return csr_array((entries, columns.ravel(), starts), (count, self.size))

    def dot(
        self,
        x: Columns,
        values: FloatArray,
        terms: Iterable[Effects] | None = None,
        deriv: Derivative = VALUE,
    ) -> FloatArray:
        """Give Zb, perhaps for some terms alone."""
        product, chosen = np.zeros((count_of(x), 1)), self.terms if terms is None else list(terms)

        def add(part: slice) -> None:
            some = {label: column[part] for label, column in x.items()}
            for term in chosen:
                rows = self.rows(term, some, deriv)
                short_rows.add_product(*rows, values.reshape(-1, 1), product[part])

        map_blocks(add, len(product))
        return product[:, 0]

    def in_offset(self, values: FloatArray, sample: Sample) -> Sample:
        """Add Zb to the offset of some rows."""
        return replace(sample, offset=sample.plus_offset(self.dot(sample.x, values)))
