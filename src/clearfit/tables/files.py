"""From a path, a pattern or standard input to one table."""

import glob
import re
import sys
from collections.abc import Collection
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from clearfit.errors import NoRowsError, UserError, listed, quoted
from clearfit.tables.decoding import encoding_notes, to_utf8
from clearfit.tables.file_types import BINARY_TYPES, READERS, binary_type, text_type
from clearfit.tables.formats.typed import typed_column
from clearfit.tables.limits import check_cells
from clearfit.tables.notes import about_file, say
from clearfit.tables.numbers import Parsed
from clearfit.tables.options import ReadOptions
from clearfit.tables.respelling import spelled_alike
from clearfit.tables.table import Table, match_names
from clearfit.tables.unpacking import unpack


def find_files(source: str) -> list[Path]:
    """The files that a path or a pattern names, in order. Standard input has none."""
    if source == "-":
        return []
    path = Path(source).expanduser() if source[:2] in ("~/", "~\\") else Path(source)
    if path.is_dir():
        raise UserError(f'{source} is a folder. Name a file, or a pattern like "{path / "*.csv"}".')
    if path.exists():
        return [path]
    # Path.glob refuses absolute patterns.
    matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if files := [match for match in matches if match.is_file()]:
        return files
    raise UserError(f"There is no file {source}. Check its name and its folder.")


def read_table(source: str, options: ReadOptions, known: Collection[str] = ()) -> Table:
    """Read a table. `known` holds names that a header would have, if they are known."""
    if source == "-":
        return _read(sys.stdin.buffer.read(), "standard input", options, known)
    tables: list[Table] = []
    paths, notes = find_files(source), tuple[str, ...]()
    for path in paths:
        try:
            tables.append(_read(path.read_bytes(), str(path), options, known))
        except NoRowsError:
            if len(notes) == len(paths) - 1:
                raise
            notes += about_file(str(path), say("file.no_rows"))
        else:
            known = known or tables[0].columns.keys()
    table = tables[0] if len(tables) == 1 else stack_tables(source, tables, options)
    return replace(table, notes=table.notes + notes)


def _read(data: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    if options.file_type not in (None, *READERS):
        raise UserError(f"There is no file type {quoted(options.file_type)}: {listed(READERS)}.")
    data, notes = unpack(data, name)
    file_type, encoding = options.file_type or binary_type(data), ""
    if file_type not in BINARY_TYPES:
        data, encoding = to_utf8(data, name, options.encoding)
        notes += encoding_notes(encoding, options.encoding)
        if options.skip:  # Emptied, not removed, so that the other lines keep their numbers.
            parts = re.split(rb"\r\n?|\n", data, maxsplit=min(options.skip, len(data) + 1))
            data = b"\n" * (len(parts) - 1) + parts[-1]
    file_type = file_type or text_type(data)
    if options.sheet is not None and file_type != "excel" and not known:
        raise UserError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    # Imported on demand, since some readers' libraries are slow to load.
    reader = import_module(f"clearfit.tables.formats.{READERS[file_type]}")
    table = reader.read(data, name, options, known)
    if not (len(table) and table.columns):
        raise NoRowsError(f"{name} has no data rows.")
    if file_type != "text":  # Its reader checks sooner.
        check_cells(name, table.columns.values())
    every_note = about_file(name, *notes) + table.notes
    return replace(table, file_type=file_type, encoding=encoding, notes=every_note)


def stack_tables(source: str, tables: list[Table], options: ReadOptions) -> Table:
    tables = _with_every_key(tables)
    first = tables[0]
    tables = [replace(table, columns=columns_like(first, table)) for table in tables]
    tables = spelled_alike(tables, options)
    columns = {
        name: _joined([table.columns[name] for table in tables], options.decimal)
        for name in first.columns
    }
    parsed = {name: _joined_numbers(tables, name, cells) for name, cells in columns.items()}
    return replace(
        first,
        name=source,
        columns=columns,
        parsed={name: each for name, each in parsed.items() if each},
        lines=np.concatenate([table.lines for table in tables]),
        parts=tuple((table.name, len(table)) for table in tables),
        notes=tuple(note for table in tables for note in table.notes),
    )


def _with_every_key(tables: list[Table]) -> list[Table]:
    """In these types a column that a part never names is missing there, or zero."""
    types = {table.file_type for table in tables}
    if types not in ({"jsonl"}, {"svmlight"}):
        return tables
    names = list(dict.fromkeys(name for table in tables for name in table.columns))
    fill = 0 if types == {"svmlight"} else None
    if fill == 0:
        names.sort(key=lambda name: (name == "label", len(name), name))
    filled = []
    for table in tables:
        absent = pl.repeat(fill, len(table), dtype=pl.Int64, eager=True).alias("")
        columns = {name: table.columns.get(name, absent) for name in names}
        filled.append(replace(table, columns=columns))
    return filled


def _joined(pieces: list[pl.Series], decimal: str | None) -> pl.Series:
    """One column from its parts, which may have stored it in different types."""
    if len({piece.dtype for piece in pieces}) == 1:
        return pl.concat(pieces)
    cells = pl.concat([piece.cast(pl.String) for piece in pieces])
    is_number = np.repeat([piece.dtype.is_numeric() for piece in pieces], list(map(len, pieces)))
    return typed_column(cells, pl.Series(is_number), decimal)


def _joined_numbers(tables: list[Table], name: str, cells: pl.Series) -> Parsed | None:
    """If every part has parsed the column, and in the same way."""
    found = [table.parsed[name] for table in tables if name in table.parsed]
    values = [each.values for each in found if each.values is not None]
    if len(values) < len(tables) or len({each.decimal for each in found}) > 1:
        return None
    return Parsed(cells, pl.concat(values, rechunk=True), found[0].decimal)


def columns_like(first: Table, table: Table) -> dict[str, pl.Series]:
    if len(table.columns) == len(first.columns):
        if not table.has_header:
            return dict(zip(first.columns, table.columns.values(), strict=True))
        matches = match_names(first.columns, table.columns)
        if len(matches) == len(first.columns):
            return {name: table.columns[match] for name, match in matches.items()}
    raise UserError(
        f"{table.name} does not have the same columns as {first.name}. "
        "Use a pattern that matches only parts of one table."
    )
