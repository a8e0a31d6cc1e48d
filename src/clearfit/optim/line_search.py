"""Step rules: how far to go along a descent direction d.

Write φ(t) = f(x + t·d), so that the slope φ′(0) = gᵀd is negative. Starting from t = 1,
`backtracking` looks for a step that meets the first condition, and `wolfe` for both:

    Armijo      φ(t) ≤ φ(0) + c₁·t·φ′(0)     it lowers f enough, which is what damps Newton
    curvature   |φ′(t)| ≤ c₂·|φ′(0)|         it is not needlessly short
"""

import math
from typing import NamedTuple

import numpy as np

from clearfit.optim.problem import Objective, Point

ARMIJO = 1e-4
CG_FLATNESS = 0.1  # Conjugate directions need nearly exact line minima.
MAX_HALVINGS = 200
MAX_TRIALS = 40
GROWTH = 4.0
UNBOUNDED = 1e6  # A fall this many times |f| that no trial could end has no end.
# Values of f that differ by less than this share are equal as far as rounding can tell.
VALUE_NOISE = 1e-13


class _Trial(NamedTuple):
    t: float
    point: Point
    slope: float


def full_step(objective: Objective, point: Point, step: np.ndarray) -> Point:
    return objective(point.x + step)


def backtracking(objective: Objective, point: Point, step: np.ndarray) -> Point | None:
    """Halve the step until Armijo's condition holds."""
    origin = _Trial(0.0, point, point.gradient.dot(step))
    for halvings in range(MAX_HALVINGS if origin.slope <= 0 else 0):
        t = 0.5**halvings
        there = objective(point.x + t * step)
        if _lowers_enough(origin, _Trial(t, there, there.gradient.dot(step))):
            return there
    return None


def wolfe(
    objective: Objective, point: Point, step: np.ndarray, flatness: float = 0.9
) -> Point | None:
    """Find a step that meets both conditions, with c₂ = `flatness`.

    `best` is the lowest acceptable trial so far; a minimum lies between it and `bound`.
    """
    best = origin = _Trial(0.0, point, point.gradient.dot(step))
    bound: _Trial | None = None
    t = 1.0
    for tried in range(MAX_TRIALS if origin.slope <= 0 else 0):
        there = objective(point.x + (t * step if tried else step))
        trial = _Trial(t, there, there.gradient.dot(step))
        if not _lowers_enough(origin, trial) or _is_higher(there, best.point):
            bound = trial
        elif abs(trial.slope) <= -flatness * origin.slope:
            return there
        else:
            if trial.slope * (t - best.t) > 0:
                bound = best
            best = trial
        t = GROWTH * t if bound is None else _between(best, bound, tried)
    if bound is None and best.point.value < -UNBOUNDED * abs(point.value):
        return best.point._replace(value=-math.inf)
    return None if best is origin else best.point


def _is_higher(point: Point, other: Point) -> bool:
    return not point.value <= other.value + VALUE_NOISE * abs(other.value)  # NaN is higher.


def _lowers_enough(origin: _Trial, trial: _Trial) -> bool:
    """Armijo's condition. Where rounding hides the change in f, the slopes still show it."""
    if trial.point.value < origin.point.value + ARMIJO * trial.t * origin.slope:
        return math.isfinite(trial.slope)
    mean_slope = (origin.slope + trial.slope) / 2
    return mean_slope <= ARMIJO * origin.slope and not _is_higher(trial.point, origin.point)


def _between(best: _Trial, bound: _Trial, tried: int) -> float:
    """The minimum of the parabola with the value and slope of `best` and the value of `bound`.

    A step can be too long by many orders of magnitude. So each failure in a row cuts harder, and
    ends that lie far apart are bisected on a logarithmic scale.
    """
    if 0 < 10 * best.t < bound.t:
        return math.sqrt(best.t * bound.t)
    width = bound.t - best.t
    bend = bound.point.value - best.point.value - best.slope * width
    share = min(max(-best.slope * width / (2 * bend), 0.1), 0.5) if bend > 0 else 0.1
    return best.t + width * share if best.t else width * share / 2**tried
