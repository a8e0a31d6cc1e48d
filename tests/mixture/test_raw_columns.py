"""Two clusters, 8σ apart in one column, beside the columns that raw tables have."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from clearfit import GaussianMixture
from clearfit.mixture.estimator import CollapseWarning

pytestmark = pytest.mark.parametrize("kind", ["full", "diag"])
seeds = pytest.mark.parametrize("seed", range(6))


def two_clusters(seed, rows=2000):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 2, rows)
    return rng, rng.normal(size=(rows, 2)) + np.outer(truth, [8, 0]), truth


def agreement(truth, X, kind, seed):
    model = GaussianMixture(truth.max() + 1, covariance_type=kind, random_state=seed)
    return adjusted_rand_score(truth, model.fit_predict(X))


@seeds
@pytest.mark.parametrize(("noise", "count"), [("normal", 10), ("normal", 98), ("exponential", 5)])
def test_noise_columns(kind, seed, noise, count):
    rng, X, truth = two_clusters(seed)
    X = np.c_[X, getattr(rng, noise)(size=(len(X), count))]
    assert agreement(truth, X, kind, seed) > 0.95


@seeds
@pytest.mark.parametrize("code", [999_999, 999_999_999])
def test_a_code_for_missing(kind, seed, code):
    _, X, truth = two_clusters(seed)
    X[:100, 0], truth[:100] = code, 2
    with pytest.warns(CollapseWarning):
        assert agreement(truth, X, kind, seed) > 0.99


@seeds
def test_a_third_cluster_far_away(kind, seed):
    _, X, truth = two_clusters(seed, 3000)
    X[:1000, 0] += 1e5 - 8 * truth[:1000]
    truth[:1000] = 2
    assert agreement(truth, X, kind, seed) > 0.99


@seeds
@pytest.mark.filterwarnings("ignore::clearfit.mixture.estimator.CollapseWarning")
@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (0.3, 0.1 + 0.2)])
def test_a_value_in_five_rows(kind, seed, usual, rare):
    _, X, truth = two_clusters(seed, 20_000)
    X = np.c_[X, np.where(np.arange(len(X)) < 5, rare, usual)]
    assert agreement(truth, X, kind, seed) > 0.99


def test_start_and_end_times_keep_their_short_duration(kind):
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 3e7, 2000)
    X = np.c_[start, start + 100 + 5 * rng.normal(size=2000)]
    covariance = GaussianMixture(covariance_type=kind).fit(X).covariances_[0]
    if kind == "full":
        assert np.sqrt([1, -1] @ covariance @ [1, -1]) == pytest.approx(np.diff(X).std(), rel=0.02)
    else:
        np.testing.assert_allclose(covariance, X.var(axis=0))


@seeds
def test_noise_that_splits_the_rows_as_evenly_as_the_clusters_do(kind, seed):
    rng, truth = np.random.default_rng(seed), np.arange(1000) % 2
    half = rng.normal(size=(1000, 1)) + 0.3 * rng.normal(size=(1000, 6))
    telling = rng.normal(size=1000) + 14 * truth
    X = np.c_[np.tile(telling, 2), np.vstack([half, -half])]
    if kind == "full":  # A diagonal model rightly prefers to explain the correlated noise.
        assert agreement(np.tile(truth, 2), X, kind, seed) > 0.99
    else:
        model = GaussianMixture(2, covariance_type=kind, random_state=seed).fit(X)
        np.testing.assert_allclose(model.weights_, 0.5, atol=1e-3)
