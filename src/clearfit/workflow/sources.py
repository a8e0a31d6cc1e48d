"""What DATA may name: files, standard input, a sample or a UCI set.

`clearfit.datasets` is imported only when it is needed: scikit-learn's loaders are slow to import.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from clearfit.errors import UserError
from clearfit.tables import ReadOptions, Table, find_files, from_frame, read_table

_SAMPLE, _UCI = "sample:", "uci:"


def open_table(source: str, options: ReadOptions, known: Collection[str] = ()) -> Table:
    """Read the table that `source` names. `known` holds names that its header may have."""
    if source.startswith(_SAMPLE):
        from clearfit.datasets import load_sample

        table = from_frame(load_sample(bare_name(source)), source)
    elif source.startswith(_UCI):
        table = _uci_table(source)
    else:
        _refuse_addresses(source)
        table = read_table(source, options, known)
    return table.with_missing(options.missing)


def files_of(source: str) -> list[Path]:
    """The files that reading `source` would open. A UCI set is downloaded if need be."""
    if source.startswith(_UCI):
        from clearfit.datasets import uci_files

        return uci_files(bare_name(source))
    _refuse_addresses(source)
    return [] if source.startswith(_SAMPLE) else find_files(source)


def bare_name(source: str) -> str:
    """`source` without a leading sample: or uci:."""
    return source.partition(":")[2] if source.startswith((_SAMPLE, _UCI)) else source


def credit_of(source: str) -> str | None:
    """The citation of a UCI set, and None for any other source."""
    if not source.startswith(_UCI):
        return None
    from clearfit.datasets import uci_credit

    return str(uci_credit(bare_name(source)))


def _uci_table(source: str) -> Table:
    from clearfit.datasets.uci import find_set, load_uci

    table = from_frame(load_uci(bare_name(source)), source)
    caution = find_set(bare_name(source)).caution
    return replace(table, notes=(f"{source}: {caution}",)) if caution else table


def _refuse_addresses(source: str) -> None:
    if source.startswith(("http://", "https://")):
        raise UserError(
            f"{source}: web addresses are not supported. "
            "Download the file and give its path, or try uci:adult."
        )
