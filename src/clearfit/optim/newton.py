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
SOLVED = 1e-6  # What an exact preconditioner leaves; further rounds would chase rounding.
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
    """`hessian(point)` gives the map v ↦ Hv. `tol` is the relative gap that the run aims at."""

    takes_last_step = True

    def __init__(
        self,
        hessian: Callable[[Point], Operator],
        preconditioner: Preconditioner | None = None,
        tol: float = 0.0,
    ) -> None:
        self._hessian, self._tol = hessian, tol
        self._sure = preconditioner is not None  # Without one, bad units can hide the gap.
        self._preconditioner = preconditioner or Preconditioner()

    def __call__(self, point: Point) -> Proposal:
        self._preconditioner.refresh(point)
        step, products = conjugate_gradients(
            self._hessian(point),
            -point.gradient,
            self._preconditioner.solve,
            lambda gained: _forcing(gained / (abs(point.value) or gained), self._tol),
        )
        self._preconditioner.charge(products + 1)
        return Proposal(step, -0.5 * point.gradient.dot(step), self._sure)


def conjugate_gradients(
    multiply: Operator, b: np.ndarray, precondition: Operator, forcing: Callable[[float], float]
) -> tuple[np.ndarray, int]:
    """Solve Hd = b roughly. Return d and the number of products with H.

    Each round lowers the quadratic model by `gain`. The solve ends when both the residual and the
    latest gain are small, by the share that `forcing` names for the total gained so far.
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
        if size <= SOLVED**2 * first_size or not gained > 0:
            break
        share = forcing(gained)
        if size <= share**2 * first_size and products * gain <= share * gained:
            break
        search *= size / last_size
        search += smoothed
    return d, products


def _forcing(relative_gain: float, tol: float) -> float:
    """Loose far from the optimum, tight near it, and loose again once far inside the tolerance."""
    wanted = max(math.sqrt(relative_gain), TIGHTEST_FORCING * math.sqrt(tol / relative_gain))
    return min(max(wanted, TIGHTEST_FORCING), LOOSEST_FORCING)
