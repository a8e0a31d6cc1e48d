"""JSON Lines: one object a line. An absent key is a missing cell, and {"a": {"b": 1}} is a.b."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import polars as pl

from clearfit.errors import UserError
from clearfit.tables.formats.typed import check_size, typed_column
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table, header_names, trimmed


def read(text: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    numbered = [(at, line) for at, line in enumerate(text.splitlines(), 1) if line.strip()]
    values: dict[str, list[Any]] = {}
    for row, (number, line) in enumerate(numbered):
        for key, value in _fields(line, f"{name}, line {number}"):
            if key not in values:
                check_size(name, len(numbered), len(values) + 1, "Keep fewer distinct keys.")
                values[key] = [None] * len(numbered)
            values[key][row] = value
    columns = [_column(each, options.decimal) for each in values.values()]
    lines = np.array([number for number, _ in numbered])
    return Table(name, dict(zip(header_names(values), columns, strict=True)), lines)


def _fields(line: bytes, place: str) -> list[tuple[str, Any]]:
    try:
        if isinstance(record := json.loads(line.decode()), dict):
            return list(_flattened(record, ""))
    except (ValueError, RecursionError):
        pass
    raise UserError(f'{place}: not a whole JSON object. Write each row on one line, as {{"a": 1}}.')


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield _encodable(prefix + key), value


def _encodable(text: str) -> str:
    """JSON can spell half an emoji, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _text(value: Any) -> str | None:
    if isinstance(value, bool | list):
        value = json.dumps(value, ensure_ascii=False)
    return None if value is None else _encodable(str(value))


def _column(values: list[Any], decimal: str | None) -> pl.Series:
    cells = pl.Series(list(map(_text, values)), dtype=pl.String)
    is_number = pl.Series([type(value) in (int, float) for value in values])
    return typed_column(pl.select(trimmed(pl.lit(cells))).to_series().alias(""), is_number, decimal)
