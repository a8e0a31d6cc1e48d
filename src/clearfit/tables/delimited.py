"""Delimited text to cells. The layout comes from the first lines, and Polars parses the rest."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from clearfit.errors import UserError, counted, quoted
from clearfit.tables.layout import Layout, find_layout, is_value
from clearfit.tables.options import ReadOptions
from clearfit.tables.separators import Separator, guess_separator, named_separator
from clearfit.tables.table import Table, header_names, trimmed

_HEAD_LINES = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计|總計|合計)[:：]?", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # Free text can pass the default.


@dataclass(frozen=True)
class _Rows:
    """Parsed rows, and what Polars does not report about each."""

    cells: pl.DataFrame
    lines: np.ndarray
    widths: np.ndarray  # Cells written on the line.
    extents: np.ndarray  # The same, without the empty cells at its end.

    def keep(self, where: np.ndarray) -> "_Rows":
        if where.all():
            return self
        cells = self.cells.filter(pl.Series(where))
        return _Rows(cells, self.lines[where], self.widths[where], self.extents[where])


def parse_delimited(text: str, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    """Cut a text into a table, noting every line that is not taken as data."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "").rstrip("\x1a")  # Padding and end marks from old exports.
    hint = _EXCEL_HINT.match(text)
    skip = options.skip or int(bool(hint))
    start = _line_offset(text, skip)
    blank = len(text) - start - len(text[start:].lstrip())
    head = text[start : _line_offset(text, _HEAD_LINES, start + blank)]
    chosen = options.separator or (hint and hint[1])
    separator = named_separator(chosen) if chosen else guess_separator(head, known)
    records = separator.records(head)
    if not records:
        raise UserError(f"{name} is empty{' after the skipped lines' if options.skip else ''}.")
    layout = find_layout(records, options, known)
    body = separator.rewrite(text[_line_offset(text, layout.first_line, start) :])
    rows = _parse(body, separator, layout.width, skip + layout.first_line + 1, name)
    doubts = _swallowed_note(body, rows, separator.char)
    if options.header is None and not known:
        doubts += _numbered_header_note(layout)
    rows, notes = _data_rows(rows, layout)
    if not len(rows.lines):
        raise UserError(f"{name} has no data rows. If its first row is data, give --no-header.")
    columns = _named_columns(rows.cells, layout)
    notes = _skipped_note(layout, skip) + notes + _check_widths(rows, len(columns), separator, name)
    return Table(
        name,
        columns,
        rows.lines,
        has_header=layout.header is not None,
        separator=separator.name,
        blank_tail=layout.width - len(columns),
        notes=tuple(f"{name}: {note}" for note in notes + doubts),
    )


