"""Step rules: how far to go along a descent direction d.

Write φ(t) = f(x + t·d), so that the slope φ′(0) = gᵀd is negative. Both rules try t = 1 first.

    Armijo      φ(t) ≤ φ(0) + c₁·t·φ′(0)     the step lowers f enough
    curvature   |φ′(t)| ≤ c₂·|φ′(0)|         the step is not needlessly short
"""

import math
from typing import NamedTuple

import numpy as np

from clearfit.optim.problem import Objective, Point

ARMIJO = 1e-4
MAX_TRIALS = 40
GROWTH = 4.0
# Values of f that differ by less than this share are equal as far as rounding can tell.
VALUE_NOISE = 1e-13


class _Trial(NamedTuple):
    t: float
    point: Point
    slope: float


def backtracking(objective: Objective, point: Point, step: np.ndarray) -> Point | None:
    """Shorten the step until Armijo's condition holds."""
    origin = _Trial(0.0, point, point.gradient.dot(step))
    t = 1.0
    for failures in range(MAX_TRIALS if origin.slope <= 0 else 0):
        trial = _try(objective, point, step, t)
        if _lowers_enough(origin, trial):
            return trial.point
        t = _between(origin, trial, failures)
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
    for trials in range(MAX_TRIALS if origin.slope <= 0 else 0):
        trial = _try(objective, point, step, t)
        if not _lowers_enough(origin, trial) or _is_higher(trial.point, best.point):
            bound = trial
        elif abs(trial.slope) <= -flatness * origin.slope:
            return trial.point
        else:
            if trial.slope * (trial.t - best.t) > 0:
                bound = best
            best = trial
        t = GROWTH * t if bound is None else _between(best, bound, trials * (best is origin))
    return None if best is origin else best.point


def _try(objective: Objective, point: Point, step: np.ndarray, t: float) -> _Trial:
    there = objective(point.x + (step if t == 1 else t * step))
    return _Trial(t, there, there.gradient.dot(step))


def _is_higher(point: Point, other: Point) -> bool:
    return not point.value <= other.value + VALUE_NOISE * abs(other.value)  # NaN is higher.


def _lowers_enough(origin: _Trial, trial: _Trial) -> bool:
    """Armijo's condition. Where rounding hides the change in f, the slopes still show it."""
    if trial.point.value < origin.point.value + ARMIJO * trial.t * origin.slope:
        return math.isfinite(trial.slope)
    mean_slope = (origin.slope + trial.slope) / 2
    return mean_slope <= ARMIJO * origin.slope and not _is_higher(trial.point, origin.point)


def _between(near: _Trial, far: _Trial, failures: int) -> float:
    """The minimum of the parabola with the value and slope of `near` and the value of `far`.

    It is kept away from both ends. Each failure in a row cuts harder, so that a step which is too
    long by many orders of magnitude is mended in a few trials.
    """
    width = far.t - near.t
    bend = far.point.value - near.point.value - near.slope * width
    share = -near.slope * width / (2 * bend) if bend > 0 else 0.0
    return near.t + width * min(max(share, 0.1), 0.5) / 2**failures
