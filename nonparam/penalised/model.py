"""What an additive model is made of."""

from dataclasses import dataclass

from nonparam.data.rows import Rows
from nonparam.families.family import Family
from nonparam.terms.bound import Linear, Smooth


@dataclass(frozen=True)
class Model:
    """Terms, a family, the rows to fit them to, and the criterion for their smoothness."""

    rows: Rows
    family: Family
    intercept: bool
    linear: tuple[Linear, ...]
    smooths: tuple[Smooth, ...]
    criterion: str

    @property
    def terms(self) -> tuple[Linear | Smooth, ...]:
        return (*self.linear, *self.smooths)

    @property
    def is_untuned(self) -> bool:
        """Whether any smoothness is left to be chosen."""
        return any(smooth.is_untuned for smooth in self.smooths)

    @property
    def is_lone_smooth(self) -> bool:
        """Whether this is one smooth of a Gaussian response, and nothing else."""
        return len(self.terms) == len(self.smooths) == 1 and self.family.is_least_squares
