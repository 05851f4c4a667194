"""Tell the models that are fitted by local likelihood, and check their terms."""

from nonparam.core.estimate import Solution
from nonparam.errors import NonparamError
from nonparam.families.family import Family
from nonparam.formula.frame import ModelFrame
from nonparam.terms.kernel import KernelTerm


def is_local_likelihood(kernels: list[KernelTerm], family: Family) -> bool:
    """Tell whether these kernel terms need more than a least-squares fit of numbers."""
    return any(not (family.is_least_squares and term.is_plain) for term in kernels)


def solve_locally(
    frame: ModelFrame, kernels: list[KernelTerm], family: Family, criterion: str | None
) -> Solution:
    """Fit the kernel terms. A plain term may stand beside them if it is a `by`, which holds it."""
    from nonparam.local.likelihood.fitting import fit_likelihood

    contained = [*kernels, *(term.by for term in kernels)]
    for label, term in zip(frame.term_labels, frame.terms, strict=True):
        if len(term) > 1 or term[0] not in contained:
            raise NonparamError(
                f"With a family, a factor or by, {kernels[0].label} must be the whole model, so "
                f"{label} cannot stand beside it. Make that one of its predictors or its by, or "
                "use s() for an additive model."
            )
    return fit_likelihood(kernels, frame.rows, family, criterion)
