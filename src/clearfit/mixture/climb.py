"""From a start to a maximum of the likelihood.

Where components overlap, EM creeps: each step is a share λ ≈ 1 of the last, and a small gain does
not mean that little is left. Two steps, r = θ₁ − θ₀ and v = θ₂ − 2θ₁ + θ₀, measure α = ‖r‖/‖v‖ ≈
1/(1 − λ), the number of steps that remain. SQUAREM leaps to θ₀ + 2αr + α²v, and keeps the leap only
if the likelihood has not fallen. The climb ends when α times a step's gain is within `tol`.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clearfit.mixture.em import EM, Mixture

GROWTH = 4.0  # Of the longest leap allowed, after one of that length has worked.
MEMORY = 6  # A leap stirs up quick errors that hide the slow ones, so recent α count too.
SLOW = 10.0  # For each so many steps in α, the estimate must hold for one more iteration.
# With a gain of this share of `tol`, or rounding, no α need be measured.
NEGLIGIBLE, ROUNDING = 1e-4, 1e-13
LEAST_WEIGHT_KEPT = 0.1  # A leap may cut a component's weight to this share.

Watch = Callable[[float, Mixture], bool]  # Sees the likelihood and the mixture; True stops.


class Climb(NamedTuple):
    mixture: Mixture
    likelihoods: list[float]  # At the start, then after each iteration,
    times: list[float]  # and when each was known.
    converged: bool


def climb(em: EM, start: Mixture, tol: float, max_iter: int, watch: Watch | None = None) -> Climb:
    """With `tol=0`, exactly `max_iter` plain steps. Otherwise an iteration is a step and a leap."""
    mixture, (likelihood, following) = start, em.step(start)
    likelihoods, times, leaper = [likelihood], [time.perf_counter()], _Leaper(em, tol)
    converged = False
    while len(likelihoods) <= max_iter and not converged:
        if tol:
            mixture, likelihood, following, converged = leaper.advance(
                mixture, likelihood, following
            )
        else:
            mixture, (likelihood, following) = following, em.step(following)
        likelihoods.append(likelihood)
        times.append(time.perf_counter())
        if watch is not None and watch(likelihood, mixture):
            break
    return Climb(mixture, likelihoods, times, converged)


class _Leaper:
    def __init__(self, em: EM, tol: float) -> None:
        self._em, self._tol, self._longest = em, tol, 1.0
        self._calm = 0
        self._recent: deque[float] = deque(maxlen=MEMORY)

    def advance(
        self, zero: Mixture, likelihood: float, one: Mixture
    ) -> tuple[Mixture, float, Mixture, bool]:
        """The next mixture, its likelihood, the EM step from it, and whether to stop."""
        reached, two = self._em.step(one)
        gain = abs(reached - likelihood)
        if gain <= max(NEGLIGIBLE * self._tol, ROUNDING):
            return one, reached, two, True
        r = [b - a for a, b in zip(zero[:3], one[:3], strict=True)]
        v = [c - b - step for b, c, step in zip(one[:3], two[:3], r, strict=True)]
        self._recent.append(max(self._length(r, one) / (self._length(v, one) or np.inf), 1.0))
        alpha = min(self._recent[-1], self._longest)
        leap = two
        while alpha > 1.1 and leap is two:
            weights, means, spreads = (
                a + 2 * alpha * b + alpha**2 * c for a, b, c in zip(zero[:3], r, v, strict=True)
            )
            leap = self._em.constrained(weights, means, spreads)
            if (weights < LEAST_WEIGHT_KEPT * two.weights).any() or np.any(
                leap.pinched > two.pinched
            ):
                leap, alpha = two, (alpha + 1) / 2
        if leap is not two:  # One step settles what the leap stirred up.
            leap = self._em.step(leap)[1]
        landed, following = self._em.step(leap)
        if landed < reached and leap is not two:
            self._longest = max(alpha / GROWTH, 1.0)
            leap, (landed, following) = two, self._em.step(two)
        elif alpha >= self._longest:
            self._longest *= GROWTH
        left = max(gain * max(self._recent), landed - likelihood)
        self._calm = self._calm + 1 if left <= self._tol else 0
        return (
            leap,
            landed,
            following,
            self._calm >= min(max(self._recent) / SLOW, MEMORY) and self._calm > 0,
        )

    def _length(self, change: list[np.ndarray], at: Mixture) -> float:
        """In each component's own standard deviations, so that units do not matter."""
        weights, means, spreads = change
        variances = at.spreads if at.spreads.ndim == 2 else at.spreads.diagonal(axis1=1, axis2=2)
        units = variances**2 if spreads.ndim == 2 else variances[:, :, None] * variances[:, None, :]
        each = (means**2 / variances).sum(axis=1) + (spreads**2 / units).reshape(
            len(means), -1
        ).sum(axis=1) / 2
        return float(np.sqrt(at.weights @ each + (weights**2 / at.weights).sum()))
