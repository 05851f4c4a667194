"""Read random effects, in lme4's spelling and in mgcv's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nonparam.core.protocols import variables_of
from nonparam.data import checks
from nonparam.data.rows import Rows
from nonparam.data.variables import Variable
from nonparam.formula.binding import MatrixSpec, TermSpec
from nonparam.formula.evaluate import Evaluator
from nonparam.formula.parse import is_bar, parse
from nonparam.formula.syntax import Node
from nonparam.terms.grouped import RandomTerm, Structure

Spec = TermSpec | MatrixSpec


@dataclass(frozen=True)
class RandomSpec:
    """A random effect before it meets the rows. `specs` are those of its factors that are calls."""

    label: str
    groups: tuple[str, ...]
    intercept: bool
    products: tuple[tuple[str, ...], ...]
    specs: dict[str, Spec]
    structure: Structure
    k: int | None = None

    def bind(self, text: str, variables: dict[str, Variable], rows: Rows) -> RandomTerm:
        """Bind its factors."""
        inner = {label: spec.bind(text, variables, rows) for label, spec in self.specs.items()}
        bound: dict[str, Any] = variables | inner
        products = tuple(tuple(bound[label] for label in term) for term in self.products)
        used = [v for product in products for factor in product for v in variables_of(factor)]
        groups = tuple(variables[label] for label in self.groups)
        every = (*dict.fromkeys(used), *groups)
        return RandomTerm(
            self.label, every, groups, self.intercept, products, self.structure, self.k
        )


@dataclass(frozen=True)
class RandomReader:
    """Sorts a random effect's parts. `add_factor` and `add_group` read each and give its label."""

    evaluator: Evaluator
    add_factor: Callable[[Node, dict[str, Spec]], str]
    add_group: Callable[[Node], str]

    def read(self, label: str, node: Node) -> RandomSpec | None:
        """Read a term, if it is a random effect."""
        if is_bar(node):
            return self._bar(label, node)
        if node.kind != "call" or node.value != "s" or "bs" not in node.keywords:
            return None
        basis = self.evaluator.option(node.args[node.keywords.index("bs")])[0]
        is_random = isinstance(basis, str) and basis in ("re", "fs")
        return self._smooth(label, node, basis) if is_random else None

    def _bar(self, label: str, node: Node) -> RandomSpec:
        (bar,), text = node.args, self.evaluator.text
        # The left side is a formula of its own, padded so that errors point at the right place.
        left = parse(" " * node.start + "~" + text[node.start + 1 : bar.start], [])
        if left.offsets or not (left.intercept or left.terms):
            raise self.evaluator.error(node, "Before | put 1, or the terms that vary by group.")
        specs: dict[str, Spec] = {}
        labels = {name: self.add_factor(inner, specs) for name, inner in left.nodes.items()}
        products = tuple(tuple(labels[name] for name in term) for term in left.terms)
        groups = tuple(map(self.add_group, _crossed(bar.args[1])))
        structure: Structure = "correlated" if bar.value == "|" else "independent"
        return RandomSpec(label, groups, left.intercept, products, specs, structure)

    def _smooth(self, label: str, node: Node, basis: str) -> RandomSpec:
        allowed, k, columns = ("bs", "by" if basis == "re" else "k"), None, []
        for keyword, arg in zip(node.keywords, node.args, strict=True):
            if keyword and keyword not in allowed:
                message = f's(bs="{basis}") takes no {keyword}: its one option is {allowed[1]}.'
                raise self.evaluator.error(arg, message)
            if keyword == "k":
                k = checks.whole("k", self.evaluator.option(arg)[0], 3)
            elif keyword != "bs":
                columns.append((keyword, arg, self.evaluator.column(arg)[0].variable.kind))
        # Identifiers are often numbers, so without a factor the last predictor is the group.
        groups = [arg for _, arg, kind in columns if kind == "factor"]
        groups = groups or [arg for keyword, arg, _ in columns if not keyword][-1:]
        numbers = [arg for _, arg, _ in columns if arg not in groups]
        if not groups or (basis == "fs" and len(numbers) != 1):
            spelling = 's(x, g, bs="fs")' if basis == "fs" else 's(g, bs="re")'
            raise self.evaluator.error(node, f"Write {spelling}, where g is the group.")
        specs: dict[str, Spec] = {}
        product = tuple(self.add_factor(arg, specs) for arg in numbers)
        return RandomSpec(
            label,
            tuple(map(self.add_group, groups)),
            not product,
            (product,) if product else (),
            specs,
            "curves" if basis == "fs" else "independent",
            k,
        )


def _crossed(node: Node) -> list[Node]:
    """List the factors of a:b."""
    is_product = node.kind == "operator" and node.value == ":"
    return [part for arg in node.args for part in _crossed(arg)] if is_product else [node]
