"""Parquet, read by Polars."""

from collections.abc import Collection

import polars as pl

from clearfit.errors import UserError
from clearfit.tables.frames import from_frame
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table

# Where pandas keeps an index that has no name.
_PANDAS_INDEX = "__index_level_0__"


def read(data: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    try:
        frame = pl.read_parquet(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise UserError(f"{name} is not Parquet, or is damaged. Export it again.") from None
    return from_frame(frame.drop(_PANDAS_INDEX, strict=False), name)
