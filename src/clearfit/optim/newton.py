"""Newton's direction: the d that minimises the quadratic model gᵀd + ½ dᵀHd, so Hd = −g.

`Newton` factorises H, at O(p³) for p unknowns. `NewtonCG` needs only products Hv, and solves the
equation no more exactly than the distance from the optimum deserves.
"""

import math
from collections.abc import Callable

import numpy as np

from clearfit.optim.preconditioner import Preconditioner
from clearfit.optim.problem import Operator, Point, Proposal

# The residual of Hd = −g, as a share of its first size, at which conjugate gradients stop.
LOOSEST_FORCING = 0.3
TIGHTEST_FORCING = 0.03
MAX_PRODUCTS = 1000


class Newton:
    """`inverse_hessian(point)` gives the map v ↦ H⁻¹v."""

    takes_last_step = True

    def __init__(self, inverse_hessian: Callable[[Point], Operator]) -> None:
        self._inverse_hessian = inverse_hessian

    def __call__(self, point: Point) -> Proposal:
        step = -self._inverse_hessian(point)(point.gradient)
        return Proposal(step, -0.5 * point.gradient.dot(step))


class NewtonCG:
    """`hessian(point)` gives the map v ↦ Hv."""

    takes_last_step = True

    def __init__(
        self, hessian: Callable[[Point], Operator], preconditioner: Preconditioner | None = None
    ) -> None:
        self._hessian = hessian
        self._preconditioner = preconditioner or Preconditioner()

    def __call__(self, point: Point) -> Proposal:
        self._preconditioner.refresh(point)
        step, products = conjugate_gradients(
            self._hessian(point), -point.gradient, self._preconditioner.solve, abs(point.value)
        )
        self._preconditioner.charge(products + 1)
        return Proposal(step, -0.5 * point.gradient.dot(step))


def conjugate_gradients(
    multiply: Operator, b: np.ndarray, precondition: Operator, value: float
) -> tuple[np.ndarray, int]:
    """Solve Hd = b roughly. Return d and the number of products with H.

    Each round lowers the quadratic model by `gain`. The solve is tighter when the gains are small
    beside the objective's `value`, for then the optimum is near and the model is good.
    """
    d, residual = np.zeros_like(b), b.copy()
    search = precondition(residual).copy()
    first_size = size = residual.dot(search)
    gained = 0.0
    for products in range(1, MAX_PRODUCTS + 1):
        image = multiply(search)
        curvature = search.dot(image)
        if not curvature > 0:  # Flat or concave: go as far as the model was of use.
            return (d if gained else search), products
        length = size / curvature
        d += length * search
        residual -= length * image
        gain = 0.5 * length * size
        gained += gain
        smoothed = precondition(residual)
        last_size, size = size, residual.dot(smoothed)
        forcing = _forcing(gained, value)
        if size <= NOISE * first_size or (
            size <= forcing**2 * first_size and products * gain <= forcing * gained
        ):
            break
        search *= size / last_size
        search += smoothed
    return d, products


NOISE = 1e-12


def _forcing(gained: float, value: float) -> float:
    nearness = math.sqrt(gained / value) if value else 1.0
    return min(max(nearness, TIGHTEST_FORCING), LOOSEST_FORCING)
