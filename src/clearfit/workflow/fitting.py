"""The whole fit: read the columns, hold rows out, and train on all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from clearfit.errors import UserError, listed, quoted
from clearfit.tables import Column, ReadOptions, Table, infer_columns
from clearfit.workflow.costs import Workload, check_time
from clearfit.workflow.encoding import Values, take
from clearfit.workflow.families import Family, make_recipe
from clearfit.workflow.metrics import Evaluation, evaluate
from clearfit.workflow.model import TableModel
from clearfit.workflow.options import FitOptions
from clearfit.workflow.products import check_degree
from clearfit.workflow.target import check_target, choose_event, is_regression, labelled_rows
from clearfit.workflow.training import train
from clearfit.workflow.tuning import Tuning
from clearfit.workflow.validation import HeldOut, cross_validate, outer_splits, score_test_table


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
    target = _find_target(table, options)
    recipe = make_recipe(options, is_regression(table, target, options))
    blank, values, y, warnings = _prepare(table, target, recipe, options, reading)
    check_time(recipe, Workload(blank.columns, values, y, len(blank.labels), test), announce)
    progress(f"Fitting {len(y):,} rows")
    model, tuning, fit_warnings = train(blank, recipe, values, y)
    _check_coefficients(model)
    if test is None:
        splits = outer_splits(y, table, blank)
        progress(f"Validating on {len(splits)} folds")
        held = cross_validate(blank, recipe, values, y, splits)
    else:
        test = model.align(test)
        held = score_test_table(model, values, y, test, reading)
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
    )
    return replace(result, warnings=result.warnings + recipe.doubts(result) + evaluation.warnings)


def _prepare(
    table: Table, target: str, recipe: Family, options: FitOptions, reading: ReadOptions
) -> tuple[TableModel, Values, np.ndarray, list[str]]:
    """An unfitted model, the predictors and the target of the usable rows, and warnings."""
    target_kind = "number" if recipe.regression else "category"
    readings = infer_columns(table, reading, _forced_kinds(table, target, target_kind, options))
    rows, left_out = labelled_rows(table, target, readings.values[target])
    values = take(readings.values, rows)
    y = values.pop(target)
    target_column = next(column for column in readings.columns if column.name == target)
    check_target(table, target_column, y, recipe)
    set_aside = _set_aside(readings.columns)
    if not values:
        raise UserError(f"{table.name} has no column to predict from. {' '.join(set_aside)}")
    check_degree(options.degree, sum(each.dtype.kind == "f" for each in values.values()), len(y))
    event = choose_event(target_column, y, options.positive)
    blank = TableModel(readings.columns, target, table.has_header, (), None, event, reading.missing)
    return blank, values, y, left_out + readings.warnings + set_aside


def _check_coefficients(model: TableModel) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        coefficients = model.coefficients()
    if terms := [term for term, values in coefficients.items() if not np.isfinite(values).all()]:
        raise UserError(
            f"The coefficient of {quoted(terms[-1])} overflows in the file's units. "
            "Rescale the column."
        )


def _find_target(table: Table, options: FitOptions) -> str:
    if len(table.columns) < 2:
        raise UserError(
            f"{table.name} has only one column, and a fit needs a target and a predictor. "
            "If there are more, name what divides them with --separator."
        )
    return list(table.columns)[-1] if options.target is None else table.find(options.target)


def _forced_kinds(
    table: Table, target: str, target_kind: str, options: FitOptions
) -> dict[str, str]:
    kinds = {target: target_kind}
    asked = {"ignored": options.drop, "category": options.categorical, "number": options.numeric}
    for kind, entries in asked.items():
        for name in (name for entry in entries for name in _find_all(table, entry)):
            if kinds.setdefault(name, kind) != kind:
                role = "is the target" if name == target else "is given two roles"
                raise UserError(
                    f"Column {quoted(name)} {role}. "
                    "Check --target, --task, --drop, --categorical and --numeric."
                )
    return kinds


def _find_all(table: Table, entry: str) -> list[str]:
    """The columns in "a,b,c", unless that is itself a column's name."""
    parts = [entry] if entry in table.columns else entry.replace("，", ",").split(",")
    return [table.find(part.strip()) for part in parts]


def _set_aside(columns: tuple[Column, ...]) -> list[str]:
    remedies = {
        "identifier": " --numeric or --categorical keeps a column.",
        "free text": " --categorical keeps a column.",
        "constant": "",
        "empty": "",
    }
    return [
        f"Set aside as {reason}: {listed(names, 12)}.{remedy}"
        for reason, remedy in remedies.items()
        if (names := [column.name for column in columns if column.reason == reason])
    ]


def _count_missing(values: np.ndarray) -> int:
    return int((np.isnan(values) if values.dtype.kind == "f" else values < 0).sum())
