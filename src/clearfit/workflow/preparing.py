"""The first half of a fit: which rows and columns there are to learn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clearfit.errors import UserError, listed, quoted
from clearfit.tables import Column, ReadOptions, Table, infer_columns
from clearfit.workflow.encoding import Values, take
from clearfit.workflow.families import Family, make_recipe
from clearfit.workflow.model import TableModel
from clearfit.workflow.options import FitOptions
from clearfit.workflow.products import check_degree
from clearfit.workflow.rows import Rows
from clearfit.workflow.splits import Split
from clearfit.workflow.target import check_target, choose_event, is_regression, labelled_rows
from clearfit.workflow.validation import outer_splits


@dataclass(frozen=True)
class Prepared:
    """A table's usable rows. Nothing has been learned from them yet."""

    table: Table
    options: FitOptions
    reading: ReadOptions
    recipe: Family  # The one that the options ask for.
    blank: TableModel  # With no encoders or estimator.
    values: Values
    rows: Rows
    warnings: list[str]

    @property
    def y(self) -> np.ndarray:
        return self.rows.y

    @property
    def weight(self) -> np.ndarray | None:
        return self.rows.weight

    @cached_property
    def splits(self) -> list[Split]:
        """The folds that the metrics come from when there is no test file."""
        return outer_splits(self.y, self.table, self.blank)


def prepare(table: Table, options: FitOptions, reading: ReadOptions) -> Prepared:
    """Read the columns, and check them against the options."""
    target = _find_target(table, options)
    recipe = make_recipe(options, is_regression(table, target, options))
    blank, values, y, warnings = _prepare(table, target, recipe, options, reading)
    return Prepared(table, options, reading, recipe, blank, values, Rows(y), warnings)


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
