"""From the rows below a header to a table, for text and sheets alike.

Every row that is not taken as data is noted.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from clearfit._text import count_of
from clearfit.errors import NoRowsError, quoted
from clearfit.tables.layout import HEAD_ROWS, Layout, is_value
from clearfit.tables.notes import about_file, say, tally
from clearfit.tables.numbers import Parsed
from clearfit.tables.table import Table, header_names
from clearfit.tables.totals import LABEL, find_totals, parse_leading

_TOTAL = re.compile(rf"(?:{LABEL})[:：]?", re.IGNORECASE)
_CAPTION = re.compile(r":( |$)|：")
_REMARK = re.compile(r"^\W|:( |$)|[：。]")


@dataclass(frozen=True)
class Rows:
    """Trimmed cells of text, and where each row was written."""

    cells: pl.DataFrame
    lines: np.ndarray
    widths: np.ndarray  # Cells written on the line.
    overflows: np.ndarray  # Whether the line holds anything beyond the table's width.
    unit: str = "line"  # What a user calls one: "line" or "row".

    @cached_property
    def parsed(self) -> list[Parsed]:
        return parse_leading(self.cells)

    def place(self, at: int | np.intp) -> str:
        return say(f"place.{self.unit}", number=self.lines[at])

    def used(self, layout: Layout) -> list[int]:
        """The positions of the columns that have a name or a cell."""
        pairs = zip(layout.header or [""] * layout.width, self.cells, strict=True)
        used = [at for at, (name, column) in enumerate(pairs) if name or column.count()] or [0]
        # Without names, an empty column holds the place of those after it.
        return used if layout.header else list(range(used[-1] + 1))

    def keep(self, where: np.ndarray) -> "Rows":
        if where.all():
            return self
        end = int(where.sum())
        cells = self.cells[:end] if where[:end].all() else self.cells.filter(pl.Series(where))
        return Rows(cells, self.lines[where], self.widths[where], self.overflows[where], self.unit)


def tabulate(name: str, rows: Rows, layout: Layout, skip: int) -> tuple[Table, Rows]:
    """The table, and the rows that it kept. The layout's lines count from below `skip` lines."""
    notes = top_notes(layout, skip, rows.unit)
    for drop in (drop_empty, drop_repeated_headers, drop_footer, _drop_totals):
        rows, dropped = drop(rows, layout)
        notes += dropped
    if not len(rows.lines):
        raise NoRowsError(f"{name} has no data rows. If its first row is data, give --no-header.")
    used = rows.used(layout)
    if gaps := used[-1] + 1 - len(used):
        notes.append(say("layout.empty_columns", columns=tally(gaps, "empty_column")))
    return table_of(name, rows, layout, used, notes), rows


def table_of(name: str, rows: Rows, layout: Layout, used: Sequence[int], notes: list[str]) -> Table:
    """These rows' columns at the `used` positions."""
    names = header_names(layout.header[at] if layout.header else "" for at in used)
    columns = {n: rows.cells.to_series(at).alias("") for n, at in zip(names, used, strict=True)}
    parsed = {
        n: rows.parsed[at]._replace(cells=columns[n])
        for n, at in zip(names, used, strict=True)
        if at < len(rows.parsed)
    }
    return Table(
        name,
        columns,
        rows.lines,
        has_header=layout.header is not None,
        blank_tail=layout.width - 1 - used[-1],
        notes=about_file(name, *notes),
        parsed=parsed,
    )


def top_notes(layout: Layout, skip: int, unit: str) -> list[str]:
    notes: list[str] = []
    if layout.skipped:
        line, cells = layout.skipped[0]
        place = say(f"place.{unit}", number=skip + line + 1)
        lines, text = count_of(len(layout.skipped), unit), quoted(" ".join(filter(None, cells)))
        notes.append(say("layout.titles", lines=lines, place=place, text=text))
    if layout.is_doubtful:
        notes.append(say("layout.numbered_header"))
    return notes


def _rows_of(cells: pl.DataFrame, row: list[str]) -> np.ndarray:
    """Which rows hold just these cells. Most tables are cleared by a column or two."""
    same = np.ones(cells.height, dtype=bool)
    for column, cell in zip(cells, row, strict=True):
        same &= (column.eq_missing(cell) if cell else column.is_null()).to_numpy()
        if not same.any():
            break
    return same


