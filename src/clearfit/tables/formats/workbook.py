"""One sheet of a workbook, read by fastexcel and laid out as text is."""

import io
import re
import zipfile
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import fastexcel
import numpy as np
import polars as pl

from clearfit._text import list_of
from clearfit.errors import NoRowsError, UserError, listed, quoted
from clearfit.tables.file_types import XLS_MARK
from clearfit.tables.formats.typed import check_size, typed_column
from clearfit.tables.formats.xls_checks import check_chains, extents
from clearfit.tables.layout import HEAD_ROWS, find_layout
from clearfit.tables.notes import about_file, say
from clearfit.tables.options import ReadOptions
from clearfit.tables.rows import Rows, tabulate
from clearfit.tables.separators import Record
from clearfit.tables.table import Table, match_names, trimmed
from clearfit.tables.unpacking import ZIP_DAMAGE

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def read(data: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    try:
        if data.startswith(XLS_MARK):
            check_chains(data)
        _check_extent(data, name)
        book = fastexcel.read_excel(data)
        sheet, notes = _choose_sheet(book, name, options.sheet, bool(known))
        cells, is_number = _grid(book, sheet)
    except BaseException as error:
        # Each Rust library has its own class of panic, and fastexcel's cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        is_damage = is_panic or isinstance(error, (fastexcel.FastExcelError, *ZIP_DAMAGE))
        if isinstance(error, UserError) or not is_damage:
            raise
        raise UserError(
            f"{name} is not a workbook, or is damaged or has a password. Save it again as xlsx."
        ) from None
    table = _lay_out(cells, is_number, name, options, known)
    return replace(table, sheet=sheet, notes=about_file(name, *notes) + table.notes)


def _check_extent(data: bytes, name: str) -> None:
    """fastexcel makes room for every cell up to the last, however far off that is."""
    remedy = "Delete the rows and columns beyond the table, or save it as CSV."
    if not data.startswith(b"PK"):
        for rows, columns in extents(data):
            check_size(name, rows, columns, remedy)
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                last = _LAST_CELL.search(file.read(4096))
            if last:
                columns = sum((char - 64) * 26**at for at, char in enumerate(last[1][::-1]))
                check_size(name, int(last[2]), columns, remedy)


def _choose_sheet(
    book: fastexcel.ExcelReader, name: str, asked: str | None, is_later_file: bool
) -> tuple[str, list[str]]:
    if not (names := book.sheet_names):
        raise UserError(f"{name} has no sheets, or is damaged. Save it again as xlsx.")
    if asked is None:
        sheet = names[0] if len(names) == 1 else _only_table(book, name)
        others = [other for other in names if other != sheet]
        note = say("file.sheet", sheet=quoted(sheet), others=list_of(others))
        return sheet, [note] if others else []
    if match := match_names([asked], names):
        return match[asked], []
    if asked.isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1], []
    if is_later_file and len(names) == 1:  # The flag was meant for the training file.
        return names[0], [say("file.only_sheet", asked=quoted(asked), sheet=quoted(names[0]))]
    raise UserError(f"{name} has no sheet {quoted(asked)}. Its sheets are {listed(names, 12)}.")


def _only_table(book: fastexcel.ExcelReader, name: str) -> str:
    """The one sheet that is not hidden, empty or a column of remarks."""
    sizes = {}
    for sheet in book.sheet_names:
        loaded = book.load_sheet(sheet, header_row=None, dtypes="string")
        sizes[sheet] = min(loaded.height, loaded.width, 2) if loaded.visible == "visible" else -1
    best = [sheet for sheet, size in sizes.items() if size == max(sizes.values())]
    if len(best) > 1 and sizes[best[0]]:
        raise UserError(f"{name} has several sheets: {listed(best, 12)}. Choose one with --sheet.")
    return best[0]


def _grid(book: fastexcel.ExcelReader, sheet: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every cell as text, and whether it is stored as a number. Error cells are blank."""

    def load(kind: Literal["string", "float", "boolean"]) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    # As text, fastexcel rounds numbers. As floats, it takes the text 007 for 7. Only numbers
    # and truth values convert to booleans. So it takes all three to learn each cell's type.
    cells, is_number = [], []
    for text, number, truth in zip(load("string"), load("float"), load("boolean"), strict=True):
        stored = truth.is_not_null() & ~text.is_in(["true", "false"]).fill_null(False)
        digits = number.cast(pl.String).str.strip_suffix(".0")
        cells.append(digits.zip_with(stored, text.str.strip_suffix(" 00:00:00")))
        is_number.append(stored)
    return pl.DataFrame(cells).select(trimmed(pl.all())), pl.DataFrame(is_number)


def _lay_out(
    cells: pl.DataFrame,
    is_number: pl.DataFrame,
    name: str,
    options: ReadOptions,
    known: Collection[str],
) -> Table:
    skip = options.skip or 0
    body = cells[skip:]
    if not any(column.count() for column in body):
        raise NoRowsError(f"{name} is empty{' after the skipped rows' if skip else ''}.")
    filled = body.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    records = [Record(at, [cell or "" for cell in body.row(at)]) for at in filled[:HEAD_ROWS]]
    layout = find_layout(records, options, known, name)
    body = body[layout.first_line :]
    lines = skip + layout.first_line + 1 + np.arange(body.height)
    widths = np.full(body.height, body.width)
    rows = Rows(body, lines, widths, np.zeros(body.height, dtype=bool), "row")
    table, rows = tabulate(name, rows, layout, skip)
    columns = {
        label: typed_column(column, is_number[:, at].gather(rows.lines - 1), options.decimal)
        for (label, column), at in zip(table.columns.items(), rows.used(layout), strict=True)
    }
    return replace(table, columns=columns)
