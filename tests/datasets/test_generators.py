import numpy as np
import pytest
from scipy import integrate, stats

from clearfit.datasets import exam_marks, multimodal_classes, noisy_sine, two_gaussians

ROWS = 200_000


@pytest.mark.parametrize(("c", "expected"), [(0.5, 0.9347), (2, 0.8970), (-2, 0.9977)])
def test_a_shared_covariance_has_the_closed_form(c, expected):
    accuracy = two_gaussians(covariances=[[3, c], [c, 3]]).bayes_accuracy
    assert accuracy == pytest.approx(expected, abs=5e-5)
    assert accuracy == pytest.approx(stats.norm.cdf(np.sqrt(8 / (3 + c))), rel=1e-14)


@pytest.mark.parametrize(("gap", "variance"), [(2, 1), (0, 1), (2, 4)])
def test_unequal_shares_agree_with_the_integral_of_the_larger_density(gap, variance):
    data = two_gaussians(means=[[0], [gap]], covariances=[[[1]], [[variance]]], shares=[0.8, 0.2])
    x = np.linspace(-30, 30, 600_001)
    larger = np.maximum(0.8 * stats.norm.pdf(x), 0.2 * stats.norm.pdf(x, gap, variance**0.5))
    assert data.bayes_accuracy == pytest.approx(integrate.trapezoid(larger, x), abs=1e-5)


@pytest.mark.parametrize("d", [2, 10])
def test_nested_spheres_agree_with_chi_squared(d):
    data = two_gaussians(means=np.zeros((2, d)), covariances=[np.eye(d), 9 * np.eye(d)])
    boundary = d * np.log(9) * 9 / 8
    exact = (stats.chi2.cdf(boundary, d) + stats.chi2.sf(boundary / 9, d)) / 2
    assert data.bayes_accuracy == pytest.approx(exact, abs=1e-4 if d == 2 else 5e-4)


def test_the_best_rule_scores_the_bayes_accuracy_on_drawn_rows():
    means = [[[0, 0]], [[-2, 0], [2, 1]], [[0, 2]]]
    spreads = [np.eye(2), [[2, 1], [1, 1]], [[1, -0.5], [-0.5, 3]], np.eye(2) / 4]
    weights, shares = [[1], [0.25, 0.75], [1]], [0.5, 0.4, 0.1]
    data = multimodal_classes(
        ROWS, means=means, covariances=spreads, weights=weights, shares=shares, random_state=0
    )
    pairs = zip(np.vstack(means), spreads, strict=True)
    a, b, c, d = (stats.multivariate_normal(*pair).pdf(data.X) for pair in pairs)
    best = np.argmax([0.5 * a, 0.1 * b + 0.3 * c, 0.1 * d], axis=0)
    assert np.mean(best == data.y) == pytest.approx(data.bayes_accuracy, abs=0.003)
    assert np.bincount(data.y) / ROWS == pytest.approx(shares, abs=0.004)


@pytest.mark.parametrize("noise", [0, 0.01, 10, 500])
def test_the_pass_mark_scores_the_bayes_accuracy(noise):
    data = exam_marks(ROWS, noise=noise, random_state=0)
    hits = np.mean((data.X.sum(axis=1) > 140) == data.y)
    assert hits == pytest.approx(data.bayes_accuracy, abs=4 * np.sqrt(hits * (1 - hits) / ROWS))


def test_the_sine_itself_scores_the_noise_floor():
    data = noisy_sine(ROWS, noise=0.3, random_state=0)
    errors = data.y - np.sin(2 * np.pi * data.X[:, 0])
    assert np.mean(errors**2) == pytest.approx(data.noise_floor, rel=0.01)
    assert data.bayes_accuracy is None


@pytest.mark.parametrize("make", [two_gaussians, multimodal_classes, noisy_sine, exam_marks])
def test_the_seed_decides_the_rows_but_not_the_limit(make):
    first, again, other = (make(random_state=seed) for seed in (1, 1, np.random.default_rng(2)))
    np.testing.assert_equal(vars(first), vars(again))
    assert not np.array_equal(first.X, other.X)
    assert first.bayes_accuracy == other.bayes_accuracy


@pytest.mark.parametrize(
    ("make", "settings", "reason"),
    [
        (two_gaussians, {"covariances": [[3, 5], [5, 3]]}, "correlation of 1.67"),
        (two_gaussians, {"covariances": [[3, 3], [3, 3]]}, "no variance"),
        (two_gaussians, {"covariances": [[3, 1], [0, 3]]}, "not symmetric"),
        (two_gaussians, {"covariances": -1}, "above 0"),
        (two_gaussians, {"covariances": [1, 2]}, "shape"),
        (two_gaussians, {"means": np.eye(2, 3), "covariances": 1.9 * np.eye(3) - 0.9}, "negative"),
        (two_gaussians, {"means": [1, 2]}, "one row for each"),
        (two_gaussians, {"shares": [0.5, 0.6]}, "sum to 1"),
        (multimodal_classes, {"means": [[[0, 0]], [[1]]]}, "one length"),
        (multimodal_classes, {"weights": [[1]]}, "each of the 2 classes"),
        (noisy_sine, {"noise": -1}, "noise"),
        (exam_marks, {"n_samples": 0}, "n_samples"),
    ],
)
def test_mistakes_are_refused_with_the_reason(make, settings, reason):
    with pytest.raises(ValueError, match=reason):
        make(**settings)
