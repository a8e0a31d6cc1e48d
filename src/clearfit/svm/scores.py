"""A fitted SVC's scores for new rows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from clearfit._estimator.inputs import require_finite
from clearfit.blocks.centring import dense_if_full
from clearfit.svm import pairs
from clearfit.svm.centres import Centres
from clearfit.svm.gram import Given, Gram, tile_rows_for
from clearfit.svm.kernels import KINDS, Kernel

HELD_VALUES = 1 << 22  # Rows are scored so few at a time that no array is larger.
ONE_TILE = 1 << 15  # Up to this many kernel values are computed in one call, for all classes.

# Beside the models, so that a prediction changes no model and a pickle holds no second copy.
_prepared: WeakKeyDictionary[Any, tuple[Any, Centres]] = WeakKeyDictionary()


def scores_of(model: Any, X: Any, threads: int) -> Iterator[np.ndarray]:
    """(pairs, rows), for some rows at a time."""
    stays_sparse = sparse.issparse(X) and (
        model.kernel not in ("rbf", "poly", "sigmoid") or _centres(model).is_sparse
    )
    width = X.size // X.shape[0] if stays_sparse else X.shape[1]
    size = max(HELD_VALUES // max(len(model.classes_) ** 2, width), 1)
    for start in range(0, X.shape[0], size):
        rows = X if size >= X.shape[0] else X[start : start + size]
        require_finite(rows)
        scores = _sums(model, rows, threads) + model.intercept_[:, None]
        require_finite(scores)
        yield scores


def _sums(model: Any, X: Any, threads: int) -> np.ndarray:
    if hasattr(model, "_coef"):
        sums = model._coef @ X.T
        return sums.toarray() if sparse.issparse(sums) else sums
    gram, coef = _gram(model, X), model.dual_coef_
    vectors, rows = np.arange(coef.shape[1]), np.arange(X.shape[0])
    if len(model.classes_) == 2:
        return gram.sums(coef, vectors, rows, threads)
    spans = [slice(*ends) for ends in pairwise([0, *model.n_support_.cumsum().tolist()])]
    if 0 < len(vectors) * len(rows) <= ONE_TILE:
        values = gram.tile(vectors, rows)
        return pairs.by_pair(np.array([coef[:, at] @ values[at] for at in spans]))
    return pairs.by_pair(
        np.array([gram.sums(coef[:, at], vectors[at], rows, threads) for at in spans])
    )


def _gram(model: Any, X: Any) -> Gram:
    tile_rows = tile_rows_for(model.cache_size)
    if callable(model.kernel):
        return Given(lambda j, i: model.kernel(X[j], model.support_vectors_[i]), tile_rows)
    if model.kernel == "precomputed":
        return Given(lambda j, i: X[np.ix_(j, model.support_[i])], tile_rows)
    return _centres(model).gram(X)


def _centres(model: Any) -> Centres:
    function = Kernel(KINDS[model.kernel], model.gamma_, float(model.coef0), int(model.degree))
    vectors, centres = _prepared.get(model, (None, None))
    if centres is None or vectors is not model.support_vectors_ or centres.function != function:
        rows = dense_if_full(model.support_vectors_, model.cache_size * 2**19)
        centres = Centres(function, rows, tile_rows_for(model.cache_size))
        _prepared[model] = model.support_vectors_, centres
    return centres
