"""Classes made of Gaussian modes, and the checks on what describes them."""

from typing import Any, NamedTuple

import numpy as np

from clearfit.errors import UserError

_ROUNDING = 1e-12  # Of a correlation, or of an eigenvalue of the correlation matrix.
_SUM_TOLERANCE = 1e-6


class Mode(NamedTuple):
    """x = mean + factor·z for a standard normal z, so that the covariance is factor·factorᵀ."""

    label: int
    share: float  # Of all rows.
    mean: np.ndarray
    factor: np.ndarray

    def rows(self, z: np.ndarray) -> np.ndarray:
        return self.mean + z @ self.factor.T


def numbers(values: Any, name: str) -> np.ndarray:
    """A finite array."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise UserError(f"{name} must be numbers, in rows of equal length.") from None
    if not np.isfinite(array).all():
        raise UserError(f"{name} must be finite.")
    return array


def checked_shares(values: Any, count: int, name: str) -> np.ndarray:
    """Positive shares that sum to 1. None means equal ones."""
    shares = np.full(count, 1 / count) if values is None else numbers(values, name)
    if shares.shape != (count,) or shares.min() <= 0 or abs(shares.sum() - 1) > _SUM_TOLERANCE:
        raise UserError(f"{name} must be {count} positive numbers that sum to 1, not {values}.")
    return shares / shares.sum()


def factors(covariances: Any, count: int, d: int) -> list[np.ndarray]:
    """Cholesky factors for `count` modes, from one variance, one matrix, or a matrix for each."""
    given = numbers(covariances, "covariances")
    if given.shape not in ((), (d, d), (count, d, d)):
        raise UserError(
            f"covariances must be one variance, one {d} by {d} matrix or {count} such matrices, "
            f"not an array of shape {given.shape}."
        )
    matrices = np.broadcast_to(given if given.ndim else given * np.eye(d), (count, d, d))
    return [_factor(matrix) for matrix in matrices]


def _factor(matrix: np.ndarray) -> np.ndarray:
    if fault := _fault(matrix):
        raise UserError(f"Invalid covariance matrix: {fault}.")
    return np.linalg.cholesky(matrix)


def _fault(matrix: np.ndarray) -> str | None:
    """Why no Gaussian density has this covariance, judged in a way that ignores units."""
    variances = matrix.diagonal()
    if variances.min() <= 0:
        return f"a variance must be above 0, not {variances.min():g}"
    correlations = matrix / np.outer(np.sqrt(variances), np.sqrt(variances))
    if abs(correlations - correlations.T).max() > _ROUNDING:
        return "it is not symmetric"
    i, j = divmod(int(abs(correlations).argmax()), len(matrix))
    if abs(correlations[i, j]) > 1 + _ROUNDING:
        return (
            f"covariance {matrix[i, j]:g} with variances {variances[i]:g} and {variances[j]:g} "
            f"means a correlation of {correlations[i, j]:.3g}, and a correlation lies from -1 "
            f"to 1. Keep its size below {np.sqrt(variances[i] * variances[j]):g}"
        )
    if (least := np.linalg.eigvalsh(correlations)[0]) <= _ROUNDING:
        variance = "a negative" if least < -_ROUNDING else "no"
        return f"some combination of the columns would have {variance} variance"
    return None
