"""The columns that describe rows and predict nothing: their weight, group and time."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from clearfit._text import count_of
from clearfit.errors import UserError, quoted
from clearfit.tables import Readings, ReadOptions, Table, infer_columns
from clearfit.workflow.options import FitOptions
from clearfit.workflow.wording import say

Roles = Mapping[str, str]  # "weight", "group" or "time" → its column.

_LIGHTEST, _HEAVIEST = 1e-100, 1e15  # Beyond these, sums of squares or counts lose their meaning.


def find_roles(table: Table, options: FitOptions) -> Roles:
    asked = {"weight": options.weight, "group": options.group, "time": options.time}
    return {role: table.find(name) for role, name in asked.items() if name is not None}


def weighed(
    table: Table, name: str | None, reading: ReadOptions
) -> tuple[Table, np.ndarray | None, list[str]]:
    """The table without its rows of weight 0, the others' weights, and warnings."""
    if name is None:
        return table, None, []
    readings = read_alone(table, name, "number", reading)
    weight = readings.values[name]
    is_good = (weight == 0) | ((weight >= _LIGHTEST) & (weight <= _HEAVIEST))
    _require(is_good, table, name, f"--weight needs a number from 0 to {_HEAVIEST:g}")
    if not (kept := weight > 0).any():
        raise UserError(f"{table.name}: every weight in {quoted(name)} is 0. Check --weight.")
    warnings = list(readings.warnings)
    if not kept.all():
        rows, place = count_of((~kept).sum(), "row"), table.place(int(kept.argmin()))
        warnings.append(say("rows.weightless", rows=rows, place=place))
        table, weight = _only(table, kept), weight[kept]
    if weight.mean() < 0.5:
        warnings.append(say("rows.light", rows=count_of(len(weight), "row"), total=weight.sum()))
    return table, weight, warnings


def read_groups(
    table: Table, name: str | None, used: np.ndarray, reading: ReadOptions
) -> tuple[np.ndarray | None, list[str]]:
    """The codes of the used rows, and warnings."""
    if name is None:
        return None, []
    readings = read_alone(table, name, "category", reading)
    codes = readings.values[name]
    _require((codes >= 0) | _unused(table, used), table, name, "--group needs a value")
    return codes[used], readings.warnings


def read_times(
    table: Table, name: str | None, used: np.ndarray, reading: ReadOptions
) -> tuple[np.ndarray | None, list[str]]:
    """The dates or numbers of the used rows, and warnings."""
    if name is None:
        return None, []
    readings = read_alone(table, name, None, reading)
    if not any(column.kind == "date" for column in readings.columns):
        readings = read_alone(table, name, "number", reading)
    times = readings.values[name]
    is_good = np.isfinite(times) | _unused(table, used)
    _require(is_good, table, name, "--time needs a date or a number")
    return times[used], readings.warnings


def read_alone(table: Table, name: str, kind: str | None, reading: ReadOptions) -> Readings:
    """Read one column, with the others there to settle how it is written. None guesses its kind."""
    kinds = {other: "ignored" for other in table.columns if other != name}
    return infer_columns(table, reading, kinds | ({name: kind} if kind else {}))


def _unused(table: Table, used: np.ndarray) -> np.ndarray:
    return np.bincount(used, minlength=len(table)) == 0


def _require(is_good: np.ndarray, table: Table, name: str, need: str) -> None:
    if is_good.all():
        return
    row = int(is_good.argmin())
    cell = table.columns[name][row]
    raise UserError(
        f"{table.name}, column {quoted(name)}: {need} in every row, but {table.place(row)} has "
        f"{'none' if cell is None else quoted(cell)}. Correct the cell, or remove the row."
    )


def _only(table: Table, kept: np.ndarray) -> Table:
    mask, ends = pl.Series(kept), np.cumsum([rows for _, rows in table.parts], dtype=int)
    pieces = zip(table.parts, np.split(kept, ends), strict=False)
    return replace(
        table,
        columns={name: cells.filter(mask) for name, cells in table.columns.items()},
        lines=table.lines[kept],
        parts=tuple((name, int(piece.sum())) for (name, _), piece in pieces),
    )
