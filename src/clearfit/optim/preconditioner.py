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
    whole: bool  # Whether M estimates every entry of H.


class Preconditioner:
    """Holds `build(point)` for a recent point. Without `build` it is the identity."""

    def __init__(self, build: Callable[[Point], Approximation] | None = None) -> None:
        self._build = build
        self._built_at: Point | None = None
        self._debt = 0.0
        self.whole = False
        self.solve: Operator = np.asarray

    def charge(self, evaluations: float) -> None:
        self._debt -= evaluations

    def refresh(self, point: Point, failing: bool = False) -> bool:
        """Build a new approximation at `point` if that pays, and say whether it did."""
        if self._build is None or self._debt > 0 or not (failing or self._is_out_of_date(point)):
            return False
        self.solve, self._debt, self.whole = self._build(point)
        self._built_at = point
        return True

    def gap(self, point: Point) -> float:
        """½ gᵀM⁻¹g, raised by as much as any curvature has fallen since M was built."""
        if self._built_at is None:
            return 0.0
        fall = curvature_ratio(self._built_at.curvature, point.curvature).max()
        return 0.5 * point.gradient.dot(self.solve(point.gradient)) * max(fall, 1.0)

    def _is_out_of_date(self, point: Point) -> bool:
        old = self._built_at
        return old is None or curvature_change(old.curvature, point.curvature) > OUT_OF_DATE
