"""From formula text to inert terms: which expressions enter the model, and in which products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from math import comb

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.formula.syntax import MAX_DEPTH, Node, Parser, deparse, names_in, point_at

MAX_TERMS = 2_000
_JOINING = ("+", "-", "*", "/", ":", "%in%", "^")


@dataclass(frozen=True)
class Formula:
    """A parsed formula. Each term is a product of labels, and `nodes` has each label's tree."""

    text: str
    response: Node | None
    nodes: dict[str, Node]
    terms: tuple[tuple[str, ...], ...]
    intercept: bool
    offsets: tuple[Node, ...]
    trials: tuple[str, Node] | None = None  # if the response is a share: its label, and of how many

    def names(self) -> list[str]:
        """List the variables that it names, the response's first."""
        nodes = [*filter(None, [self.response]), *self.nodes.values(), *self.offsets]
        return list(dict.fromkeys(name for node in nodes for name in names_in(node)))


def parse(text: str, columns: Sequence[str]) -> Formula:
    """Parse a formula, in which ``.`` stands for the `columns` that are not in the response."""
    if not isinstance(text, str):
        raise NonparamError(
            f'The formula must be text, such as "y ~ s(x)", not {type(text).__name__}. '
            "The formula comes first and the data second."
        )
    return _parse(text, tuple(columns) if "." in text else ())


@lru_cache(maxsize=256)
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    parser = Parser(text)
    response = None
    if not parser.take("~"):
        response = parser.expression()
        parser.expect("~", "'~' after the response")
    used = names_in(response) if response else []
    algebra = _Algebra(text, [name for name in columns if name not in used])

    terms: dict[frozenset[str], None] = {}
    intercept, offsets = True, []
    sign: str | None = parser.take("+", "-") or "+"
    while sign:
        node = parser.summand()
        if node.kind == "constant" and node.value in (0, 1):
            intercept = (node.value == 1) == (sign == "+")
        elif node.kind == "call" and node.value == "offset" and sign == "+":
            offsets.append(node)
        else:
            for term in algebra.expand(node):
                if sign == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            _check_count(len(terms))
        sign = parser.take("+", "-")
    parser.expect("", "'+' between terms")

    # As in R: main effects first, and the factors of a product in order of first mention.
    rank = {label: i for i, label in enumerate(algebra.nodes)}
    ordered = tuple(tuple(sorted(term, key=rank.__getitem__)) for term in sorted(terms, key=len))
    kept = {label for term in ordered for label in term}
    nodes = {label: node for label, node in algebra.nodes.items() if label in kept}
    if response and deparse(response) in nodes:
        start = nodes[deparse(response)].start
        raise point_at(text, start, "The response is also a predictor. Remove it from the right.")
    # A name that is only taken away must still exist, or a misspelling would leave it in.
    nodes |= {label: node for label, node in algebra.nodes.items() if node.kind == "name"}
    return Formula(text, response, nodes, ordered, intercept, tuple(offsets))


def is_bar(node: Node) -> bool:
    """Tell a random effect in lme4's spelling, such as (x | g)."""
    inner = node.args[0] if node.kind == "operator" and node.value == "(" else node
    return inner is not node and inner.kind == "operator" and inner.value in ("|", "||")


def _joined(left: Node, right: Node) -> Node:
    return Node("operator", ":", left.start, (left, right))


def _check_count(terms: int) -> None:
    checks.within_limit("terms", terms, MAX_TERMS, "Use fewer or lower interactions.")


