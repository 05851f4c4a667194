"""R's expression syntax: text to trees and back, with errors that point at the place."""

import re
from typing import Any, Literal, NamedTuple, NoReturn
from unicodedata import category, normalize

from nonparam.data import checks
from nonparam.errors import NonparamError

MAX_LENGTH = 20_000
MAX_DEPTH = 100

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_VARIABLE = rf"{_NAME}(?:\${_NAME})*(?:\[[ ]*,[ ]*[0-9]+[ ]*\])?"  # x, fish$length or X[, 2]
_JOINERS = "\u200c\u200d"  # Persian and Indic words hold these
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    | (?P<name>{_NAME}:::?{_NAME} | {_VARIABLE}) | (?P<quoted>`[^`]+`) | (?P<text>"[^"]*"|'[^']*')
    | (?P<symbol>\*\*|\|\||[<>=!]=|%in%|%%|%/%|[-+*/^:~<>=!&|(),\[\]]) | (?P<stray>\S)""",
    re.VERBOSE,
)
_CONSTANTS = {
    **dict.fromkeys(("TRUE", "True"), True),
    **dict.fromkeys(("FALSE", "False"), False),
    **dict.fromkeys(("NULL", "None"), None),
    "Inf": float("inf"),
}
# How tightly each operator binds, as in R.
_BINARY = {
    **dict.fromkeys(("|", "||"), 1),
    "&": 2,
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), 4),
    **dict.fromkeys("+-", 5),
    **dict.fromkeys("*/", 6),
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
    ":": 8,
    "^": 10,
}
_UNARY = {"!": 3, "+": 9, "-": 9}
_HINTS = {
    **dict.fromkeys("`'\"", " This quote is never closed."),
    **dict.fromkeys(("and", "or"), " Write & for and, and | for or."),
    **dict.fromkeys(("|", "||"), " Put a random effect in brackets: (1 | g)."),
    "$": " Write the column's name alone.",
    "[": " For some of the rows use subset=, and for a column write d$x or, from 1, X[, 1].",
}


class Node(NamedTuple):
    """A name, a constant, or a function or operator with its arguments."""

    kind: Literal["name", "constant", "call", "operator"]
    value: Any
    start: int
    args: tuple["Node", ...] = ()
    keywords: tuple[str, ...] = ()  # of a call: one for each argument, empty if it has none
    depth: int = 0
    prefix: str = ""  # of a call, such as splines::
    written: str = ""  # the name of the caller's function, once that is the value


def as_letters(text: str) -> str:
    """Put a letter for each vowel sign and accent, which are parts of words but not of ``\\w``."""
    if text.isascii():
        return text
    return "".join("a" if category(c)[0] == "M" or c in _JOINERS else c for c in text)


def point_at(text: str, start: int, message: str) -> NonparamError:
    """Make an error that shows the line of the formula, with a caret under the place."""
    from wcwidth import wcswidth

    before = text[:start].rpartition("\n")[2].expandtabs(1)[-60:]
    after = text[start:].partition("\n")[0][:40]
    return NonparamError(f"{message}\n    {before}{after}\n    {' ' * wcswidth(before)}^")


