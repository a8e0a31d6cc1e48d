"""Checking a numeric y. Like X, it is searched for NaN only once a pass has found some."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, check_consistent_length

from clearfit._estimator.inputs import refuse_not_finite


def check_targets(estimator: Any, y: Any, n_rows: int) -> np.ndarray:
    """y as C-ordered float64, of shape (n,) or (n, K)."""
    if not (type(y) is np.ndarray and y.dtype.kind in "fiub" and y.ndim in (1, 2) and y.size):
        if y is None:
            name = type(estimator).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=estimator)
    if len(y) != n_rows:
        check_consistent_length(np.empty((n_rows, 0)), y)
    y = np.ascontiguousarray(y, np.float64)
    return y if y.flags.aligned else y.copy()


def require_finite_squares(y: np.ndarray) -> None:
    """For the routes whose first pass does not square every y."""
    if not np.isfinite(np.vdot(y, y)):
        raise FloatingPointError


@contextmanager
def refusing_not_finite(estimator: Any, X: Any, y: np.ndarray) -> Iterator[None]:
    """Explain the FloatingPointError of a pass that met NaN, infinity or an overflow."""
    try:
        with np.errstate(all="ignore"):
            yield
            return
    except FloatingPointError:
        pass
    assert_all_finite(y, input_name="y")
    if (largest := abs(y).max()) > abs(X).max():
        raise ValueError(f"y holds values as large as {largest:.3g}, whose squares overflow.")
    refuse_not_finite(estimator, X)
