"""Input that is not in memory: Dask collections, or the parts of files.

`in_parts` turns X into `ScatteredRows`, and y and the weights into `Parts` of the same lengths. The
usual checks and models then take those in place of arrays.
"""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from clearfit._estimator.inputs import FLOATS, canonical, within_bounds
from clearfit.blocks import ScatteredRows
from clearfit.blocks.parts import Parts

Method = TypeVar("Method", bound=Callable[..., Any])


def is_on_dask(X: Any) -> bool:
    return type(X) is not np.ndarray and hasattr(type(X), "__dask_graph__")


def in_parts(estimator: Any, X: Any, y: Any, weight: Any) -> tuple[Any, Any, Any]:
    """Input that is in memory is returned as it is."""
    if is_on_dask(X):
        from clearfit.blocks.on_dask import DaskParts

        validate_data(estimator, _one_row_like(X), skip_check_array=True)
        rows, _ = ScatteredRows.counted(DaskParts.of_rows(X).map(_checked).kept())
        weight = np.full(len(rows), weight) if np.isscalar(weight) else weight
        y, weight = (
            None if column is None else DaskParts.in_sizes(column, rows.sizes, name).kept()
            for column, name in ((y, "y"), (weight, "sample_weight"))
        )
        return rows, y, weight
    if isinstance(X, Parts):
        X, filled = ScatteredRows.counted(X)
        y, weight = (None if each is None else each.only(filled) for each in (y, weight))
    if isinstance(X, ScatteredRows):
        validate_data(estimator, np.empty((1, X.n_columns)), skip_check_array=True)
    return X, y, weight


def refuse_in_parts(X: Any, what: str) -> None:
    if isinstance(X, ScatteredRows):
        raise ValueError(f"{what} needs all rows in memory. Give it a sample that fits there.")


def lazy(method: Method) -> Method:
    """For a method with an answer for each row: a Dask X gives a Dask array, not yet computed."""

    @wraps(method)
    def for_any_input(estimator: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_on_dask(X):
            return method(estimator, X, *args, **kwargs)
        from clearfit.blocks.on_dask import DaskParts

        if any(each is not None for each in (*args, *kwargs.values())):
            raise ValueError(f"With Dask input, {method.__name__} takes only X.")
        check_is_fitted(estimator)
        model = copy.copy(estimator).set_params(n_jobs=1)  # A later fit must not change the answer.
        empty = np.asarray(getattr(model, method.__name__)(_one_row_like(X)))[:0]
        return DaskParts.of_rows(X).map(_answers, model, method.__name__, empty).as_array(X, empty)

    return cast(Method, for_any_input)


def _one_row_like(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array or a frame, but X has {X.ndim} dimensions.")
    if not hasattr(X, "columns"):
        return np.zeros((1, X.shape[1]))
    return type(X._meta)(np.zeros((1, len(X.columns))), columns=X.columns)


def _checked(part: Any) -> Any:
    X = check_array(
        part, "csr", dtype=FLOATS, order="C", ensure_all_finite=False, ensure_min_samples=0
    )
    return X if isinstance(X, np.ndarray) else canonical(within_bounds(X))


def _answers(part: Any, model: Any, name: str, empty: np.ndarray) -> np.ndarray:
    return np.asarray(getattr(model, name)(part)) if part.shape[0] else empty
