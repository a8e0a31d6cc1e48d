"""A fit on tall data needs under a quarter of its input, plus 24 bytes a row."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import clearfit

MODELS = [
    clearfit.KMeans(5, random_state=0),
    clearfit.GaussianMixture(2, random_state=0),
    clearfit.GaussianNB(),
    clearfit.LinearSVC(C=1e-3),
    clearfit.LogisticRegression(l1_ratio=1, C=1e-3),
    clearfit.LogisticRegression(solver="sgd", max_iter=2, tol=0),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_input_is_neither_changed_nor_copied(model, dtype):
    X, y = make_blobs(300_000, 30, centers=2, cluster_std=9, random_state=0)
    X = X.astype(dtype)
    X.flags.writeable = False
    model.fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4 + 24 * len(y)
