"""Choose the variances and the smoothness of one working model, in turn."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.criteria import UNKNOWN, Criterion
from nonparam.penalised.mixed.marginal import Joint
from nonparam.penalised.mixed.variances import Variances
from nonparam.penalised.smoothness import Tuner
from nonparam.penalised.working import Trial, WorkingModel

if TYPE_CHECKING:
    from nonparam.penalised.newton import Step

MOST_ROUNDS = 200
# Falls in the criterion, which are squared distances in standard errors.
ROUGH = 1.0  # within which smoothness is worth tuning, and a working model worth renewing
SETTLED, EXACT = 1e-3, 1e-11  # the step that promises this little is the last


def variance_criterion(fit: "Step") -> Criterion:
    """Give REML at the family's own dispersion, whatever the smooths take the noise to be."""
    dispersions = (1.0, 1.0) if fit.model.family.fixed_dispersion else UNKNOWN
    return replace(fit.tuner.criterion, name="reml", dispersions=dispersions)


def tune_variances(fit: "Step", previous: FloatArray | None) -> "Step":
    """Tune the working model of a step's tuner, from any `previous` log λ."""
    model, tuner, joint, criterion = (
        fit.model,
        fit.tuner,
        fit.expansion.joint,
        variance_criterion(fit),
    )
    assert joint
    assert model.marginal
    is_smoothed = bool(tuner.free.any() or tuner.targets)
    tolerance = SETTLED if is_smoothed and model.criterion != "reml" else EXACT
    if not model.family.is_least_squares:
        tolerance = ROUGH  # the next expansion will carry on
    trial = tuner.at(tuner.start) if previous is None else tuner.tune(previous)
    for count in range(MOST_ROUNDS):
        joint, trial, fall = _descend(joint, trial, criterion)
        has_ended = fall < tolerance and (previous is not None or not is_smoothed)
        if has_ended or fall < ROUGH or count > MOST_ROUNDS / 10:
            guess = None if previous is None else trial.log_lam
            tuner = Tuner(model, fit.coordinates, trial.model, fit.expansion.rows, guess)
            if has_ended:
                break
            trial = tuner.tune(guess) if is_smoothed else trial
            previous = trial.log_lam
    dispersion = criterion.dispersion(trial.rss + trial.roughness)
    marginal = replace(model.marginal, psi=joint.elimination.psi, dispersion=dispersion)
    model = replace(model, marginal=marginal)
    return replace(fit, model=model, expansion=joint.expansion(), tuner=tuner).at(trial)


def _descend(joint: Joint, trial: Trial, criterion: Criterion) -> tuple[Joint, Trial, float]:
    """Take one step in ψ, shortened until it lowers the criterion. Give what it promised, or 0."""
    variances, old = Variances(joint.elimination, trial), trial.model
    step, fall = variances.step(criterion)
    allowed = joint.score(trial, criterion) + 1e-12 * criterion.count
    for share in 0.3 ** np.arange(8):
        try:
            moved = joint.at(variances.moved(share * step))
        except np.linalg.LinAlgError:
            continue
        expansion = moved.expansion()
        working = WorkingModel(expansion.products, old.base, old.penalties, expansion.tilt)
        if (solved := working.solve(trial.log_lam)) and moved.score(solved, criterion) < allowed:
            return moved, solved, fall
    return joint, trial, 0.0
