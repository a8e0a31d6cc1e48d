import pickle

import numpy as np
import pytest
from reference import draw
from scipy import sparse
from sklearn import neighbors as peer
from sklearn.utils.estimator_checks import parametrize_with_checks

from clearfit import KNeighborsClassifier, KNeighborsRegressor


@parametrize_with_checks(
    [KNeighborsClassifier(), KNeighborsRegressor(), KNeighborsClassifier(metric="cosine")]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d**2)])
@pytest.mark.parametrize("metric", [{}, {"p": 1}, {"p": 3}, {"metric": "cosine"}], ids=str)
@pytest.mark.parametrize("columns", [3, 40])
def test_without_ties_it_matches_scikit_learn(weights, metric, columns):
    X, y = draw(0, 700, columns, classes=3)
    Q, X, y = X[:100], X[100:], np.column_stack([y, X[:, 0] > 0])[100:]
    for kind in KNeighborsClassifier, KNeighborsRegressor:
        for target in y, y[:, 0]:
            ours = kind(weights=weights, **metric).fit(X, target)
            theirs = getattr(peer, kind.__name__)(weights=weights, **metric).fit(X, target)
            np.testing.assert_allclose(ours.predict(Q), theirs.predict(Q), atol=1e-9)
    assert ours.effective_metric_ == theirs.effective_metric_
    graphs = [each.kneighbors_graph(Q, 3, "distance").toarray() for each in (ours, theirs)]
    np.testing.assert_allclose(*graphs, atol=1e-9)


def test_rows_at_distance_zero_take_all_the_weight():
    model = KNeighborsRegressor(3, weights="distance").fit([[0], [0], [1], [4]], [1, 3, 10, 20])
    np.testing.assert_allclose(model.predict([[0], [2]]), [2, (10 + (1 + 3 + 20) / 3) / 2])


def test_infinite_weights_take_all_the_weight():
    model = KNeighborsRegressor(2, weights=lambda d: 1 / d).fit([[0], [1]], [1, 3])
    np.testing.assert_allclose(model.predict([[0], [0.5]]), [1, 2])


def test_narrow_rows_may_be_changed_after_the_fit():
    X, y = draw(0)
    model = KNeighborsClassifier(1).fit(spare := X.copy(), y)
    spare[:] = 0
    assert model.score(X, y) == pickle.loads(pickle.dumps(model)).score(X, y) == 1


def test_sparse_and_dense_rows_can_be_mixed():
    X = sparse.random_array((400, 300), density=0.02, rng=0, format="csr")
    y = np.arange(400) % 3
    models = [KNeighborsClassifier(metric="cosine").fit(each, y) for each in (X, X.toarray())]
    first, *others = (model.kneighbors(Q)[0] for model in models for Q in (X, X.toarray()))
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-14)


def test_a_pickle_leaves_the_index_out():
    X, y = draw(0, 2000)
    model = KNeighborsClassifier().fit(X, y)
    pickled = pickle.dumps(model)
    assert len(pickled) < 1.3 * X.nbytes
    np.testing.assert_array_equal(pickle.loads(pickled).predict(X), model.predict(X))


def test_skin_by_direct_differences(public_file):
    table = np.loadtxt(public_file("skin/Skin_NonSkin.txt"))
    X, y, Q = table[:, :3], table[:, 3], table[::8000, :3] + 1
    shares = KNeighborsClassifier().fit(X, y).predict_proba(Q)[:, 0]
    for query, share in zip(Q, shares, strict=True):
        keys = ((X - query) ** 2).sum(axis=1)
        kth = np.partition(keys, 4)[4]
        inner, tied = y[keys < kth] == 1, y[keys == kth] == 1
        assert share == pytest.approx((inner.sum() + (5 - len(inner)) * tied.mean()) / 5)


@pytest.mark.parametrize("columns", [2, 30])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(columns, metric, bad):
    X, y = draw(0, columns=columns)
    model = KNeighborsClassifier(metric=metric).fit(X.copy(), y)
    X[77, -1] = bad
    for call in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            call(X)


@pytest.mark.parametrize(
    ("options", "query", "message"),
    [
        ({"n_neighbors": 4}, 0, "only 3 training rows"),
        ({"n_neighbors": 1}, 1e200, "overflow"),
        ({"metric": "mahalanobis"}, 0, "metric"),
        ({"metric_params": {"w": [1]}}, 0, "metric_params"),
        ({"n_neighbors": 1, "weights": lambda d: 0 * d}, 0, "zero weights"),
    ],
)
def test_refusals(options, query, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressor(**options).fit([[0], [1], [2]], [0, 1, 2]).predict([[query]])
