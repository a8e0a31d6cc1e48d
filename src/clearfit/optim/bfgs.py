"""BFGS: Newton's direction d = −Bg, with a matrix B ≈ H⁻¹ that is learned from the steps.

After a step s that changed the gradient by y, the nearest symmetric B with By = s is

    B ← (I − syᵀ/sᵀy)·B·(I − ysᵀ/sᵀy) + ssᵀ/sᵀy

which takes O(p²) time and memory for p unknowns.
"""

import numpy as np

from clearfit.optim.problem import Operator, Point, Proposal, secant_scale

MAX_UNKNOWNS = 6000  # 290 MB.


class BFGS:
    """B starts as the preconditioner's inverse, scaled to fit the first step."""

    takes_last_step = False

    def __init__(self, solve: Operator = np.asarray) -> None:
        self._solve = solve
        self._matrix: np.ndarray | None = None
        self._last: Point | None = None

    def __call__(self, point: Point) -> Proposal:
        if len(point.x) > MAX_UNKNOWNS:
            raise ValueError(
                f"BFGS keeps a square matrix, so it takes at most {MAX_UNKNOWNS:,} unknowns, "
                f"not {len(point.x):,}. Use 'lbfgs'."
            )
        if self._last is not None:
            self._learn(point.x - self._last.x, point.gradient - self._last.gradient)
        self._last, g = point, point.gradient
        step = -(self._solve(g) if self._matrix is None else self._matrix @ g)
        return Proposal(step, -0.5 * g.dot(step), sure=False)

    def _learn(self, s: np.ndarray, y: np.ndarray) -> None:
        if not (sy := s.dot(y)) > 0:  # B would not stay positive definite.
            return
        if self._matrix is None:
            scale = secant_scale(s, y, self._solve)
            self._matrix = np.array([scale * self._solve(unit) for unit in np.eye(len(s))])
        by = self._matrix @ y
        half = np.outer(s / sy, (1 + y.dot(by) / sy) / 2 * s - by)
        self._matrix += half + half.T
