import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import draw
from scipy import sparse
from sklearn import tree as peer
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from clearfit import DecisionTreeClassifier, DecisionTreeRegressor, load, save


@parametrize_with_checks(
    [DecisionTreeClassifier(), DecisionTreeRegressor(), DecisionTreeClassifier(criterion="entropy")]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def quantity():
    """Values that float32 holds, and a target that makes no two splits of a large node tie."""
    X = draw(0, 400)[0].astype(np.float32).astype(np.float64)
    return X, np.sin(X[:, 0]) + X[:, 1] + np.random.default_rng(1).normal(size=400)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 12},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 0.3, "min_samples_leaf": 6},
        {"min_weight_fraction_leaf": 0.04},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.03},
        {"ccp_alpha": 0.04},
    ],
    ids=str,
)
@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
def test_limits_mean_what_they_do_in_scikit_learn(criterion, limits):
    # These weights add up exactly. With others, rounding makes scikit-learn split pure nodes.
    (X, y), weight = quantity(), np.random.default_rng(2).integers(512, 1536, 400) / 1024
    name = "DecisionTreeRegressor" if criterion == "squared_error" else "DecisionTreeClassifier"
    y = (
        y
        if criterion == "squared_error"
        else np.digitize(y, [0] if criterion == "gini" else [-1, 1])
    )
    ours = globals()[name](criterion=criterion, **limits).fit(X, y, weight)
    theirs = getattr(peer, name)(criterion=criterion, random_state=0, **limits).fit(X, y, weight)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(ours.tree_.value[ours.apply(X)], theirs.tree_.value[theirs.apply(X)])
    if criterion == "squared_error":  # With classes, two columns can make the same split.
        np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_pruning_path_matches_scikit_learn_and_its_alphas_give_its_trees():
    X, y = quantity()
    path = DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    theirs = peer.DecisionTreeRegressor(random_state=0).cost_complexity_pruning_path(X, y)
    np.testing.assert_allclose(path.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, theirs.impurities, atol=1e-12)
    for alpha, impurity in list(zip(path.ccp_alphas, path.impurities, strict=True))[::-25]:
        fitted = DecisionTreeRegressor(ccp_alpha=alpha).fit(X, y).predict(X)
        assert np.mean((fitted - y) ** 2) == pytest.approx(impurity)


def test_a_deep_tree_needs_no_recursion():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert model.get_depth() == 2999
    assert model.score(X, y) == 1
    assert len(model.rules().splitlines()) == 2 * 2999
    assert model.decision_path(X).sum(axis=1).max() == 3000
    assert model.cost_complexity_pruning_path(X, y).impurities[-1] == pytest.approx(0.5)


def test_tied_columns_share_the_importance():
    X, y = draw(0, 3000, 1)
    shares = DecisionTreeClassifier().fit(X.repeat(4, axis=1), y).feature_importances_
    assert shares.min() > 0.1


def test_max_features_follows_the_seed():
    X, y = draw(0, columns=16)
    roots = [
        DecisionTreeClassifier(max_features="sqrt", random_state=seed).fit(X, y).tree_.feature[0]
        for seed in [*range(30), 0]
    ]
    assert len(set(roots)) > 4
    assert roots[0] == roots[-1]


def test_missing_values_follow_training_or_else_the_heavier_child():
    X = np.array([[1], [2], [3], [8], [np.nan]])
    learned = DecisionTreeClassifier().fit(X, [0, 0, 0, 1, 1])
    assert learned.rules() == "x0 <= 5.5: 0 (100%), 3 rows\nx0 > 5.5 or missing: 1 (100%), 2 rows"
    assert learned.predict([[np.nan]]) == [1]
    assert DecisionTreeClassifier().fit(X[:4], [0, 0, 0, 1]).predict([[np.nan]]) == [0]
    alone = DecisionTreeClassifier().fit(X, [0, 0, 0, 0, 1])
    assert alone.rules().splitlines()[1] == "x0 is missing: 1 (100%), 1 row"
    assert alone.predict([[1e300], [np.nan]]).tolist() == [0, 1]


CITIES = {
    "city": ["北京", "Oslo", "Lima", "Oslo", None, "Lima", "Lima"],
    "age": [1, 2, 3, 4, 5, 6, 7],
}
BOUGHT = ["yes", "no", "no", "no", "yes", "no", "no"]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda table: pd.DataFrame(table).astype({"city": "category"}),
        lambda table: pd.DataFrame(table).astype({"city": object, "age": "Int64"}),
        lambda table: pl.DataFrame(table).cast({"city": pl.Categorical}),
    ],
)
def test_text_columns_of_a_frame_are_categories(frame):
    model = DecisionTreeClassifier().fit(frame(CITIES), BOUGHT)
    assert model.rules().splitlines() == [
        "city not in {北京, missing}: no (100%), 5 rows",
        "city in {北京, missing}: yes (100%), 2 rows",
    ]
    new = frame({"city": ["Rome", None, "北京", "Oslo"], "age": [1, 1, None, 1]})
    assert model.predict(new).tolist() == ["no", "yes", "yes", "no"]


@pytest.mark.parametrize("chosen", [[0], [True, False], np.array([0])])
def test_categories_in_a_list_of_rows(chosen):
    rows = list(map(list, zip(*CITIES.values(), strict=True)))
    model = DecisionTreeClassifier(categorical_features=chosen).fit(rows, BOUGHT)
    assert model.predict(rows).tolist() == BOUGHT
    assert model.get_n_leaves() == 2


