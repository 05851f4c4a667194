"""An additive model for clustered rows: smoothness by leaving clusters out, and the jackknife.

Both work on the last weighted least-squares problem. If cluster g has the columns X_g, with
A_g = X_gᵀWX_g, leaving it out moves the coefficients by (A − A_g + S)⁻¹X_gᵀWe_g, so nothing is
refitted. In other families than the Gaussian that is one Newton step toward the refit.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam._numerics.caching import cached_property
from nonparam._numerics.threads import one_blas_thread
from nonparam.core.criteria import CLUSTER_CV
from nonparam.core.estimate import Errors, Part
from nonparam.core.search import Search, dips, minimise, paired_gain
from nonparam.data.rows import MemoryRows
from nonparam.dependent.clusters import MANY_CLUSTERS, ClusterErrors, Clusters, degrees_of
from nonparam.dependent.dependence import DependentAdditive
from nonparam.dependent.growth import enlarged
from nonparam.local.score import CONVINCING_GAIN, steady_dip
from nonparam.penalised.algebra import square_root
from nonparam.penalised.covariance import Covariance
from nonparam.penalised.estimate import BasisEstimate
from nonparam.penalised.expansion import Request, expand, scores_at
from nonparam.penalised.fitting import fit_additive, has_grown
from nonparam.penalised.matrix import CHUNK_ENTRIES
from nonparam.penalised.model import Model
from nonparam.penalised.newton import Step, converge, first_step, held
from nonparam.penalised.review import review
from nonparam.penalised.solution import AdditiveSolution

# Beyond so many clusters, several are left out at a time; with a wide design, more.
FOLDS, FEW_FOLDS, WIDE = 30, 10, 100
SINGULAR = 1e-7  # the share of the information on a coefficient that counts as none


class ClusterScore:
    """The mean squared working residual of the clusters that are left out, against log λ."""

    def __init__(self, fit: Step, clusters: Clusters) -> None:
        model, sample = fit.model, fit.model.rows.subsample
        folds = clusters.folds(sample, FOLDS if len(fit.theta) < WIDE else FEW_FOLDS)
        parts = (replace(model, rows=MemoryRows(sample.take(rows))) for rows in folds)
        at = fit.coordinates
        self._held = np.array([expand(part, at, fit.theta, Request()).products for part in parts])
        self._kept = self._held.sum(axis=0) - self._held
        # What only the clusters that are left out can tell stays as it is in the whole fit.
        self._ridge = 1e-9 * self._held.sum(axis=0).diagonal()[:-1]
        self._base, self._penalties, self._count = fit.theta, at.penalties, model.rows.count

    def __call__(self, log_lam: FloatArray) -> float:
        return float(self.losses(log_lam).sum())

    def losses(self, log_lam: FloatArray) -> FloatArray:
        """Give each fold's share."""
        penalty, kept = np.exp(log_lam) @ self._penalties, self._kept
        hessians = kept[:, :-1, :-1] + np.diag(penalty + self._ridge)
        steps = np.linalg.solve(hessians, kept[:, :-1, -1:] - (penalty * self._base)[:, None])
        ends = np.concatenate((-steps, np.ones((len(steps), 1, 1))), axis=1)
        return np.asarray(np.sum(ends * (self._held @ ends), axis=(1, 2)) / self._count)


class _Choice(NamedTuple):
    """A `fit` that is tuned by a `score`, and the one before it that was `unaware` of clusters."""

    fit: Step
    score: ClusterScore
    unaware: Step


def _choose(model: Model, clusters: Clusters) -> _Choice:
    """Tune a model, enlarging the bases that its fit presses against."""
    while True:
        unaware = _roughly(first_step(model))
        score, free, usual = (
            ClusterScore(unaware, clusters),
            unaware.tuner.free,
            unaware.trial.log_lam,
        )
        fit = _tuned(unaware, score, free, usual)
        if not model.family.is_least_squares:  # the weights should be those of the choice
            fit = _roughly(fit.retuned(_settled(fit)))
            score = ClusterScore(fit, clusters)
            fit = _tuned(fit, score, free, usual)
        if not (larger := enlarged(model, fit)):
            return _Choice(fit, score, unaware)
        model = larger