class Parser:
    """Reads expressions from the left, by operator precedence."""

    def __init__(self, text: str) -> None:
        remedy = "Use . to stand for all the other columns."
        checks.within_limit("characters in the formula", len(text), MAX_LENGTH, remedy)
        self.text = text
        found = [
            (
                match.lastgroup,
                "^" if match[0] == "**" else text[slice(*match.span())],
                match.start(),
            )
            for match in _TOKEN.finditer(as_letters(text))
        ]
        self._tokens = [("end", "", len(text.rstrip()))] * 2 + found[::-1]

    def take(self, *symbols: str) -> str | None:
        """Step past the next token if it is one of `symbols`, and return it."""
        return self._tokens.pop()[1] if self._tokens[-1][1] in symbols else None

    def expect(self, symbol: str, wanted: str) -> None:
        """Step past `symbol`, which is empty for the end of the text."""
        if self.take(symbol) is None:
            self._fail(wanted)

    def summand(self) -> Node:
        """Read up to the next + or − outside brackets."""
        return self.expression(_BINARY["+"])

    def expression(self, floor: int = 0, level: int = 0) -> Node:
        """Read operands joined by operators that bind more tightly than `floor`."""
        self._check_depth(level)
        left = self._operand(level + 1)
        while (strength := _BINARY.get(self._tokens[-1][1], 0)) > floor:
            _, symbol, start = self._tokens.pop()
            right = self.expression(strength - (symbol == "^"), level + 1)
            if strength == _BINARY["<"] == _BINARY.get(self._tokens[-1][1]):
                message = "Comparisons cannot be chained. Join them with &: 10 < x & x < 20."
                raise point_at(self.text, self._tokens[-1][2], message)
            left = self._branch("operator", symbol, start, (left, right))
        return left

    def _operand(self, level: int) -> Node:
        kind, word, start = self._tokens[-1]
        if kind in ("end", "stray") or (kind == "symbol" and word not in (*_UNARY, "(", "[")):
            self._fail("a name, a number or a bracket")
        self._tokens.pop()
        if kind == "number":
            value = float(word.removesuffix("L"))
            whole = value.is_integer() and value < 2**53
            return Node("constant", int(value) if whole else value, start)
        if kind == "text":
            return Node("constant", word[1:-1], start)
        if word in _CONSTANTS:
            return Node("constant", _CONSTANTS[word], start)
        if word in _UNARY:
            return self._branch("operator", word, start, (self.expression(_UNARY[word], level),))
        if word in "([":  # Python's tuples and lists read as c(...)
            inner = self._arguments("c", start, ")" if word == "(" else "]", level)
            grouping = word == "(" and inner.keywords == ("",)
            return self._branch("operator", "(", start, inner.args) if grouping else inner
        if kind == "quoted":
            prefix, name = "", word[1:-1]
        else:
            name = word.rpartition(":")[2]
            prefix, name = word.removesuffix(name), name.replace(" ", "").replace(",", ", ")
        if self.take("("):
            return self._arguments(name, start, ")", level)._replace(prefix=prefix)
        return Node("name", name, start)

    def _arguments(self, function: str, start: int, closer: str, level: int) -> Node:
        args, keywords = [], []
        while not self.take(closer):
            named = self._tokens[-1][0] == "name" and self._tokens[-2][1] == "="
            keywords.append(self._tokens.pop()[1] if named else "")
            if named:
                self.take("=")
            args.append(self.expression(0, level))
            if self._tokens[-1][1] != closer:
                self.expect(",", f"',' or {closer!r}")
        return self._branch("call", function, start, tuple(args), tuple(keywords))

    def _branch(
        self, kind: Any, value: str, start: int, args: tuple[Node, ...], keywords: Any = ()
    ) -> Node:
        depth = 1 + max((arg.depth for arg in args), default=0)
        self._check_depth(depth)
        return Node(kind, value, start, args, keywords, depth)

    def _check_depth(self, depth: int) -> None:
        remedy = "Compute the expression as a column of the data."
        checks.within_limit("nested operations in one term", depth, MAX_DEPTH, remedy)

    def _fail(self, wanted: str) -> NoReturn:
        kind, word, start = self._tokens[-1]
        found = "the formula ends" if kind == "end" else f"found {word!r}"
        hint = ""
        if word in _HINTS:
            hint = _HINTS[word]
        elif kind == "stray" and (plain := normalize("NFKC", word)) != word:
            hint = f" This is a full-width character: type {plain!r}."
        elif kind in ("name", "number", "stray"):
            hint = " Put a name with spaces or symbols in backticks: `body mass`."
        raise point_at(self.text, start, f"Expected {wanted}, but {found}.{hint}")


def parse_expression(text: str) -> Node:
    """Read text that is one expression."""
    parser = Parser(text)
    node = parser.expression()
    parser.expect("", "an operator")
    return node


def deparse(node: Node, top: bool = True) -> str:
    """Write a tree with R's spacing. A lone name needs no backticks."""
    if node.kind == "name":
        plain = top or re.fullmatch(_VARIABLE, as_letters(node.value))
        return node.value if plain else f"`{node.value}`"
    if node.kind == "constant":
        return _deparse_constant(node.value)
    args = [deparse(arg, top=False) for arg in node.args]
    if node.kind == "call":
        pairs = zip(node.keywords, args, strict=True)
        inside = ", ".join(f"{key} = {arg}" if key else arg for key, arg in pairs)
        return f"{node.prefix}{node.value}({inside})"
    if len(args) == 1:
        return f"({args[0]})" if node.value == "(" else node.value + args[0]
    return (node.value if node.value in ("^", ":", "/", "%%", "%/%") else f" {node.value} ").join(
        args
    )


def _deparse_constant(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    if value is None or isinstance(value, bool):
        return "NULL" if value is None else str(value).upper()
    fixed = f"{value:.15g}"
    short = re.sub(r"\.?0*e", "e", f"{value:.14e}")
    return min(fixed, short, key=len).replace("inf", "Inf")


def names_in(node: Node) -> list[str]:
    """List the names in a tree, function names aside, in order and without repeats."""
    if node.kind == "name":
        return [node.value]
    return list(dict.fromkeys(name for arg in node.args for name in names_in(arg)))
