"""Numbers as R prints them."""

import math
import sys
from collections.abc import Iterable, Sequence

STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
STAR_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def format_numbers(values: Iterable[float], digits: int = 7) -> list[str]:
    """Write numbers with the same decimals, enough to give each `digits` significant digits.

    Scientific notation takes over where it is narrower.

    Examples
    --------
    >>> format_numbers([12.5, 0.03217, float("nan")], digits=3)
    ['12.5000', '0.0322', 'NA']
    """
    numbers = [float(value) + 0.0 for value in values]  # adding zero removes the sign of -0.0
    shapes = [_shape(number, digits) for number in numbers if math.isfinite(number)] or [(1, 0)]
    significant = max(count for count, _ in shapes)
    decimals = max(0, *(count - 1 - exponent for count, exponent in shapes))
    fixed_width = 1 + max(0, *(exponent for _, exponent in shapes)) + decimals + (decimals > 0)
    scientific_width = significant + (significant > 1) + len("e+00")
    spec = f".{decimals}f" if fixed_width <= scientific_width else f".{significant - 1}e"
    return [
        format(number, spec) if math.isfinite(number) else _NOT_FINITE[str(number)]
        for number in numbers
    ]


def format_number(value: float, digits: int = 7) -> str:
    """Write one number to `digits` significant digits.

    Examples
    --------
    >>> format_number(0.000255602811), format_number(1e-5)
    ('0.0002556028', '1e-05')
    """
    return format_numbers([value], digits)[0]


def format_p_values(values: Sequence[float], digits: int = 3) -> list[str]:
    """Write p-values with the same decimals, but the tiny ones in scientific notation.

    Examples
    --------
    >>> format_p_values([0.5, 0.04567, 3.2e-7, 0])
    ['0.5000', '0.0457', '3.2e-07', '<2e-16']
    """
    tiny = {
        p: "<2e-16" if p < sys.float_info.epsilon else format_number(p, digits)
        for p in values
        if p < 1e-4
    }
    others = iter(format_numbers([p for p in values if p not in tiny], digits))
    return [tiny.get(p) or next(others) for p in values]


def stars(p_value: float) -> str:
    """Give R's significance code."""
    return next((code for level, code in STARS if p_value <= level), "")


_NOT_FINITE = {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}


def _shape(number: float, digits: int) -> tuple[int, int]:
    """Give the significant digits that the rounded number needs, and its power of ten."""
    mantissa, exponent = f"{abs(number):.{digits - 1}e}".split("e")
    return max(1, len(mantissa.replace(".", "").rstrip("0"))), int(exponent)
