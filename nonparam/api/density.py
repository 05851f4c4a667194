"""Estimate a density from a formula."""

from typing import Any

from nonparam.data import checks
from nonparam.densities.bounds import Interval, read_bounds
from nonparam.densities.conditional import ConditionalEstimate, joint_rows
from nonparam.densities.exact import KernelEstimate
from nonparam.densities.window import choose_window
from nonparam.errors import NonparamError
from nonparam.formula.frame import model_frame
from nonparam.kernel_sums import kernels
from nonparam.results.conditional import ConditionalDensity
from nonparam.results.density import Density


def density(
    formula: str,
    data: Any = None,
    *,
    bw: Any = None,
    kernel: str = "gaussian",
    weights: Any = None,
    bounds: Any = None,
    adaptive: bool = False,
) -> Any:
    """Estimate a density by kernels, exactly: nothing is binned or cut off.

    Parameters
    ----------
    formula
        ``"~ x"`` or ``"~ x + y"`` for a density, ``"y ~ x"`` for the conditional density of y.
    data
        A pandas, polars or Dask frame, a pyarrow table or a dict of columns. Without it, the
        formula names the caller's own vectors.
    bw
        The kernel's standard deviation: a number, one an axis (the response's last), a duration
        such as ``"30D"`` along dates, or a covariance matrix. Or a rule: ``"nrd0"``,
        ``"silverman"``, ``"scott"``, ``"sj"``, ``"dpi"``, ``"ucv"``, ``"bcv"`` or ``"mlcv"``.
        The default is Sheather and Jones's rule for one variable, the plug-in rule for two and
        Scott's for more.
    kernel
        ``"gaussian"``, ``"box"`` (the count in a window), ``"triangular"``, ``"epanechnikov"``,
        ``"biweight"``, ``"triweight"``, ``"tricube"``, ``"cosine"`` or ``"optcosine"``.
    weights
        A column's name, or one weight a row.
    bounds
        The ends of the support, such as ``(0, None)``: one pair for all variables, a pair for
        each, or a dict of pairs. Mass beyond them is reflected. A conditional density bounds its
        response alone.
    adaptive
        Whether to widen the kernels where the data are sparse, by Abramson's square-root law.

    Returns
    -------
    Density or ConditionalDensity

    Examples
    --------
    >>> import numpy as np, nonparam
    >>> even = {"x": (np.arange(200) + 0.5) / 200}
    >>> nonparam.density("~ x", even, bw=0.05).pdf([0, 0.5]).round(3).tolist()
    [0.5, 1.0]
    >>> nonparam.density("~ x", even, bw=0.05, bounds=(0, 1)).pdf([0, 0.5]).round(3).tolist()
    [1.0, 1.0]
    """
    shape, adaptive = kernels.named(kernel), checks.flag("adaptive", adaptive)
    frame = model_frame(formula, data, weights=weights, plain=True)
    response, variables, rows = frame.response, frame.variables, frame.rows
    if response:
        variables, rows = (*variables, response), joint_rows(rows, response.label)
    labels = tuple(variable.label for variable in variables)
    for variable in variables:
        if variable.kind == "factor":
            raise NonparamError(
                f"A density needs numbers, but {variable.label} holds text or categories, such as "
                f"{variable.levels[0]!r}. Leave it out, or use classify for one density a class."
            )
    free = len(frame.variables) if response else 0
    support = (Interval(),) * free + read_bounds(bounds, variables[free:], rows.pilot)
    window = choose_window(bw, shape, variables, rows)
    if response and window.correlation is not None:
        raise NonparamError("A conditional density takes widths (h, g), not a bw matrix.")
    estimate = KernelEstimate(rows, labels, window, support)
    if adaptive:
        estimate = estimate.adapted()
    if response:
        return ConditionalDensity(frame, ConditionalEstimate(estimate), response)
    return Density(frame, estimate)
