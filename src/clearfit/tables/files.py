"""From a path, a pattern or standard input to one table."""

import glob
import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import chardet
import numpy as np
import polars as pl

from clearfit.errors import UserError, quoted
from clearfit.tables.delimited import parse_delimited
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table, match_names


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
    """Read delimited text. `known` holds names that a header would have, if they are known."""
    if source == "-":
        return _read(sys.stdin.buffer.read(), "standard input", options, known)
    tables: list[Table] = []
    for path in find_files(source):
        tables.append(_read(path.read_bytes(), str(path), options, known))
        known = known or tables[0].columns.keys()
    return tables[0] if len(tables) == 1 else _stack(source, tables)


def _read(data: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    encoding = options.encoding or _detect_encoding(data)
    if encoding is None:
        raise UserError(
            f"{name} is not a text file. Save it as CSV, or name its encoding with --encoding."
        )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise UserError(f"--encoding {quoted(encoding)} is unknown. Try utf-8 or gbk.") from None
    except UnicodeError:
        raise UserError(
            f"{name} is not {encoding} text. Name its encoding with --encoding, such as gbk."
        ) from None
    table = replace(parse_delimited(text, name, options, known), encoding=encoding.lower())
    if options.encoding or table.encoding.startswith(("utf", "ascii")):
        return table
    guess = f"{name}: the encoding was guessed as {table.encoding} (--encoding changes it)."
    return replace(table, notes=(guess, *table.notes))


def _detect_encoding(data: bytes) -> str | None:
    # All of the file, as its first accent may come late, and no DOS or mainframe code pages.
    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1)["encoding"]


def _stack(source: str, tables: list[Table]) -> Table:
    first = tables[0]
    pieces = [_columns_like(first, table) for table in tables]
    return replace(
        first,
        name=source,
        columns={name: pl.concat([piece[name] for piece in pieces]) for name in first.columns},
        lines=np.concatenate([table.lines for table in tables]),
        parts=tuple((table.name, len(table)) for table in tables),
        notes=tuple(note for table in tables for note in table.notes),
    )


def _columns_like(first: Table, table: Table) -> dict[str, pl.Series]:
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
