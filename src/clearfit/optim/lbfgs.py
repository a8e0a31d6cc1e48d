"""Limited-memory BFGS: Newton's direction, with H⁻¹ learned from the last few steps.

Each step s and its change of gradient y satisfy Hs ≈ y. Starting from γM⁻¹, where M is the
preconditioner, the two-loop recursion applies one rank-two correction for each pair (s, y), in
O(memory · p) operations and without forming a matrix.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy

from clearfit.optim.preconditioner import Preconditioner
from clearfit.optim.problem import Point, Proposal, secant_scale

TOLERATED_MISFIT = 2.0  # In doublings of γ.


class _Pair(NamedTuple):
    s: np.ndarray
    y: np.ndarray
    sy: float


class LBFGS:
    takes_last_step = False

    def __init__(self, preconditioner: Preconditioner | None = None, memory: int = 20) -> None:
        self._preconditioner = preconditioner or Preconditioner()
        self._pairs: deque[_Pair] = deque(maxlen=memory)
        self._last: Point | None = None

    def __call__(self, point: Point) -> Proposal:
        preconditioner = self._preconditioner
        if self._last is not None:
            self._remember(point.x - self._last.x, point.gradient - self._last.gradient)
        self._last, gamma = point, self._gamma()
        # If M is meant to be H, γ far from 1 shows that it is not, and the line search pays.
        misfit = abs(math.log2(gamma)) * preconditioner.whole
        preconditioner.charge(1 + misfit)
        if preconditioner.refresh(point, failing=misfit > TOLERATED_MISFIT):
            if preconditioner.whole:
                self._pairs.clear()  # They describe the curvature where we were.
            gamma = self._gamma()
        step = -self._inverse_hessian_times(point.gradient, gamma)
        # One steep direction can shrink γ, and with it the step, far from the optimum.
        gap = max(-0.5 * point.gradient.dot(step), preconditioner.gap(point))
        return Proposal(step, gap, sure=preconditioner.whole)

    def _remember(self, s: np.ndarray, y: np.ndarray) -> None:
        if (sy := s.dot(y)) > 0:  # Otherwise the estimate would not stay positive definite.
            self._pairs.append(_Pair(s, y, sy))

    def _inverse_hessian_times(self, gradient: np.ndarray, gamma: float) -> np.ndarray:
        q, alphas = gradient.copy(), []
        for s, y, sy in reversed(self._pairs):
            alphas.append(s.dot(q) / sy)
            q = daxpy(y, q, a=-alphas[-1])  # q − αy, in place.
        r = gamma * self._preconditioner.solve(q)
        for (s, y, sy), alpha in zip(self._pairs, reversed(alphas), strict=True):
            r = daxpy(s, r, a=alpha - y.dot(r) / sy)
        return r

    def _gamma(self) -> float:
        if not self._pairs:
            return 1.0
        s, y, _ = self._pairs[-1]
        return secant_scale(s, y, self._preconditioner.solve)
