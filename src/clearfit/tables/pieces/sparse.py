"""Pieces of svmlight text."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from clearfit.errors import UserError
from clearfit.tables.layout import HEAD_ROWS
from clearfit.tables.options import ReadOptions
from clearfit.tables.pieces.piece import Piece
from clearfit.tables.pieces.text import TextPiece, scan
from clearfit.tables.table import Table


@dataclass(frozen=True)
class SvmlightPiece(TextPiece):
    features: range  # Once it is known, those of the whole table.

    def read(self) -> Table:
        from clearfit.tables.formats import svmlight  # scikit-learn's loaders are slow to import.

        ends = [f"feature_{at}" for at in (self.features[0], self.features[-1])]
        text = self.text()
        try:
            table = svmlight.read(text, self.name, ReadOptions(), ends)
        except UserError:  # Again, so that the message counts lines from the top of the file.
            table = svmlight.read(b"\n" * (self.first - 1) + text, self.name, ReadOptions(), ends)
        lines = table.lines.astype(np.int64) + (self.first - 1)
        return replace(table, lines=lines, file_type="svmlight", encoding=self.encoding)


def cut_svmlight(path: Path, name: str, cells: int, options: ReadOptions) -> list[Piece]:
    whole = SvmlightPiece(path, name, 1, 0, 0, 0, options.encoding or "ascii", False, range(1, 2))
    with path.open("rb") as file:
        lines = list(islice(file, HEAD_ROWS))
        top = b"".join(lines)
        size = cells * len(top) // (len(lines) * _features(top).stop)
        return [replace(p, features=_features(p.text())) for p in scan(file, whole, size)]


def _features(data: bytes) -> range:
    """Indices ascend, so a line's last is its highest."""
    text = pl.Series([data.decode("latin-1")]).str.replace_all("#.*", "")
    lasts = text.str.extract_all(r"\d+:[^\s:]+[ \t\r]*(?:\n|\z)")[0].str.extract(r"(\d+)")
    highest = lasts.cast(pl.Int32, strict=False).fill_null(1).to_numpy().max(initial=1)
    return range(0 if text.str.contains(r"[ \t]0:").item() else 1, int(highest) + 1)
