"""Figures of a model's space agree with the model's own numbers."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.contour import ContourSet
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clearfit as cf
from clearfit import plot
from clearfit.errors import UserError


def contours(ax):
    lines = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    return [(c.levels[0], c.get_paths()[0].vertices) for c in lines]


def test_regions_of_any_object_with_predict(ax, two_classes, keys):
    class Rule:
        def predict(self, X):
            return np.where(X[:, 1] > 2 * X[:, 0], "up", "down")

    X, _ = two_classes
    plot.decision_regions(Rule(), X, ax=ax)
    ((_, border),) = contours(ax)
    assert abs(border[:, 1] - 2 * border[:, 0]).max() < 0.2
    image = ax.images[0].get_array()
    assert image[0, -1, 2] > image[0, -1, 0]  # "down" is blue, at the bottom right.
    assert image[-1, 0, 2] < image[-1, 0, 0]
    assert keys(ax) == ["down", "up"]


@pytest.mark.parametrize("fitted_on", [pd.DataFrame, pl.DataFrame, None])
@pytest.mark.parametrize("shown", [pd.DataFrame, pl.DataFrame, None])
def test_frames_name_the_axes_without_a_warning(ax, two_classes, fitted_on, shown):
    X, y = two_classes
    columns = {"age": X[:, 0], "pay": X[:, 1]}
    model = make_pipeline(StandardScaler(), cf.LogisticRegression())
    model.fit(fitted_on(columns) if fitted_on else X, y)
    plot.decision_regions(model, shown(columns) if shown else X, y, ax=ax)
    assert ax.get_ylabel() == ("pay" if fitted_on or shown else "$x_{2}$")


def test_probability_contours_lie_at_their_levels(ax):
    X, y = load_iris(return_X_y=True)
    model = cf.LogisticRegression().fit(X[:, 2:], y)
    plot.probability_contours(model, X[:, 2:], y, ax=ax)
    assert {level for level, _ in contours(ax)} == {0.5, 0.9}
    for level, line in contours(ax):
        assert abs(model.predict_proba(line) - level).min(axis=1).max() < 1e-3


def test_margins_and_support_vectors(ax, two_classes, drawn):
    X, y = two_classes
    model = make_pipeline(StandardScaler(), cf.SVC(kernel="linear")).fit(X, y)
    plot.svm_margins(model, X, y, ax=ax)
    assert [level for level, _ in contours(ax)] == [0, -1, 1]
    for level, line in contours(ax):
        scores = model[0].transform(line) @ model[1].coef_[0] + model[1].intercept_
        np.testing.assert_allclose(scores, level, atol=1e-6)
    rings = drawn(ax, "Support vectors").get_offsets()
    np.testing.assert_array_equal(rings, X[np.sort(model[1].support_)])


def test_a_linear_svc_rings_the_rows_within_its_margin(ax, two_classes, drawn):
    X, y = two_classes
    model = cf.LinearSVC().fit(X, y)
    plot.svm_margins(model, X, y, ax=ax)
    within = (2 * y - 1) * (X @ model.coef_[0] + model.intercept_) <= 1.001
    np.testing.assert_array_equal(drawn(ax, "Support vectors").get_offsets(), X[within])


def test_the_plane_has_a_score_of_zero(new_axes, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 10, 100]
    y = X @ [1, 0.1, -0.01] > 0.3
    model = make_pipeline(StandardScaler(), cf.LogisticRegression()).fit(X, y)
    sheets, polygon = [], plot.plane.Poly3DCollection
    monkeypatch.setattr(
        plot.plane, "Poly3DCollection", lambda v, **k: sheets.extend(v) or polygon(v, **k)
    )
    plot.separating_plane(model, X, y, ax=new_axes("3d"))
    assert len(sheets[0]) >= 3
    np.testing.assert_allclose(model.decision_function(sheets[0]), 0, atol=1e-9)
    with pytest.raises(UserError, match="not a plane"):
        plot.separating_plane(cf.SVC().fit(X, y), X, y, ax=new_axes("3d"))


def distances(ax, k, mean, covariance):
    """The Mahalanobis distances of points on component k's two rings."""
    turn = np.linspace(0, 6, 9)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    rings = [
        p.get_patch_transform().transform(circle) - mean for p in ax.patches[2 * k : 2 * k + 2]
    ]
    return np.sqrt(np.einsum("rni,ij,rnj->nr", rings, np.linalg.inv(covariance), rings))


