"""A fitted estimator, together with everything needed to apply it to a raw table."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearfit.errors import counted, quoted
from clearfit.tables import (
    UNSEEN,
    Column,
    Readings,
    ReadOptions,
    Table,
    align,
    from_frame,
    read_columns,
)
from clearfit.workflow.encoding import (
    CategoryEncoder,
    Encoder,
    Values,
    centres_and_scales,
    design_matrix,
    term_names,
)


@dataclass(frozen=True, eq=False)
class TableModel:
    """What `clearfit fit` saves. Its methods take a pandas or Polars frame of raw columns."""

    columns: tuple[Column, ...]  # Every column of the training file in order, the target too.
    target: str
    has_header: bool
    encoders: tuple[Encoder, ...]
    estimator: Any  # Fitted to the design matrix, with each class as its position in `labels`.
    positive: str | None
    missing: tuple[str, ...] = ()  # The user's own spellings of a missing cell.

    def __repr__(self) -> str:
        return f"TableModel(target={self.target!r}, estimator={self.estimator!r})"

    @property
    def target_column(self) -> Column:
        return next(column for column in self.columns if column.name == self.target)

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes as the training file spells them."""
        return self.target_column.levels

    @property
    def classes_(self) -> np.ndarray:
        """The classes in the order of `predict_proba`: integers if the file's are, else text."""
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in self.labels):
            return np.array([int(label) for label in self.labels])
        return np.array(self.labels, dtype=object)

    def predict_proba(self, frame: Any) -> np.ndarray:
        """Each row's probability of each class: (rows, classes)."""
        readings = self.read(self.align(from_frame(frame)), ReadOptions())
        for message in readings.warnings:
            warnings.warn(message, stacklevel=2)
        return self.probabilities(readings.values)

    def predict(self, frame: Any) -> np.ndarray:
        """Each row's likeliest class."""
        return self.classes_[self.predict_proba(frame).argmax(axis=1)]

    def align(self, table: Table) -> Table:
        """Find the training file's columns in another table."""
        return align(table, self.columns, self.target, self.has_header).with_missing(self.missing)

    def read(self, aligned: Table, options: ReadOptions) -> Readings:
        """Read the predictors as they were read in training."""
        used = {encoder.name for encoder in self.encoders}
        readings = read_columns(aligned, [c for c in self.columns if c.name in used], options)
        surprises = [
            warning
            for encoder in self.encoders
            if (warning := _surprise(encoder, readings.values[encoder.name], aligned))
        ]
        return replace(readings, warnings=readings.warnings + surprises)

    def probabilities(self, values: Values) -> np.ndarray:
        """Class probabilities of rows that have been read."""
        design = design_matrix(self.encoders, values)
        if design.shape[0] == 0:
            return np.empty((0, len(self.labels)))
        return self.estimator.predict_proba(design)

    def standard_coefficients(self) -> np.ndarray:
        """(scores, 1 + terms), intercept first, on the design's scale and for the event."""
        weights = np.column_stack([self.estimator.intercept_, self.estimator.coef_])
        return -weights if self.positive == self.labels[0] else weights

    def coefficients(self) -> dict[str, np.ndarray]:
        """Term → its coefficient in the file's units: one for the event, or one for each class."""
        standard = self.standard_coefficients()
        centres, scales = centres_and_scales(self.encoders)
        slopes = standard[:, 1:] / scales
        terms = dict(zip(term_names(self.encoders), slopes.T, strict=True))
        return {"intercept": standard[:, 0] - slopes @ centres} | terms

    def is_consistent(self) -> bool:
        """Whether the parts fit together, as those of a loaded file must."""
        columns = {column.name: column for column in self.columns}
        return (
            len(self.labels) == len(self.estimator.classes_)
            and len(term_names(self.encoders)) == self.estimator.n_features_in_
            and all(_suits(encoder, columns[encoder.name]) for encoder in self.encoders)
        )


def _suits(encoder: Encoder, column: Column) -> bool:
    if not isinstance(encoder, CategoryEncoder):
        return column.kind in ("number", "date") and encoder.scale > 0
    return (
        column.kind == "category"
        and encoder.term_of_code.shape == (len(column.levels) - UNSEEN,)
        and encoder.term_of_code.max() < len(encoder.terms)
    )


def _surprise(encoder: Encoder, values: np.ndarray, table: Table) -> str | None:
    """A warning about cells of a sort that training never met."""
    if isinstance(encoder, CategoryEncoder):
        if not (new := values == UNSEEN).any():
            return None
        like = quoted(encoder.reference) if encoder.term_of_code[0] < 0 else "the rare levels"
        what = f"a new level, first {table.cite(encoder.name, new)}, scored like {like}"
    else:
        if encoder.flags_missing or not (new := np.isnan(values)).any():
            return None
        what = f"no value, first at {table.place(int(new.argmax()))}, and got the training median"
    return f"Column {quoted(encoder.name)}: {counted(new.sum(), 'row')} had {what}."
