"""The families that a caller can name."""

from typing import Any

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.families import exponential
from nonparam.families.beta import Beta
from nonparam.families.family import Family
from nonparam.families.inverse_gaussian import InverseGaussian
from nonparam.families.negative_binomial import NegativeBinomial
from nonparam.families.ordinal import Ordinal
from nonparam.families.student import ScaledT
from nonparam.families.tweedie import Tweedie

FAMILIES: dict[str, type[Family]] = {
    "gaussian": exponential.Gaussian,
    "binomial": exponential.Binomial,
    "poisson": exponential.Poisson,
    "gamma": exponential.Gamma,
    "quasibinomial": exponential.QuasiBinomial,
    "quasipoisson": exponential.QuasiPoisson,
    "nb": NegativeBinomial,
    "tweedie": Tweedie,
    "beta": Beta,
    "t": ScaledT,
    "inverse.gaussian": InverseGaussian,
    "ordinal": Ordinal,
}
# What mgcv and statsmodels call them, in lower case.
_OTHER_NAMES = {
    "negativebinomial": "nb",
    "negbin": "nb",
    "tw": "tweedie",
    "betar": "beta",
    "scat": "t",
    "inversegaussian": "inverse.gaussian",
    "inverse_gaussian": "inverse.gaussian",
    "ocat": "ordinal",
}
_TWEEDIE_ENDS = {0: "gaussian", 1: "quasipoisson", 2: "gamma", 3: "inverse.gaussian"}
_POWER_LINKS = {1: "identity", 0.5: "sqrt", -1: "inverse", -2: "1/mu^2"}


def resolve_family(family: Any, link: str | None = None) -> Family:
    """Take a family's name and perhaps its link's, or a statsmodels family with its link."""
    held = None
    if isinstance(family, type) and family.__module__.startswith("statsmodels."):
        family = family.__name__
    elif type(family).__module__ == "statsmodels.genmod.families.family":
        link = link or _statsmodels_link(family.link)
        family, held = _statsmodels_family(family)
    name = _OTHER_NAMES.get(family.lower(), family.lower()) if isinstance(family, str) else family
    if name in ("multinomial", "multinom"):
        raise NonparamError(
            'There is no multinomial family. For several classes use nonparam.classify("g ~ x").'
        )
    kind = FAMILIES[checks.one_of("family", name, FAMILIES)]
    what = f"The link of the {kind.name} family"
    link = kind.links[0] if link is None else checks.one_of(what, link, kind.links)
    if held is None:
        return kind(link)
    return (Tweedie if kind is Tweedie else NegativeBinomial)(link, held=held)


def _statsmodels_link(link: Any) -> str:
    name = type(link).__name__.lower()
    return _POWER_LINKS.get(getattr(link, "power", 0), name)


def _statsmodels_family(family: Any) -> tuple[str, float | None]:
    """Give its name, and the θ or the power that it holds fixed."""
    name = type(family).__name__
    if name == "NegativeBinomial":
        return name, 1 / checks.positive("alpha", family.alpha)
    if name != "Tweedie":
        return name, None
    if (power := family.var_power) in _TWEEDIE_ENDS:
        return _TWEEDIE_ENDS[power], None
    if not 1 < power < 2:
        raise NonparamError(
            f"var_power must lie between 1 and 2, or be 0, 1, 2 or 3, not {power}. "
            'With family="tweedie" it is estimated.'
        )
    return name, float(power)