DAYS = [date(2020, 1, 1), date(2020, 1, 2), date(2020, 1, 3), None]


@pytest.mark.parametrize(
    ("X", "chosen"),
    [
        (pd.DataFrame({"x": pd.Categorical(DAYS)}), "from_dtype"),
        (pd.DataFrame({"x": pd.cut([0, 1, 2, np.nan], 3)}), "from_dtype"),
        (pd.DataFrame({"x": pd.to_datetime(DAYS)}), ["x"]),
        (pl.DataFrame({"x": DAYS}), ["x"]),
        (pl.DataFrame({"x": [Decimal(1), Decimal("1.5"), Decimal(2), None]}), ["x"]),
        (np.array(DAYS, "M8[D]")[:, None], [0]),
        ([[b"a"], [DAYS[0]], [3], [pd.NA]], [0]),
    ],
)
def test_levels_of_any_type_are_told_apart_and_saved(X, chosen, tmp_path):
    model = DecisionTreeClassifier(categorical_features=chosen).fit(X, [0, 1, 0, 1])
    assert len(model.categories_[0]) == 3
    save(model, tmp_path / "tree.clearfit")
    assert load(tmp_path / "tree.clearfit").predict(X).tolist() == [0, 1, 0, 1]


def test_an_identifier_is_refused_and_ordered_numbers_keep_their_order():
    x = np.arange(0, 200, 2)
    with pytest.raises(ValueError, match="'id' has 100 different texts"):
        DecisionTreeClassifier().fit(pd.DataFrame({"id": x.astype(str), "x": x}), x > 99)
    for values, ordered in (x, False), (x // 40, True):
        frame = pd.DataFrame({"x": pd.Categorical(values, ordered=ordered), "same": "a"})
        assert "x <=" in DecisionTreeClassifier().fit(frame, x >= 120).rules()


def test_the_arrays_serve_scikit_learns_graphviz_and_check_a_width():
    X, y = load_iris(return_X_y=True)
    model = DecisionTreeClassifier().fit(X, y)
    assert peer.export_graphviz(model).count("->") == model.tree_.node_count - 1
    np.testing.assert_array_equal(model.tree_.apply(X.tolist()), model.apply(X))
    with pytest.raises(ValueError, match="2 columns"):
        model.tree_.apply(X[:, :2])
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        model.tree_.apply(sparse.csr_array(([1.0], [9], [0, 1]), (1, 4)))


def test_pruning_keeps_the_categories_of_the_remaining_splits():
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(500, 3))
    y = X[:, 0] % 2 * 4 + X[:, 1] % 3 + rng.normal(size=500)
    model = DecisionTreeRegressor(categorical_features=[0, 1, 2], max_leaf_nodes=12).fit(X, y)
    np.testing.assert_array_equal(
        np.ravel(model.decision_path(X).sum(axis=0)), model.tree_.n_node_samples
    )


def test_rules_give_thresholds_in_full_and_stop_at_a_depth():
    X = 1.7e9 + np.arange(4.0)[:, None]
    model = DecisionTreeRegressor().fit(X, [1e6, 1e6 + 1, 1e6 + 10, 1e6 + 10])
    assert model.rules(["time"], max_depth=1).splitlines() == [
        "time <= 1700000001.5: 1000000.5, 2 rows, split further",
        "time > 1700000001.5: 1000010, 2 rows",
    ]
    assert DecisionTreeClassifier().fit(X, list("aaaa")).rules() == "all rows: a (100%), 4 rows"


def test_class_weights_are_sample_weights():
    X, y = draw(0, classes=3)
    by_class = DecisionTreeClassifier(max_depth=4, class_weight={0: 3, 2: 0}).fit(X, y)
    by_row = DecisionTreeClassifier(max_depth=4).fit(X, y, np.array([3, 1, 0])[y])
    np.testing.assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))
    balanced = DecisionTreeClassifier(class_weight="balanced").fit(X, y)
    np.testing.assert_allclose(balanced.tree_.value[0, 0], 1 / 3)


@pytest.mark.parametrize("ensemble", [AdaBoostClassifier, BaggingClassifier])
def test_works_in_ensembles(ensemble):
    X, y = load_iris(return_X_y=True)
    model = ensemble(DecisionTreeClassifier(max_depth=2), n_estimators=60, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.95


def test_unsorted_and_repeated_sparse_entries_are_read_and_left_alone():
    X = sparse.csr_array(([1.0, 2.0, 3.0, 4.0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    model = DecisionTreeRegressor().fit(X, [0.0, 1.0])
    assert model.predict(X).tolist() == model.predict(X.toarray()).tolist() == [0, 1]
    assert X.indices.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, [[np.inf], [0]], [0, 1], "infinity"),
        ({}, [[1], [0]], [np.nan, 1], "NaN"),
        ({}, [[1], [0]], [-1e200, 1e200], "overflow"),
        ({"criterion": "absolute_error"}, [[1], [0]], [0, 1], "criterion"),
        ({"splitter": "random"}, [[1], [0]], [0, 1], "splitter"),
        ({"monotonic_cst": [1]}, [[1], [0]], [0, 1], "monotonic_cst"),
        ({"max_features": 1.5}, [[1], [0]], [0, 1], "max_features"),
        ({"categorical_features": ["a"]}, [[1], [0]], [0, 1], "'a', which X does not have"),
        ({"categorical_features": [0]}, sparse.eye(2), [0, 1], "dense"),
    ],
)
def test_refusals(options, X, y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(**options).fit(X, y)
