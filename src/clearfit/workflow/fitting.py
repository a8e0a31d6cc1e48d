"""The whole fit: read the columns, hold rows out, and train on all of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clearfit.errors import UserError, listed, quoted
from clearfit.tables import Column, ReadOptions, Table, infer_columns
from clearfit.workflow.encoding import take
from clearfit.workflow.metrics import Evaluation, evaluate
from clearfit.workflow.model import TableModel
from clearfit.workflow.options import FitOptions, make_estimator
from clearfit.workflow.target import check_classes, check_task, choose_event, labelled_rows
from clearfit.workflow.training import train
from clearfit.workflow.validation import cross_validate, score_test_table, stratified_splits


@dataclass(frozen=True)
class FitResult:
    """A model fitted on every labelled row, and what was learned on the way."""

    table: Table
    model: TableModel
    class_counts: np.ndarray
    missing_cells: int
    evaluation: Evaluation
    warnings: list[str]  # About the data and the model, whatever form the file had.
    notes: list[str]  # About the files' form: titles, empty rows and the like.


def fit_table(
    table: Table,
    options: FitOptions,
    reading: ReadOptions,
    test: Table | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> FitResult:
    """Fit and evaluate a model, on `test` if there is one and otherwise by cross-validation."""
    estimator = make_estimator(options)
    target = _find_target(table, options)
    check_task(table, target, options.task)
    readings = infer_columns(table, reading, _forced_kinds(table, target, options))
    target_column = next(column for column in readings.columns if column.name == target)
    codes = readings.values[target]
    check_classes(table, target_column, codes)
    rows, left_out = labelled_rows(table, target, codes)
    values = take(readings.values, rows)
    y = values.pop(target)
    set_aside = _set_aside(readings.columns)
    if not values:
        raise UserError(f"{table.name} has no column to predict from. {' '.join(set_aside)}")
    event = choose_event(target_column, y, options.positive)
    blank = TableModel(
        readings.columns, target, table.has_header, (), estimator, event, reading.missing
    )

    progress(f"Fitting {len(y):,} rows")
    model, fit_warnings = train(blank, values, y)
    if test is None:
        splits = stratified_splits(y, table, blank)
        progress(f"Validating on {len(splits)} folds")
        held = cross_validate(blank, values, y, splits)
    else:
        test = model.align(test)
        held = score_test_table(model, values, y, test, reading)
    evaluation = evaluate(held)
    return FitResult(
        table,
        model,
        np.bincount(y),
        sum(map(_count_missing, values.values())),
        evaluation,
        warnings=left_out + readings.warnings + set_aside + fit_warnings + evaluation.warnings,
        notes=[*table.notes, *(test.notes if test else ())],
    )


def _find_target(table: Table, options: FitOptions) -> str:
    if len(table.columns) < 2:
        raise UserError(
            f"{table.name} has only one column, and a fit needs a target and a predictor. "
            "If there are more, name what divides them with --separator."
        )
    return list(table.columns)[-1] if options.target is None else table.find(options.target)


def _forced_kinds(table: Table, target: str, options: FitOptions) -> dict[str, str]:
    kinds = {target: "category"}
    asked = {"ignored": options.drop, "category": options.categorical, "number": options.numeric}
    for kind, entries in asked.items():
        for name in (name for entry in entries for name in _find_all(table, entry)):
            if kinds.setdefault(name, kind) != kind:
                role = "is the target" if name == target else "is given two roles"
                raise UserError(
                    f"Column {quoted(name)} {role}. "
                    "Check --target, --drop, --categorical and --numeric."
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
