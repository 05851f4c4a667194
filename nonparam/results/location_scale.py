"""The result of a regression with a formula for its scale."""

from dataclasses import dataclass
from typing import Any

from nonparam._numerics.caching import cached_property
from nonparam.inference.location_scale import LocationScaleModel
from nonparam.results.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class LocationScaleFit(Fit):
    """A `Fit` of the mean, which also has a `scale`. `nonparam.fit` makes it, given ``scale=``.

    Its quantiles and prediction bands follow the scale, and its summary and AIC cover both parts.

    Examples
    --------
    >>> import nonparam
    >>> fit = nonparam.fit("wage ~ s(age)", nonparam.datasets.wages(), scale="~ s(age)")
    >>> young, older = fit.scale.predict([20, 45])
    >>> young < older
    True
    """

    _model: LocationScaleModel

    @cached_property
    def scale(self) -> Fit:
        """The scale, as a fit of its own with a log link: it predicts, plots and has bands.

        It is the standard deviation of a Gaussian response, the σ of a t, and the coefficient of
        variation of a gamma.
        """
        return Fit(self._model.scale)

    @property
    def family_params(self) -> dict[str, Any]:
        """The t family's `df`. The others have nothing beyond their `scale`."""
        return self._model.scale.family.named_params(1.0)
