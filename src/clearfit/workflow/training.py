"""Learn the preprocessing, the penalty's strength and the estimator from one set of rows."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from clearfit.errors import UserError, quoted
from clearfit.linear.separation import SeparationWarning, separation_message
from clearfit.workflow import naive_bayes
from clearfit.workflow.encoding import Values, learn_encoders
from clearfit.workflow.model import TableModel
from clearfit.workflow.options import Recipe
from clearfit.workflow.products import Products
from clearfit.workflow.tuning import Tuning, choose_smoothing, choose_strength


class Trained(NamedTuple):
    model: TableModel
    tuning: Tuning | None
    warnings: list[str]  # The estimator's, in terms of the table.


def train(blank: TableModel, recipe: Recipe, values: Values, y: np.ndarray) -> Trained:
    """Fit a copy of `blank`."""
    encoders = learn_encoders(blank.columns, values)
    products = Products.learn(encoders, values, recipe.degree)
    model = replace(blank, encoders=encoders, products=products)
    if not model.terms:
        raise UserError("No column varies among the training rows. Add rows or columns.")
    if recipe.naive_bayes:
        return _train_naive_bayes(model, values, y)
    return _train_linear(model, recipe, values, y)


def _train_naive_bayes(model: TableModel, values: Values, y: np.ndarray) -> Trained:
    naive_bayes.check_size(len(y), len(model.terms))
    design = model.design(values)
    tuning = choose_smoothing(design, y)
    return Trained(replace(model, estimator=naive_bayes.fit(design, y, tuning.value)), tuning, [])


def _train_linear(model: TableModel, recipe: Recipe, values: Values, y: np.ndarray) -> Trained:
    design = model.design(values)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            tuning = choose_strength(recipe, design, y)
            estimator = recipe.estimator(tuning.value if tuning else None).fit(design, y)
        except ValueError as error:  # The design is clean, so an option or the target is at fault.
            raise UserError(str(error)) from error
    model = replace(model, estimator=estimator)
    messages = [_explain(warning.message, model) for warning in caught] + _dependence(model)
    return Trained(model, tuning, list(dict.fromkeys(messages)))


def _explain(warning: Warning | str, model: TableModel) -> str:
    if isinstance(warning, SeparationWarning):
        terms = model.terms
        found = separation_message([quoted(terms[column]) for column in warning.columns])
        penalties = "l2 or firth" if len(model.labels) == 2 else "l2"
        return f"{found} Use --penalty {penalties}, or --drop a column that leaks the target."
    if isinstance(warning, ConvergenceWarning):
        remedy = "a stronger penalty" if model.estimator.solver == "auto" else "--solver auto"
        return f"The solver stopped short of the optimum. Try {remedy}."
    return str(warning)


def _dependence(model: TableModel) -> list[str]:
    terms = len(model.terms)
    if (rank := getattr(model.estimator, "rank_", terms)) == terms:
        return []
    return [
        f"Only {rank:,} of the {terms:,} terms are independent, so other coefficients fit equally "
        "well. --drop a column that repeats others, or use --penalty l2."
    ]
