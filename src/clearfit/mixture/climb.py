"""From a start to a maximum of the likelihood.

Where components overlap, EM creeps: each step is nearly as long as the last, and a small gain does
not mean that little is left. But an EM step to (π′, μ + δ, Σ′) also tells the gradient,

    ∂L/∂π = π′/π − 1      ∂L/∂μ = π′·Σ⁻¹δ      ∂L/∂Σ = ½π′·Σ⁻¹(Σ′ + δδᵀ − Σ)Σ⁻¹

and is itself about that gradient times a positive definite matrix. So after a few plain steps,
L-BFGS takes over with that matrix as its preconditioner, at the same one pass an iteration. It
learns the slow directions, and estimates how much is left. Where it fails, a plain step follows.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clearfit.mixture.em import EM, Mixture, whiteners
from clearfit.optim import LBFGS, Point, wolfe
from clearfit.optim.preconditioner import Approximation, Preconditioner

PLAIN_STEPS = 3
MEMORY = 10
MAX_TRIALS = 4  # Passes for one line search.
# With a large `reg_covar`, EM heads for no maximum, so repeated failures pause the attempts.
LONGEST_PAUSE = 30
CALM_STEPS = 4  # The estimate must hold for so many, as a slow direction takes some to show.
# A plain step that gains this share of `tol`, or only rounding, ends the climb at once.
NEGLIGIBLE, ROUNDING = 1e-4, 1e-13
LEAST_WEIGHT = 1e-12  # A lighter component is left to plain steps.

Watch = Callable[[float, Mixture], bool]  # Sees the likelihood and the mixture; True stops.


class Climb(NamedTuple):
    mixture: Mixture
    likelihoods: list[float]  # At the start, then after each iteration,
    times: list[float]  # and when each was known.
    converged: bool


class _Place(NamedTuple):
    mixture: Mixture
    likelihood: float
    following: Mixture  # The EM step from here.


def climb(em: EM, start: Mixture, tol: float, max_iter: int, watch: Watch | None = None) -> Climb:
    """With `tol=0`, exactly `max_iter` plain steps."""
    here, faster = _Place(start, *em.step(start)), _Accelerator(em, tol)
    likelihoods, times, calm = [here.likelihood], [time.perf_counter()], 0
    while len(likelihoods) <= max_iter and calm < CALM_STEPS:
        there, gap = (
            faster.advance(here) if tol and len(likelihoods) > PLAIN_STEPS else (None, np.inf)
        )
        if there is None:
            there = _Place(here.following, *em.step(here.following))
            gain = there.likelihood - here.likelihood
            if gain < 0 and tol and not em.reg_covar:  # Only rounding can do that.
                there, gain = here, 0.0
            if tol and abs(gain) <= max(NEGLIGIBLE * tol, ROUNDING):
                gap, calm = 0.0, CALM_STEPS
        calm = calm + 1 if max(gap, there.likelihood - here.likelihood) <= max(tol, ROUNDING) else 0
        here = there
        likelihoods.append(here.likelihood)
        times.append(time.perf_counter())
        if watch is not None and watch(here.likelihood, here.mixture):
            break
    return Climb(here.mixture, likelihoods, times, calm >= CALM_STEPS)


class _Accelerator:
    """L-BFGS on minus the likelihood, with a mixture's weights, means and spreads as one vector."""

    def __init__(self, em: EM, tol: float) -> None:
        self._em, self._tol = em, tol
        self._failures = self._pause = 0
        self._here: _Place
        self._restart()

    def _restart(self) -> None:
        self._preconditioner = Preconditioner(lambda *_: Approximation(self._as_em, 0, lifetime=0))
        self._direction = LBFGS(self._preconditioner, MEMORY)

    def advance(self, here: _Place) -> tuple[_Place | None, float]:
        """A higher place, or None if a plain step would do better; and the estimated gap."""
        if self._pause > 0:
            self._pause -= 1
            return None, np.inf
        self._here, tried = here, dict[float, _Place]()
        trials = iter(range(MAX_TRIALS))
        point = self._point(here)
        step, gap, _ = self._direction(point)

        def objective(x: np.ndarray) -> Point:
            if (mixture := self._allowed(x)) is None or next(trials, None) is None:
                return Point(x, np.inf, np.zeros(len(x)))
            place = _Place(mixture, *self._em.step(mixture))
            tried[-place.likelihood] = place
            return self._point(place)

        found = wolfe(objective, point, step) if np.isfinite(gap) else None
        if found is not None and point.value - found.value > self._preconditioner.gap(point) / 2:
            self._failures = 0
            return tried[found.value], gap
        self._restart()
        if not gap <= self._tol:
            self._failures += 1
            self._pause = min(2**self._failures - 2, LONGEST_PAUSE)
        return None, gap

    def _point(self, place: _Place) -> Point:
        weights, means, spreads, _ = place.mixture
        new_weights, new_means, new_spreads, _ = place.following
        shift, white = new_means - means, whiteners(spreads)
        if spreads.ndim == 2:
            pull, bend = shift / spreads, (new_spreads + shift**2 - spreads) / spreads / spreads
        else:
            precisions = white.swapaxes(1, 2) @ white
            pull = (precisions @ shift[:, :, None])[:, :, 0]
            bend = (
                precisions
                @ (new_spreads + shift[:, :, None] * shift[:, None] - spreads)
                @ precisions
            )
        slopes = (
            (new_weights - weights) / np.maximum(weights, LEAST_WEIGHT),
            (pull.T * new_weights).T,
            (bend.T * new_weights / 2).T,
        )
        return Point(_joined(weights, means, spreads), -place.likelihood, -_joined(*slopes))

    def _as_em(self, v: np.ndarray) -> np.ndarray:
        """The step that EM would take here if the gradient were v."""
        weights, _, spreads, _ = self._here.mixture
        by_weight, by_mean, by_spread = self._parts(v)
        inverse = np.where(weights > LEAST_WEIGHT, weights, np.inf) ** -1
        if spreads.ndim == 2:
            means, spreads = spreads * by_mean, 2 * spreads * by_spread * spreads
        else:
            means = (spreads @ by_mean[:, :, None])[:, :, 0]
            spreads = 2 * spreads @ by_spread @ spreads
            spreads = (spreads + spreads.swapaxes(1, 2)) / 2
        spreads = np.broadcast_to(self._em.shared(weights, (spreads.T * inverse).T), spreads.shape)
        return _joined(weights * (by_weight - weights @ by_weight), (means.T * inverse).T, spreads)

    def _allowed(self, x: np.ndarray) -> Mixture | None:
        """Only plain steps may empty a component or press it against the floor."""
        weights, means, spreads = self._parts(x)
        if not np.isfinite(x).all() or (weights < self._here.mixture.weights / 100).any():
            return None
        mixture = self._em.constrained(weights, means, spreads)
        return None if np.any(mixture.pinched > self._here.following.pinched) else mixture

    def _parts(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        _, means, spreads, _ = self._here.mixture
        first, second = len(means), len(means) + means.size
        return x[:first], x[first:second].reshape(means.shape), x[second:].reshape(spreads.shape)


def _joined(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parts])
