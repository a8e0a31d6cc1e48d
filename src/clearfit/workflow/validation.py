"""Predictions for rows that had no part in a model's preparation, tuning, fit or threshold."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from clearfit._text import count_of, list_of
from clearfit.tables import Table
from clearfit.workflow.encoding import Values, row_keys, take
from clearfit.workflow.estimates import Sampling
from clearfit.workflow.families import Family
from clearfit.workflow.holdout_file import read_test_rows
from clearfit.workflow.model import TableModel
from clearfit.workflow.preparing import Prepared, lone_labels
from clearfit.workflow.rows import Rows
from clearfit.workflow.splits import OUTER_FOLDS, Split
from clearfit.workflow.training import train
from clearfit.workflow.wording import say

Probe = tuple[TableModel, Values, np.ndarray]  # A model, and rows and a target that are new to it.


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
    probe: Probe
    group: np.ndarray | None
    labels: tuple[str, ...]
    event: int | None  # Its position in `labels`.
    fold: np.ndarray | None = None  # Each row's, in ascending order. None for a test file.
    are_counts: bool = False  # Whether the weights count independent cases.

    @property
    def copies(self) -> np.ndarray:
        return Rows(self.y, self.weight).copies

    def sampling(self, kept: np.ndarray | slice = slice(None)) -> Sampling:
        """The independent units of these rows: groups, or else counted cases, or else rows."""
        units = self.group
        if units is None and self.weight is not None and not self.are_counts:
            units = np.arange(len(self.y))
        return Sampling(self.copies[kept], None if units is None else units[kept])


class _Fold(NamedTuple):
    outputs: np.ndarray
    baseline: np.ndarray
    predicted: np.ndarray | None
    probe: Probe


def cross_validate(prepared: Prepared, recipe: Family) -> HeldOut:
    """Tune and fit on each split's training rows, and predict its others."""
    splits, keys, blank = prepared.splits, row_keys(prepared.values), prepared.blank
    folds = [_run_fold(prepared, recipe, split) for split in splits]
    positions = np.concatenate([held for _, held in splits])
    rows = prepared.rows[positions]
    predicted = [fold.predicted for fold in folds if fold.predicted is not None]
    return HeldOut(
        y=rows.y,
        outputs=np.concatenate([fold.outputs for fold in folds]),
        baseline=np.concatenate([fold.baseline for fold in folds]),
        has_twin=_twins(keys, splits),
        folds=len(splits),
        warnings=_fold_warnings(prepared, [fold.probe[0] for fold in folds]),
        weight=rows.weight,
        predicted=np.concatenate(predicted) if predicted else None,
        rows=positions,
        method=rows.method,
        probe=max((fold.probe for fold in folds[::-1]), key=lambda each: len(each[0].labels)),
        group=rows.group,
        labels=blank.labels,
        event=blank.event,
        fold=np.repeat(np.arange(len(splits)), [len(held) for _, held in splits]),
        are_counts=prepared.are_counts,
    )


def score_test_table(prepared: Prepared, model: TableModel, aligned: Table) -> HeldOut:
    """Predict a separate table with a model that was fitted to all prepared rows."""
    values, rows, warnings = read_test_rows(prepared, model, aligned)
    outputs = model.outputs(values)
    return HeldOut(
        y=rows.y,
        outputs=outputs,
        baseline=_baseline(model, prepared.rows, len(rows)),
        has_twin=_among(row_keys(values), row_keys(prepared.values)),
        folds=None,
        warnings=[say("test.about", warning=each) for each in warnings],
        weight=rows.weight,
        predicted=None if model.is_regression else model.decide(outputs),
        rows=None,
        method="test file",
        probe=(model, values, rows.y),
        group=rows.group,
        labels=model.labels,
        event=model.event,
        are_counts=prepared.are_counts,
    )


def _run_fold(prepared: Prepared, recipe: Family, split: Split) -> _Fold:
    (seen, held), blank = split, prepared.blank
    rows, new, y = prepared.rows[seen], take(prepared.values, held), prepared.y[held]
    values, baseline = take(prepared.values, seen), _baseline(blank, rows, len(held))
    if blank.is_regression:
        model = train(blank, recipe, values, rows).model
        return _Fold(model.outputs(new), baseline, None, (model, new, y))
    # Other groups or earlier times may lack a class. Their model gives it no probability.
    known = np.flatnonzero(rows.counts())
    blank_of_known, rows = with_classes(blank, known), replace(rows, y=known.searchsorted(rows.y))
    model = train(blank_of_known, recipe, values, rows).model
    outputs = np.zeros(baseline.shape)
    outputs[:, known] = found = model.outputs(new)
    if len(known) < len(blank.labels):
        kept = np.flatnonzero(np.isin(y, known))
        new, y = take(new, kept), known.searchsorted(y[kept])
    return _Fold(outputs, baseline, known[model.decide(found)], (model, new, y))


def with_classes(blank: TableModel, codes: np.ndarray) -> TableModel:
    target = replace(blank.target_column, levels=tuple(blank.labels[code] for code in codes))
    columns = tuple(target if each.name == target.name else each for each in blank.columns)
    return replace(blank, columns=columns)


def _fold_warnings(prepared: Prepared, models: list[TableModel]) -> list[str]:
    blank, warnings = prepared.blank, list[str]()
    if prepared.rows.method == "folds" and (lone := lone_labels(blank, prepared.y)):
        warnings.append(say("held.lone", labels=list_of(lone)))
    if absent := [each for each in blank.labels if any(each not in m.labels for m in models)]:
        warnings.append(say("held.absent", labels=list_of(absent)))
    if unconverged := sum(not model.converged for model in models):
        warnings.append(say("held.unconverged", count=unconverged, folds=len(models)))
    if prepared.rows.method == "groups" and len(models) < min(OUTER_FOLDS, prepared.groups):
        left = len(prepared.y) - sum(len(held) for _, held in prepared.splits)
        warnings.append(say("held.never", rows=count_of(left, "row")))
    return warnings


def _baseline(model: TableModel, seen: Rows, count: int) -> np.ndarray:
    if model.is_regression:
        return np.full(count, np.average(seen.y, weights=seen.weight))
    return np.tile(seen.counts(len(model.labels)) / seen.total, (count, 1))


def _twins(keys: np.ndarray, splits: list[Split]) -> np.ndarray:
    in_order = np.sort(keys)
    repeated = _among(keys, in_order[1:][in_order[1:] == in_order[:-1]])  # Often few or none.
    return np.concatenate([_among(keys[held], keys[seen[repeated[seen]]]) for seen, held in splits])


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pl.Series(keys).is_in(pl.Series(others).implode()).to_numpy()
