"""``fourier()``: sines and cosines."""

from typing import Any

from nonparam.bases.expansions import Waves
from nonparam.core.protocols import TermCall
from nonparam.errors import NonparamError
from nonparam.terms.inner_knots import basis_size


def fourier(call: TermCall, k: Any = 1, period: Any = None) -> Waves:
    """Bind the first `k` harmonics of a period."""
    (variable,) = call.numeric()
    if period is None:
        raise NonparamError(
            f"{call.label} needs period=, the length of one cycle of {variable.label}: "
            'such as 12 for months, or "365.25D" for dates.'
        )
    return Waves(
        call.label, call.variables, basis_size("k", k, 1), variable.width("period", period)
    )
