"""Rows that add up the rows above them.

"Total" can be an honest category and 1 + 1 an honest 2, so the less a row says that it is a
total, the more its numbers have to show it.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from clearfit.tables.conventions import sample_of
from clearfit.tables.numbers import decimal_votes, parse_numbers

# Matched without case or spaces.
LABEL = r"(?:grand|sub-?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt|[合总總小共][计計]"
_LABELLED = rf"(?i)^(?:{LABEL})|(?:{LABEL})[:：]?$"  # Also "East total".
# A long or wide table is judged by this much of it, unless that shows a total.
_HEAD, _FOOT, _COLUMNS = 1000, 3, 40
_ROUNDING = 1e-3  # Relative. A total is often rounded, or adds unrounded numbers.
# Without a label, fewer terms or a smaller whole sum could agree by chance.
_LEAST_TERMS, _LEAST_SUM = 5, 20
_RUNS = 100_000  # Sums that stand for the rows of a table in pieces.


def find_totals(cells: pl.DataFrame) -> np.ndarray:
    """Which rows are totals or subtotals."""
    if not may_hold_totals(cells):
        return np.zeros(cells.height, dtype=bool)
    return _totals(*_read(cells))


def may_hold_totals(cells: pl.DataFrame) -> bool:
    """A quick look at the head, the foot and some rows between."""
    if cells.height <= _HEAD + _FOOT:
        return True
    cells = cells[:, :_COLUMNS]
    spread = cells[np.arange(_HEAD, cells.height - _FOOT, cells.height // 250)]
    numbers, labelled, gaps = _read(pl.concat([cells.head(_HEAD), spread, cells.tail(_FOOT)]))
    sizes = np.abs(np.nan_to_num(numbers))
    stands_out = (sizes[-_FOOT:] > 2 * np.sort(sizes[:-_FOOT], axis=0)[-2]).any()
    is_new = labelled[_HEAD:].any() and not labelled[:_HEAD].any()
    return bool(
        stands_out or is_new or _totals(numbers[:_HEAD], labelled[:_HEAD], gaps[:_HEAD]).any()
    )


def lines_of_totals(pieces: Iterable[tuple[pl.DataFrame, np.ndarray]], count: int) -> np.ndarray:
    """The same for `count` pieces, each with its lines, that do not fit in memory together."""
    runs = max(_RUNS // count, _LEAST_TERMS)
    condensed = (_condensed(cells, lines, runs) for cells, lines in pieces if len(lines))
    lines, *rows = map(np.concatenate, zip(*condensed, strict=True))
    return np.asarray(lines[_totals(*rows) & (lines >= 0)])


def _condensed(cells: pl.DataFrame, lines: np.ndarray, runs: int) -> tuple[np.ndarray, ...]:
    """Rows that may be totals stay alone. Runs of the others become sums, with line -1."""
    numbers, labelled, gaps = _read(cells)
    terms, height = np.nan_to_num(numbers), len(lines)
    alone = np.concatenate(
        [np.flatnonzero(labelled)[:runs], np.abs(terms).argmax(axis=0), np.arange(height)[-_FOOT:]]
    )
    edges = np.unique(np.r_[0 : height : height // runs + 1, alone, alone + 1, height])
    starts, is_row = edges[:-1], np.diff(edges) == 1
    sums = np.where(is_row[:, None], numbers[starts], np.add.reduceat(terms, starts))
    own = np.where(is_row, lines[starts].astype(np.int64), -1)
    return own, sums, labelled[starts] & is_row, gaps[starts] & is_row


def _read(cells: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers, the rows with a label, and those with a blank among the words."""
    cells = cells[:, :_COLUMNS]
    numbers = np.full(cells.shape, np.nan, order="F")
    labelled, gaps = np.zeros((2, cells.height), dtype=bool)
    for at, values in enumerate(cells.cast(pl.Float64, strict=False)):
        column = cells.to_series(at)
        if values.count() < column.count():
            words = column.str.replace_all(r"\s", "")
            labelled |= words.str.contains(_LABELLED).fill_null(False).to_numpy()
            if 2 * column.str.contains(r"^\P{L}*\d\P{L}*$|\d\s*元$").sum() > column.count():
                values = parse_numbers(column, decimal_votes(sample_of(column)).winner or "point")
        if 2 * values.count() > column.count():
            numbers[:, at] = values.to_numpy()
        elif column.count():
            gaps |= column.is_null().to_numpy()
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan), labelled, gaps


def _totals(numbers: np.ndarray, labelled: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    found = _labelled_totals(numbers, labelled)
    kept = np.flatnonzero(~found)
    start, span = 0, _HEAD
    while start < len(kept):  # Each subtotal starts a new sum.
        block = kept[start : start + span]
        if (sums := _unlabelled_totals(numbers[block], gaps[block])).any():
            found[block[sums.argmax()]] = True
            start, span = start + int(sums.argmax()) + 1, 32
        elif start + span < len(kept):
            span *= 8
        else:
            break
    if start:  # A grand total adds the rows of every block.
        found[~found] = _unlabelled_totals(numbers[~found], gaps[~found])
    return found


def _labelled_totals(numbers: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The labelled rows, if most add up the rows since the last label, or all the rows so far."""
    if not labelled.any():
        return labelled.copy()
    so_far = np.nancumsum(np.where(labelled[:, None], 0, numbers), axis=0)[labelled]
    rows = numbers[labelled]
    agrees = _agree(rows, so_far) | _agree(rows, np.diff(so_far, axis=0, prepend=0))
    adds_up = _mostly(agrees, rows) & (agrees & (rows != 0) & (rows != 1)).any(axis=1)
    return labelled & (2 * adds_up.sum() > len(rows))


def _unlabelled_totals(numbers: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The rows that add up all those above them, beyond what chance would give."""
    terms = np.nan_to_num(numbers[:-1])
    rows = numbers[1:]
    agrees = _agree(rows, terms.cumsum(axis=0))
    telling = agrees & ((np.abs(rows) >= _LEAST_SUM) | (rows != np.rint(rows)))
    if not telling.any():
        return np.zeros(len(numbers), dtype=bool)
    count, largest = (terms != 0).cumsum(axis=0), np.maximum.accumulate(np.abs(terms), axis=0)
    clear = (telling & (count >= _LEAST_TERMS) & (np.abs(rows) > 2 * largest)).any(axis=1)
    likely = gaps[1:] & ((telling & (count >= 2)).sum(axis=1) >= 2)
    return np.append(False, (clear | likely) & _mostly(agrees, rows))


def _agree(rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
    slack = np.where(sums == np.rint(sums), 0, _ROUNDING * np.abs(sums))
    return np.asarray(np.abs(rows - sums) <= slack + 1e-9)


def _mostly(agrees: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A total may hold a mean or a rate beside its sums. Zeros say nothing."""
    filled = np.nan_to_num(rows) != 0
    return np.asarray(2 * (agrees & filled).sum(axis=1) >= filled.sum(axis=1))
