"""Reading the UCI sets. Their checksums fix every byte, so nothing about a file is guessed."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from clearfit.datasets.catalogue import SETS, Credit, UciSet
from clearfit.datasets.downloads import locate
from clearfit.errors import UserError, quoted

UCI_SETS = tuple(SETS)
_OTHER_NAMES = {"bank-marketing": "bank", "internet-ads": "ads", "internet-advertisements": "ads"}


def load_uci(name: str, *, download: bool = True) -> dict[str, np.ndarray]:
    """Return a set's columns by name. The last is the target, with its classes spelled out.

    A missing number is NaN and a missing text None. Raises `UnavailableError` if a file is neither
    at hand nor can be downloaded.
    """
    entry = find_set(name)
    rows, *listing = uci_files(name, download=download)
    names = entry.features if isinstance(entry.features, tuple) else _listed_names(*listing)
    *features, target = _read_cells(rows, entry).get_columns()
    columns = {name: _values(cells) for name, cells in zip(names, features, strict=True)}
    classes = target.str.strip_suffix(".").replace(dict(entry.classes))
    return columns | {entry.target: classes.to_numpy()}


def uci_credit(name: str) -> Credit:
    """Whom to credit for a set. It prints as a citation."""
    return find_set(name).credit


def uci_files(name: str, *, download: bool = True) -> list[Path]:
    """The paths of a set's files, the rows first."""
    return [locate(each, download=download) for each in find_set(name).files]


def find_set(name: str) -> UciSet:
    key = name.strip().lower().replace("_", "-")
    if (key := _OTHER_NAMES.get(key, key)) not in SETS:
        raise UserError(f"There is no UCI set {quoted(name)}. Choose from {', '.join(SETS)}.")
    return SETS[key]


def _listed_names(path: Path) -> list[str]:
    """A C4.5 names file has "name: values." for each feature, and comments after a bar."""
    return re.findall(r"^([^|:\n]+):", path.read_text(encoding="latin-1"), re.MULTILINE)


def _read_cells(path: Path, entry: UciSet) -> pl.DataFrame:
    # No cell of these files holds a space: spaces are only padding.
    lines = path.read_bytes().replace(b" ", b"").strip().split(b"\n", entry.skip)[-1]
    return pl.read_csv(
        lines, has_header=False, separator=entry.separator, null_values="?", infer_schema=False
    )


def _values(cells: pl.Series) -> np.ndarray:
    for kind in (pl.Int64, pl.Float64):
        if (numbers := cells.cast(kind, strict=False)).null_count() == cells.null_count():
            return numbers.to_numpy(writable=True)
    return cells.to_numpy()
