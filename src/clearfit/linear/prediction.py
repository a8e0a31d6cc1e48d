"""Scores and probabilities of a fitted linear model."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from clearfit._estimator.inputs import check_X, refuse_not_finite
from clearfit._runtime.pool import cores, map_reduce
from clearfit.blocks import Rows
from clearfit.blocks.memory import split
from clearfit.linear.passes import arranged, new_tile
from clearfit.linear.sweep import predict


def linear_output(model: Any, X: Any, *, as_probabilities: bool) -> np.ndarray:
    """One column for each score, or for each class."""
    if not hasattr(model, "coef_"):
        check_is_fitted(model)
    X = check_X(model, X, fitting=False)
    coef, intercept = _parameters(model, X.shape[1])
    n_scores = len(coef)
    out = np.empty((X.shape[0], max(n_scores, 2) if as_probabilities else n_scores))
    parts = split(X, n_scores)
    coef, origin = arranged(parts[0][1], coef), np.zeros(X.shape[1])

    def fill(part: tuple[slice, Rows]) -> bool:
        span, rows = part
        tile = new_tile(rows, n_scores)
        return predict(as_probabilities, rows, origin, coef, intercept, tile, out[span])

    if len(parts) == 1:
        finite = fill(parts[0])
    else:
        with cores(model.n_jobs) as threads:
            finite = map_reduce(fill, parts, min, threads)
    if not finite:
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("coef_ and intercept_ must be finite.")
        refuse_not_finite(model, X)
    return out


def _parameters(model: Any, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Users may set these attributes themselves, and the kernel checks no shape."""
    coef = np.asarray(model.coef_, np.float64)
    intercept = np.array(model.intercept_, np.float64, ndmin=1)
    if intercept.ndim != 1 or coef.shape != (len(intercept), n_columns) or not coef.size:
        raise ValueError(
            f"coef_ of shape {coef.shape} and intercept_ of shape {intercept.shape} "
            f"do not fit X with {n_columns} features."
        )
    return coef, intercept
