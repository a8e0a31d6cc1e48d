"""Learn the preprocessing, the tuned setting and the estimator from one set of rows."""

import warnings
from dataclasses import replace
from typing import NamedTuple

from clearfit.errors import UserError
from clearfit.workflow.encoding import Values
from clearfit.workflow.families import Family
from clearfit.workflow.model import TableModel
from clearfit.workflow.products import Products
from clearfit.workflow.rows import Rows
from clearfit.workflow.tuning import Tuning


class Trained(NamedTuple):
    model: TableModel
    tuning: Tuning | None
    warnings: list[str]  # The estimator's, in terms of the table.


def train(blank: TableModel, recipe: Family, values: Values, rows: Rows) -> Trained:
    """Fit a copy of `blank`."""
    encoders = recipe.encoders(blank.columns, values)
    products = Products.learn(encoders, values, recipe.options.degree)
    model = replace(blank, encoders=encoders, products=products)
    if not model.terms:
        raise UserError("No column varies among the training rows. Add rows or columns.")
    design = model.design(values, type(recipe))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            fitted = recipe.fit(model, design, rows.y)
        except ValueError as error:  # The design is clean, so an option or the target is at fault.
            raise UserError(str(error)) from error
    model = replace(model, estimator=fitted.estimator, calibration=fitted.calibration)
    messages = [recipe.explain(warning.message, model) for warning in caught]
    return Trained(model, fitted.tuning, list(dict.fromkeys(messages)))
