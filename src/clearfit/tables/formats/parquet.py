"""Parquet, read by Polars."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import polars as pl

from clearfit.errors import UserError
from clearfit.tables.frames import from_frame
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table

# Where pandas keeps an index that has no name.
_PANDAS_INDEX = "__index_level_0__"


def read(data: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    with refusing_damage(name):
        frame = pl.read_parquet(data)
    return table_of(frame, name)


def table_of(frame: pl.DataFrame, name: str) -> Table:
    return from_frame(frame.drop(_PANDAS_INDEX, strict=False), name)


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise UserError(f"{name} is not Parquet, or is damaged. Export it again.") from None
