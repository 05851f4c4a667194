"""R's binomial response ``cbind(successes, failures)``: a share, weighted by its trials."""

from collections.abc import Sequence
from dataclasses import replace

from nonparam.formula.parse import Formula, parse
from nonparam.formula.syntax import Node, deparse, point_at

_NO_TRIALS = 1e-300  # divides a row of no trials, which has the weight zero


def parse_trials(text: str, columns: Sequence[str]) -> Formula:
    """Parse a formula whose response may be a ``cbind()``."""
    parsed = parse(text, columns)
    response = parsed.response
    if response is None or (response.kind, response.value) != ("call", "cbind"):
        return parsed
    start = response.start
    if len(response.args) != 2:
        raise point_at(text, start, "A binomial response is cbind(successes, failures).")

    def call(name: str, *args: Node) -> Node:
        return Node("call", name, start, args, ("",) * len(args))

    total = Node("operator", "+", start, response.args)
    divisor = call("pmax", total, Node("constant", _NO_TRIALS, start))
    share = Node("operator", "/", start, (response.args[0], divisor))
    # A negative count must keep its row, for its share to be refused there.
    trials = Node("operator", "+", start, tuple(call("abs", arg) for arg in response.args))
    return replace(parsed, response=share, trials=(deparse(response), trials))
