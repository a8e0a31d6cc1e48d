"""The column to predict: whether it holds classes, and which of two is the event."""

import numpy as np
import polars as pl

from clearfit.errors import UserError, counted, listed, quoted
from clearfit.tables import MISSING, UNSEEN, Column, Table, find_level
from clearfit.tables.labels import folded
from clearfit.tables.numbers import parse_numbers

# More distinct whole numbers than this are a quantity.
_MAX_NUMBERED_CLASSES = 20
_YES = frozenset(("1", "+1", "true", "yes", "t", "y", "是"))
_NO = frozenset(("0", "-1", "false", "no", "f", "n", "否"))


def check_task(table: Table, target: str, task: str | None) -> None:
    """Stop unless the target is to be classified."""
    if task == "regression":
        raise UserError("Regression is not available yet. Only classes can be predicted.")
    if task == "classification":
        return
    cells = table.columns[target].drop_nulls()
    distinct = cells.unique()
    where = f"{table.name}: the target {quoted(target)}"
    seldom_repeats = len(distinct) > max(5, len(cells) / 2)
    if _is_quantity(distinct, seldom_repeats):
        raise UserError(
            f"{where} is a quantity with {len(distinct):,} values, and regression is not "
            "available yet. Choose another --target, or give --task classification."
        )
    if seldom_repeats and len(distinct) > _MAX_NUMBERED_CLASSES:
        raise UserError(
            f"{where} has {len(distinct):,} values in {counted(len(cells), 'row')}, too many "
            "for classes. Choose another --target, or give --task classification."
        )


def _is_quantity(distinct: pl.Series, seldom_repeats: bool) -> bool:
    readings = (parse_numbers(distinct, decimal).drop_nulls() for decimal in ("point", "comma"))
    numbers = np.unique(max(readings, key=len).to_numpy())
    if len(numbers) <= max(2, len(distinct) / 2):
        return False
    return len(numbers) > _MAX_NUMBERED_CLASSES or seldom_repeats or bool((numbers % 1).any())


def check_classes(table: Table, target: Column, codes: np.ndarray) -> None:
    """Stop unless there are classes to tell apart."""
    where = f"{table.name}: the target {quoted(target.name)}"
    if not (codes >= 0).any():
        raise UserError(f"{where} is empty. Choose another with --target.")
    if len(target.levels) == 1:
        raise UserError(
            f"{where} has only one class, {listed(target.levels)}, and a model needs two. "
            "Choose another --target, or add rows of another class."
        )


def labelled_rows(table: Table, target: str, codes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The rows that have a known class, and a warning about the others."""
    warnings = []
    if (blank := codes == MISSING).any():
        warnings.append(
            f"Left out {counted(blank.sum(), 'row')} with no {quoted(target)}, "
            f"first at {table.place(int(blank.argmax()))}."
        )
    if (unseen := codes == UNSEEN).any():
        warnings.append(
            f"Left out {counted(unseen.sum(), 'row')} of a class that the training rows lack, "
            f"first {table.cite(target, unseen)}."
        )
    return np.flatnonzero(codes >= 0), warnings


def choose_event(target: Column, y: np.ndarray, asked: str | None) -> str | None:
    """The class whose odds a binary model describes. More than two classes have no event."""
    classes = target.levels
    if len(classes) > 2:
        if asked is not None:
            raise UserError(
                f"--positive needs two classes, but {quoted(target.name)} has "
                f"{len(classes)}: {listed(classes)}."
            )
        return None
    if asked is not None:
        if (code := find_level(asked.strip(), classes)) < 0:
            raise UserError(
                f"--positive {quoted(asked)} is not a class of {quoted(target.name)}, "
                f"which has {listed(classes)}."
            )
        return classes[code]
    for event, other in (classes, classes[::-1]):
        if folded(event) in _YES and folded(other) in _NO:
            return event
    first, second = np.bincount(y, minlength=2)
    return classes[0] if first < second else classes[1]
