"""A file's decimal mark and date order, where a cell alone does not say.

The order of trust is: a flag, the column's own cells, the file's other columns, the model.
If none of them settles it, the user is asked.
"""

from functools import cached_property

import numpy as np
import polars as pl

from clearfit.errors import UserError, quoted
from clearfit.tables.dates import possible_orders
from clearfit.tables.numbers import DecimalVotes, Plain, decimal_votes, plain_columns
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table

_SAMPLE_SIZE = 2000


def sample_of(cells: pl.Series) -> pl.Series:
    """Cells from all over a column, few enough to try in several ways."""
    # Thinning first saves copying a long column, unless it is mostly blank.
    if 2 * cells.null_count() < len(cells) > 100 * _SAMPLE_SIZE:
        cells = cells.gather(np.linspace(0, len(cells) - 1, 10 * _SAMPLE_SIZE, dtype=np.int64))
    filled = cells.drop_nulls()
    return filled.gather_every(len(filled) // _SAMPLE_SIZE + 1)


class Conventions:
    """Settles how each column of one table is spelled."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options = table, options

    @cached_property
    def plain(self) -> dict[str, Plain]:
        """The columns of text that need no more than a cast."""
        return plain_columns(self.table.columns, self.table.parsed)

    @cached_property
    def _votes(self) -> dict[str, DecimalVotes]:
        return {
            name: decimal_votes(sample_of(cells))
            for name, cells in self.table.columns.items()
            if cells.dtype == pl.String and (name not in self.plain or self.plain[name].has_point)
        }

    @cached_property
    def _file_decimal(self) -> str | None:
        winners = {votes.winner for votes in self._votes.values()} - {None}
        return winners.pop() if len(winners) == 1 else None

    @cached_property
    def _file_date_order(self) -> str | None:
        orders = [possible_orders(sample_of(cells)) for cells in self.table.columns.values()]
        settled = {order[0] for order in orders if len(order) == 1}
        return settled.pop() if len(settled) == 1 else None

    def decimal(self, name: str, stored: str = "") -> str:
        """The decimal mark of a column of numbers: "point" or "comma"."""
        votes = self._votes.get(name, DecimalVotes(0, 0, None))
        if settled := self._settled(votes):
            return settled
        has_comma = "," in (votes.doubtful or "")
        if self.table.separator == "comma":
            return stored if stored and has_comma else "point"
        if stored or not has_comma:
            return stored or "point"
        raise UserError(
            f"{self.table.name}, column {quoted(name)}: the comma in {quoted(votes.doubtful)} may "
            "mark decimals or thousands. Give --decimal comma or --decimal point."
        )

    def doubtful_point(self, name: str) -> str | None:
        """A cell like 1.234 that nothing settles, where semicolons hint at decimal commas."""
        votes = self._votes.get(name)
        if votes is None or self.table.separator != "semicolon":
            return None
        return None if self._settled(votes) else votes.doubtful

    def _settled(self, votes: DecimalVotes) -> str | None:
        return self.options.decimal or votes.winner or self._file_decimal

    def date_order(self, name: str, stored: str = "") -> str:
        """The order of a column of dates: "dmy", "mdy", "ymd", or "" if it does not matter."""
        cells = self.table.columns[name]
        if self.options.date_order or stored == "ymd":
            return self.options.date_order or stored
        orders = possible_orders(cells)
        if len(orders) < 2:
            return orders[0] if orders else stored
        if settled := self._file_date_order or stored:
            return settled
        raise UserError(
            f"{self.table.name}, column {quoted(name)}: dates such as "
            f"{self.table.cite(name, cells.is_not_null().to_numpy())} may have the day or the "
            "month first. Give --date-order dmy or --date-order mdy."
        )