def _with_fine_patterns(choice: _Choice, clusters: Clusters) -> _Choice:
    """Try the larger bases that the residuals ask for, and keep them if they win convincingly.

    A wave that is too fine for a basis does not press against it.
    """
    model, reviewed = choice.unaware.model, review(choice.unaware)[0]
    if not has_grown(reviewed, model):
        return choice
    pairs = zip(model.smooths, reviewed.smooths, strict=True)
    smooths = tuple(replace(old, basis=new.basis) for old, new in pairs)
    rival = _choose(replace(model, smooths=smooths), clusters)
    plain, fine = (rival.score.losses(each.fit.trial.log_lam) for each in (choice, rival))
    return rival if paired_gain(plain, fine) > CONVINCING_GAIN else choice


def cross_validated(model: Model, clusters: Clusters) -> tuple[Step, Search]:
    """Fit a model with the free λ that predict whole clusters best."""
    with one_blas_thread():
        fit, score, unaware = _with_fine_patterns(_choose(model, clusters), clusters)
        free = unaware.tuner.free
        trials = fit.trial.log_lam + np.linspace(-8, 8, 33)[:, None] * free
        edf = np.array([fit.tuner.at(log_lam).edf for log_lam in trials])
        search = Search(CLUSTER_CV, "df", edf, np.array([*map(score, trials)]), fit.trial.edf)
    return fit_additive(_settled(fit)), search


def _roughly(fit: Step) -> Step:
    """Converge roughly, and end on the expected information, which has a fit at every λ."""
    fit = converge(fit, roughly=True)
    if fit.model.family.is_canonical:
        return fit
    return held(fit, fit.model, fit.trial.model.base, fit.trial.log_lam)


def _tuned(fit: Step, score: ClusterScore, free: BoolArray, unaware: FloatArray) -> Step:
    """Scan each free log λ in turn over its whole range, and with several, do so twice.

    A dip that is rougher than the log λ of a fit that is `unaware` of the clusters is suspect,
    if it adds a degree of freedom. The rough end is a dip like any other: where a term has several
    penalties, it is often best to drop one.
    """
    log_lam = fit.trial.log_lam.copy()

    def best_of(j: int) -> float:
        half = np.log(fit.trial.model.halving[j])
        # Where other modes can stand in for its own, a penalty bites at a far smaller λ.
        lowest = half[0] - 1 - np.ceil(half[0] - unaware[j]).clip(0, 12)
        grid = np.append(np.arange(lowest, half[-1] + 4), half[-1] + 12)

        def placed(value: float) -> FloatArray:
            return np.where(np.arange(len(free)) == j, value, log_lam)

        def losses(value: float) -> FloatArray:
            return score.losses(placed(value))

        def pick(scores: FloatArray) -> int:
            best = int(min(dips(scores)[::-1], key=scores.__getitem__))
            own, usual = (fit.tuner.at(placed(value)).edf for value in (grid[best], unaware[j]))
            if grid[best] > unaware[j] - 1 or own < usual + 1:
                return best
            widths = np.exp(grid / 4)  # of the equivalent kernel, up to a factor
            return steady_dip(widths, scores, best, lambda h: losses(4 * np.log(h)))

        return minimise(
            lambda value: losses(value).sum(), grid, CLUSTER_CV, "lam", tolerance=0.05, pick=pick
        ).best

    for j in np.tile(np.flatnonzero(free), min(free.sum(), 2)).tolist():
        log_lam[j] = best_of(j)
    return fit.at(fit.tuner.at(log_lam))


def _settled(fit: Step) -> Model:
    """Give the model with its bases and its smoothness fixed as they are in a fit."""
    lambdas = AdditiveSolution(fit).lambdas
    smooths = (
        replace(smooth, lam=None if smooth.df else lam, grows=False)
        for smooth, lam in zip(fit.model.smooths, lambdas, strict=True)
    )
    return replace(fit.model, smooths=tuple(smooths))


class Jackknife(NamedTuple):
    """The errors, and a root of θ's covariance. Few clusters each have a column of it."""

    errors: ClusterErrors
    root: FloatArray


