"""R's ``anova`` of loess fits."""

from typing import Any

import numpy as np
from scipy.special import fdtrc

from nonparam.errors import NonparamError
from nonparam.r._loess import Loess
from nonparam.tables import Summary, Table


def anova(*fits: Any, test: str | None = None) -> Summary:
    """Compare loess fits, each with the one before, as R's ``anova`` does.

    The test is Cleveland and Devlin's (1988): F is the change in RSS for each unit of `one_delta`,
    over s² of the fit with most parameters. The smoother fit should be nested in the other.

    Parameters
    ----------
    *fits
        Two or more results of `loess`, on the same response and rows. Results of `nonparam.fit`
        are passed on to `nonparam.anova`.
    test
        For `nonparam.anova`. Loess fits always get "F".

    Returns
    -------
    Summary
        One table, under the key ``"anova"``.

    Examples
    --------
    >>> from nonparam import datasets, r
    >>> fits = [r.loess("luminous ~ length", datasets.fish(), span=span) for span in (0.9, 0.4)]
    >>> list(r.anova(*fits).tables["anova"])
    ['ENP', 'RSS', 'F-value', 'Pr(>F)']
    """
    if not any(isinstance(fit, Loess) for fit in fits):
        from nonparam.results.anova import anova as anova_of_fits  # loads every engine

        return anova_of_fits(*fits, test=test)
    if len(fits) < 2 or not all(isinstance(fit, Loess) for fit in fits) or test not in (None, "F"):
        raise NonparamError(
            "anova() compares two or more loess fits, with no others, by an F test."
        )
    for fit in fits[1:]:
        if not all(np.array_equal(fit[key], fits[0][key], True) for key in ("y", "weights")):
            raise NonparamError(
                f"{fits[0].call} and {fit.call} differ in their responses, rows or weights. "
                "Fit both to the same complete rows."
            )

    enp, s, one, two = np.array([(fit.enp, fit.s, fit.one_delta, fit.two_delta) for fit in fits]).T
    rss, largest = s**2 * one, enp.argmax()
    spent, df = np.abs(np.diff(one)), one[largest] ** 2 / two[largest]
    with np.errstate(divide="ignore", invalid="ignore"):  # equal fits get NaN
        statistic = np.abs(np.diff(rss)) / spent / s[largest] ** 2
        p = fdtrc(spent**2 / np.abs(np.diff(two)), df, statistic)
    columns = {"ENP": enp.round(2), "RSS": rss, "F-value": [None, *statistic], "Pr(>F)": [None, *p]}
    table = Table(
        "anova", "", columns, range(1, len(fits) + 1), {"F-value": "statistic", "Pr(>F)": "p"}
    )
    notes = [f"Model {number}: {fit.call}" for number, fit in enumerate(fits, 1)]
    return Summary(f"Analysis of variance: denominator df {df:.2f}", [table], notes)
