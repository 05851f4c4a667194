"""Choose the penalties of a working model: by a criterion, or to reach given degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core import search as selection
from nonparam.errors import NonparamError
from nonparam.penalised.criteria import derivatives_at, profile, value_at
from nonparam.penalised.working import Trial, WorkingModel

LONGEST_STEP = 4.0  # in log λ


@dataclass(frozen=True)
class Target:
    """A smooth whose coefficients, in `span`, must have `edf`. Its `penalties` move together."""

    label: str
    span: slice
    penalties: slice
    edf: float
    df: float


class Tuner:
    """Sets the log λ of one working model. `fixed` is NaN where none is given."""

    def __init__(
        self,
        model: WorkingModel,
        criterion: str,
        fixed: FloatArray,
        targets: list[Target],
        guess: FloatArray | None,
    ) -> None:
        self.model, self.criterion, self.targets = model, criterion, targets
        self.free = np.isnan(fixed)
        for target in targets:
            self.free[target.penalties] = False
        self.lowest = self.highest = self.start = fixed
        if not len(fixed):
            return
        halves = model.halving
        self.lowest = np.log([1e-8 * half[0] for half in halves])
        self.highest = np.log([1e7 * half.sum() for half in halves])
        middle = np.log([half[len(half) // 2] for half in halves])
        if guess is not None:
            middle = guess.clip(self.lowest, self.highest)
        given = np.clip(fixed, self.lowest - 10, self.highest + 30)
        self.start = np.where(np.isnan(fixed), middle, given)

    def at(self, log_lam: FloatArray) -> Trial:
        """Solve at given penalties."""
        trial = self.model.solve(log_lam)
        if trial is None:
            raise NonparamError(
                "The data do not determine the model's coefficients. Use fewer terms or smaller "
                "bases, a larger lam, or weights that differ less."
            )
        return trial

    def tune(self, previous: FloatArray | None = None) -> Trial:
        """Solve at the best penalties, searching from `previous` ones if there are any."""
        if not (self.targets or self.free.any()):
            return self.at(self.start)
        if previous is None:
            trial = self._first_trial()
        else:
            trial = self.at(np.where(self.free, previous.clip(self.lowest, self.highest), previous))
        for _ in range(20):
            trial = self._meet_targets(trial)
            before, trial = trial, self._descend(trial, self.criterion)
            if trial is before or not self.targets:
                return trial
        return self._meet_targets(trial)

    def _first_trial(self) -> Trial:
        trial = self.at(self.start)
        # Criteria can have several dips: scan a lone penalty, and start the others from REML's.
        if self.free.sum() == 1:
            (low,), (high,) = self.lowest[self.free], self.highest[self.free]
            (start,) = self.start[self.free]
            shifts = np.arange(max(low - start + 10, -20), min(high - start, 25), 0.5)
            scores = profile(trial, self.criterion, self.free, shifts)[1]
            return self._moved(trial, self.free * shifts[selection.best_dip(scores)]) or trial
        return trial if self.criterion == "reml" else self._descend(trial, "reml")

    def _moved(self, trial: Trial, step: FloatArray) -> Trial | None:
        inside = np.clip(trial.log_lam + step, self.lowest, self.highest)
        return self.model.solve(np.where(step == 0, trial.log_lam, inside))

    def _descend(self, trial: Trial, criterion: str) -> Trial:
        """Run Newton's method on the free log λ, within their bounds."""
        if not self.free.any():
            return trial
        value = value_at(trial, criterion)
        for _ in range(100):
            step = self._newton_step(trial, criterion)
            while np.abs(step).max() > 1e-4:
                moved = self._moved(trial, step)
                if moved and (new := value_at(moved, criterion)) < value + 1e-12 * self.model.count:
                    break
                step /= 3
            else:
                break
            trial, value = moved, new
        return trial

    def _newton_step(self, trial: Trial, criterion: str) -> FloatArray:
        gradient, hessian = derivatives_at(trial, criterion)
        wiggle = trial.shares @ trial.mode_edf
        stuck = np.where(gradient < 0, wiggle < 1e-5, trial.log_lam <= self.lowest)
        stuck |= (gradient < 0) & (trial.log_lam >= self.highest)
        moving = self.free & ~stuck & (np.abs(gradient) > 1e-9)
        step = np.zeros(len(gradient))
        if moving.any():
            gradient, hessian = gradient[moving], hessian[moving][:, moving]
            scale = (np.abs(hessian.diagonal()) + np.abs(gradient)) ** -0.5
            values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
            along = (gradient * scale) @ vectors / np.maximum(np.abs(values), 0.02)
            step[moving] = -scale * (vectors @ along)
            step /= max(np.abs(step).max() / LONGEST_STEP, 1)
            # Near λ = ∞ a criterion is like exp(−log λ), along which Newton's steps stay at 1.
            step[(wiggle < 0.05) & (np.abs(step) > 0.9)] *= 5
        return step

    def _meet_targets(self, trial: Trial) -> Trial:
        if not self.targets:
            return trial
        moves = np.zeros((len(self.targets), len(trial.log_lam)))
        sums = np.zeros((len(self.targets), len(trial.theta)))
        for row, target in enumerate(self.targets):
            moves[row, target.penalties], sums[row, target.span] = 1, 1
        wanted = np.array([target.edf for target in self.targets])
        for _ in range(100):
            misses = sums @ trial.mode_edf - wanted
            if np.abs(misses).max() < 1e-9:
                break
            slopes = sums @ (moves @ trial.mode_edf_slopes()).T
            step = np.clip(np.linalg.lstsq(slopes, -misses)[0], -2, 2)
            moved = self._moved(trial, step @ moves)
            if moved is None or np.abs(moved.log_lam - trial.log_lam).max() < 1e-10:
                break
            trial = moved
        for target, miss in zip(self.targets, misses, strict=True):
            if abs(miss) > 1e-4:
                raise NonparamError(
                    f"{target.label} cannot reach df = {target.df:g} in this model: the nearest "
                    f"is {target.df + miss:.4g}. Give a df between its straight line's and that "
                    "of its basis."
                )
        return trial
