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

    def is_finite(self) -> bool:
        derivatives = self.gradient if self.curvature is None else self.curvature
        return math.isfinite(self.value + derivatives.sum())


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


def curvature_ratio(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray:
    """first / second for two diagonals, with 0/0 and unknown ones counting as 1."""
    if first is None or second is None:
        return np.ones(1)
    return (first + _TINY) / (second + _TINY)


def curvature_change(first: np.ndarray | None, second: np.ndarray | None) -> float:
    """The largest factor, up or down, between two diagonals."""
    ratio = curvature_ratio(first, second)
    return max(ratio.max(), 1 / ratio.min())
