"""Predictions for rows that the model and its preprocessing did not see."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold

from clearfit.errors import UserError, counted, listed, quoted
from clearfit.tables import ReadOptions, Table, read_columns
from clearfit.workflow.encoding import Values, take
from clearfit.workflow.model import TableModel
from clearfit.workflow.target import labelled_rows
from clearfit.workflow.training import train

_FOLDS = 5
_SEED = 0

Split = tuple[np.ndarray, np.ndarray]  # Training rows, then held-out rows.


@dataclass(frozen=True)
class HeldOut:
    """What is known about each held-out row."""

    y: np.ndarray
    probabilities: np.ndarray  # (rows, classes)
    priors: np.ndarray  # (rows, classes): the classes' shares among its training rows.
    has_twin: np.ndarray  # Whether a training row has the same predictors.
    folds: int | None  # None for a test file.
    warnings: list[str]


def stratified_splits(y: np.ndarray, table: Table, blank: TableModel) -> list[Split]:
    """Seeded folds, as many as the rarest class can fill. A class of one row is never held out."""
    counts = np.bincount(y)
    if (counts > 1).sum() < 2:
        lone = [blank.labels[code] for code in np.flatnonzero(counts == 1)]
        raise UserError(
            f"{table.name}: {quoted(blank.target)} has only one row of {listed(lone)}, so no row "
            "can be held out. Add rows, or give a --test file."
        )
    lone_rows, rows = np.flatnonzero(counts[y] == 1), np.flatnonzero(counts[y] > 1)
    folds = min(_FOLDS, int(counts[counts > 1].min()))
    splitter = StratifiedKFold(folds, shuffle=True, random_state=_SEED)
    return [
        (np.concatenate([rows[seen], lone_rows]), rows[held])
        for seen, held in splitter.split(rows, y[rows])
    ]


def cross_validate(
    blank: TableModel, values: Values, y: np.ndarray, splits: list[Split]
) -> HeldOut:
    """Fit on each split's training rows, and predict its others."""
    keys = _row_keys(values)
    parts, unconverged = [], 0
    for seen, held in splits:
        model, _ = train(blank, take(values, seen), y[seen])
        unconverged += not model.estimator.converged_
        probabilities = model.probabilities(take(values, held))
        twins = _among(keys[held], keys[seen])
        parts.append((y[held], probabilities, _priors(y[seen], len(held)), twins))
    held_y, probabilities, priors, twins = map(np.concatenate, zip(*parts, strict=True))
    warnings = []
    if lone := [blank.labels[code] for code in np.flatnonzero(np.bincount(y) == 1)]:
        warnings.append(
            f"Only one row has the class {listed(lone)}, so the metrics leave it out. "
            "If it is a typing mistake, correct it."
        )
    if unconverged:
        warnings.append(f"The fit reached no optimum in {unconverged} of {len(splits)} folds.")
    return HeldOut(held_y, probabilities, priors, twins, len(splits), warnings)


def score_test_table(
    model: TableModel, values: Values, y: np.ndarray, aligned: Table, options: ReadOptions
) -> HeldOut:
    """Predict a separate table with a model that was fitted to `values` and `y`."""
    if model.target not in aligned.columns:
        raise UserError(
            f"{aligned.name} lacks the target {quoted(model.target)}, which --test needs. "
            "To score rows without it, use clearfit predict."
        )
    codes = read_columns(aligned, [model.target_column], options).values[model.target]
    rows, left_out = labelled_rows(aligned, model.target, codes)
    if not len(rows):
        raise UserError(
            f"{aligned.name}: none of its {counted(len(aligned), 'row')} has one of the classes "
            f"of {quoted(model.target)}, {listed(model.labels)}. Spell them as in training."
        )
    readings = model.read(aligned, options)
    held = take(readings.values, rows)
    twins = _among(_row_keys(held), _row_keys(values))
    warnings = [f"Test file. {warning}" for warning in left_out + readings.warnings]
    priors = _priors(y, len(rows))
    return HeldOut(codes[rows], model.probabilities(held), priors, twins, None, warnings)


def _priors(y: np.ndarray, rows: int) -> np.ndarray:
    return np.tile(np.bincount(y) / len(y), (rows, 1))


def _row_keys(values: Values) -> np.ndarray:
    """64 bits for each row, which are equal for equal rows and all but never otherwise."""
    frame = pl.DataFrame({str(at): column for at, column in enumerate(values.values())})
    return frame.hash_rows().to_numpy()


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pl.Series(keys).is_in(pl.Series(others).implode()).to_numpy()
