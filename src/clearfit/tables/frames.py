"""A pandas or Polars frame, a dict of columns, or an array, as a table."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from clearfit.errors import UserError
from clearfit.tables.limits import check_width
from clearfit.tables.table import Table, header_names, trimmed


def from_frame(frame: Any, name: str = "The frame") -> Table:
    """Take a frame's columns without changing it. An array's columns go by position."""
    if isinstance(frame, pl.DataFrame):
        frame = dict(pair for column in frame for pair in _unnested(column.name, column))
    if hasattr(frame, "items"):
        pairs = list(frame.items())
    elif (array := np.asarray(frame, dtype=getattr(frame, "dtype", object))).ndim == 2:
        pairs = list(enumerate(array.T))
    else:
        raise UserError("Expected a pandas or Polars frame, a dict of columns or a 2-D array.")
    check_width(name, len(pairs))
    columns = [_cells(column) for _, column in pairs]
    if len({len(column) for column in columns}) != 1:
        raise UserError(f"{name} needs columns, all of one length.")
    labels = [label for label, _ in pairs]
    # pandas numbers the columns of a file without a header.
    named = isinstance(frame, Mapping) or not all(isinstance(label, int) for label in labels)
    names = header_names(label if named else "" for label in labels)
    rows = np.arange(1, len(columns[0]) + 1)
    return Table(name, dict(zip(names, columns, strict=True)), rows, has_header=named)


def _unnested(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    if column.dtype != pl.Struct:
        yield name, column
        return
    for field in column.struct.unnest():
        yield from _unnested(f"{name}.{field.name}", field)


def _cells(column: Any) -> pl.Series:
    cells = (column if isinstance(column, pl.Series) else _to_polars(column)).alias("")
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    elif isinstance(cells.dtype, pl.Decimal) and cells.dtype.scale:
        cells = cells.cast(pl.Float64)
    elif cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        cells = pl.Series([_text(cell) for cell in cells.to_list()], dtype=pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if cells.dtype.is_integer() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        return cells
    return pl.select(trimmed(pl.lit(cells.cast(pl.String)))).to_series().alias("")


def _text(cell: object) -> str | None:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell)


def _to_polars(column: Any) -> pl.Series:
    # Through NumPy, since Polars' own conversion from pandas needs PyArrow.
    values = np.atleast_1d(np.asarray(column, dtype=None if hasattr(column, "dtype") else object))
    if values.dtype.kind == "M":
        return pl.Series(values.astype("datetime64[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(values)
    absent = column.isna().to_numpy() if hasattr(column, "isna") else [v is None for v in values]
    texts = [None if gone else str(value) for value, gone in zip(values, absent, strict=True)]
    return pl.Series(texts, dtype=pl.String)
