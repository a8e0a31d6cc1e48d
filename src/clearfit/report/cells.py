"""A table's cells as a reader sees them."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

from clearfit.report.document import Inline, Table

_POWER = re.compile(r"(?<=\d)e\+?(-?)0*(\d+)")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Cell(NamedTuple):
    text: Inline
    is_right: bool  # So is every cell of a column that holds a number.


def shown(table: Table) -> list[list[Cell]]:
    """The header, then each row."""
    is_right = [any(map(is_number, column)) for column in columns_of(table)]
    rows = [table.header, *([_text(table, *each) for each in enumerate(row)] for row in table.rows)]
    return [[Cell(*each) for each in zip(row, is_right, strict=True)] for row in rows]


def columns_of(table: Table) -> list[Sequence[Any]]:
    return [column[1:] for column in zip(table.header, *table.rows, strict=True)]


def is_number(value: Any) -> bool:
    return not isinstance(value, str | tuple | bool | None)


def _text(table: Table, column: int, value: Any) -> Inline:
    if not is_number(value):
        return "" if value is None else str(value) if isinstance(value, bool) else value
    if isinstance(table.formats, str):
        return _typeset(format(value, "" if isinstance(value, Integral) else table.formats))
    return _typeset(format(value, table.formats[column]))


def _typeset(number: str) -> str:
    number = _POWER.sub(lambda found: "×10" + (found[1] + found[2]).translate(_RAISED), number)
    number = re.sub(r"[+-]?nan%?", "—", number).replace("inf", "∞")
    return number.replace("-", "−").replace(" ", "\xa0")
