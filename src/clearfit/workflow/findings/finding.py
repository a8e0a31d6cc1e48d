"""What a check of the data or the model found."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from clearfit._text import Message


class Finding(NamedTuple):
    kind: str  # "leak", "dominant", "repeated_rows", "separation", "few_events" or "collinearity"
    columns: tuple[str, ...]
    message: str  # A `Message`, so that a report can translate it.


def found(kind: str, columns: Iterable[str], case: str = "text", /, **values: Any) -> Finding:
    """With the text at `kind.case`."""
    return Finding(kind, tuple(columns), Message(__package__, f"{kind}.{case}", **values))
