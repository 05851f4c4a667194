"""The families that a caller can name."""

from typing import Any

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.families import exponential
from nonparam.families.family import Family
from nonparam.families.negative_binomial import NegativeBinomial

FAMILIES: dict[str, type[Family]] = {
    "gaussian": exponential.Gaussian,
    "binomial": exponential.Binomial,
    "poisson": exponential.Poisson,
    "gamma": exponential.Gamma,
    "quasibinomial": exponential.QuasiBinomial,
    "quasipoisson": exponential.QuasiPoisson,
    "nb": NegativeBinomial,
}


def resolve_family(family: Any, link: str | None = None) -> Family:
    """Take a family's name and perhaps its link's, or a statsmodels family with its link."""
    if isinstance(family, type) and family.__module__.startswith("statsmodels."):
        family = family.__name__
    elif type(family).__module__.startswith("statsmodels."):
        link = link or type(family.link).__name__.replace("_", "").lower().removesuffix("power")
        family = type(family).__name__
    name = family.lower() if isinstance(family, str) else family
    if name in ("multinomial", "multinom"):
        raise NonparamError(
            'There is no multinomial family. For several classes use nonparam.classify("g ~ x").'
        )
    kind = FAMILIES[checks.one_of("family", name, FAMILIES)]
    what = f"The link of the {kind.name} family"
    return kind(kind.links[0] if link is None else checks.one_of(what, link, kind.links))
