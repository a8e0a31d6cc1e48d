"""The values that objectives, directions and step rules pass to each other."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]  # A linear map, v ↦ Av.


class Point(NamedTuple):
    """An objective f, evaluated at x."""

    x: np.ndarray
    value: float
    gradient: np.ndarray
    curvature: np.ndarray | None = None  # The Hessian's diagonal, where it comes cheaply.
    # Where f has kinks, `gradient` is its shortest subgradient, and this is its smooth part's.
    smooth_gradient: np.ndarray | None = None

    def is_finite(self) -> bool:
        curvature = 0.0 if self.curvature is None else self.curvature.sum()
        return math.isfinite(self.value + self.gradient.sum() + curvature)


Objective = Callable[[np.ndarray], Point]


class Proposal(NamedTuple):
    step: np.ndarray
    gap: float  # An estimate of f(x) − min f.
    sure: bool = True  # False if the estimate may be far too low.


class Direction(Protocol):
    # A Newton step costs far more to find than to take, so the driver takes the last one too.
    takes_last_step: bool

    def __call__(self, point: Point) -> Proposal: ...


# Returns the next point along the step, or None if no point there is lower.
StepRule = Callable[[Objective, Point, np.ndarray], Point | None]

_TINY = np.finfo(float).tiny


def secant_scale(s: np.ndarray, y: np.ndarray, solve: Operator) -> float:
    """The γ for which γM⁻¹ best maps a change of gradient y to its step s. Otherwise 1."""
    size = y.dot(solve(y))
    return scale if size > 0 and (scale := s.dot(y) / size) > 0 else 1.0


def curvature_ratio(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray:
    """first / second for two diagonals, with 0/0 and unknown ones counting as 1."""
    if first is None or second is None:
        return np.ones(1)
    return (first + _TINY) / (second + _TINY)


def curvature_change(first: np.ndarray | None, second: np.ndarray | None) -> float:
    """The largest factor, up or down, between two diagonals."""
    ratio = curvature_ratio(first, second)
    return max(ratio.max(), 1 / ratio.min())
