"""Decide what each column of a training table holds. The target plays no part in this."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from clearfit.errors import quoted
from clearfit.tables.columns import (
    Column,
    Reading,
    Readings,
    read_dates,
    read_numbers,
    unread_cells,
)
from clearfit.tables.conventions import Conventions, sample_of
from clearfit.tables.dates import parse_dates, parse_serials
from clearfit.tables.labels import encode_labels, find_levels
from clearfit.tables.numbers import is_blank, parse_numbers, plain_numbers
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table

# With this share of numbers or dates, a column's other cells are strays.
_STRAY_SHARE = 0.8
# With this share, a column that is read as text is reported.
_SUSPECT_SHARE = 0.3
_MERGES_SHOWN = 20
_DATE_NAME = re.compile(r"(?i:(^|[\W_])date($|[\W_]))|[a-z]Date$|日期")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|key|index|row|row_?number|unnamed: 0)\.?$|^id[\W_])"
    r"|[a-z](ID|Id)$|(编号|序号|学号|工号|账号|单号|[^\x00-\x7f](?i:id))$"
)


def infer_columns(table: Table, options: ReadOptions, kinds: Mapping[str, str]) -> Readings:
    """Read every column. `kinds` forces some to be "number", "category" or "ignored"."""
    conventions = Conventions(table, options)
    return Readings.gather(_infer(name, kinds.get(name), conventions) for name in table.columns)


def _infer(name: str, kind: str | None, conventions: Conventions) -> Reading:
    if kind == "ignored":
        return _ignored(name, "dropped")
    if kind == "category":
        return _read_categories(name, conventions)
    if kind == "number":
        return read_numbers(Column(name, "number"), conventions)
    reading = _guess(name, conventions)
    if reading.column.kind != "ignored" and (reason := _uselessness(reading, conventions.table)):
        return _ignored(name, reason, reading.warnings)
    return reading


def _ignored(name: str, reason: str, warnings: list[str] | None = None) -> Reading:
    return Reading(Column(name, "ignored", reason), np.empty(0), warnings or [])


def _guess(name: str, conventions: Conventions) -> Reading:
    table = conventions.table
    cells = table.columns[name]
    sample = sample_of(cells)
    if cells.dtype == pl.Boolean:
        return _read_categories(name, conventions)
    if cells.dtype.is_temporal() or _are_numbered_days(name, sample):
        return read_dates(Column(name, "date"), conventions)
    doubts = []
    if plain_numbers(sample).has_nulls():
        sample = sample.filter(~is_blank(sample))
        numbers = max(parse_numbers(sample, decimal).count() for decimal in ("point", "comma"))
    else:
        numbers = len(sample)
    if _are_most(numbers, len(sample)):
        if not (padded := _has_leading_zero(cells)).any():
            return read_numbers(Column(name, "number"), conventions)
        doubts = [f"read as text for its leading zeros, as in {table.cite(name, padded)}."]
    elif _are_most(max(parse_dates(sample, o).count() for o in ("dmy", "mdy")), len(sample)):
        return read_dates(Column(name, "date"), conventions)
    elif numbers >= _SUSPECT_SHARE * len(sample):
        words = unread_cells(cells, parse_numbers(cells, conventions.decimal(name)).to_numpy())
        doubts = [f"read as text, since many cells are no number, like {table.cite(name, words)}."]
    reason = _too_varied(cells)
    reading = _ignored(name, reason) if reason else _read_categories(name, conventions)
    reading.warnings.extend(f"{doubt} --numeric reads it as numbers." for doubt in doubts)
    return reading


def _are_numbered_days(name: str, sample: pl.Series) -> bool:
    """Whether a column that is named as dates holds 20240131, or a spreadsheet's 45322."""
    if not _DATE_NAME.search(name) or sample.is_empty():
        return False
    return not parse_dates(sample, "ymd").fill_null(parse_serials(sample)).has_nulls()


def _are_most(good: int, total: int) -> bool:
    return good >= _STRAY_SHARE * total or 2 <= good == total - 1


def _has_leading_zero(cells: pl.Series) -> np.ndarray:
    if cells.dtype != pl.String:
        return np.zeros(len(cells), dtype=bool)
    return cells.str.contains(r"^0[0-9]+$").fill_null(False).to_numpy()


def _too_varied(cells: pl.Series) -> str:
    """Why a text column cannot be categories: most of its values occur once."""
    filled = cells.drop_nulls()
    distinct = filled.n_unique()
    if distinct < max(8, 0.9 * len(filled)) and distinct < max(50, 0.5 * len(filled)):
        return ""
    spaces = sample_of(filled).str.count_matches(r"[\s，。]").to_numpy()
    return "free text" if spaces.mean() >= 2 else "identifier"


def _read_categories(name: str, conventions: Conventions) -> Reading:
    cells, exact = conventions.table.columns[name], conventions.options.exact_labels
    levels, merged = find_levels(cells, exact)
    reading = Reading(Column(name, "category", levels=levels), encode_labels(cells, levels, exact))
    if merged:
        merges = [f"{quoted(old)} as {quoted(new)}" for old, new in merged.items()]
        if len(merges) > _MERGES_SHOWN:
            merges[_MERGES_SHOWN:] = [f"{len(merges) - _MERGES_SHOWN:,} more"]
        reading.warnings.append(f"read {', '.join(merges)}. --exact-labels keeps them apart.")
    return reading


def _uselessness(reading: Reading, table: Table) -> str:
    values = reading.values
    filled = values[values >= 0 if reading.column.kind == "category" else ~np.isnan(values)]
    if not len(filled):
        return "empty"
    if len(filled) == len(values) and filled.min() == filled.max():
        return "constant"
    if reading.column.kind == "number" and _is_identifier(reading.column.name, filled, table):
        return "identifier"
    return ""


def _is_identifier(name: str, numbers: np.ndarray, table: Table) -> bool:
    """Whole numbers that are named like an identifier and seldom repeat, or that count the rows."""
    if len(table.columns) <= 2:
        return False  # The only predictor is meant as one.
    # pandas and R write their index first, with no name. Shuffled, it still tells the old order.
    is_index = table.has_header and name == next(iter(table.columns)) == "column_1"
    if (is_index or _IDENTIFIER_NAME.search(name)) and (numbers % 1 == 0).all():
        return len(np.unique(numbers)) >= max(5, 0.9 * len(numbers))
    # In a short table, 1, 2, 3, ... may well be a dose or an hour.
    return len(numbers) >= 30 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
