"""The first evaluation of a formula on a frame, from which its schema is frozen."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data.columns import Column, Data, as_vector, read_column
from nonparam.data.rows import Sample
from nonparam.data.variables import GROUP_MARK, Variable
from nonparam.errors import NonparamError
from nonparam.formula.binding import MatrixSpec, TermSpec, read_term
from nonparam.formula.evaluate import Evaluator
from nonparam.formula.functions import is_logical, numbers, recode
from nonparam.formula.parse import Formula
from nonparam.formula.random import RandomReader, RandomSpec
from nonparam.formula.schema import Placement, Schema, Source
from nonparam.formula.syntax import Node, deparse, parse_expression
from nonparam.terms import TERMS

_OWN_FIELDS = ("weights", "counts", "subset")  # any other value a row is a tag
_NAMING_TAGS = ("cluster", "series")  # whose text may well look like numbers


class Reading:
    """Evaluates each variable once, and gathers the `schema` and the terms' `specs`."""

    def __init__(
        self, parsed: Formula, data: Data, by_row: Mapping[str, Any], in_part: bool = False
    ) -> None:
        self.data = data
        self._evaluator = Evaluator(data, parsed.text, fitting=True, in_part=in_part)
        self._values: dict[Source, FloatArray] = {}
        self._predictors: dict[str, Source] = {}
        self.specs: dict[str, TermSpec | MatrixSpec | RandomSpec] = {}

        response = self._source(parsed.response) if parsed.response else None
        used = {label for term in parsed.terms for label in term}
        random = RandomReader(self._evaluator, self._add_factor, self._add_group)
        for label, node in parsed.nodes.items():
            if label not in used:
                columns = self._evaluator.matrix(node)
                self._evaluator.column(columns[0][1] if columns else node)
            elif spec := random.read(label, node):
                self.specs[label] = spec
            else:
                self._add_factor(node, self.specs, label)
        named = set(parsed.names())
        sources = {name: self._by_row(name, given) for name, given in by_row.items()}
        if response and parsed.trials:
            response = self._relabelled(response, parsed.trials[0])
            sources["weights"] = self._times_trials(sources.get("weights"), parsed.trials[1])
        self.schema = Schema(
            self._predictors,
            response,
            tuple(self._source(node, numeric=True) for node in parsed.offsets),
            matrices={
                name: parts
                for name, parts in data.matrices.items()
                if not named.isdisjoint([name, *parts.values()])
            },
            tags={name: source for name, source in sources.items() if name not in _OWN_FIELDS},
            **{name: source for name, source in sources.items() if name in _OWN_FIELDS},  # type: ignore[arg-type]
        )

    def complete_rows(self, screens: tuple[Any, ...]) -> tuple[Schema, Sample, Placement]:
        """Keep the usable rows, and only the levels that they have."""
        schema = replace(self.schema, screens=screens) if screens else self.schema
        sample, placement = schema.assemble(self.data, known=self._values)
        if not len(sample):
            raise NonparamError(
                f"No usable rows remain: of {self.data.length} rows, {placement.missing} have "
                "missing values and any others have weight zero or are outside the subset."
            )
        known = dict(self._values)

        def without_unused_levels(source: Source, codes: FloatArray) -> Source:
            variable = source.variable
            if variable.kind != "factor" or is_logical(variable):
                return source
            counts = np.bincount(codes.astype(np.intp), minlength=len(variable.levels))
            if counts.all():
                return source
            levels = tuple(variable.levels[i] for i in np.flatnonzero(counts))
            column = recode(Column(known[source], variable), replace(variable, levels=levels))
            source = Source(column.variable, source.node)
            known[source] = column.values
            return source

        predictors = {
            k: without_unused_levels(s, sample.x[k]) for k, s in schema.predictors.items()
        }
        response = schema.response and without_unused_levels(schema.response, sample.y)
        if len(known) == len(self._values):
            return schema, sample, placement
        schema = replace(schema, predictors=predictors, response=response)
        sample, narrowed = schema.assemble(self.data, known=known)
        return schema, sample, replace(narrowed, missing=placement.missing)

    def _add_factor(self, node: Node, specs: dict[str, Any], label: str = "") -> str:
        """Read a predictor, or put in `specs` a matrix or the call of a term."""
        label = label or deparse(node)
        if columns := self._evaluator.matrix(node):
            labels = tuple(self._add_predictor(column) for _, column in columns)
            specs[label] = MatrixSpec(label, labels, tuple(name for name, _ in columns))
        elif node.kind == "call" and node.value in TERMS:
            specs[label] = read_term(label, node, self._evaluator, self._add_predictor)
        else:
            self._add_predictor(node)
        return label

    def _add_group(self, node: Node) -> str:
        """Read a random effect's group, which is a factor whatever its column holds."""
        if (label := GROUP_MARK + deparse(node)) in self._predictors:
            return label
        column, frozen = self._evaluator.column(Node("call", "factor", node.start, (node,), ("",)))
        column = replace(column, variable=replace(column.variable, label=label, ordered=False))
        return self._add_source(self._keep(column, frozen, numeric=False))

    def _add_predictor(self, node: Node) -> str:
        return self._add_source(self._source(node))

    def _add_source(self, source: Source) -> str:
        label = source.variable.label
        if self._predictors.setdefault(label, source) is not source:
            del self._values[source]
        return label

    def _source(self, node: Node, numeric: bool = False) -> Source:
        column, frozen = self._evaluator.column(node)
        return self._keep(column, frozen, numeric)

    def _keep(self, column: Column, node: Node, numeric: bool) -> Source:
        if column.doubt:
            raise NonparamError(column.doubt)
        source = Source(Variable(column.variable.label) if numeric else column.variable, node)
        self._values[source] = numbers(column) if numeric else column.values
        return source

    def _relabelled(self, source: Source, label: str) -> Source:
        column = Column(self._values.pop(source), replace(source.variable, label=label))
        return self._keep(column, source.node, numeric=False)

    def _times_trials(self, weights: Source | None, node: Node) -> Source:
        trials = self._relabelled(self._source(node, numeric=True), "trials")
        if weights is None:
            return trials
        values = self._values.pop(weights) * self._values.pop(trials)
        product = Node("operator", "*", 0, (weights.node, trials.node))
        column = Column(values, Variable(f"{weights.variable.label} * trials"))
        return self._keep(
            column, product if weights.node.kind != "constant" else weights.node, True
        )

    def _by_row(self, name: str, given: Any) -> Source:
        """Read weights, a tag or the like: a column's name, an expression, or one value a row."""
        numeric = name in ("weights", "counts")
        if isinstance(given, str):
            node = Node("name", given, 0) if given in self.data.keys else parse_expression(given)
            column, node = replace(self._evaluator, text=given).column(node)
        else:
            node = Node("constant", None, 0)
            column = read_column(name, self._aligned(name, as_vector(name, given)))
        if name in _NAMING_TAGS:
            column.require_distinct()
            column = Column(column.values, column.variable)
        source = self._keep(column, node, numeric)
        if name == "subset" and not is_logical(source.variable):
            raise NonparamError('subset must be true or false for each row, such as "x > 0".')
        return source

    def _aligned(self, name: str, values: Any) -> Any:
        index = self.data.index
        if isinstance(values, pd.Series) and not values.index.equals(index):
            if not values.index.is_unique or not index.isin(values.index).all():
                raise NonparamError(
                    f"The index of {name} does not match that of the data. Align it, or pass "
                    "an array to match rows by position."
                )
            values = values.reindex(index)
        if len(values) != len(index):
            raise NonparamError(
                f"{name} has {len(values)} values, but the data have {len(index)} rows. "
                "Give one value a row."
            )
        return values
