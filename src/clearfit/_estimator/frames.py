"""The quick way from a pandas or Polars frame of plain numbers to an array.

scikit-learn inspects each column's type in Python, which takes longer than most predictions. Here
the frame's own conversion tells whether it holds only numbers. Any doubt goes to scikit-learn.
"""

from typing import Any

import numpy as np

SMALL_FRAME = 1 << 18  # Values. A larger pandas frame is first checked for sparse columns.


def numbers_and_names(X: Any) -> tuple[Any, list[str] | None]:
    """The array and its columns' names if they are text; or X itself, and None."""
    kind = type(X)
    library = kind.__name__ == "DataFrame" and kind.__module__.partition(".")[0]
    if library not in ("pandas", "polars"):
        return X, None
    if library == "polars":
        names = X.columns
    else:
        names = X.columns.tolist()
        if X.size > SMALL_FRAME and not all(isinstance(each, np.dtype) for each in X.dtypes.array):
            return X, None
    kinds = set(map(type, names))
    if kinds not in ({str}, {int}) or len(set(names)) < len(names):
        return X, None
    values = X.to_numpy()
    if values.dtype.kind not in "fiub" or not values.size:
        return X, None
    return values, names if kinds == {str} else None
