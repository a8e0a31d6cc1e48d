"""Directions made of gradients alone. M is the preconditioner; the textbook's is the identity.

    gradient descent      d = −η·M⁻¹g
    conjugate gradient    d = −M⁻¹g + β·d_last,    β = max(0, (g − g_last)ᵀM⁻¹g / g_lastᵀM⁻¹g_last)

Neither knows the curvature well enough to be sure of the gap.
"""

from collections.abc import Callable

import numpy as np

from clearfit.optim.problem import Operator, Point, Proposal, secant_scale
from clearfit.optim.result import Result


class GradientDescent:
    """Without a `rate`, η is the inverse of the curvature that the last step met."""

    takes_last_step = False

    def __init__(self, rate: float | None = None, solve: Operator = np.asarray) -> None:
        self._rate, self._solve = rate, solve
        self._last: Point | None = None

    def __call__(self, point: Point) -> Proposal:
        rate, last, self._last = self._rate or 1.0, self._last, point
        if self._rate is None and last is not None:
            rate = secant_scale(point.x - last.x, point.gradient - last.gradient, self._solve)
        step = -rate * self._solve(point.gradient)
        return Proposal(step, -0.5 * point.gradient.dot(step), sure=False)


def stable_rate(rate: float, result: Result) -> float:
    """Half the largest rate at which gradient descent is stable, from a run that was not.

    Growing steps line up with the most curved direction, so the last one measures its curvature L.
    Descent is stable below 2/L.
    """
    s, y = result.point.x - result.previous.x, result.point.gradient - result.previous.gradient
    s = s / (abs(s).max() or 1.0)
    share = -result.previous.gradient.dot(s) / y.dot(s)
    return rate * (share if 0 < share < 0.5 else 0.1)


class ConjugateGradient:
    """Polak and Ribière's β. Given `hessian`, each step is the exact minimum of a quadratic along
    its direction, which makes this the linear method: at most one iteration for each unknown.
    """

    takes_last_step = False

    def __init__(
        self, solve: Operator = np.asarray, hessian: Callable[[Point], Operator] | None = None
    ) -> None:
        self._solve, self._hessian = solve, hessian
        self._last: tuple[Point, np.ndarray, float] | None = None

    def __call__(self, point: Point) -> Proposal:
        g, smoothed = point.gradient, self._solve(point.gradient)
        d, length = -smoothed, 1.0
        if self._last is not None and self._last[2] > 0:
            last, last_d, last_size = self._last
            turned = d + max((g - last.gradient).dot(smoothed) / last_size, 0.0) * last_d
            d = turned if g.dot(turned) < 0 else d
            if g.dot(d) < 0:  # Expect this step to gain as much as the last.
                length = last.gradient.dot(point.x - last.x) / g.dot(d) or 1.0
        if self._hessian is not None and (curvature := d.dot(self._hessian(point)(d))) > 0:
            length = -g.dot(d) / curvature
        self._last = point, d, g.dot(smoothed)
        return Proposal(length * d, -0.5 * length * g.dot(d), sure=False)