class _Algebra:
    """Expands sums and products of terms through patsy, which sees only numbered placeholders."""

    def __init__(self, text: str, others: list[str]) -> None:
        self.text, self.others = text, others
        self.nodes: dict[str, Node] = {}
        self._numbers: dict[str, int] = {}

    def expand(self, node: Node) -> list[frozenset[str]]:
        if is_bar(node):
            return [frozenset([self._label(bar)]) for bar in self._each_grouping(node)]
        if node.kind != "operator":
            return [frozenset([self._label(atom)]) for atom in self._atoms(node)]
        from patsy import ModelDesc  # slow to import, and plain sums do without it

        description = ModelDesc.from_formula(f"0 + ({self._to_patsy(node)[0]})")
        labels = list(self.nodes)
        return [
            frozenset(labels[int(factor.code[1:])] for factor in term.factors)
            for term in description.rhs_termlist
        ]

    def _each_grouping(self, node: Node) -> list[Node]:
        """Write (1 | a/b) as (1 | a) and (1 | b:a), as lme4 does."""
        (bar,), inner = node.args, _Algebra(self.text, [])
        bars = []
        for term in sorted(inner.expand(bar.args[1]), key=len):
            factors = [part for label, part in inner.nodes.items() if label in term]
            is_nested = len(factors) > 1 and bar.args[1].value == "/"
            group = reduce(_joined, factors[::-1] if is_nested else factors)
            bars.append(node._replace(args=(bar._replace(args=(bar.args[0], group)),)))
        return bars

    def _label(self, node: Node) -> str:
        label = deparse(node)
        self.nodes.setdefault(label, node)
        self._numbers.setdefault(label, len(self._numbers))
        return label

    def _atoms(self, node: Node) -> list[Node]:
        if node.kind == "constant":
            message = f"{deparse(node)} is not a term. Put arithmetic inside I(), and a name that "
            raise point_at(self.text, node.start, message + "is not a plain word in backticks.")
        if node.kind == "call" and node.value == "offset":
            raise point_at(self.text, node.start, "offset() can only be added, as its own term.")
        if node.kind != "name" or node.value != ".":
            return [node]
        if not self.others:
            raise point_at(self.text, node.start, "The data have no other column for '.'.")
        _check_count(len(self.others))
        return [Node("name", name, node.start) for name in self.others]

    def _to_patsy(self, node: Node) -> tuple[str, int]:
        """Translate a tree, and bound its number of terms before patsy spends time on them."""
        if node.kind != "operator":
            names = [f"v{self._numbers[self._label(atom)]}" for atom in self._atoms(node)]
            return _balanced_sum(names), len(names)
        if is_bar(node):
            raise point_at(
                self.text, node.start, "A random effect can only be added, as its own term."
            )
        if node.value == "(":
            return self._to_patsy(node.args[0])
        if len(node.args) == 1 or node.value not in _JOINING:
            message = f"{node.value!r} does not join terms here. Put arithmetic inside I()."
            raise point_at(self.text, node.start, message)
        left, size = self._to_patsy(node.args[0])
        if node.value == "^":
            power = node.args[1]
            if power.kind != "constant" or type(power.value) is not int or power.value < 1:
                message = "The order of interactions must be 1, 2, 3... For a power use I()."
                raise point_at(self.text, power.start, message)
            order = min(power.value, size)
            _check_count(count := sum(comb(size, k) for k in range(1, min(order, 12) + 1)))
            return f"({left} ** {order})", count
        if node.value == "%in%":  # within all the factors on the right at once
            within = frozenset().union(*self.expand(node.args[1]))
            checks.within_limit("factors in one term", len(within), MAX_DEPTH, "Use fewer.")
            product = "".join(f":v{self._numbers[label]}" for label in within)
            return f"({left}{product})", size
        right, other = self._to_patsy(node.args[1])
        symbol = node.value
        count = size * other * (symbol in "*:") + (size + other) * (symbol != ":")
        _check_count(count)
        return f"({left} {symbol} {right})", count


def _balanced_sum(names: list[str]) -> str:
    """Add names in halves: patsy recurses once for each + of a flat sum."""
    if len(names) == 1:
        return names[0]
    half = len(names) // 2
    return f"({_balanced_sum(names[:half])} + {_balanced_sum(names[half:])})"
