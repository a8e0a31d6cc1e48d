"""Which separator a text uses: the one that cuts its first lines into equal numbers of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from clearfit.errors import UserError, quoted
from clearfit.tables.limits import MAX_COLUMNS
from clearfit.tables.table import name_key


class Record(NamedTuple):
    """One row of a file's head."""

    line: int  # Its first line, from 0.
    cells: list[str]


@dataclass(frozen=True)
class Separator:
    """A way to cut lines. One that is not a single byte is first rewritten as one."""

    name: str
    char: str
    pattern: str = ""

    @property
    def is_spacing(self) -> bool:
        return self.name in ("space", "aligned")

    def rewrite(self, text: str) -> str:
        if not self.pattern:
            return text
        whole = pl.Series([text])
        if self.is_spacing:
            whole = whole.str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "")
        return whole.str.replace_all(self.pattern, self.char).item()

    def records(self, head: str) -> list[Record]:
        """The rows of a short text that hold anything, up to one that is too wide for a table."""
        reader = csv.reader(
            io.StringIO(self.rewrite(head)), delimiter=self.char, skipinitialspace=True
        )
        records, line = [], 0
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                records.append(Record(line, cells))
            if len(cells) > MAX_COLUMNS:
                break
            line = reader.line_num
        return records


# Ties go to the earlier one. Commas come late, as they also occur inside numbers and text.
_MARKS = (
    Separator("tab", "\t"),
    Separator("semicolon", ";"),
    Separator("pipe", "|"),
    Separator("comma", ","),
    Separator("full-width comma", ",", "[，,]"),
)
_SPACE = Separator("space", " ", r"[ \t]+")
# Columns at least two spaces apart, whose cells may hold single spaces.
_ALIGNED = Separator("aligned", "\t", r"[ \t]{2,}|\t")
_NONE = Separator("none", "\x1f")
_ALL = (*_MARKS, _SPACE, _ALIGNED, _NONE)
_EVIDENCE = 8_000_000  # Characters that a separator is judged by.


def named_separator(name: str) -> Separator:
    """The separator that a flag or a "sep=" line asks for."""
    for separator in _ALL:
        if name.lower().replace("\\t", "\t") in (separator.name, separator.char):
            return separator
    if len(name) == 1 and name.isascii() and name not in '"\r\n':
        return Separator(repr(name), name)
    raise UserError(
        f"--separator {quoted(name)} is unknown. "
        "Give comma, semicolon, tab, pipe, space, aligned, none, or one character."
    )


def guess_separator(head: str, known: Collection[str]) -> Separator:
    """Choose a separator from a file's first lines."""
    if len(known) <= 2 and name_key(head.lstrip().partition("\n")[0]) in map(name_key, known):
        return _NONE  # The first line is all one known name, so the file has one column.
    if len(head) > _EVIDENCE:  # Whole lines if there are any, since their widths are compared.
        head = head[: head.rfind("\n", _EVIDENCE // 2, _EVIDENCE) + 1 or _EVIDENCE]
    records = {separator: separator.records(head) for separator in _ALL}
    evenness = {separator: _evenness(rows) for separator, rows in records.items()}
    mark = max(_MARKS, key=evenness.__getitem__)
    spacing = max((_SPACE, _ALIGNED), key=evenness.__getitem__)
    if evenness[mark] > 0:
        rivals = mark.char == "," and evenness[spacing] >= evenness[mark]
        return spacing if rivals and _commas_are_in_numbers(records[spacing]) else mark
    return spacing if evenness[spacing] > 0 else _NONE


def usual_width(records: list[Record]) -> int:
    """The commonest number of cells. In a tie, the later rows are believed."""
    return Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]


def _evenness(records: list[Record]) -> float:
    """The share of rows that have the usual width, or 0 if most rows are not cut at all."""
    cut = [record for record in records if len(record.cells) > 1]
    if not cut or 2 * len(cut) < len(records):
        return 0.0
    width = usual_width(cut)
    return sum(len(record.cells) == width for record in cut) / len(records)


def _commas_are_in_numbers(records: list[Record]) -> bool:
    cells = [cell for record in records for cell in record.cells if "," in cell]
    return all(re.fullmatch(r"[-+]?[\d.]+,[\d.]+", cell) for cell in cells)
