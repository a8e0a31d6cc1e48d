"""Past each limit in docs/limits.md comes a refusal that names it."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import clearfit
from clearfit.errors import UserError
from clearfit.tables import ReadOptions, from_frame, limits, read_table
from clearfit.tables.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from clearfit.tree import assembly


def classes(count):
    y = np.arange(3 * count) % count
    return y[:, None] + 0.0, y


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("LogisticRegression", 10_000),
        ("LogisticRegressionCV", 10_000),
        ("LinearSVC", 10_000),
        ("DecisionTreeClassifier", 10_000),
        ("SVC", 2000),
    ],
)
def test_classes_of_an_estimator(name, limit):
    with pytest.raises(ValueError, match=f"50,000 classes, and {name} takes at most {limit:,}"):
        getattr(clearfit, name)().fit(*classes(50_000))


@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC"])
def test_classes_of_a_partial_fit(name):
    with pytest.raises(ValueError, match="at most 10,000"):
        getattr(clearfit, name)(solver="sgd").partial_fit(*classes(2), classes=range(10_001))


def test_classes_of_a_command():
    X, y = classes(2001)
    with pytest.raises(UserError, match="2,001 classes, and the limit is 2,000"):
        clearfit.fit(pl.DataFrame({"x": X[:, 0], "y": [f"k{each}" for each in y]}), target="y")


def test_a_tree_is_drawn_for_more_classes_than_other_figures_show():
    ax = Figure().subplots()
    clearfit.plot.tree(clearfit.DecisionTreeClassifier(max_depth=1).fit(*classes(150)), ax=ax)
    assert len(ax.texts) >= 3


def test_values_of_a_tree(monkeypatch):
    monkeypatch.setattr(assembly, "MAX_VALUES", 189)
    with pytest.raises(UserError, match="19 nodes with 10 classes"):
        clearfit.DecisionTreeClassifier().fit(*classes(10))


def test_columns_of_a_covariance_matrix():
    with pytest.raises(ValueError, match=r"at most 10,000\. Use 'diag'"):
        clearfit.GaussianMixture().fit(np.eye(3, 10_001))


@pytest.mark.parametrize(("degree", "columns"), [(10**9, 1), (3, 1000)])
def test_polynomial_terms(degree, columns):
    with pytest.raises(ValueError, match="more than 4,096 terms"):
        clearfit.PolynomialRegression(degree).fit(np.eye(3, columns), [1, 2, 3])


def test_columns_of_a_file_and_of_a_frame(tmp_path):
    (tmp_path / "wide.csv").write_bytes((b"1," * MAX_COLUMNS + b"1\n") * 3)
    with pytest.raises(UserError, match=r"wide\.csv has 100,001 columns"):
        read_table(str(tmp_path / "wide.csv"), ReadOptions())
    with pytest.raises(UserError, match="limit is 100,000"):
        from_frame(np.zeros((2, MAX_COLUMNS + 1)))


@pytest.mark.parametrize("rows_before", [0, 300])
def test_length_of_a_cell(tmp_path, rows_before):
    text = b"a,b\n" + b"1,x\n" * rows_before + b"2," + b"x" * (MAX_CELL_CHARACTERS + 1) + b"\n"
    (tmp_path / "long.csv").write_bytes(text)
    with pytest.raises(UserError, match=r"long\.csv has a cell of 10,000,001 characters"):
        read_table(str(tmp_path / "long.csv"), ReadOptions())


def test_length_of_a_cell_in_parquet(tmp_path):
    pl.DataFrame({"a": [None, "x" * (MAX_CELL_CHARACTERS + 1)]}).write_parquet(tmp_path / "long")
    with pytest.raises(UserError, match="10,000,001 characters"):
        read_table(str(tmp_path / "long"), ReadOptions())


def test_size_of_a_text(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 7)
    (tmp_path / "large.csv").write_bytes(b"a,b\n1,2\n")
    with pytest.raises(UserError, match="GB of text"):
        read_table(str(tmp_path / "large.csv"), ReadOptions())
