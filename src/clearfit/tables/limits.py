"""How wide a table, how long a cell and how large a text may be."""

from collections.abc import Iterable

import polars as pl

from clearfit.errors import UserError

MAX_COLUMNS = 100_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_TEXT_BYTES = 4 * 10**9  # The text is searched as one string, whose length has 32 bits.


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or pass an array to an estimator in Python."
        )


def check_text(name: str, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise UserError(
            f"{name} has more than the limit of {MAX_TEXT_BYTES / 1e9:g} GB of text to read whole. "
            "Split it, or save it as Parquet."
        )


def check_cells(name: str, columns: Iterable[pl.Series]) -> None:
    for cells in columns:
        # Bytes need no counting, and are never fewer than characters.
        if cells.dtype == pl.String and (cells.str.len_bytes() > MAX_CELL_CHARACTERS).any():
            check_cell(name, int(cells.str.len_chars().fill_null(0).to_numpy().max()))


def check_cell(name: str, characters: int) -> None:
    if characters > MAX_CELL_CHARACTERS:
        raise UserError(
            f"{name} has a cell of {characters:,} characters, and the limit is "
            f'{MAX_CELL_CHARACTERS:,}. Shorten it, or look for a stray quote (").'
        )
