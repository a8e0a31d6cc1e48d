"""An approximate inverse Hessian, and the rule for when to pay for a new one.

A new one is built once the old is out of date and the method has spent as much on evaluations as
building costs. Whatever the future holds, that at most doubles the best possible total.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clearfit.optim.problem import Operator, Point, curvature_change, curvature_ratio

OUT_OF_DATE = 1.25  # The factor by which some coordinate's curvature has changed.


class Approximation(NamedTuple):
    solve: Operator  # v ↦ M⁻¹v, for a positive definite M ≈ H.
    cost: float  # Of building the next one, in evaluations of the objective.


class Preconditioner:
    """Holds `build(point)` for a recent point. Without `build` it is the identity."""

    def __init__(self, build: Callable[[Point], Approximation] | None = None) -> None:
        self._build = build
        self._built_at: Point | None = None
        self._debt = 0.0
        self.solve: Operator = np.asarray

    def charge(self, evaluations: float) -> None:
        self._debt -= evaluations

    def refresh(self, point: Point) -> bool:
        """Build a new approximation at `point` if that pays, and say whether it did."""
        if self._build is None or self._debt > 0:
            return False
        old = self._built_at
        if old is not None and curvature_change(old.curvature, point.curvature) <= OUT_OF_DATE:
            return False
        self.solve, self._debt = self._build(point)
        self._built_at = point
        return True

    def overstatement(self, point: Point) -> float:
        """How many times more curvature it may assume than there now is. That shrinks steps."""
        if self._built_at is None:
            return 1.0
        return max(curvature_ratio(self._built_at.curvature, point.curvature).max(), 1.0)
