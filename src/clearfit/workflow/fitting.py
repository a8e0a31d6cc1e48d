"""The whole fit: read the columns, hold rows out, and train on all of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from clearfit.errors import UserError, quoted
from clearfit.tables import ReadOptions, Table
from clearfit.workflow.costs import Workload, check_time
from clearfit.workflow.encoding import Values
from clearfit.workflow.families import Family
from clearfit.workflow.metrics import Evaluation, evaluate
from clearfit.workflow.model import TableModel
from clearfit.workflow.options import FitOptions
from clearfit.workflow.preparing import prepare
from clearfit.workflow.training import train
from clearfit.workflow.tuning import Tuning
from clearfit.workflow.validation import HeldOut, cross_validate, score_test_table


@dataclass(frozen=True)
class FitResult:
    """A model fitted on every labelled row, and what was learned on the way."""

    table: Table
    model: TableModel
    recipe: Family
    tuning: Tuning | None
    y: np.ndarray  # The target of each row that was used: its quantity, or its class's position.
    missing_cells: int
    values: Values  # The predictors of those rows, as read.
    held: HeldOut
    evaluation: Evaluation
    warnings: list[str]  # About the data and the model, whatever form the file had.
    notes: list[str]  # About the files' form: titles, empty rows and the like.
    options: FitOptions
    weight: np.ndarray | None = None
    credit: str | None = None  # The citation of public data.
    findings: list[Any] = field(default_factory=list)

    @property
    def class_counts(self) -> dict[str, int]:
        """Class → its rows. A quantity has none."""
        counts = [] if self.model.is_regression else np.bincount(self.y).tolist()
        return dict(zip(self.model.labels, counts, strict=True))


def fit_table(
    table: Table,
    options: FitOptions,
    reading: ReadOptions,
    test: Table | None = None,
    progress: Callable[[str], None] = lambda message: None,
    announce: Callable[[str], None] = lambda message: None,
) -> FitResult:
    """Fit and evaluate a model, on `test` if there is one and otherwise by cross-validation.

    `progress` hears of each step, and `announce` of a long wait before it begins.
    """
    prepared = prepare(table, options, reading)
    recipe = prepared.recipe
    blank, values, y, warnings = prepared.blank, prepared.values, prepared.y, prepared.warnings
    check_time(recipe, Workload(blank.columns, values, y, len(blank.labels), test), announce)
    progress(f"Fitting {len(y):,} rows")
    model, tuning, fit_warnings = train(blank, recipe, values, prepared.rows)
    _check_coefficients(model)
    if test is None:
        progress(f"Validating on {len(prepared.splits)} folds")
        held = cross_validate(prepared, recipe)
    else:
        test = model.align(test)
        held = score_test_table(prepared, model, test)
    evaluation = evaluate(held)
    result = FitResult(
        table,
        model,
        recipe,
        tuning,
        y,
        sum(map(_count_missing, values.values())),
        values,
        held,
        evaluation,
        warnings=warnings + fit_warnings,
        notes=[*table.notes, *(test.notes if test else ())],
        options=options,
    )
    return replace(result, warnings=result.warnings + recipe.doubts(result) + evaluation.warnings)


def _check_coefficients(model: TableModel) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        coefficients = model.coefficients()
    if terms := [term for term, values in coefficients.items() if not np.isfinite(values).all()]:
        raise UserError(
            f"The coefficient of {quoted(terms[-1])} overflows in the file's units. "
            "Rescale the column."
        )


def _count_missing(values: np.ndarray) -> int:
    return int((np.isnan(values) if values.dtype.kind == "f" else values < 0).sum())
