"""Where a table starts among a file's first rows, and whether it has a header.

The evidence is in the columns. A header has words above numbers and dates, and its words do not
come again further down.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from clearfit.tables.limits import check_cell, check_width
from clearfit.tables.numbers import NO_NUMBER
from clearfit.tables.options import ReadOptions
from clearfit.tables.separators import Record, usual_width
from clearfit.tables.table import name_key

# How many rows are looked at.
HEAD_ROWS = 200
# How many rows may come before the header.
_MAX_PREAMBLE = 80
# This many numbers seldom rise in order by chance. As names, they are wavelengths or times.
_LONG_RUN = 8
# Near enough to a number or a date to tell it from a name.
_VALUE = re.compile(r"[^\w]{0,3}\d[\d\W年月日T]*([eE][-+]?\d+|Z|元|[AaPp][Mm])?|\d+.\w{3}.\d+")


@dataclass(frozen=True)
class Layout:
    """The top of a table."""

    header: list[str] | None
    width: int
    first_line: int  # Where the data starts, from 0.
    skipped: list[Record]  # Titles above the table, and units below its header.
    is_doubtful: bool = False  # Whether a row of mostly numbers was guessed to be the header.


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return bool(cell) and cell.lower() not in NO_NUMBER and not is_value(cell)


class _Evidence:
    """What the columns of a file's head usually hold."""

    def __init__(self, records: list[Record]) -> None:
        self.width = usual_width(records)
        self.rows = [record.cells for record in records if len(record.cells) == self.width]
        # The later half is the least likely to hold titles.
        later = list(zip(*self.rows[len(self.rows) // 2 :][:30], strict=True))
        self.numeric = [sum(map(is_value, cells)) > sum(map(_is_word, cells)) for cells in later]
        self.used = sum(map(any, later))
        self.counts = [Counter(cells) for cells in zip(*self.rows, strict=True)]

    def is_full(self, cells: list[str]) -> bool:
        """Whether a row spans the table, which a title does not."""
        filled = sum(map(bool, cells))
        if filled == 1 and len(cells) < self.width:
            return False
        return 2 * filled > self.used and len(cells) >= min(self.used, self.width - 1)

    def _over_numbers(self, cells: list[str]) -> tuple[int, list[str]]:
        over = [cell for cell, numeric in zip(cells, self.numeric, strict=False) if numeric]
        return sum(map(_is_word, over)), list(filter(is_value, over))

    def _recurs(self, cells: list[str]) -> bool:
        copies = max(1, self.rows.count(cells))  # Joined files repeat their whole header.
        pairs = zip(cells, self.counts, strict=False)
        return any(_is_word(cell) and counts[cell] > copies for cell, counts in pairs)

    def is_wordy(self, cells: list[str]) -> bool:
        """Whether a row has words where the table has numbers."""
        words, values = self._over_numbers(cells)
        if words > 1 and not values:
            return True
        return words > 0 and words >= len(values) and not self._recurs(cells)

    def is_unlike_data(self, cells: list[str]) -> bool:
        """Weaker signs of a header: names like 0, 1, 2 or years, or words that never recur."""
        if self._recurs(cells):
            # A column "smoker" may hold "smoker", so the columns that repeat values take a vote.
            pairs = zip(cells, self.counts, strict=False)
            new = [counts[cell] <= 1 for cell, counts in pairs if 4 * len(counts) < len(self.rows)]
            return not any(self.numeric) and 2 * sum(new) > len(new)
        if not any(self.numeric):
            return self.rows.count(cells) <= 1
        below = [self._over_numbers(row)[1] for row in self.rows[1:10]]
        counts_up = _counts_up(self._over_numbers(cells)[1])
        return counts_up and bool(below) and not any(map(_counts_up, below))

    def is_units(self, cells: list[str]) -> bool:
        """Whether a row below the header is a second header, not data with a stray word."""
        units = self._over_numbers(cells)[0]
        texts = [cell for cell, numeric in zip(cells, self.numeric, strict=False) if not numeric]
        if units <= 1 and texts and all(map(_is_word, texts)):
            return False  # Text has no unit, so this is a row that lacks its number.
        has_unit = units > 0 or "-" in cells
        return has_unit and not any(map(is_value, cells)) and not self._recurs(cells)

    def is_data(self, cells: list[str]) -> bool:
        words, values = self._over_numbers(cells)
        return len(cells) == self.width and not words and (bool(values) or self._recurs(cells))


def _counts_up(values: list[str]) -> bool:
    if len(values) >= _LONG_RUN and all(re.fullmatch(r"\d+([.,]\d+)?", value) for value in values):
        numbers = [float(value.replace(",", ".")) for value in values]
        return numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    if len(values) < 2 or not all(value.isdecimal() and len(value) < 9 for value in values):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(values)}
    are_years = steps == {1} and 1900 <= int(values[0]) <= 2100
    return are_years or (len(values) >= 3 and len(steps) == 1 and min(steps) > 0)


def find_layout(
    records: list[Record], options: ReadOptions, known: Collection[str], name: str = "The table"
) -> Layout:
    """Find the header and the first data row among rows that are not empty."""
    for record in records:
        check_width(name, len(record.cells))
        check_cell(name, max(map(len, record.cells)))
    evidence = _Evidence(records)
    top = records[: 1 if options.skip is not None else _MAX_PREAMBLE]
    rows = [record.cells for record in top]
    at = None if options.header is False else _find_header(top, evidence, known)
    if at is None:
        at = next((i for i, row in enumerate(rows) if evidence.is_full(row)), 0)
        if not options.header:
            at = next((i for i, row in enumerate(rows[:at]) if evidence.is_data(row)), at)
            return Layout(None, evidence.width, records[at].line, records[:at])
    header, below = records[at], records[at + 1 :]
    has_units = len(below) > 2 and options.skip is None and evidence.is_units(below[0].cells)
    units, data = below[:has_units], below[has_units:]
    names = header.cells
    if units and _names_gaps(names, units[0].cells):
        names = _joined_header(names, units[0].cells)
    elif at and _is_group_row(records[at - 1], header):
        names = _joined_header(records[at - 1].cells, names)
    names = _with_row_names(names, data)
    first_line = data[0].line if data else header.line + 1 + "".join(names).count("\n")
    is_doubtful = (
        options.header is None and not known and 2 * sum(map(is_value, names)) > len(names)
    )
    return Layout(names, len(names), first_line, records[:at] + units, is_doubtful)


def _names_gaps(header: list[str], below: list[str]) -> bool:
    """Whether the row below names columns that the header leaves blank, as merged cells do."""
    pairs = zip(header[1:], below[1:], strict=False)
    return len(header) == len(below) and any(low and not high for high, low in pairs)


def _is_group_row(above: Record, header: Record) -> bool:
    cells = list(filter(None, above.cells))
    fits = above.line == header.line - 1 and len(above.cells) == len(header.cells)
    return fits and len(cells) > 1 and not any(cell.endswith((":", "：")) for cell in cells)


def _joined_header(upper: list[str], lower: list[str]) -> list[str]:
    """Names from two rows. A blank takes the cell above it, and a repeat takes its group too."""
    groups: Iterable[str] = accumulate(upper, lambda group, cell: cell or group)
    counts = Counter(lower)
    return [
        f"{group} {low}".strip() if low and counts[low] > 1 else low or high
        for high, low, group in zip(upper, lower, groups, strict=True)
    ]


def _find_header(top: list[Record], evidence: _Evidence, known: Collection[str]) -> int | None:
    rows = [record.cells for record in top]
    if keys := set(map(name_key, known)) - {""}:
        matches = [len(keys.intersection(map(name_key, row))) for row in rows]
        best = matches.index(max(matches))
        if 2 * matches[best] > min(len(keys), len(rows[best])) and _has_name(rows[best], keys):
            return best
    wordy, first_other = _wordy_rows(top, evidence)
    if wordy:
        # Group names above the header repeat or leave gaps, and so do units below it.
        return max(wordy, key=lambda at: _fit_as_header(rows[at], evidence.width))
    # With known names and no match, weak signs would cost the file its first row.
    if keys or first_other is None:
        return None
    return first_other if evidence.is_unlike_data(rows[first_other]) else None


def _wordy_rows(top: list[Record], evidence: _Evidence) -> tuple[list[int], int | None]:
    """The last unbroken run of rows like a header, and the first row below it like data."""
    run: list[int] = []
    for at, (line, cells) in enumerate(top):
        if not evidence.is_full(cells):
            continue
        if evidence.is_wordy(cells):
            run = [*run, at] if run and top[run[-1]].line == line - 1 else [at]
        elif len(cells) == evidence.width:
            return run, at
    return run, None


def _has_name(row: list[str], keys: set[str]) -> bool:
    """Whether a match is sure: names that are numbers could be a data row's by chance."""
    found = {key for key in map(name_key, row) if key in keys}
    return not all(map(is_value, found)) or len(found) >= len(keys) - 1


def _fit_as_header(cells: list[str], width: int) -> int:
    return min(len(set(cells) - {""}), width) - max(0, len(cells) - width)


def _with_row_names(header: list[str], data: list[Record]) -> list[str]:
    """R numbers its rows in a first column that the header leaves out."""
    numbered = len(data) > 1 and all(
        len(cells) == len(header) + 1 and cells[0] == str(number) and cells[-1]
        for number, (_, cells) in enumerate(data, 1)
    )
    return ["", *header] if numbered else header