def _line_offset(text: str, lines: int, offset: int = 0) -> int:
    for _ in range(min(lines, len(text))):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def _parse(body: str, separator: Separator, width: int, first_line: int, name: str) -> _Rows:
    char = separator.char
    body = body if body.endswith("\n") else body + "\n"
    outline = _outline(body)
    edge = f"[^\\x{ord(char):02x}\\n]"
    if '"' in body and outline.str.contains(f'"|{edge}\\x00|\\x00{edge}').item():
        body = _requote(body, char, first_line, name)
        outline = _outline(body)
    cells = pl.read_csv(
        # The empty first line keeps Polars from taking the text for a compressed file.
        b"\n" + body.encode(errors="replace"),
        has_header=False,
        separator=char,
        schema={str(number): pl.String for number in range(width)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )[1:]
    outlines = outline.str.split("\n")[0][:-1]
    widths, extents = (
        lines.str.count_matches(char, literal=True).to_numpy() + (lines != "").to_numpy()
        for lines in (outlines, outlines.str.strip_chars_end(char + " "))
    )
    lines = first_line + np.arange(cells.height)
    if body.count("\n") > cells.height:  # Some quoted cells span lines.
        breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series()
        lines[1:] += breaks.cum_sum().to_numpy()[:-1]
    return _Rows(cells.select(trimmed(pl.all())), lines, widths, extents)


def _outline(body: str) -> pl.Series:
    """The text with a NUL for each quoted cell, so that every separator left is a real one."""
    whole = pl.Series([body])
    return whole.str.replace_all(r'(?:"[^"]*")+', "\0") if '"' in body else whole


def _requote(body: str, char: str, first_line: int, name: str) -> str:
    """Rewrite padded quotes and marks like 5" in the strict form that Polars needs."""
    end = "end"  # Arrives as a row of its own unless a quote is left open.
    rows = list(csv.reader(io.StringIO(body + end), delimiter=char, skipinitialspace=True))
    if (last := rows.pop()) != [end]:
        line = first_line + body.count("\n") - last[-1].count("\n")
        raise UserError(f'{name}, line {line}: a quote (") is never closed. Close or remove it.')
    strict = io.StringIO()
    csv.writer(strict, delimiter=char, lineterminator="\n").writerows(rows)
    return strict.getvalue()


def _data_rows(rows: _Rows, layout: Layout) -> tuple[_Rows, list[str]]:
    """Leave out empty rows, repeats of the header, and totals or remarks at the foot."""
    notes = []
    empty = _every(rows.cells, [pl.all().is_null()]) & (rows.extents <= layout.width)
    if layout.width == 1:
        empty &= rows.extents == 0  # A lone "" is how a missing cell is written here.
    if (inner := ~np.trim_zeros(~empty, "b")).any():
        where = rows.lines[inner.argmax()]
        notes.append(f"skipped {counted(inner.sum(), 'empty row')}, first at line {where}.")
    rows = rows.keep(~empty)
    if layout.header and not all(map(is_value, layout.header)):
        same = [pl.nth(at).eq_missing(cell or None) for at, cell in enumerate(layout.header)]
        if (repeats := _every(rows.cells, same)).any():
            where = rows.lines[repeats.argmax()]
            notes.append(f"skipped {counted(repeats.sum(), 'repeated header')} from line {where}.")
            rows = rows.keep(~repeats)
    end = len(rows.lines)
    while end > 1 and _is_footer(rows, end - 1):
        end -= 1
    if end < len(rows.lines):
        text = next(filter(None, rows.cells.row(end)))
        notes.append(f"skipped the totals or remarks from line {rows.lines[end]} ({quoted(text)}).")
    return rows.keep(np.arange(len(rows.lines)) < end), notes


def _every(cells: pl.DataFrame, tests: list[pl.Expr]) -> np.ndarray:
    return cells.select(pl.all_horizontal(tests)).to_series().to_numpy()


def _is_footer(rows: _Rows, at: int) -> bool:
    cells = rows.cells.row(at)
    words = [cell for cell in cells if cell and not is_value(cell)]
    if len(words) != 1 or len(cells) == 1:
        return False
    if rows.widths[at] == 1:
        return bool(rows.widths[0] > 1)
    if words[0] != next(filter(None, cells)) or not _TOTAL.fullmatch(words[0]):
        return False
    return (rows.cells.to_series(cells.index(words[0])) == words[0]).sum() == 1


def _check_widths(rows: _Rows, width: int, separator: Separator, name: str) -> list[str]:
    short = rows.widths < width
    # Without a mark between cells, nothing says which cell a short row lacks.
    wrong = (rows.extents > rows.cells.width) | (short & separator.is_spacing)
    if wrong.any():
        at = wrong.argmax()
        raise UserError(
            f"{name}, line {rows.lines[at]}: {counted(rows.widths[at], 'cell')} where the table "
            f"has {width}. Quote cells that hold the separator ({separator.name}), "
            "or set --separator or --skip."
        )
    if not short.any():
        return []
    return [
        f"{counted(short.sum(), 'row')} had fewer than {width} cells, first at line "
        f"{rows.lines[short.argmax()]}; the absent cells were read as missing."
    ]


def _swallowed_note(body: str, rows: _Rows, char: str) -> list[str]:
    """Two stray quotes make one valid cell of all the rows between them."""
    spans = np.diff(rows.lines, append=rows.lines[:1] + body.removesuffix("\n").count("\n") + 1)
    if rows.cells.width == 1 or not (spans > 1).any():
        return []
    lines = pl.Series([body]).str.split("\n")[0]
    is_row = lines.str.count_matches(char, literal=True).to_numpy() >= rows.cells.width - 1
    starts = rows.lines - rows.lines[0]
    swallowed = (spans > 1) & (np.add.reduceat(is_row, starts, dtype=np.int64) == spans)
    if not swallowed.any():
        return []
    at = swallowed.argmax()
    return [
        f"lines {rows.lines[at]} to {rows.lines[at] + spans[at] - 1} look like rows, but were "
        'read as one because quotes (") enclose their line breaks. Remove any stray quotes.'
    ]


def _numbered_header_note(layout: Layout) -> list[str]:
    if not layout.header or 2 * sum(map(is_value, layout.header)) <= layout.width:
        return []
    return ["the first row was read as names, though most are numbers. --no-header overrides this."]


def _skipped_note(layout: Layout, skip: int) -> list[str]:
    if not layout.skipped:
        return []
    line, cells = layout.skipped[0]
    return [
        f"skipped {counted(len(layout.skipped), 'line')} of titles or units, first line "
        f"{skip + line + 1} ({quoted(' '.join(filter(None, cells)))}). --skip overrides this."
    ]


def _named_columns(cells: pl.DataFrame, layout: Layout) -> dict[str, pl.Series]:
    names = list(layout.header or [""] * layout.width)
    columns = [column.alias("") for column in cells]
    while len(names) > 1 and not names[-1] and columns[-1].null_count() == cells.height:
        del names[-1], columns[-1]  # Left by a separator at the end of each line.
    return dict(zip(header_names(names), columns, strict=True))
