"""Metrics as estimates, and their 95% intervals by the delta method.

To first order, an estimate's error is Σ wᵢuᵢ, where uᵢ is the influence of one copy of row i. Its
variance is Σ wᵢuᵢ², or the sum of (Σ wᵢuᵢ)² over groups of related rows. For θ = Σ wa / Σ wb, the
influence is u = (a − θb) / Σ wb. For the AUC, this is DeLong's method.

A share gets Wilson's interval for the number of trials that would give its variance. A mean loss
gets an interval that is even on a log scale. Neither can leave the metric's range.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

Interval = tuple[float, float]

_UPPER_TAIL = 0.975
_WIDEST = 100.0  # On the log scale. It keeps the bounds finite.


class Estimate(NamedTuple):
    value: float
    influence: np.ndarray  # Of one copy of each row.
    trials: float  # What a share is a share of, which decides its interval at 0 or 1.


def ratio(a: np.ndarray, b: np.ndarray | float, weight: np.ndarray) -> Estimate | None:
    """Σ wa / Σ wb, if there is anything to divide by."""
    if not (trials := float((weight * b).sum())):
        return None
    value = float((weight * a).sum()) / trials
    return Estimate(value, (a - value * b) / trials, trials)


def auc(is_event: np.ndarray, score: np.ndarray, weight: np.ndarray) -> Estimate:
    """The chance that an event outscores another row. A tie counts half."""
    level_of = np.unique(score, return_inverse=True)[1]
    events, others = (np.bincount(level_of, weight * rows) for rows in (is_event, ~is_event))
    n_events, n_others = events.sum(), others.sum()
    others_below = (others.cumsum() - others / 2) / n_others
    events_above = 1 - (events.cumsum() - events / 2) / n_events
    value = float((events * others_below).sum() / n_events)
    of_event, of_other = (others_below - value) / n_events, (events_above - value) / n_others
    influence = np.where(is_event, of_event[level_of], of_other[level_of])
    return Estimate(value, influence, min(n_events, n_others))


def mean_of(estimates: Iterable[Estimate]) -> Estimate:
    """Of one or more. Only one at a time is held, as there may be many classes."""
    count, value, influence, trials = 0, 0.0, np.zeros(1), 0.0
    for each in estimates:
        count, value, trials = count + 1, value + each.value, trials + each.trials
        influence = influence + each.influence
    return Estimate(value / count, influence / count, trials)


class Sampling:
    """The independent units of some rows: their groups, or else their copies."""

    def __init__(self, weight: np.ndarray, group: np.ndarray | None) -> None:
        self.weight, self.group = weight, group
        self.units = float(weight.sum() if group is None else np.count_nonzero(np.bincount(group)))

    def of_share(self, share: Estimate) -> Interval | None:
        if self.units < 2:
            return None
        p, variance = min(max(share.value, 0), 1), self._variance(share)
        is_flat = math.isclose(p, 1) or p * variance == 0
        trials = min(share.trials, self.units) if is_flat else p * (1 - p) / variance
        k = self._quantile**2 / trials
        middle, half = p + k / 2, math.sqrt(k * p * (1 - p) + k * k / 4)
        low, high = (middle - half) / (1 + k), (middle + half) / (1 + k)
        return max(min(low, p), 0.0), min(max(high, p), 1.0)

    def of_loss(self, loss: Estimate) -> Interval | None:
        if self.units < 2:
            return None
        error = math.sqrt(self._variance(loss)) / loss.value if loss.value else 0.0
        factor = math.exp(min(self._quantile * error, _WIDEST))
        return loss.value / factor, loss.value * factor

    @property
    def _quantile(self) -> float:
        return float(stdtrit(self.units - 1, _UPPER_TAIL))

    def _variance(self, estimate: Estimate) -> float:
        pull = self.weight * estimate.influence
        squares = (
            pull * estimate.influence if self.group is None else np.bincount(self.group, pull) ** 2
        )
        return float(squares.sum()) * self.units / (self.units - 1)
