import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture as Peer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from clearfit import GaussianMixture, LogisticRegression
from clearfit.blocks import memory
from clearfit.mixture.estimator import CollapseWarning

KINDS = ["full", "tied", "diag", "spherical"]
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([GaussianMixture(covariance_type=kind) for kind in KINDS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def start(X, count, kind):
    d = X.shape[1]
    precisions = {
        "full": [np.eye(d)] * count,
        "tied": np.eye(d),
        "diag": np.ones((count, d)),
        "spherical": np.ones(count),
    }
    return {
        "n_components": count,
        "covariance_type": kind,
        "weights_init": np.full(count, 1 / count),
        "means_init": X[:count] / 2,
        "precisions_init": np.array(precisions[kind]),
    }


def joint(X, weights, means, covariances):
    parts = zip(weights, means, covariances, strict=True)
    return np.column_stack([np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts])


def naive_step(X, weight, kind, *model):
    r = softmax(joint(X, *model), axis=1) * weight[:, None]
    weights, means = r.sum(axis=0) / weight.sum(), r.T @ X / r.sum(axis=0)[:, None]
    full = [(X - m).T * each @ (X - m) / each.sum() for m, each in zip(means, r.T, strict=True)]
    covariances = {
        "full": full,
        "tied": [np.tensordot(weights, full, 1)] * len(means),
        "diag": [np.diag(c.diagonal()) for c in full],
        "spherical": [np.eye(len(c)) * c.diagonal().mean() for c in full],
    }
    return weights, means, covariances[kind]


@each_kind
@given(
    seed=st.integers(0, 999),
    rows=st.integers(400, 600),
    d=st.integers(1, 18),
    count=st.integers(1, 3),
)
def test_each_step_matches_a_naive_loop(kind, seed, rows, d, count):
    rng = np.random.default_rng(seed)
    X, weight = rng.standard_normal((rows, d)), rng.random(rows)
    model = GaussianMixture(**start(X, count, kind), tol=0, max_iter=4).fit(X, sample_weight=weight)
    state, likelihoods = (np.full(count, 1 / count), X[:count] / 2, [np.eye(d)] * count), []
    for step in range(5):
        state = naive_step(X, weight, kind, *state) if step else state
        likelihoods.append(np.average(logsumexp(joint(X, *state), axis=1), weights=weight))
    np.testing.assert_allclose(-model.history_.loss, likelihoods, rtol=1e-12)
    np.testing.assert_allclose(model.means_, state[1], atol=1e-11)
    np.testing.assert_allclose(model.predict_proba(X), softmax(joint(X, *state), 1), atol=1e-10)
    np.testing.assert_allclose(model.score_samples(X), logsumexp(joint(X, *state), 1), atol=1e-10)
    np.testing.assert_array_equal(model.predict(X), joint(X, *state).argmax(axis=1))


@each_kind
def test_attributes_and_criteria_are_scikit_learns(kind):
    X = make_blobs(500, 3, random_state=0)[0] / 3
    options = start(X, 3, kind) | {"tol": 0, "max_iter": 7, "reg_covar": 0.01}
    ours = GaussianMixture(**options).fit(X)
    with pytest.warns(ConvergenceWarning):
        peer = Peer(**options).fit(X)
    for name in [
        "weights",
        "means",
        "covariances",
        "precisions",
        "precisions_cholesky",
        "lower_bounds",
        "n_iter",
    ]:
        np.testing.assert_allclose(getattr(ours, f"{name}_"), getattr(peer, f"{name}_"), atol=1e-10)
    assert ours.lower_bound_ == pytest.approx(peer.lower_bound_)
    assert (ours.bic(X), ours.aic(X)) == pytest.approx((peer.bic(X), peer.aic(X)))


@each_kind
@given(seed=st.integers(0, 999), count=st.integers(2, 5))
@pytest.mark.filterwarnings("ignore::clearfit.mixture.estimator.CollapseWarning")
def test_the_likelihood_never_falls_and_ends_at_a_maximum(kind, seed, count):
    X = make_blobs(200, 2, cluster_std=3, random_state=seed)[0]
    model = GaussianMixture(count, covariance_type=kind, random_state=seed).fit(X)
    assert model.converged_
    assert (np.diff(model.history_.loss) < 1e-9).all()
    reached = model.score(X)
    assert reached == pytest.approx(-model.history_.loss[-1])
    assert model.set_params(warm_start=True, tol=0, max_iter=100).fit(X).score(X) < reached + 1e-7


@pytest.mark.parametrize("seed", range(5))
def test_a_plateau_is_not_the_end(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.normal(0, 1, 4500), rng.normal(2.5, 1, 500))

    def loss(p):
        small = expit(p[0]) * norm.pdf(x, p[1], np.exp(p[2]))
        return -np.log(small + expit(-p[0]) * norm.pdf(x, p[3], np.exp(p[4]))).mean()

    guesses = [-2.2, 2.5, 0, 0, 0], [-0.7, 1, 0.3, 0, 0]
    best = min((minimize(loss, p, options={"gtol": 1e-9}) for p in guesses), key=lambda r: r.fun)
    model = GaussianMixture(2, random_state=seed).fit(x[:, None])
    assert model.score(x[:, None]) > -best.fun - 3e-8
    assert model.weights_.min() == pytest.approx(expit(best.x[0]), abs=1e-3)


@pytest.mark.parametrize("kind", KINDS[:3])
@given(seed=st.integers(0, 999))
def test_units_and_origins_change_nothing(kind, seed):
    X = make_blobs(300, 3, cluster_std=1.5, random_state=seed)[0]
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.uniform(-12, 12, 3)
    moved = (X + 10 ** rng.uniform(0, 6, 3)) * scales
    plain, scaled = (
        GaussianMixture(3, covariance_type=kind, random_state=0).fit(A) for A in (X, moved)
    )
    assert scaled.score(moved) + np.log(scales).sum() == pytest.approx(plain.score(X), abs=1e-7)
    np.testing.assert_allclose(scaled.predict_proba(moved), plain.predict_proba(X), atol=2e-3)


@each_kind
def test_two_clusters_in_tiny_units(kind):
    X, truth = make_blobs(400, centers=[[0, 0], [14, 0]], random_state=0)
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X * 1e-4)
    assert adjusted_rand_score(truth, model.predict(X * 1e-4)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_clusters_in_one_column_beside_many_of_noise(seed):
    rng = np.random.default_rng(seed)
    X, truth = rng.standard_normal((3000, 8)), np.arange(3000) % 4
    X[:, 0] += 14 * truth
    assert adjusted_rand_score(truth, GaussianMixture(4, random_state=seed).fit_predict(X)) == 1


@each_kind
def test_float32_far_from_the_origin(kind):
    X = np.random.default_rng(0).normal(10_000, 1, (20_000, 1)).astype(np.float32)
    model = GaussianMixture(covariance_type=kind).fit(X)
    assert model.covariances_.item() == pytest.approx(X.astype(float).var(), rel=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_iris(seed):
    X, _ = load_iris(return_X_y=True)
    assert 150 * GaussianMixture(3, random_state=seed).fit(X).score(X) == pytest.approx(
        -180.1855, abs=1e-3
    )


def test_old_faithful(public_file):
    X = np.loadtxt(public_file("faithful/faithful.dat"), skiprows=26)[:, 1:]
    assert 272 * GaussianMixture(2, random_state=0).fit(X).score(X) == pytest.approx(
        -1130.264, abs=5e-4
    )


@each_kind
def test_weight_k_is_k_copies(kind):
    X = make_blobs(300, 2, cluster_std=1.2, random_state=1)[0]
    copies = np.random.default_rng(0).integers(0, 4, 300)
    X[copies == 0] *= 1e9
    repeated = X.repeat(copies, axis=0)
    model = GaussianMixture(3, covariance_type=kind, random_state=0)
    expected = model.fit(repeated).bic(repeated)
    assert model.fit(X, sample_weight=copies).bic(X, copies) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_a_collapsing_component_is_held_open_and_named(kind):
    X = np.vstack([np.random.default_rng(0).standard_normal((200, 2)), np.full((30, 2), 9.0)])
    with pytest.warns(CollapseWarning, match="collapsed"):
        model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    assert model.collapsed_.tolist() == [model.predict([[9, 9]])[0]]
    assert model.weights_[model.collapsed_] == pytest.approx(30 / 230)
    assert np.isfinite(model.score_samples(X)).all()


@each_kind
def test_more_components_than_distinct_rows(kind):
    X = np.array([[0.0, 1], [2, 5]]).repeat(5, axis=0)
    with pytest.warns(CollapseWarning):
        model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    np.testing.assert_allclose(model.weights_ @ np.isclose(model.means_, X[0]), 0.5)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_constant_and_duplicate_columns_are_no_collapse(kind):
    X, truth = make_blobs(300, centers=[[0, 0], [9, 9]], random_state=0)
    X = np.column_stack([X, X[:, 0], np.full(300, 0.1)])
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    assert model.converged_
    assert adjusted_rand_score(truth, model.predict(X)) == 1


def test_a_small_far_component_among_many_rows():
    X, truth = make_blobs(200_000, centers=[[0, 0], [9, 0]], random_state=0)
    X[7::20_000] += 300
    truth[7::20_000] = 2
    assert adjusted_rand_score(truth, GaussianMixture(3, random_state=0).fit_predict(X)) > 0.9999


@pytest.mark.parametrize("method", ["k-means++", "random", "random_from_data"])
def test_other_starts_with_restarts(method):
    X, truth = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = GaussianMixture(3, init_params=method, n_init=8, random_state=0)
    assert adjusted_rand_score(truth, model.fit_predict(X)) == 1


@each_kind
def test_samples_give_the_model_back(kind):
    X = make_blobs(600, centers=[[0, 0], [9, 3]], random_state=0)[0] @ [[1, 0.5], [0, 2]]
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    drawn, components = model.sample(50_000)
    again = GaussianMixture(2, covariance_type=kind, means_init=model.means_).fit(drawn)
    assert np.mean(again.predict(drawn) == components) > 0.99
    np.testing.assert_allclose(again.covariances_, model.covariances_, atol=0.1)


def test_responsibilities_let_a_linear_model_split_modes():
    X, mode = make_blobs(600, centers=[[-8, 0], [0, 0], [8, 0]], random_state=0)
    pipeline = make_pipeline(GaussianMixture(3, random_state=0), LogisticRegression())
    assert pipeline.fit(X, mode == 1).score(X, mode == 1) > 0.99


def test_threads_change_nothing_and_block_size_only_rounding(monkeypatch):
    X = make_blobs(40_000, 4, cluster_std=3, random_state=0)[0]
    one, many = (GaussianMixture(3, random_state=1, n_jobs=n).fit(X).means_ for n in (1, 4))
    np.testing.assert_array_equal(one, many)
    plain = GaussianMixture(**start(X, 3, "full"), tol=0, max_iter=5)
    expected = plain.fit(X).means_
    monkeypatch.setattr(memory, "HANDOFF_WORK", 500)
    np.testing.assert_allclose(plain.fit(X[::-1]).means_, expected, atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"weights_init": [0.5, 0.6]},
        {"means_init": [[0, 0]]},
        {"precisions_init": [[[1, 2], [2, 1]]] * 2},
    ],
    ids=str,
)
def test_a_bad_start_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        GaussianMixture(2, **options).fit(make_blobs(random_state=0)[0])
