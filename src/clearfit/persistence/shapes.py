"""Whether the arrays of a loaded estimator fit together. Compiled kernels check no bounds."""

from typing import Any

import numpy as np


def of_classifier(model: Any) -> bool:
    scores = 1 if len(model.classes_) == 2 else len(model.classes_)
    shapes = (model.coef_.shape, model.intercept_.shape)
    return shapes == ((scores, model.n_features_in_), (scores,)) and model.coef_.dtype.kind == "f"


def of_regressor(model: Any) -> bool:
    return _has_terms(model, model.n_features_in_)


def of_polynomial(model: Any) -> bool:
    from clearfit.linear.least_squares.monomials import monomials  # It imports Numba.

    powers = monomials(model.n_features_in_, int(model.powers_.max())).powers
    if not (np.array_equal(model.powers_, powers) and _has_terms(model, len(powers))):
        return False
    return not hasattr(model, "shifted_coef_") or (
        model.shift_.shape == model.scale_.shape == (model.n_features_in_,)
        and model.shifted_coef_.shape == (len(powers) + 1, len(np.atleast_2d(model.coef_)))
    )


def of_mixture(model: Any) -> bool:
    from clearfit.mixture.shapes import expanded

    count, d = len(model.weights_), model.n_features_in_
    if not (_are_floats((count,), model.weights_) and _are_floats((count, d), model.means_)):
        return False
    for name in ("covariances_", "precisions_", "precisions_cholesky_"):
        expanded(getattr(model, name), model.covariance_type, count, d, name)  # Or a ValueError.
    return True


def of_kmeans(model: Any) -> bool:
    count, labels = len(model.cluster_centers_), model.labels_
    return (
        _are_floats((count, model.n_features_in_), model.cluster_centers_)
        and labels.ndim == 1
        and bool(((labels >= 0) & (labels < count)).all())
    )


def of_naive_bayes(model: Any) -> bool:
    count, d = len(model.classes_), model.n_features_in_
    return (
        _are_floats((count, d), model.theta_, model.var_)
        and _are_floats((count,), model.class_count_, model.class_prior_)
        and _are_floats((d,), model.epsilon_)
    )


def _are_floats(shape: tuple[int, ...], *arrays: np.ndarray) -> bool:
    return all(each.shape == shape and each.size and each.dtype.kind == "f" for each in arrays)


def _has_terms(model: Any, terms: int) -> bool:
    coef = np.atleast_2d(model.coef_)
    return (
        coef.shape[1:] == (terms,)
        and coef.dtype.kind == "f"
        and np.shape(model.intercept_) in ((), (len(coef),))
    )