def jackknife(fit: Step, clusters: Clusters) -> Jackknife:
    """Leave out each cluster, by a system as large as the cluster or as θ, whichever is less."""
    sample, at, axes = fit.model.rows.subsample, fit.coordinates, fit.trial.root
    scores = scores_at(fit.model.family, sample, at.design.dot(at.transform @ fit.theta, sample))
    scale = np.sqrt(fit.weights(sample)) + 1e-150
    residuals, transform = scores.score / scale, at.transform @ axes
    pulls, rests_on_one = np.empty((0, len(axes))), False
    for rows in clusters.batches(CHUNK_ENTRIES // len(axes)):
        x = {label: values[rows.ravel()] for label, values in sample.x.items()}
        columns = at.design.map(lambda chunk: chunk.times(transform), x, rows.size)
        columns = columns.reshape(*rows.shape, -1) * scale[rows, None]
        own, turned = residuals[rows, None], columns.transpose(0, 2, 1)
        if rows.shape[1] <= len(axes):
            own, is_singular = _without(columns @ turned, own)
            moves = turned @ own
        else:
            moves, is_singular = _without(turned @ columns, turned @ own)
            own = own + columns @ moves
        residuals[rows], rests_on_one = own[..., 0], rests_on_one or is_singular
        pulls = np.vstack((pulls, moves[..., 0]))
        if len(clusters) >= MANY_CLUSTERS:
            pulls = square_root(pulls.T @ pulls)
    root = axes @ pulls.T * np.sqrt(1 - 1 / len(clusters))
    return Jackknife(ClusterErrors(clusters, residuals / scale, rests_on_one), root)


def _without(shares: FloatArray, values: FloatArray) -> tuple[FloatArray, bool]:
    """Multiply by the pseudo-inverse of each I − `shares`, and tell whether any is singular."""
    identity = np.eye(shares.shape[1])
    inverse = np.linalg.inv((1 + SINGULAR) * identity - shares)
    if np.einsum("gii->g", inverse).max() < 0.1 / SINGULAR:
        first = inverse @ values
        return first + SINGULAR * (inverse @ first), False
    return inverse @ ((identity - shares) @ (inverse @ values)), True


class ClusterCovariance(Covariance):
    """The jackknife's covariance for `dependent` errors, with the usual allowance for bias."""

    def __init__(self, fit: Step, clusters: Clusters) -> None:
        super().__init__(fit)
        self._clusters = clusters

    @cached_property
    def jackknife(self) -> Jackknife:
        with one_blas_thread():
            return jackknife(self.fit, self._clusters)

    def noise_root(self, errors: Errors) -> FloatArray:
        return self.jackknife.root if errors.dependent else super().noise_root(errors)


@dataclass(frozen=True)
class ClusterEstimate(BasisEstimate):
    """A smooth fit to few clusters, each of which `moves` θ by a column of that matrix."""

    moves: FloatArray

    def degrees(self, parts: Sequence[Part], errors: Errors) -> FloatArray | None:
        if not errors.dependent:
            return None
        total = np.zeros(())
        for estimate, x, deriv, weights in parts:
            assert isinstance(estimate, BasisEstimate)
            own = estimate.times(x, self.moves, deriv)
            total = total + (own if weights is None else weights @ own)
        return degrees_of(total)


class ClusterSolution(DependentAdditive):
    """A fit to clustered rows, with the `search` for its smoothness if they were left out."""

    def __init__(
        self, fit: Step, clusters: Clusters, search: Search | None = None, is_lone: bool = False
    ) -> None:
        super().__init__(fit, is_lone)
        self._clusters, self._search = clusters, search
        self.most_tested = len(clusters) // 2  # with more, Hotelling's test has no power left

    @cached_property
    def covariance(self) -> ClusterCovariance:
        return ClusterCovariance(self.fit, self._clusters)

    def basis_estimate(
        self, terms: Collection[str] | None = None, with_constant: bool = False
    ) -> BasisEstimate:
        plain = super().basis_estimate(terms, with_constant)
        if not self.model.smooths or len(self._clusters) >= MANY_CLUSTERS:
            return plain
        return ClusterEstimate(**vars(plain), moves=self.covariance.jackknife.root)

    @property
    def dependence(self) -> ClusterErrors:
        return self.covariance.jackknife.errors

    @property
    def chosen_by(self) -> str | None:
        return self._search.criterion if self._search else super().chosen_by

    def criterion_curve(self) -> Search:
        return self._search or super().criterion_curve()
