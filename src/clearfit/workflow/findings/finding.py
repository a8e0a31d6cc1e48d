"""What a check of the data or the model found."""

from typing import NamedTuple

from clearfit._text import Message


class Finding(NamedTuple):
    kind: str  # "leak", "dominant", "repeated_rows", "collinearity", "separation" or "few_events"
    columns: tuple[str, ...]
    message: Message
