"""svmlight (LIBSVM) text, `label index:value ...`, read by scikit-learn."""

import io
import re
from collections.abc import Collection

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_file

from clearfit.errors import UserError, quoted
from clearfit.tables.formats.typed import check_size, narrowed
from clearfit.tables.options import ReadOptions
from clearfit.tables.table import Table


def read(text: bytes, name: str, options: ReadOptions, known: Collection[str]) -> Table:
    """Features keep the file's numbers, from feature_0 or feature_1. The label comes last."""
    lines = text.splitlines()
    try:
        features, labels = _load(lines)
    except (ValueError, OverflowError):
        at = _first_bad_line(lines)
        raise UserError(
            f"{name}, line {at + 1}: {quoted(lines[at].decode())} is not svmlight. Write a "
            "number, then index:value pairs in rising order, or give --file-type text."
        ) from None
    # A feature that the model knows and this file never names is zero throughout.
    wanted = [int(found[1]) for each in known if (found := re.fullmatch(r"feature_(\d+)", each))]
    first = 0 if 0 in wanted or 0 in features.indices else 1
    end = max(features.shape[1], max(wanted, default=0) + 1)
    remedy = "Pass load_svmlight_file's sparse matrix to an estimator in Python."
    check_size(name, len(labels), end - first, remedy)
    features.resize(len(labels), end)
    dense = features.toarray(order="F")
    columns = {f"feature_{at}": dense[:, at] for at in range(first, end)} | {"label": labels}
    numbers = [at for at, line in enumerate(lines, 1) if line.partition(b"#")[0].strip()]
    cells = {label: narrowed(pl.Series(each).fill_nan(None)) for label, each in columns.items()}
    return Table(name, cells, np.array(numbers))


def _load(lines: list[bytes]) -> tuple:
    return load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)


def _first_bad_line(lines: list[bytes]) -> int:
    """scikit-learn does not say where it stopped, so halve the lines until one is left."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _load(lines[low:middle])
            low = middle
        except (ValueError, OverflowError):
            high = middle
    return low
