"""An approximate inverse Hessian, and the rule for when to pay for a new one.

A new one is built once the old is out of date and the method has spent as much on evaluations as
building costs. Whatever the future holds, that at most doubles the best possible total.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clearfit.optim.problem import Operator, Point, curvature_change, curvature_ratio

OUT_OF_DATE = 1.25  # The factor by which some coordinate's curvature has changed.


class Approximation(NamedTuple):
    """Costs and lifetimes are in evaluations of the objective."""

    solve: Operator  # v ↦ M⁻¹v, for a positive definite M ≈ H.
    cost: float  # Of building the next one.
    whole: bool = False  # Whether M estimates every entry of H.
    lifetime: float = math.inf  # A stopgap is replaced after this, even if it is up to date.


_IDENTITY = Approximation(np.asarray, cost=0.0, lifetime=0.0)


class Preconditioner:
    """Holds `build(point, evaluations so far)` for a recent point, or else the identity."""

    def __init__(self, build: Callable[[Point, float], Approximation] | None = None) -> None:
        self._build, self._current = build, _IDENTITY
        self._built_at: Point | None = None
        self._spent = self._age = 0.0

    @property
    def whole(self) -> bool:
        return self._current.whole

    def solve(self, v: np.ndarray) -> np.ndarray:
        return self._current.solve(v)

    def charge(self, evaluations: float) -> None:
        self._spent += evaluations
        self._age += evaluations

    def refresh(self, point: Point, failing: bool = False) -> bool:
        """Build a new approximation at `point` if that pays, and say whether it did."""
        if self._build is None or self._age < self._current.cost:
            return False
        if not (failing or self._age >= self._current.lifetime or self._is_out_of_date(point)):
            return False
        self._current = _IDENTITY  # Frees the old matrices first.
        self._current = self._build(point, self._spent)
        self._built_at, self._age = point, 0.0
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
