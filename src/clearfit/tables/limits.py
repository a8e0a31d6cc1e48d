"""How wide a table and how long a cell may be, whatever the type of the file."""

from clearfit.errors import UserError

MAX_COLUMNS = 100_000
MAX_CELL_CHARACTERS = 10_000_000


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or pass an array to an estimator in Python."
        )


def check_cell(name: str, characters: int) -> None:
    if characters > MAX_CELL_CHARACTERS:
        raise UserError(
            f"{name} has a cell of {characters:,} characters, and the limit is "
            f'{MAX_CELL_CHARACTERS:,}. Shorten it, or look for a stray quote (").'
        )
