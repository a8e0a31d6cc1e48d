"""Learn the preprocessing and the estimator from one set of rows."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from clearfit.errors import UserError, quoted
from clearfit.linear.separation import SeparationWarning, separation_message
from clearfit.workflow.encoding import Values, design_matrix, learn_encoders, term_names
from clearfit.workflow.model import TableModel


def train(blank: TableModel, values: Values, y: np.ndarray) -> tuple[TableModel, list[str]]:
    """A fitted copy of `blank`, and the estimator's warnings in terms of the table."""
    encoders = learn_encoders(blank.columns, values)
    if not (terms := term_names(encoders)):
        raise UserError("No column varies among the training rows. Add rows or columns.")
    design = design_matrix(encoders, values)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            estimator = clone(blank.estimator).fit(design, y)
        except ValueError as error:  # The design is clean, so an option is at fault.
            raise UserError(str(error)) from error
    messages = [_explain(warning.message, terms) for warning in caught]
    return replace(blank, encoders=encoders, estimator=estimator), list(dict.fromkeys(messages))


def _explain(warning: Warning | str, terms: list[str]) -> str:
    if not isinstance(warning, SeparationWarning):
        return str(warning)
    names = [quoted(terms[column]) for column in warning.columns]
    return (
        f"{separation_message(names)} Use --penalty l2, or --drop a column that leaks the target."
    )