def drop_empty(rows: Rows, layout: Layout) -> tuple[Rows, list[str]]:
    empty = _rows_of(rows.cells, [""] * layout.width) & ~rows.overflows
    if layout.width == 1:
        empty &= rows.widths == 0  # A lone "" is how a missing cell is written here.
    if not empty.any() or not (inner := ~np.trim_zeros(~empty, "b")).any():
        return rows.keep(~empty), []
    count, place = tally(inner.sum(), "empty_row"), rows.place(inner.argmax())
    return rows.keep(~empty), [say("layout.empty_rows", rows=count, place=place)]


def drop_repeated_headers(rows: Rows, layout: Layout) -> tuple[Rows, list[str]]:
    if not layout.header or all(map(is_value, layout.header)):
        return rows, []
    if not (repeats := _rows_of(rows.cells, layout.header)).any():
        return rows, []
    count, place = tally(repeats.sum(), "repeated_header"), rows.place(repeats.argmax())
    return rows.keep(~repeats), [say("layout.repeated_headers", headers=count, place=place)]


def drop_footer(rows: Rows, layout: Layout) -> tuple[Rows, list[str]]:
    end = len(rows.lines)
    while end > 1 and _is_footer(rows, end - 1):
        end -= 1
    if end == len(rows.lines):
        return rows, []
    text = quoted(next(cell for cell in rows.cells.row(end) if cell and not is_value(cell)))
    note = say("layout.footer", place=rows.place(end), text=text)
    return rows.keep(np.arange(len(rows.lines)) < end), [note]


def _drop_totals(rows: Rows, _: Layout) -> tuple[Rows, list[str]]:
    return without_totals(rows, find_totals(rows.parsed, rows.lines))


def without_totals(rows: Rows, totals: np.ndarray) -> tuple[Rows, list[str]]:
    if not totals.any():
        return rows, []
    count, place = count_of(totals.sum(), "row"), rows.place(totals.argmax())
    return rows.keep(~totals), [say("layout.totals", rows=count, place=place)]


def _is_footer(rows: Rows, at: int) -> bool:
    cells = rows.cells.row(at)
    filled = list(filter(None, cells))
    words = [cell for cell in filled if not is_value(cell)]
    if not words or len(cells) == 1:
        return False
    word, column = words[0], rows.cells.to_series(cells.index(words[0]))
    if len(words) == 1 and _TOTAL.fullmatch("".join(word.split())):
        # Late in a full row, "total" may be a category. Then the sums have to tell.
        is_label = word == filled[0] or len(filled) < len(cells) or not word.isascii()
        return is_label and (column == word).sum() == 1
    if word != filled[0] or (len(filled) == len(cells) and not all(map(_CAPTION.search, filled))):
        return False
    above = column[max(0, at - HEAD_ROWS) : at].drop_nulls().to_list()
    is_apart = rows.lines[at] > rows.lines[at - 1] + 1
    if rows.widths[at] == 1:
        # Remarks often come several together, and say nothing about what data looks like.
        recent = slice(max(0, at - HEAD_ROWS), at)
        data = column[recent].filter(rows.widths[recent] > 1).drop_nulls().to_list() or above
        return bool(rows.widths[0] > 1 and (is_apart or _is_unlike(word, data)))
    # A spreadsheet pads a remark to the table's width, so its wording or a gap must tell.
    if len(cells) == 2 or word in above:
        return False
    if len(filled) == 1 and is_apart and " " in word:
        return True
    # As in "Made by: Li", "Checked by:", "Wang".
    captions = all(_CAPTION.search(b) or a.endswith((":", "：")) for a, b in pairwise(filled))
    is_usual = 2 * sum(bool(_CAPTION.search(cell)) for cell in above) > len(above)
    return captions and bool(_CAPTION.search(word)) and not is_usual


def _is_unlike(word: str, above: list[str]) -> bool:
    """Whether a lone cell is a remark, and not the start of a short row."""
    if 2 * sum(map(is_value, above)) >= len(above):
        return True
    if _REMARK.search(word) and not any(map(_REMARK.search, above)):
        return True
    is_wordier = word.count(" ") > max(cell.count(" ") for cell in above) + 1
    return is_wordier or len(word) > 2 * max(map(len, above)) + 8
