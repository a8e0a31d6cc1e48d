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


def _has_terms(model: Any, terms: int) -> bool:
    coef = np.atleast_2d(model.coef_)
    return (
        coef.shape[1:] == (terms,)
        and coef.dtype.kind == "f"
        and np.shape(model.intercept_) in ((), (len(coef),))
    )