def test_ellipses_of_given_gaussians(ax):
    mean, covariance = [1, -2], [[4, -1.5], [-1.5, 1]]
    plot.mixture_ellipses(([mean], [covariance]), ax=ax)
    np.testing.assert_allclose(distances(ax, 0, mean, covariance), [[1, 2]] * 9)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_ellipses_behind_a_scaler_are_in_the_units_of_the_rows(ax, two_classes, kind):
    X, _ = two_classes
    model = make_pipeline(StandardScaler(), cf.GaussianMixture(1, covariance_type=kind)).fit(X)
    plot.mixture_ellipses(model, X, ax=ax)
    covariance = np.cov(X.T, bias=True) * (1 if kind in ("full", "tied") else np.eye(2))
    np.testing.assert_allclose(distances(ax, 0, X.mean(0), covariance), [[1, 2]] * 9, rtol=1e-4)


def test_naive_bayes_has_ellipses_and_k_means_only_centres(new_axes, two_classes, drawn):
    X, y = two_classes
    ax = plot.mixture_ellipses(cf.GaussianNB().fit(X, y), X, y, ax=new_axes())
    found = distances(ax, 1, X[y == 1].mean(0), np.diag(X[y == 1].var(0)))
    np.testing.assert_allclose(found, [[1, 2]] * 9, rtol=1e-4)
    model = cf.KMeans(3, random_state=0).fit(X)
    ax = plot.mixture_ellipses(model, X, ax=new_axes())
    assert not ax.patches
    np.testing.assert_array_equal(drawn(ax, "Centre").get_xydata(), model.cluster_centers_)


def test_thinning_keeps_a_rare_class_and_twelve_classes_differ(ax):
    y = np.append(np.arange(100_000) % 11, [11] * 3)
    plot.points(np.random.default_rng(0).normal(size=(len(y), 2)), y, ax=ax)
    counts = [len(dots.get_offsets()) for dots in ax.collections]
    assert sum(counts) < 2100 and counts[-1] == 3
    looks = {
        (c.get_facecolor().tobytes(), c.get_paths()[0].vertices.tobytes()) for c in ax.collections
    }
    assert len(looks) == 12


@pytest.mark.parametrize("depth", [0, 1, 3, None])
def test_no_boxes_of_a_tree_overlap_or_leave_the_axes(ax, depth):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    plot.tree(cf.DecisionTreeClassifier().fit(X, y), max_depth=depth, ax=ax)
    ax.figure.canvas.draw()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize(
    ("x", "question"),
    [
        ([0.1, 0.1234567, 0.2345678, 0.3], "a ≤ 0.179"),
        ([20190, 20191, 20192, 20193], "a ≤ 20191.5"),
        ([1, 2, np.nan, np.nan], "a\nis not missing"),
        (["p", "p", "q", "q"], "a in\n{p}"),
    ],
)
def test_what_a_tree_says(ax, x, question):
    model = cf.DecisionTreeClassifier().fit(pd.DataFrame({"a": x}), [0, 0, 1, 1])
    plot.tree(model, labels=["low", "high"], ax=ax)
    said = [text.get_text() for text in ax.texts]
    assert said == [f"{question}\n4 rows", "low (100%)\n2 rows", "high (100%)\n2 rows", "yes", "no"]


@pytest.mark.parametrize(
    "draw", [plot.decision_regions, plot.probability_contours, plot.svm_margins, plot.roc_curve]
)
def test_an_unfitted_model_is_refused(ax, two_classes, draw):
    with pytest.raises(UserError, match="not fitted"):
        draw(make_pipeline(StandardScaler(), cf.LogisticRegression()), *two_classes, ax=ax)


def test_wrong_shapes_are_refused(ax):
    X, y = load_iris(return_X_y=True)
    model = cf.GaussianNB().fit(X, y)
    with pytest.raises(UserError, match="rows of 2 columns"):
        plot.decision_regions(model, X, y, ax=ax)
    with pytest.raises(UserError, match="fitted on 4"):
        plot.mixture_ellipses(model, X[:, :2], ax=ax)
    with pytest.raises(UserError, match="each of 150 rows"):
        plot.points(X[:, :2], y[1:], ax=ax)
    with pytest.raises(UserError, match="needs 3"):
        plot.points(X[:, :2], y, labels=["a"], ax=ax)
    with pytest.raises(UserError, match="missing"):
        plot.points(X[:2, :2], ["a", None], ax=ax)
