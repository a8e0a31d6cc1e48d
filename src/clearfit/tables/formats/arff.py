"""Weka's ARFF, dense or sparse, read by liac-arff."""

import re
from collections.abc import Collection
from dataclasses import replace

import arff
import polars as pl

from clearfit.errors import UserError, quoted
from clearfit.tables.formats.typed import check_size, narrowed
from clearfit.tables.frames import from_frame
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table

_ATTRIBUTE = r"""(?im)^[ \t]*@attribute\s+('[^'\n]*'|"[^"\n]*"|\S+)[ \t]+"""


def read(text: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    source = "\n".join(text.decode().replace("\r\n", "\n").split("\r"))
    # liac-arff knows no dates, cuts the fractions off "integers", and wants a space after a word.
    source = re.sub(_ATTRIBUTE + r"date\b.*", r"@attribute \1 string", source)
    source = re.sub(_ATTRIBUTE + r"(?:integer|real|numeric)\b.*", r"@attribute \1 real", source)
    source, width = re.subn(_ATTRIBUTE, r"@attribute \1 ", source)
    check_size(name, source.count("\n") - width, width, "Keep fewer attributes.")
    try:
        parsed = arff.loads(source)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise UserError(f"{name} is not valid ARFF{_cause(error, source)}.") from None
    columns = {
        label: _column([row[at] for row in parsed["data"]], kind)
        for at, (label, kind) in enumerate(parsed["attributes"])
    }
    table = from_frame(columns, name)
    kinds = zip(table.columns, parsed["attributes"], strict=True)
    return replace(table, nominal=frozenset(n for n, (_, kind) in kinds if isinstance(kind, list)))


def _column(values: list[object], kind: str | list[str]) -> pl.Series:
    if kind == "REAL":
        return narrowed(pl.Series(values, dtype=pl.Float64))
    return pl.Series(values, dtype=pl.String)


def _cause(error: Exception, source: str) -> str:
    lines, number = source.split("\n"), getattr(error, "line", -1)
    if not 1 <= number <= len(lines):
        return ". Check its @relation, @attribute and @data lines"
    return f" at line {number} ({quoted(lines[number - 1])}). Check it against the @attribute lines"
