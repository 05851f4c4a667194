"""Who is at risk at each event, with Efron's (1977) allowance for tied events.

With rᵢ = wᵢ exp(ηᵢ), let Rₖ be the sum of r over the rows at risk at the k-th distinct event
time, and Tₖ its sum over the dₖ rows that fail then. Those fail in an unknown order, so the l-th
of them, from 0, faces the risk Rₖ − (l/dₖ) Tₖ, and counts with their mean weight (Therneau and
Grambsch 2000, sections 3.3 and 7.3). Running sums make every step linear in the rows.
"""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam.data.rows import Sample

STOP, START, STRATUM = "stop", "start", "stratum"  # the rows' tags
_SAME_TIME = 1e-10  # of a time, so that 0.1 + 0.2 is tied with 0.3


class RiskSets:
    """The distinct event `times`, stratum after stratum, and the `strata` that they are in.

    Row i, of `stratum[i]`, is at risk at those from ``enter[i]`` to before ``leave[i]``. Each of
    the rows `failed` has the number of its time in `tie`, the `share` l/d of that tie which has
    gone before it, and the tie's mean weight in `weight`.
    """

    def __init__(self, sample: Sample) -> None:
        stop, count = sample.tags[STOP], len(sample)
        stratum = sample.tags.get(STRATUM, np.zeros(count)).astype(np.intp)
        times, ranks = _ranks(np.concatenate((stop, sample.tags.get(START, []))))
        self.stratum, period = stratum, len(times) + 1
        ends = stratum * period + ranks[:count] + 1
        starts = stratum * period + (ranks[count:] + 1 if START in sample.tags else 0)
        failed = np.flatnonzero(sample.y)
        self.failed: IntArray = failed[np.argsort(ends[failed])]
        keys, first, sizes = np.unique(ends[self.failed], return_index=True, return_counts=True)
        self.times, self.strata = times[keys % period - 1], keys // period
        self.enter, self.leave = (keys.searchsorted(end, "right") for end in (starts, ends))
        self.tie = np.repeat(np.arange(len(keys)), sizes)
        self.share = (np.arange(len(failed)) - first[self.tie]) / sizes[self.tie]
        self.weight = (self.by_time(sample.weights[self.failed]) / sizes)[self.tie]
        self.has_ties, self.has_entries = len(keys) < len(failed), bool(self.enter.any())

    def __len__(self) -> int:
        return len(self.times)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RiskSets) and all(
            map(np.array_equal, (self.enter, self.leave), (other.enter, other.leave))
        )

    def __hash__(self) -> int:
        return len(self)

    def by_time(self, values: FloatArray) -> FloatArray:
        """Add up a value for each event, by its time."""
        return np.asarray(np.bincount(self.tie, values, len(self)), float)

    def over_rows(self, values: FloatArray) -> FloatArray:
        """Give each event the sum of the values of the rows that it is drawn from."""
        changes = np.bincount(self.leave, values, len(self) + 1)
        if self.has_entries:
            changes -= np.bincount(self.enter, values, len(self) + 1)
        sums = changes[:0:-1].cumsum()[::-1]
        if not self.has_ties:
            return np.asarray(sums)
        return np.asarray(sums[self.tie] - self.share * self.by_time(values[self.failed])[self.tie])

    def over_events(self, values: FloatArray) -> FloatArray:
        """Give each row the sum of the values of the events that it was at risk of."""
        running = np.append(0, self.by_time(values).cumsum())
        sums = running[self.leave] - running[self.enter]
        if self.has_ties:
            sums[self.failed] -= self.by_time(values * self.share)[self.tie]
        return np.asarray(sums)


def _ranks(times: FloatArray) -> tuple[FloatArray, IntArray]:
    """Give the distinct times, and which of them each time is."""
    order = np.argsort(times)
    ordered, ranks = times[order], np.empty(len(times), np.intp)
    is_new = np.diff(ordered, prepend=-np.inf) > _SAME_TIME * np.abs(ordered)
    ranks[order] = is_new.cumsum() - 1
    return ordered[is_new], ranks


@dataclass(frozen=True, eq=False)
class Hazards:
    """The partial likelihood at one linear predictor `eta`, given the prior weights `w`.

    Each event's part in the score and the information is multiplied by its `emphasis`.
    """

    sets: RiskSets
    eta: FloatArray
    w: FloatArray
    emphasis: FloatArray | float = 1.0

    @cached_property
    def levels(self) -> FloatArray:
        """Each stratum's largest η, which is taken out so that no risk overflows or is lost."""
        levels = np.full(self.sets.stratum.max() + 1, -np.inf)
        np.maximum.at(levels, self.sets.stratum, self.eta)
        return levels

    @cached_property
    def relative(self) -> FloatArray:
        """Each row's η, less its stratum's level."""
        return self.eta - self.levels[self.sets.stratum]

    @cached_property
    def risk(self) -> FloatArray:
        """Each row's r."""
        return np.asarray(self.w * np.exp(self.relative))

    @cached_property
    def faced(self) -> FloatArray:
        """The total risk that each event is drawn from."""
        return self.sets.over_rows(self.risk)

    @cached_property
    def jumps(self) -> FloatArray:
        """What each event adds to the cumulative hazard of a row at its stratum's level."""
        return self.emphasis * self.sets.weight / self.faced

    @cached_property
    def expected(self) -> FloatArray:
        """Each row's expected number of events, times its weight."""
        return self.risk * self.sets.over_events(self.jumps)

    @property
    def scores(self) -> FloatArray:
        """Each row's events less its expected events, times its weight."""
        scores, failed = -self.expected, self.sets.failed
        scores[failed] += self.emphasis * self.w[failed]
        return scores

    @property
    def deviance(self) -> float:
        """Minus twice the log partial likelihood."""
        failed = self.sets.failed
        own = self.w[failed] @ self.relative[failed]
        return 2 * float(self.sets.weight @ np.log(self.faced) - own)

    def mean(self, values: FloatArray) -> FloatArray:
        """Give each event the mean of some values over its risk set, weighted by risk."""
        return self.sets.over_rows(self.risk * values) / self.faced

    def score_residuals(self, values: FloatArray) -> FloatArray:
        """Give each row's share of the score for a column, as Lin and Wei (1989) define it."""
        sets, mean = self.sets, self.mean(values)
        shares = self.risk * sets.over_events(self.jumps * mean) - self.expected * values
        shares[sets.failed] += self.w[sets.failed] * self.schoenfeld_residuals(values)
        return shares

    def schoenfeld_residuals(self, values: FloatArray) -> FloatArray:
        """Give each event's value less the mean of its risk set (Schoenfeld 1982)."""
        sets = self.sets
        mean = sets.by_time(self.mean(values)) / np.bincount(sets.tie)
        return np.asarray(values[sets.failed] - mean[sets.tie])
