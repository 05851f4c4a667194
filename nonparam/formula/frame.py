"""The model frame: a formula's terms, bound to the complete rows of the caller's data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from nonparam.core.estimate import count_of
from nonparam.core.protocols import Factor, FactorTerm
from nonparam.data.columns import Data, is_partitioned
from nonparam.data.rows import Columns, MemoryRows, Rows, Sample
from nonparam.data.variables import POPULATION, Variable
from nonparam.errors import NonparamError
from nonparam.formula.caller import LooseVectors
from nonparam.formula.first_pass import first_pass
from nonparam.formula.parse import Formula, is_bar, parse
from nonparam.formula.partitions import PartitionedRows
from nonparam.formula.reading import Reading
from nonparam.formula.schema import Placement, Schema
from nonparam.formula.syntax import names_in, parse_expression
from nonparam.terms import TERMS


@dataclass(frozen=True)
class ModelFrame:
    """A formula and its data.

    Each of `terms` is a product of factors. A factor is a `Variable` where the formula has a plain
    column or expression, and otherwise what the term's function returned. `placement` is None for
    partitioned data, whose rows stay where they are.
    """

    formula: str
    terms: tuple[tuple[Factor, ...], ...]
    intercept: bool
    rows: Rows
    schema: Schema
    placement: Placement | None
    length: int  # of the caller's data
    dropped: int
    left_out: int  # by the subset, or for a weight of zero
    select: bool = False  # whether smooths may shrink to nothing

    @property
    def response(self) -> Variable | None:
        """What `Sample.y` stands for."""
        return self.schema.response.variable if self.schema.response else None

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The predictors: what `Sample.x` holds."""
        return tuple(source.variable for source in self.schema.predictors.values())

    @property
    def covariates(self) -> tuple[Variable, ...]:
        """The predictors, less the groups of random effects."""
        return tuple(variable for variable in self.variables if not variable.is_group)

    @property
    def term_labels(self) -> list[str]:
        """The terms as R prints them."""
        return [":".join(factor.label for factor in term) for term in self.terms]

    def in_population(self, x: Columns) -> Columns:
        """Take some targets out of their groups, so that their random effects are zero."""
        groups = (variable.label for variable in self.variables if variable.is_group)
        return {**x, **{label: np.full(count_of(x), float(POPULATION)) for label in groups}}

    def expanded(self, method: str) -> "ModelFrame":
        """Write out counted rows, for a `method` that tells one row from its copies."""
        counts = self.rows.subsample.counts
        if counts is None:
            return self
        rows = MemoryRows(self.rows.whole(method).expanded())
        assert self.placement
        first_copies = (counts.cumsum() - counts).astype(np.intp)
        return replace(self, rows=rows, placement=replace(self.placement, taken=first_copies))

    def per_row(self, place: Callable[[Sample, Placement], Any]) -> Any:
        """Apply `place` to each partition, to give a series or a frame: lazy on Dask."""
        if isinstance(self.rows, PartitionedRows):
            return self.rows.per_row(place)
        subsample = self.rows.subsample
        assert self.placement
        return place(subsample, self.placement)


def model_frame(
    formula: str,
    data: Any = None,
    *,
    plain: bool = False,
    parse: Callable[[str, Sequence[str]], Formula] = parse,
    **by_row: Any,
) -> ModelFrame:
    """Parse a formula, read its columns, drop incomplete rows and bind the terms.

    Without `data`, the columns are the caller's vectors. With `plain`, the right-hand side may
    only add columns and expressions. `by_row` may give `weights`, `counts` and `subset`,
    and under any other name one of the rows' `tags`. Another `parse` may add terms, which are
    then read from the same rows.
    """
    by_row = {name: given for name, given in by_row.items() if given is not None}
    partitioned = is_partitioned(data)
    if data is None:
        parsed = parse(formula, [])
        expressions = [parse_expression(text) for text in by_row.values() if isinstance(text, str)]
        table: Data = LooseVectors(chain(parsed.names(), *map(names_in, expressions)))
    else:
        table = Data(data._meta if partitioned else data)
        parsed = parse(formula, table.names)
    if plain:
        _require_plain(parsed)

    def bind(screens: tuple[Any, ...] = ()) -> ModelFrame:
        found = first_pass(parsed, data, by_row, screens) if partitioned else None
        reading = Reading(parsed, Data(found.subsample) if found else table, by_row)
        schema, sample, placement = reading.complete_rows(screens)
        rows: Rows = MemoryRows(sample)
        if found:
            rows = PartitionedRows(found.frame, schema, sample, found.count)
        bound: dict[str, Any] = {
            label: source.variable for label, source in schema.predictors.items()
        }
        bound |= {
            label: spec.bind(parsed.text, bound, rows) for label, spec in reading.specs.items()
        }
        terms = tuple(tuple(bound[label] for label in term) for term in parsed.terms)
        model = formula, terms, parsed.intercept, rows, schema
        if found:
            return ModelFrame(*model, None, found.length, found.missing, found.left_out)
        left_out = table.length - len(sample) - placement.missing
        return ModelFrame(*model, placement, table.length, placement.missing, left_out)

    frame = bind()
    # cut() gives no level to a row beyond its breaks, which R then drops as missing.
    screens = tuple(
        factor for term in frame.terms for factor in term if isinstance(factor, FactorTerm)
    )
    if any(np.isnan(screen.codes(frame.rows.subsample.x)).any() for screen in screens):
        return bind(screens)
    return replace(frame, schema=replace(frame.schema, screens=screens)) if screens else frame


def _require_plain(parsed: Formula) -> None:
    calls = [
        n for n in parsed.nodes.values() if (n.kind == "call" and n.value in TERMS) or is_bar(n)
    ]
    if calls or parsed.offsets or not parsed.terms or any(len(term) > 1 for term in parsed.terms):
        raise NonparamError(
            f"Here the right-hand side must list columns joined by +, such as 'a + log(b)', "
            f"with no smooth terms, interactions or offsets. Found {parsed.text!r}."
        )
