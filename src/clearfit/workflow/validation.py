"""Predictions for rows that the model, its tuning and its preprocessing did not see."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from clearfit.errors import UserError, counted, listed, quoted
from clearfit.tables import Table, read_columns
from clearfit.workflow.encoding import Values, row_keys, take
from clearfit.workflow.families import Family
from clearfit.workflow.model import TableModel
from clearfit.workflow.splits import OUTER_FOLDS, Split, make_splits
from clearfit.workflow.target import labelled_rows
from clearfit.workflow.training import train

if TYPE_CHECKING:
    from clearfit.workflow.preparing import Prepared


@dataclass(frozen=True)
class HeldOut:
    """What is known about each held-out row."""

    y: np.ndarray
    outputs: np.ndarray  # Quantities (rows,), or probabilities (rows, classes).
    baseline: np.ndarray  # The same, from the mean or the classes' shares of its training rows.
    has_twin: np.ndarray  # Whether a training row has the same predictors.
    folds: int | None  # None for a test file.
    warnings: list[str]
    weight: np.ndarray | None
    predicted: np.ndarray | None  # Class positions, after the threshold. None for a quantity.
    rows: np.ndarray | None  # Positions among the used rows. None for a test file.
    method: str  # "folds", "groups", "time" or "test file"
    probe: tuple[TableModel, Values, np.ndarray]  # A model, and rows and a target new to it.


def outer_splits(y: np.ndarray, table: Table, blank: TableModel) -> list[Split]:
    """The folds that the metrics come from."""
    if splits := make_splits(y, OUTER_FOLDS, blank.is_regression):
        return splits
    few = counted(len(y), "row") if blank.is_regression else f"one row of {listed(_lone(blank, y))}"
    raise UserError(
        f"{table.name}: {quoted(blank.target)} has only {few}, so no row can be held out. "
        "Add rows, or give a --test file."
    )


def cross_validate(prepared: "Prepared", recipe: Family) -> HeldOut:
    """Tune and fit on each split's training rows, and predict its others."""
    blank, values, y, splits = prepared.blank, prepared.values, prepared.y, prepared.splits
    keys = row_keys(values)
    parts, unconverged = [], 0
    for seen, held in splits:
        model = train(blank, recipe, take(values, seen), prepared.rows[seen]).model
        unconverged += not model.converged
        outputs, twins = model.outputs(take(values, held)), _among(keys[held], keys[seen])
        parts.append((y[held], outputs, _baseline(model, y[seen], len(held)), twins))
    held_y, outputs, baseline, twins = map(np.concatenate, zip(*parts, strict=True))
    warnings = []
    if lone := _lone(blank, y):
        warnings.append(
            f"Only one row has the class {listed(lone)}, so the metrics leave it out. "
            "If it is a typing mistake, correct it."
        )
    if unconverged:
        warnings.append(f"The fit reached no optimum in {unconverged} of {len(splits)} folds.")
    predicted = None if blank.is_regression else model.decide(outputs)
    rows, probe = np.concatenate([each for _, each in splits]), (model, take(values, held), y[held])
    return HeldOut(
        held_y,
        outputs,
        baseline,
        twins,
        len(splits),
        warnings,
        None,
        predicted,
        rows,
        "folds",
        probe,
    )


def score_test_table(prepared: "Prepared", model: TableModel, aligned: Table) -> HeldOut:
    """Predict a separate table with a model that was fitted to all prepared rows."""
    values, y, options = prepared.values, prepared.y, prepared.reading
    if model.target not in aligned.columns:
        raise UserError(
            f"{aligned.name} lacks the target {quoted(model.target)}, which --test needs. "
            "To score rows without it, use clearfit predict."
        )
    target = read_columns(aligned, [model.target_column], options)
    rows, left_out = labelled_rows(aligned, model.target, target.values[model.target])
    if not len(rows):
        spelling = f" Spell them as in training: {listed(model.labels)}." if model.labels else ""
        raise UserError(
            f"{aligned.name}: none of its {counted(len(aligned), 'row')} has "
            f"{'one of the classes' if model.labels else 'a value'} of {quoted(model.target)}, "
            f"which --test needs.{spelling}"
        )
    readings = model.read(aligned, options)
    held = take(readings.values, rows)
    twins = _among(row_keys(held), row_keys(values))
    warnings = [f"Test file. {each}" for each in left_out + target.warnings + readings.warnings]
    actual, baseline = target.values[model.target][rows], _baseline(model, y, len(rows))
    outputs = model.outputs(held)
    predicted = None if model.is_regression else model.decide(outputs)
    return HeldOut(
        actual,
        outputs,
        baseline,
        twins,
        None,
        warnings,
        None,
        predicted,
        None,
        "test file",
        (model, held, actual),
    )


def _lone(model: TableModel, y: np.ndarray) -> list[str]:
    """The classes that have one row."""
    codes = () if model.is_regression else np.flatnonzero(np.bincount(y) == 1)
    return [model.labels[code] for code in codes]


def _baseline(model: TableModel, y: np.ndarray, rows: int) -> np.ndarray:
    if model.is_regression:
        return np.full(rows, y.mean())
    return np.tile(np.bincount(y) / len(y), (rows, 1))


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pl.Series(keys).is_in(pl.Series(others).implode()).to_numpy()
