"""`minimize` and `check_gradient`, for a function of the user's own."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clearfit.optim.bfgs import BFGS
from clearfit.optim.driver import Method, descend
from clearfit.optim.first_order import ConjugateGradient, GradientDescent, stable_rate
from clearfit.optim.lbfgs import LBFGS
from clearfit.optim.line_search import CG_FLATNESS, backtracking, full_step, wolfe
from clearfit.optim.newton import Newton, NewtonCG
from clearfit.optim.problem import Direction, Operator, Point, StepRule
from clearfit.optim.result import DivergenceError, Result, Status

METHODS = ("gd", "cg", "bfgs", "lbfgs", "newton", "newton-cg")
_OTHER_NAMES = {"l-bfgs": "lbfgs", "l-bfgs-b": "lbfgs"}

# Central differences are most accurate at about the cube root of the rounding error.
DIFFERENCE_STEP = 6e-6
ZERO_MINIMUM = 1e-8  # Below this share of its first value, an objective counts as zero.
FEW_UNKNOWNS = 50  # Up to here a whole Hessian confirms the gap.
UNBOUNDED = 1e15  # A fall of so many times the first value and gradient.
LEAST_CURVATURE = 1e-12  # Of the largest, in Newton's matrix at a unit diagonal.

Function = Callable[[np.ndarray], Any]


def minimize(
    fun: Function,
    x0: Any,
    method: str = "lbfgs",
    *,
    jac: Function | bool | None = None,
    hess: Function | None = None,
    learning_rate: float | None = None,
    tol: float = 1e-8,
    max_iter: int = 10_000,
    callback: Callable[[np.ndarray], bool | None] | None = None,
    record_path: bool = False,
) -> Result:
    """Find a local minimum of `fun` from the vector `x0`.

    `fun(x)` returns the value, or the value and the gradient. `jac(x)` and `hess(x)` give the
    gradient and the Hessian; what is missing comes from central differences. `method` is "gd",
    "cg", "bfgs", "lbfgs", "newton" or "newton-cg". "gd" takes a fixed `learning_rate`, and
    backtracks without one. `callback(x)` stops the run by returning True.

    The result has `x`, `fun`, `converged`, `status`, `n_iter` and `history`. A rate that diverges
    raises DivergenceError.
    """
    name = _OTHER_NAMES.get(method.lower(), method.lower())
    if name not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}.")
    if learning_rate is not None and not (name == "gd" and 0 < learning_rate < np.inf):
        raise ValueError("learning_rate must be a number above 0, and only 'gd' takes one.")
    function = _UsersFunction(fun, jac, hess)
    with np.errstate(all="ignore"):  # A trial step may leave the function's domain.
        start = function(_vector(x0))
        if not start.is_finite():
            raise ValueError("fun or its gradient is not finite at x0.")
        result = descend(
            function,
            start,
            [_method(name, function, learning_rate, tol, len(start.x))],
            max_iter,
            None if callback is None else lambda point: callback(point.x.copy()),
            floor=ZERO_MINIMUM * abs(start.value),
            record_path=record_path,
        )
        if result.status is Status.DIVERGED and learning_rate is not None:
            raise DivergenceError(learning_rate, stable_rate(learning_rate, result), result.history)
    return result._replace(status=Status.DIVERGED) if _has_run_away(result) else result


def _has_run_away(result: Result) -> bool:
    """Beside a value that has fallen so far, any gap looks small."""
    loss, slopes = result.history.loss, result.history.grad_norm
    assert slopes is not None
    return loss[-1] < -UNBOUNDED * max(abs(loss[0]), slopes[0]) and slopes[-1] > slopes[0] / 1e3


class GradientCheck(NamedTuple):
    """True if the gradient is right. `errors` are relative, one for each coordinate."""

    given: np.ndarray
    numerical: np.ndarray
    errors: np.ndarray
    tol: float

    @property
    def error(self) -> float:
        return float(self.errors.max())

    def __bool__(self) -> bool:
        return self.error <= self.tol

    def __float__(self) -> float:
        return self.error

    def __repr__(self) -> str:
        if self:
            return f"The gradient matches central differences (relative error {self.error:.1e})."
        j = self.errors.argmax()
        return (
            f"The gradient is wrong in {np.sum(~(self.errors <= self.tol))} of {len(self.errors)} "
            f"coordinates. Coordinate {j} is {self.given[j]:.8g}, but central differences give "
            f"{self.numerical[j]:.8g}."
        )


def check_gradient(fun: Function, jac: Any, x: Any = None, *, tol: float = 1e-5) -> GradientCheck:
    """Compare `jac(x)` with central differences of `fun` at x.

    If `fun` returns the value and the gradient, call `check_gradient(fun, x)`. Each coordinate is
    tried at several step lengths and judged by the best, so that its units do not matter.
    """
    jac, x = (True, jac) if x is None else (jac, x)
    function, x = _UsersFunction(fun, jac, None), _vector(x)
    point = function(x)
    shrinks = np.array([1e2, 1, 1e-2, 1e-4, 1e-6])
    with np.errstate(all="ignore"):
        tries = np.array([_differences(function.value, x, shrink) for shrink in shrinks])
    misses = np.nan_to_num(abs(tries - point.gradient), nan=np.inf)
    # Short steps that rounding has spoilt must not vouch for a gradient.
    blur = np.finfo(float).eps * abs(point.value) / (shrinks[:, None] * _steps(x))
    best = (misses + blur).argmin(axis=0), np.arange(len(x))
    size = np.maximum(abs(tries[best]), abs(point.gradient)) + blur[1] * 10 / tol
    errors = np.divide(misses[best], size, out=np.zeros(len(x)), where=size != 0)
    return GradientCheck(point.gradient, tries[best], errors, tol)


class _UsersFunction:
    def __init__(self, fun: Function, jac: Function | bool | None, hess: Function | None) -> None:
        self._fun, self._jac, self._hess = fun, jac, hess

    def value(self, x: np.ndarray) -> float:
        found = self._fun(x.copy())
        return _number(found[0] if isinstance(found, tuple) else found)

    def __call__(self, x: np.ndarray) -> Point:
        found = self._fun(x.copy())
        if isinstance(found, tuple):
            found, gradient = found
        elif self._jac is True:
            raise ValueError("fun must return the value and the gradient, or jac be a function.")
        else:
            gradient = self._jac(x.copy()) if callable(self._jac) else _differences(self.value, x)
        gradient = np.array(gradient, float, ndmin=1)
        if gradient.shape != x.shape:
            raise ValueError(f"The gradient has shape {gradient.shape}, but x has {x.shape}.")
        return Point(x, _number(found), gradient)

    def hessian_product(self, point: Point) -> Operator:
        if self._hess is not None:
            return self._hessian(point).dot

        def multiply(v: np.ndarray) -> np.ndarray:
            t = 1 / (abs(v / _steps(point.x)).max() or 1.0)
            return (self(point.x + t * v).gradient - self(point.x - t * v).gradient) / (2 * t)

        return multiply

    def inverse_hessian(self, point: Point) -> Operator:
        """Negative curvature is turned positive, so that the step always goes downhill."""
        hessian = self._hessian(point)
        scale = np.where(hessian.diagonal() != 0, abs(hessian.diagonal()), 1.0)[:, None] ** -0.5
        values, vectors = np.linalg.eigh((hessian + hessian.T) / 2 * scale * scale.T)
        values = np.maximum(abs(values), LEAST_CURVATURE * abs(values).max() or 1.0)
        root = scale * vectors / np.sqrt(values)
        return lambda v: root @ (v @ root)

    def _hessian(self, point: Point) -> np.ndarray:
        if self._hess is None:
            return _differences(lambda x: self(x).gradient, point.x)
        return np.array(self._hess(point.x.copy()), float).reshape(len(point.x), len(point.x))


def _method(
    name: str, function: _UsersFunction, rate: float | None, tol: float, size: int
) -> Method:
    newton, newton_cg = Newton(function.inverse_hessian), NewtonCG(function.hessian_product)
    confirm = newton if size <= FEW_UNKNOWNS else newton_cg
    if rate is not None:
        return Method(GradientDescent(rate), full_step, tol, confirm, monotone=False)
    choices: dict[str, tuple[Direction, StepRule]] = {
        "gd": (GradientDescent(), backtracking),
        "cg": (ConjugateGradient(), partial(wolfe, flatness=CG_FLATNESS)),
        "bfgs": (BFGS(), wolfe),
        "lbfgs": (LBFGS(), wolfe),
        "newton": (newton, wolfe),
        "newton-cg": (newton_cg, wolfe),
    }
    return Method(*choices[name], tol, confirm)


def _steps(x: np.ndarray) -> np.ndarray:
    return DIFFERENCE_STEP * np.maximum(abs(x), 1.0)


def _differences(function: Function, x: np.ndarray, shrink: float = 1.0) -> np.ndarray:
    slopes = []
    for j, step in enumerate(shrink * _steps(x)):
        ahead, behind = x.copy(), x.copy()
        ahead[j] += step
        behind[j] -= step
        slopes.append((function(ahead) - function(behind)) / (ahead[j] - behind[j]))
    return np.array(slopes)


def _vector(x: Any) -> np.ndarray:
    x = np.array(x, float, ndmin=1)
    if x.ndim != 1 or not x.size:
        raise ValueError(f"x must be a vector of one or more numbers; it has shape {x.shape}.")
    return x


def _number(value: Any) -> float:
    if np.size(value) != 1:
        raise ValueError(f"fun must return one number; it returned shape {np.shape(value)}.")
    return float(np.ravel(value)[0])
