"""What DATA may name: files, standard input, or a sample set."""

from collections.abc import Collection
from pathlib import Path

from clearfit.errors import UserError
from clearfit.tables import ReadOptions, Table, find_files, from_frame, read_table

_SAMPLE = "sample:"


def open_table(source: str, options: ReadOptions, known: Collection[str] = ()) -> Table:
    """Read the table that `source` names. `known` holds names that its header may have."""
    if source.startswith(_SAMPLE):
        from clearfit.datasets import load_sample  # scikit-learn's loaders are slow to import.

        table = from_frame(load_sample(source.removeprefix(_SAMPLE)), source)
    else:
        _refuse_downloads(source)
        table = read_table(source, options, known)
    return table.with_missing(options.missing)


def files_of(source: str) -> list[Path]:
    """The files that reading `source` would open."""
    _refuse_downloads(source)
    return [] if source.startswith(_SAMPLE) else find_files(source)


def _refuse_downloads(source: str) -> None:
    if source.startswith(("uci:", "http://", "https://")):
        raise UserError(
            f"{source}: downloads are not supported. "
            "Download the file and give its path, or try sample:breast-cancer."
        )
