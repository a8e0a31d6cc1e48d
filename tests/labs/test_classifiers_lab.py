import runpy
from functools import cache

import numpy as np
import pytest
from labs.reading import lines

from clearfit import DecisionTreeClassifier, KNeighborsClassifier, labs
from clearfit.datasets import two_gaussians
from clearfit.labs.classifiers import listing


@cache
def report(**settings):
    return labs.run("classifiers", **settings)


def found(key):
    return report().results["results"][key]


def conclusion(number, **settings):
    return lines(report(**settings))[number - 1]


def test_the_students_give_the_course_values():
    fit = found("students")["raw"]
    assert [fit["attendance"], fit["mark"]] == pytest.approx([0.0072, 0.5115], abs=5e-5)
    assert fit["intercept"] == pytest.approx(-30.00, abs=0.005)
    assert fit["strong"] == pytest.approx(0.99998, abs=5e-6)
    assert fit["weak"] == pytest.approx(0.0118, abs=5e-5)


def test_scaling_rescues_neighbours_on_wine_and_leaves_the_tree():
    wine = found("wine")
    assert wine["neighbours"]["raw"]["mean"] == pytest.approx(0.69, abs=0.02)
    assert wine["neighbours"]["scaled"]["mean"] == pytest.approx(0.95, abs=0.02)
    assert wine["tree"]["gain"]["verdict"] == "same"


def test_the_worked_node_matches_the_arithmetic():
    node = found("node")
    assert (node["feature"], node["threshold"]) == ("width", pytest.approx(1.75))
    assert (node["left"]["versicolor"], node["left"]["virginica"]) == (49, 5)
    assert node["gini_gain"] == pytest.approx(0.5 - (2 * 49 * 5 / 54 + 2 * 45 / 46) / 100)
    assert node["gain"] == pytest.approx(0.6902, abs=5e-5)


def test_the_model_of_the_right_form_nears_the_bayes_limit():
    for key, model in [("two", "neighbours"), ("three", "logistic")]:
        assert found(key)["accuracy"][model]["mean"] == pytest.approx(
            found(key)["limit"], abs=0.035
        )
    assert found("two")["accuracy"]["logistic"]["high"] < found("two")["limit"] - 0.1


def test_the_support_vectors_alone_give_the_same_weights():
    margins = found("margins")
    assert margins["refitted"] == pytest.approx(margins["weights"], abs=1e-4)
    assert margins["soft"]["width"] > margins["hard"]["width"]


def test_cross_validation_beats_one_neighbour():
    assert found("k")["gain"]["difference"]["low"] > 0


def test_the_wording_follows_the_flags():
    assert "the SVM more accurate" in conclusion(2)
    assert "the SVM less accurate" in conclusion(2, C=0.001, draws=6)


def test_the_listing_splits_and_votes_as_the_library_does():
    data, new = (two_gaussians(80, covariances=9, random_state=seed) for seed in (0, 1))
    stump = DecisionTreeClassifier(max_depth=1).fit(data.X, data.y).tree_
    expected = (stump.gains()[0], stump.feature[0], stump.threshold[0])
    assert listing.best_split(data.X, data.y) == pytest.approx(expected)
    votes = [listing.vote(data.X, data.y, row, 5) for row in new.X]
    assert np.array_equal(votes, KNeighborsClassifier(5).fit(data.X, data.y).predict(new.X))


def test_the_listing_runs(capsys):
    runpy.run_path(listing.__file__, run_name="__main__")
    assert "gain 0.500 from column 1 at 58.5" in capsys.readouterr().out
